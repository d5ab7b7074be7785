"""Runs DQNs as Tune trials in a run folder, for any environment."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from qsteer.agents.dqn.settings import DqnSettings
from qsteer.agents.dqn.task import DqnTask
from qsteer.errors import InputError
from qsteer.formats.array_file import is_whole
from qsteer.formats.atomic import is_whole_json, write_json
from qsteer.formats.locations import remove_tree
from qsteer.formats.table_writer import write_table
from qsteer.platform.cluster import processors
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers


def run_dqn_trials(
    name: str,
    task: DqnTask,
    space: Mapping[str, Any],
    config: Any,
    settings: DqnSettings,
    folder: RunFolder,
    workers: Workers,
    *,
    reports: int,
    **options: Any,
) -> Any:
    """Runs or resumes the `TuneConfig`'s trials in tune/`name`, and returns their `ResultGrid`."""
    from ray import tune

    from qsteer.agents.dqn.trial import DqnTrial
    from qsteer.platform.trials import remove_checkpoints, run_trials

    with workers.released():
        cpus = processors("CPU")
        if settings.runners and settings.runners >= cpus:
            raise InputError(
                f"dqn.runners={settings.runners} needs {settings.runners + 1} CPUs with the "
                f"learner, and Ray has {cpus}. Raise workers, or lower dqn.runners."
            )
        trainable = tune.with_resources(
            tune.with_parameters(DqnTrial, task=task),
            tune.PlacementGroupFactory([{"CPU": 1}] * (1 + settings.runners)),
        )
        results = run_trials(
            name, trainable, space, config, folder, workers, reports=reports, **options
        )
    remove_checkpoints(name, folder)  # Each holds a whole replay buffer.
    return results


def train_dqns(
    task: DqnTask, cases: Sequence[Mapping[str, Any]], folder: RunFolder, workers: Workers
) -> None:
    """Trains a network for each of the `cases` whose recipe's `save_to` is not there yet.

    The task gets a case as `config["case"]`. Each epoch's metrics go to training.csv.
    """
    recipes = [task.recipe({"case": case}) for case in cases]

    def train(name: str, chosen: Sequence[int]) -> Any:
        from ray import tune

        return run_dqn_trials(
            name,
            task,
            {"case": tune.grid_search([dict(cases[index]) for index in chosen])},
            tune.TuneConfig(),
            recipes[0].settings,
            folder,
            workers,
            reports=sum(recipes[index].settings.epochs for index in chosen),
            checkpoint_config=tune.CheckpointConfig(num_to_keep=1, checkpoint_frequency=1),
        )

    if not _is_recorded(cases, folder):
        write_table(_history(train("train", range(len(cases))), cases), folder / "training.csv")
    # Networks that were lost since. They are noted, as a half-trained one's file is whole too.
    note = folder / "tune/lost.json"
    noted = json.loads(note.read_bytes()) if is_whole_json(note) else []
    paths = enumerate(recipe.save_to for recipe in recipes)
    if lost := [i for i, path in paths if i in noted or (path and not is_whole(path))]:
        if lost != noted:
            remove_tree(folder / "tune/again")
            write_json(note, lost)
        train("again", lost)
        note.unlink()


def _is_recorded(cases: Sequence[Mapping[str, Any]], folder: RunFolder) -> bool:
    path = folder / "training.csv"
    if not (path.exists() and path.read_bytes().endswith(b"\n")):
        return False
    return len(folder.table(path.name)[list(cases[0])].drop_duplicates()) == len(cases)


def _history(results: Any, cases: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """A row for each case and epoch."""
    from qsteer.platform.trials import reports_of

    frames = {}
    for result in results:
        epochs = reports_of(result)
        ours = epochs.columns[: list(epochs.columns).index("done")]
        frames[json.dumps(result.config["case"], sort_keys=True)] = epochs[ours].assign(
            **result.config["case"]
        )
    return pd.concat(frames[json.dumps(case, sort_keys=True)] for case in cases)

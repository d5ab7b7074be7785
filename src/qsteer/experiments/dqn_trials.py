"""Runs DQNs as Tune trials in a run folder, for any environment."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from qsteer.agents.dqn.settings import DqnSettings
from qsteer.agents.dqn.task import DqnTask
from qsteer.errors import InputError
from qsteer.formats.array_file import is_whole
from qsteer.formats.locations import remove_tree
from qsteer.formats.table_writer import write_table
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
    import ray
    from ray import tune

    from qsteer.agents.dqn.trial import DqnTrial
    from qsteer.platform.trials import remove_checkpoints, run_trials

    with workers.released():
        cpus = int(ray.cluster_resources().get("CPU", 0))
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
    place = folder / "tune/train"

    def finished() -> bool:
        files = all(recipe.save_to and is_whole(recipe.save_to) for recipe in recipes)
        return files and (folder / "training.csv").exists()

    if finished():
        return
    from ray import tune

    if (folder / "training.csv").exists():  # The trials have ended, and a network was lost since.
        remove_tree(place)
        (folder / "training.csv").unlink()
    results = run_dqn_trials(
        place.name,
        task,
        {"case": tune.grid_search([dict(case) for case in cases])},
        tune.TuneConfig(),
        recipes[0].settings,
        folder,
        workers,
        reports=sum(recipe.settings.epochs for recipe in recipes),
        checkpoint_config=tune.CheckpointConfig(num_to_keep=1, checkpoint_frequency=1),
    )
    write_table(_history(results, cases), folder / "training.csv")


def _history(results: Any, cases: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """A row for each case and epoch."""
    frames = {}
    for result in results:
        # After a fault an epoch can be reported twice.
        epochs = result.metrics_dataframe.drop_duplicates("training_iteration", keep="last")
        ours = epochs.columns[: list(epochs.columns).index("done")]
        frames[json.dumps(result.config["case"], sort_keys=True)] = epochs[ours].assign(
            **result.config["case"]
        )
    return pd.concat(frames[json.dumps(case, sort_keys=True)] for case in cases)

"""Trains what needs training, and runs every policy from the same frames of the test tracks."""

from functools import partial

import numpy as np
import pandas as pd

from qsteer.agents.rotation.calibration import log_beliefs
from qsteer.agents.rotation.combining import is_right, naive_bayes
from qsteer.agents.rotation.history import drawn_starts, play
from qsteer.agents.rotation.oracle import oracle_successes
from qsteer.agents.rotation.policies import Models, objects_path
from qsteer.experiments.rotation.learning import fit_rule, ready_policy, train_dqn, train_planner
from qsteer.experiments.rotation.settings import RotationSettings
from qsteer.experiments.rotation.source import keep_source
from qsteer.experiments.rotation.views import read_views, record_views
from qsteer.formats.array_file import is_whole, read_arrays, write_arrays
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header
from qsteer.formats.tracks import TEST
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers

# The planner's own episodes, with their views combined by the weighted rule.
WEIGHTED = "planner-weighted"
# The DQN on the belief as the paper gives it, whether or not validation chose that one.
AS_PUBLISHED = "dqn-linear"


def cases(settings: RotationSettings, folder: RunFolder) -> dict[str, list[Models]]:
    """For each tested arm, its models of each seed."""
    header = read_header(objects_path(folder.path))
    return {
        arm: [Models(folder.path, seed, header["arms"].index(arm)) for seed in settings.repeats()]
        for arm in header["tested"]
    }


def run(settings: RotationSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    keep_source(settings, folder)
    record_views(settings, folder, workers)
    by_arm = cases(settings, folder)
    every = [models for own in by_arm.values() for models in own]
    if "dqn" in settings.methods:
        train_dqn(settings, folder, workers, every)
    workers.run("Planners and tests", [_steps(settings, folder, models) for models in every])
    return pd.DataFrame(
        {"method": method, "seed": models.seed, "arm": arm, "moves": moves, "accuracy": accuracy}
        for method in rows_of(settings)
        for arm, own in by_arm.items()
        for models in own
        for moves, accuracy in enumerate(_successes(models, method).mean(axis=0))
    )


def rows_of(settings: RotationSettings) -> list[str]:
    return _tested(settings) + [WEIGHTED] * ("planner" in settings.methods)


def _tested(settings: RotationSettings) -> list[str]:
    had_a_choice = "dqn" in settings.methods and len(settings.dqn_scales) > 1
    return list(settings.methods) + [AS_PUBLISHED] * had_a_choice


def _steps(settings: RotationSettings, folder: RunFolder, models: Models) -> list[partial[None]]:
    wanted = {
        models.path(kind): partial(train_planner, folder, models)
        for kind in ("memory", "outlook")
        if "planner" in settings.methods
    }
    wanted[models.path("rule")] = partial(fit_rule, settings, folder, models)
    for method in _tested(settings):
        wanted[_path(models, method)] = partial(_test, settings, folder, models, method)
    return [step for path, step in wanted.items() if not is_whole(path)]


def _path(models: Models, method: str) -> Location:
    return models.run / f"episodes/{method}-{models.seed}-{models.arm}.safetensors"


def read_episodes(models: Models, method: str) -> dict[str, np.ndarray]:
    """`right` (episodes, moves + 1) and, for all but the oracle, what else `_test` noted."""
    return read_arrays(_path(models, method))


def _successes(models: Models, row: str) -> np.ndarray:
    if row == WEIGHTED:
        return read_episodes(models, "planner")["weighted_right"]
    return read_episodes(models, row)["right"]


def _test(settings: RotationSettings, folder: RunFolder, models: Models, method: str) -> None:
    tracks = read_views(folder, models.seed, TEST, models.arm)
    rng = np.random.default_rng([models.seed, 3, models.arm])
    starts = drawn_starts(tracks, settings.episodes, rng)
    truth, noted = tracks.truth[starts], dict[str, np.ndarray]()
    if method == "oracle":
        noted["right"] = oracle_successes(tracks, starts, settings.moves)
    else:
        played = play(
            ready_policy(method, settings, folder, models), tracks, starts, settings.moves
        )
        history = played.history(tracks)
        answers = naive_bayes(history).argmax(axis=2)
        weighted = models.rule()(history)
        noted = played._asdict() | {
            "truth": truth,
            "answers": answers,
            "right": answers == truth[:, None],
            "weighted_right": is_right(weighted, truth),
            "weighted_confidence": np.exp(log_beliefs(weighted).max(axis=2)),
        }
    write_arrays(_path(models, method), noted)

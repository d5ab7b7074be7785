"""Trains the policies and fits the weighted rule, all on validation tracks."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.dqn.task import Recipe
from qsteer.agents.rotation.combining import fitted_rule, mean_accuracy
from qsteer.agents.rotation.fixed_rules import RandomTurns, better_sweep
from qsteer.agents.rotation.history import History, Policy, drawn_starts, play
from qsteer.agents.rotation.policies import FIXED, DqnPolicy, Models
from qsteer.envs.object_rotation import ID
from qsteer.experiments.dqn_trials import train_dqns
from qsteer.experiments.rotation.settings import RotationSettings
from qsteer.experiments.rotation.views import read_views
from qsteer.formats.array_file import is_whole
from qsteer.formats.network_file import read_header, write_network
from qsteer.formats.tracks import VALIDATION, Tracks, save_tracks
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers

_SCORED_EPISODES, _RULE_EPISODES = 3000, 400
_ASIDE = 8  # One validation track in so many scores the DQN, and does not train it.


def _rng(models: Models) -> np.random.Generator:
    return np.random.default_rng([models.seed, 2, models.arm])


@dataclass(frozen=True)
class RotationTask:
    """The DQN of each case's `seed`, `arm` and `scale`."""

    settings: RotationSettings
    folder: RunFolder

    def _case(self, config: Mapping[str, Any]) -> tuple[Models, Tracks, Tracks]:
        """The tracks to learn from, and those that pick the best epoch and scale.

        An object's first track is never set aside, so with one each the two are the same.
        """
        models = Models(self.folder.path, config["case"]["seed"], config["case"]["arm"])
        tracks = read_views(self.folder, models.seed, VALIDATION, models.arm)
        spare = _rng(models).permutation(np.flatnonzero(pd.Series(tracks.label).duplicated()))
        aside = np.isin(np.arange(len(tracks.label)), spare[: -(-len(tracks.label) // _ASIDE)])
        return models, tracks.where(~aside), tracks.where(aside) if aside.any() else tracks

    def recipe(self, config: Mapping[str, Any]) -> Recipe:
        (models, tracks, _), scale = self._case(config), config["case"]["scale"]
        env_config = {"data": tracks, "moves": self.settings.moves, "scale": scale}
        seed, path = int(_rng(models).integers(2**31)), models.path(f"dqn-{scale}")
        return Recipe(ID, env_config, self.settings.dqn, seed, path, {"scale": scale}, "accuracy")

    def score(self, config: Mapping[str, Any], network: QNetwork) -> dict[str, float]:
        models, _, tracks = self._case(config)
        starts = drawn_starts(tracks, _SCORED_EPISODES, _rng(models))
        policy = DqnPolicy(network, config["case"]["scale"])
        return {"accuracy": mean_accuracy(policy, tracks, starts, self.settings.moves)}


def train_dqn(
    settings: RotationSettings, folder: RunFolder, workers: Workers, every: list[Models]
) -> None:
    """Trains a DQN on each scale, and keeps the better as `dqn`."""
    scales = settings.dqn_scales
    cases = [
        {"seed": each.seed, "arm": each.arm, "scale": scale} for each in every for scale in scales
    ]
    train_dqns(RotationTask(settings, folder), cases, folder, workers)
    for models in every:
        tried = (models.path(f"dqn-{scale}") for scale in scales)
        best = max(tried, key=lambda path: read_header(path)["scores"]["accuracy"])
        QNetwork.load(best).save(models.path("dqn"), read_header(best))


def train_planner(folder: RunFolder, models: Models) -> None:
    from qsteer.agents.rotation.outlook import train_outlook
    from qsteer.agents.rotation.planner import remembered

    if not (is_whole(models.path("memory")) and is_whole(models.path("outlook"))):
        rng = _rng(models)
        memory = remembered(read_views(folder, models.seed, VALIDATION, models.arm), rng)
        train_outlook(memory, rng).save(models.path("outlook"))
        save_tracks(models.path("memory"), memory)


def fit_rule(settings: RotationSettings, folder: RunFolder, models: Models) -> None:
    """On the planner's episodes, and on random ones, since it does too well on what it recalls."""
    tracks, rng = read_views(folder, models.seed, VALIDATION, models.arm), _rng(models)
    starts = drawn_starts(tracks, _RULE_EPISODES, rng)
    policies: list[Policy] = [RandomTurns(rng)]
    policies += [models.policy("planner")] if "planner" in settings.methods else []
    histories = [play(each, tracks, starts, settings.moves).history(tracks) for each in policies]
    history = History(*map(np.concatenate, zip(*histories, strict=True)))
    rule = fitted_rule(history, np.tile(tracks.truth[starts], len(policies)))
    write_network(models.path("rule"), {}, {"rule": asdict(rule)})


def ready_policy(
    name: str, settings: RotationSettings, folder: RunFolder, models: Models
) -> Policy:
    """Any but the oracle."""
    if name not in FIXED:
        return models.policy(name)
    if name == "random":
        return RandomTurns(np.random.default_rng([models.seed, 4, models.arm]))
    tracks = read_views(folder, models.seed, VALIDATION, models.arm)
    starts = drawn_starts(tracks, _SCORED_EPISODES, _rng(models))
    return better_sweep(name, tracks, starts, settings.moves)

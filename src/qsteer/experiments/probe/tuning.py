"""Chooses the DQN's D, m_L and start cell on training subjects, and trains it with them."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.dqn.task import Recipe
from qsteer.agents.probe.path_rules import DqnPolicy
from qsteer.agents.probe.policies import network_path
from qsteer.agents.probe.population import best_on_average, chest_of, filled
from qsteer.agents.probe.search import Position
from qsteer.envs.probe_grid import ID
from qsteer.experiments.dqn_trials import run_dqn_trials, train_dqns
from qsteer.experiments.probe.searches import search_subjects
from qsteer.experiments.probe.settings import ProbeSettings
from qsteer.experiments.probe.subjects import split
from qsteer.formats.array_file import is_whole
from qsteer.formats.atomic import is_whole_json, write_json
from qsteer.formats.grids import Grids
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers
from qsteer.tune_configs.searches import tune_config

TUNED = ("layers", "stop_penalty", "start_x", "start_y")
_EPISODE_MOVES = 25
# The final training keeps the epoch that does best on so many of its own subjects.
_MOST_WATCHED = 300
# A start is sought around the highest mean confidence, as far as cells have this share of it.
_PROMISING = 0.75


@dataclass(frozen=True)
class ProbeTask:
    """Trains on some subjects and scores on others. With a `run`, its networks are kept there."""

    settings: ProbeSettings
    training: Grids
    scored: Grids
    run: Location | None = None

    def _start(self, values: Mapping[str, Any]) -> Position:
        chest = chest_of(self.training)
        x, y = chest.positions[chest.nearest((values["start_x"], values["start_y"]))].tolist()
        return x, y

    def recipe(self, config: Mapping[str, Any]) -> Recipe:
        values, settings = config.get("case", config), self.settings
        seed, start = values.get("seed", settings.seed), self._start(values)
        attempt = values.get("attempt", 0)
        env_config = {
            "data": self.training,
            "stop_penalty": values["stop_penalty"],
            "start": start,
            "rule_a": "A" in settings.rules,
            "max_moves": _EPISODE_MOVES,
            "noise": settings.noise,
        }
        dqn = settings.dqn.model_copy(update={"layers": int(values["layers"])})
        path = self.run and _attempt_path(self.run, seed, attempt)
        own_seed = (
            int(np.random.SeedSequence([seed, attempt]).generate_state(1)[0]) if path else seed
        )
        return Recipe(ID, env_config, dqn, own_seed, path, {"start": start}, keep_best="score")

    def score(self, config: Mapping[str, Any], network: QNetwork) -> dict[str, float]:
        settings = self.settings
        policy = DqnPolicy(network, self._start(config.get("case", config)), settings.rules)
        limits = [moves for moves in settings.max_moves if moves <= settings.headline_moves]
        searches = search_subjects(policy, self.scored, limits, settings.noise, settings.seed)
        succeeded, loss = searches.succeeded(self.scored), searches.loss(self.scored)
        # On a few subjects the success alone is coarse and often tied.
        return {
            "success": float(succeeded[-1].mean()),
            "score": float((succeeded - loss / 4).mean()),
        }


def _attempt_path(run: Location, seed: int, attempt: int) -> Location:
    return run / f"tune/attempts/dqn-{seed}-{attempt}.safetensors"


def read_trials(folder: RunFolder) -> list[dict[str, Any]]:
    """Each trial's values and last scores. The chosen one is the first."""
    trials: list[dict[str, Any]] = json.loads((folder / "tuning.json").read_bytes())
    return trials


def train_dqn(
    settings: ProbeSettings, subjects: Grids, folder: RunFolder, workers: Workers
) -> None:
    networks = {seed: network_path(folder.path, seed) for seed in settings.repeats()}
    if not is_whole_json(folder / "tuning.json"):
        write_json(folder / "tuning.json", _tune(settings, subjects, folder, workers))
    chosen = {name: read_trials(folder)[0][name] for name in TUNED}
    task = ProbeTask(settings, subjects, subjects[:_MOST_WATCHED], folder.path)
    attempts = range(settings.attempts)
    cases = [chosen | {"seed": seed, "attempt": each} for seed in networks for each in attempts]
    train_dqns(task, cases, folder, workers)
    for seed, path in networks.items():
        if not is_whole(path):
            tried = (_attempt_path(folder.path, seed, attempt) for attempt in attempts)
            best = max(tried, key=lambda each: read_header(each)["scores"]["score"])
            QNetwork.load(best).save(path, read_header(best))


def _tune(
    settings: ProbeSettings, subjects: Grids, folder: RunFolder, workers: Workers
) -> list[dict[str, Any]]:
    tuning, epochs = settings.tuning, settings.dqn.epochs
    middle = round(math.sqrt(math.prod(tuning.stop_penalty)), 6)
    guess = dict(zip(TUNED, (settings.dqn.layers, middle, *best_on_average(subjects)), strict=True))
    rng = np.random.default_rng([settings.seed, 1])
    training, validation = split(subjects, tuning.validation_share, rng)
    if not (tuning.trials and len(training) and len(validation)):
        return [guess]
    ranges = dict(zip(TUNED, (tuning.layers, tuning.stop_penalty, *_box(subjects)), strict=True))
    free = {name: ends for name, ends in ranges.items() if ends[0] < ends[1]}
    first = {name: min(max(guess[name], low), high) for name, (low, high) in ranges.items()}
    budget = tuning.trials * epochs
    config = tune_config(
        tuning.method,
        metric="score",
        mode="max",
        max_epochs=epochs,
        budget_epochs=budget,
        seed=settings.seed,
        points_to_evaluate=[{name: first[name] for name in free}],
    )
    space = first | {name: _domain(name, *ends) for name, ends in free.items()}
    task = ProbeTask(settings, training, validation)
    results = run_dqn_trials(
        "search", task, space, config, settings.dqn, folder, workers, reports=budget
    )
    trials = [
        {name: result.config[name] for name in TUNED}
        | {key: result.metrics[key] for key in ("training_iteration", "success", "score")}
        for result in results
        if "score" in result.metrics
    ]
    order = ("training_iteration", "score", *TUNED)
    return sorted(trials, key=lambda trial: [trial[key] for key in order], reverse=True)


def _box(subjects: Grids) -> list[tuple[float, float]]:
    """The ranges of x and y in which to seek the start."""
    chest = chest_of(subjects)
    mean = filled(subjects).mean(axis=0).ravel() * chest.open
    hill = replace(chest, open=mean >= _PROMISING * mean.max())
    promising = chest.positions[np.isfinite(hill.moves_from(int(mean.argmax())))]
    margins = [(axis[1] - axis[0]) / 2 for axis in (chest.x, chest.y)]
    lows, highs = promising.min(axis=0) - margins, promising.max(axis=0) + margins
    return list(zip(lows.tolist(), highs.tolist(), strict=True))


def _domain(name: str, low: Any, high: Any) -> Any:
    from ray import tune

    if name == "layers":
        return tune.randint(low, high + 1)
    return (tune.loguniform if name == "stop_penalty" else tune.uniform)(low, high)

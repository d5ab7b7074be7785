"""Trains what needs training, and runs every policy on the test subjects."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from qsteer.agents.probe.policies import dqn_policy, fitted_policy, network_path
from qsteer.agents.probe.population import chest_of
from qsteer.agents.probe.search import Policy
from qsteer.experiments.probe.searches import Searches, search_subjects
from qsteer.experiments.probe.settings import ProbeSettings
from qsteer.experiments.probe.subjects import keep_subjects, kept_subjects, training_and_test
from qsteer.experiments.probe.tuning import train_dqn
from qsteer.formats.array_file import is_whole, read_arrays, write_arrays
from qsteer.formats.locations import Location
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers

# Each of the DQN's path rules alone, all but each, none and all.
RULE_SETS = ("", "A", "B", "C", "AB", "AC", "BC", "ABC")

log = logging.getLogger(__name__)


def check(settings: ProbeSettings) -> int:
    training_and_test(settings)
    return 0


def run(settings: ProbeSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    keep_subjects(settings, folder)
    training, test = kept_subjects(folder)
    log.info("Training on %d subjects and testing on %d others", len(training), len(test))
    cases = [(method, "") for method in settings.methods if method != "dqn"]
    if "dqn" in settings.methods:
        train_dqn(settings, training, folder, workers)
        cases += [("dqn", rules) for rules in RULE_SETS]
    tests = [
        [partial(_test, settings, folder, method, seed, rules)]
        for method, rules in cases
        for seed in settings.repeats()
        if not is_whole(_path(folder, method, seed, rules))
    ]
    workers.run("Tests", tests)
    return pd.DataFrame(
        {"method": method, "seed": seed} | row
        for method in settings.methods
        for seed in settings.repeats()
        for row in _rows(settings, folder, read_searches(folder, method, seed, settings.rules))
    )


def _path(folder: RunFolder, method: str, seed: int, rules: str) -> Location:
    name = f"dqn-{rules or 'none'}" if method == "dqn" else method
    return folder / f"searches/{name}-{seed}.safetensors"


def read_searches(folder: RunFolder, method: str, seed: int, rules: str) -> Searches:
    arrays: dict[str, Any] = read_arrays(_path(folder, method, seed, rules))
    return Searches(**arrays)


def _test(settings: ProbeSettings, folder: RunFolder, method: str, seed: int, rules: str) -> None:
    training, test = kept_subjects(folder)
    policy: Policy
    if method == "dqn":
        policy = dqn_policy(network_path(folder.path, seed), rules)
    else:
        policy = fitted_policy(method, training, seed, settings.noise, settings.doubt)
    searches = search_subjects(policy, test, settings.max_moves, settings.noise, seed)
    write_arrays(_path(folder, method, seed, rules), searches._asdict())


def _rows(settings: ProbeSettings, folder: RunFolder, searches: Searches) -> list[dict[str, Any]]:
    test = kept_subjects(folder)[1]
    failed, loss = ~searches.succeeded(test), searches.loss(test)
    columns = {
        "max_moves": settings.max_moves,
        "success": (~failed).mean(axis=1),
        # As in the paper, over the searches that failed.
        "confidence_loss": (loss * failed).sum(axis=1) / np.maximum(failed.sum(axis=1), 1),
        "moves": searches.moves().mean(axis=1),
        "seconds": searches.seconds(chest_of(test), settings.speed, settings.dwell).mean(axis=1),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

"""Runs a policy on recorded subjects, and scores what it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qsteer.agents.probe.search import Policy, Search
from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.envs.chest import Chest, noisy_readings, successes
from qsteer.formats.grids import Grids


class Searches(NamedTuple):
    """One search for each limit on the moves and each subject."""

    paths: IntArray  # (limits, subjects, most moves + 1): the cells entered, then −1
    answers: IntArray  # (limits, subjects)

    def succeeded(self, subjects: Grids) -> BoolArray:
        return successes(subjects.maps)[np.arange(len(subjects)), self.answers]

    def loss(self, subjects: Grids) -> FloatArray:
        """The share of the subject's best confidence that the answer lacks."""
        found = subjects.maps[np.arange(len(subjects)), self.answers].astype(float)
        return 1 - found / np.nanmax(subjects.maps, axis=1)

    def moves(self) -> IntArray:
        return (self.paths[..., 1:] >= 0).sum(axis=-1)

    def seconds(self, chest: Chest, speed: float, dwell: float) -> FloatArray:
        steps = np.linalg.norm(np.diff(chest.positions[self.paths], axis=-2), axis=-1)
        millimetres = (steps * (self.paths[..., 1:] >= 0)).sum(axis=-1)
        return millimetres / speed + dwell * (self.moves() + 1)


def search_subjects(
    policy: Policy, subjects: Grids, limits: Sequence[int], noise: float = 0.0, seed: int = 0
) -> Searches:
    """The policy sees a subject's readings along its path and which cells can be entered."""
    paths = np.full((len(limits), len(subjects), max(limits) + 1), -1, np.int16)
    answers = np.zeros(paths.shape[:2], np.int16)
    for index, confidence in enumerate(subjects.maps):
        chest = Chest(subjects.x, subjects.y, ~np.isnan(confidence))
        start = chest.nearest(policy.start)
        for row, limit in enumerate(limits):
            measure = _Recording(chest, confidence, noise, np.random.default_rng([seed, index]))
            search = Search(chest, measure, start, limit)
            answers[row, index] = policy.run(search)
            paths[row, index, : len(search.path)] = search.path
    return Searches(paths, answers)


@dataclass(frozen=True)
class _Recording:
    chest: Chest
    confidence: FloatArray
    noise: float
    rng: np.random.Generator

    def __call__(self, x: float, y: float) -> FloatArray:
        cell = self.chest.y.searchsorted(y) * len(self.chest.x) + self.chest.x.searchsorted(x)
        return noisy_readings(self.confidence[cell], self.noise, self.rng)

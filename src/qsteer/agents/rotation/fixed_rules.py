"""The policies that ignore what they see."""

from dataclasses import dataclass

import numpy as np

from qsteer.agents.rotation.combining import mean_accuracy
from qsteer.agents.rotation.history import History
from qsteer.arrays import IntArray
from qsteer.envs.turning import TURNS
from qsteer.formats.tracks import Tracks

SWEEPS = {"sequential": np.abs(TURNS).min(), "largest": TURNS.max()}


@dataclass(frozen=True)
class RandomTurns:
    rng: np.random.Generator

    def __call__(self, history: History) -> IntArray:
        return self.rng.integers(len(TURNS), size=len(history.views))


@dataclass(frozen=True)
class Sweep:
    """The same turn every time. At a track's end it turns back, or stays there."""

    turn: float
    stays: bool = False

    def __call__(self, history: History) -> IntArray:
        forth, back = (TURNS.tolist().index(way * self.turn) for way in (1, -1))
        return np.where(history.bumps % 2 * (not self.stays), back, forth)


def better_sweep(name: str, tracks: Tracks, starts: IntArray, moves: int) -> Sweep:
    """The sweep, in the direction and with the way at an end that do best on these tracks."""
    every = [Sweep(way * SWEEPS[name], stays) for stays in (False, True) for way in (1, -1)]
    return max(every, key=lambda sweep: mean_accuracy(sweep, tracks, starts, moves))

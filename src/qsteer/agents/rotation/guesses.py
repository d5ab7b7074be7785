"""Draws remembered episodes in proportion to how well they fit the views so far."""

from typing import NamedTuple

import numpy as np
from numba import njit

from qsteer.arrays import FloatArray, IntArray
from qsteer.envs.turning import Rails, turned
from qsteer.models.compiling import inner, outer

_WEIGHED, _KEPT = 256, 24
_CHANGE_SPREAD = 0.5  # of the logarithm of how much a turn changed the view


class Recalled(NamedTuple):
    """The planner's memory, with a row for each frame."""

    track: IntArray
    views: FloatArray  # centred log beliefs
    looks: FloatArray  # in units of their spread
    still: float  # the distance between views that a turn left as they were


@outer
def drawn_guesses(
    rails: Rails,
    memory: Recalled,
    weights: FloatArray,
    views: FloatArray,
    looks: FloatArray,
    turns: FloatArray,
) -> tuple[IntArray, FloatArray]:
    """The guesses' first frames (episodes, guesses) and positions (episodes, guesses, views).

    `weights` (episodes, frames) has the first view's say. Each later view has its say here, by its
    look and by how much it changed: a turn that changes nothing has met the track's end.
    """
    episodes, moves = turns.shape
    firsts, paths = np.empty((episodes, _KEPT), np.int64), np.empty((episodes, _KEPT, moves + 1))
    starts, kept = np.empty(_WEIGHED, np.int64), np.empty(_KEPT, np.int64)
    positions, misfits = np.empty((_WEIGHED, moves + 1)), np.empty(_WEIGHED)
    changes = np.empty(moves)
    for row in range(episodes):
        _draw(weights[row], starts)
        for move in range(moves):
            changes[move] = _change(views[row, move], views[row, move + 1], memory.still)
        for guess, start in enumerate(starts):
            path, before, misfit = positions[guess], int(start), 0.0
            path[0] = rails.angle[start]
            for move, turn in enumerate(turns[row]):
                path[move + 1], frame = turned(rails, memory.track[start], path[move], turn)
                change = _change(memory.views[before], memory.views[frame], memory.still)
                misfit += ((change - changes[move]) / _CHANGE_SPREAD) ** 2
                misfit += _squared_distance(looks[row, move + 1], memory.looks[frame])
                before = frame
            misfits[guess] = misfit / 2
        _draw(np.exp(misfits.min() - misfits), kept)
        for i in range(_KEPT):
            firsts[row, i] = starts[kept[i]]
            for view in range(moves + 1):
                paths[row, i, view] = positions[kept[i], view]
    return firsts, paths


@inner
def _draw(weights: FloatArray, drawn: IntArray) -> None:
    """Fills `drawn` with the indices at even steps of the weights' running sum."""
    total = 0.0
    for weight in weights:
        total += weight
    at, passed = 0, weights[0] + 0.0
    for i in range(len(drawn)):
        goal = (i + 0.5) * total / len(drawn)
        while passed < goal and at < len(weights) - 1:
            at += 1
            passed += weights[at]
        drawn[i] = at


@inner
def _change(before: FloatArray, after: FloatArray, still: float) -> float:
    return np.log(np.sqrt(_squared_distance(before, after)) + still)


@njit(fastmath=True, error_model="numpy", _nrt=False)  # A sum is vectorised only if reordered.
def _squared_distance(one: FloatArray, other: FloatArray) -> np.float32:
    total = np.float32(0)
    for i in range(len(one)):
        total += (one[i] - other[i]) * (one[i] - other[i])
    return total

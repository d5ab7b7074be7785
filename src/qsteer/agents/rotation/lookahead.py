"""Tries plans of several turns on the guesses' own tracks."""

import numpy as np
from numba import njit

from qsteer.arrays import FloatArray, IntArray
from qsteer.envs.turning import TURNS, Rails, turned
from qsteer.models.compiling import inner, outer

# A plan is any first turn, and then one of these until it is _DEPTH turns long.
_LATER_TURNS = np.array([-45, -22.5, TURNS[5], 22.5, 45])
_DEPTH, _DISCOUNT = 4, 0.8
# What a view so many degrees from all earlier ones is worth in itself, beside a belief of 1 in the
# label. It decides where memory says little.
_CURIOSITY, _NEW = 0.05, 45.0


@outer
def best_turns(
    rails: Rails,
    views: FloatArray,
    tracks: IntArray,
    labels: IntArray,
    paths: FloatArray,
    beliefs: FloatArray,
) -> IntArray:
    """For each episode, the first turn of the plan that most raises the guesses' own labels.

    `views` is the belief in each remembered frame, and `beliefs` is each episode's so far.
    """
    episodes, guesses, seen = paths.shape
    actions, worth = np.empty(episodes, np.int64), np.empty((len(TURNS), len(_LATER_TURNS)))
    after_one, later = np.empty_like(beliefs[0]), np.empty_like(beliefs[0])
    path = np.empty(seen + _DEPTH)
    for row in range(episodes):
        worth[:] = 0
        for guess in range(guesses):
            track, label = tracks[row, guess], labels[row, guess]
            for view in range(seen):
                path[view] = paths[row, guess, view]
            for first in range(len(TURNS)):
                path[seen], frame = turned(rails, track, path[seen - 1], TURNS[first])
                _multiply(beliefs[row], views[frame], after_one)
                first_novelty = _novelty(path, seen)
                for then, turn in enumerate(_LATER_TURNS):
                    belief, novelty, weight = after_one, first_novelty, 1.0
                    worth[first, then] += belief[label] + _CURIOSITY * novelty
                    for view in range(seen + 1, seen + _DEPTH):
                        path[view], frame = turned(rails, track, path[view - 1], turn)
                        _multiply(belief, views[frame], later)
                        belief, weight = later, weight * _DISCOUNT
                        novelty += _novelty(path, view)
                        worth[first, then] += weight * (belief[label] + _CURIOSITY * novelty)
        actions[row] = worth.argmax() // len(_LATER_TURNS)
    return actions


@inner
def _novelty(path: FloatArray, view: int) -> float:
    """From 0, at an earlier view's position, to 1."""
    gap = _NEW
    for earlier in range(view):
        apart = abs(path[earlier] - path[view])
        gap = min(gap, apart, abs(360 - apart))
    return gap / _NEW


@njit(fastmath=True, error_model="numpy", _nrt=False)  # A sum is vectorised only if reordered.
def _multiply(belief: FloatArray, view: FloatArray, product: FloatArray) -> None:
    total = np.float32(0)
    for each in range(len(view)):
        total += belief[each] * view[each]
    for each in range(len(view)):
        product[each] = max(belief[each] * view[each] / total, np.float32(1e-20))

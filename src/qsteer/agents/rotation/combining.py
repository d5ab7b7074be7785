"""Rules that combine an episode's views. Each gives log odds (episodes, moves + 1, objects)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from qsteer.agents.rotation.calibration import log_beliefs
from qsteer.agents.rotation.history import History, Policy, play
from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.formats.tracks import Tracks

# Of the weighted rule's three numbers. Few validation tracks must not make it extreme.
_START, _BOUNDS, _PULL = (0, 0.5, np.log(15)), ((-2, 1), (0, 3), np.log((1, 180))), 0.002

Rule = Callable[[History], FloatArray]


def naive_bayes(history: History) -> FloatArray:
    """The paper's rule: the views' beliefs, multiplied."""
    return history.views.cumsum(axis=1)


def is_right(log_odds: FloatArray, truth: IntArray) -> BoolArray:
    """(episodes, moves + 1)"""
    return np.asarray(log_odds.argmax(axis=-1) == truth[:, None])


def mean_accuracy(policy: Policy, tracks: Tracks, starts: IntArray, moves: int) -> float:
    """Under naive Bayes, over all of the episodes' moves."""
    history = play(policy, tracks, starts, moves).history(tracks)
    return float(is_right(naive_bayes(history), tracks.truth[starts]).mean())


@dataclass(frozen=True)
class Weighted:
    """Views from nearly one angle share one vote, and an unsure view counts for less."""

    gain: float = 1.0
    power: float = 0.5  # of a view's highest belief, in its weight
    width: float = 15.0  # degrees, over which two views stop repeating each other

    def __call__(self, history: History) -> FloatArray:
        offsets, views = history.offsets, history.views
        apart = (offsets[:, :, None] - offsets[:, None] + 180) % 360 - 180
        # [episode, move, view]: how many of the views up to the move repeat this one.
        repeats = np.exp(-np.abs(apart) / self.width).cumsum(axis=1)
        trust = self.gain * np.exp(self.power * views.max(axis=2))
        weights = np.tril(trust[:, None] / np.maximum(repeats, 1))
        return weights.astype(np.float32) @ views


def fitted_rule(history: History, truth: IntArray) -> Weighted:
    """The rule under which these episodes' true labels are most likely, after any move."""

    def rule(values: FloatArray) -> Weighted:
        return Weighted(float(np.exp(values[0])), float(values[1]), float(np.exp(values[2])))

    def loss(values: FloatArray) -> float:
        beliefs = log_beliefs(rule(values)(history))[np.arange(len(truth)), :, truth]
        return float(_PULL * np.square(values - _START).sum() - beliefs.mean(dtype=float))

    options = {"eps": 1e-2, "maxiter": 12}
    return rule(minimize(loss, _START, bounds=_BOUNDS, options=options).x)

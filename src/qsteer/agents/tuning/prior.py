"""What earlier searches say about a configuration, and whether this search bears them out."""

import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from qsteer.agents.tuning.gaussian_process import Kernel, embed
from qsteer.agents.tuning.history import Past
from qsteer.agents.tuning.space import Space
from qsteer.agents.tuning.standings import Standings
from qsteer.arrays import FloatArray

_MOST_TRIALS, _MOST_FITTED = 1000, 240
# The variance of one task's departure from the rest, as a share of what they have in common.
_DEPARTURE = 0.3
# The log odds that a history holds, before any trial.
_FAITH = 1.5
# How strongly a history that holds shows in the scores, against a noise of 1.
_SIGNAL = 1.5
# Telling the best from the good matters more than telling the bad from the worst.
_STRESS_ON_BEST = 0.4
# A history that explains this share of its own scores' variance has something to say.
_TELLING = 0.2
FINAL, EARLY, DEPARTURES = 0, 1, slice(2, None)


class Prior:
    """One Gaussian process over all the earlier searches, each with its own departure from it."""

    def __init__(self, history: list[Past], space: Space, rng: np.random.Generator) -> None:
        scored = np.vstack([_scores(past) for past in history])
        tasks = np.repeat(np.arange(len(history)), [len(past.points) for past in history])
        rows = rng.permutation(len(tasks))[:_MOST_TRIALS]
        points, tasks = np.vstack([past.points for past in history])[rows], tasks[rows]
        scores, doubt = scored[rows, :2], scored[rows, 2]
        scores += _STRESS_ON_BEST * scores.clip(0) ** 2
        scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-9)

        self._embedded, self.kernel = embed(space.features(points)), Kernel(space.owners)
        few = slice(_MOST_FITTED)
        self.kernel.fit(self._embedded[few], scores[few, FINAL], 0.1 + np.diag(doubt[few]), 10)
        shared, same = self.kernel(self._embedded, self._embedded), tasks[:, None] == tasks
        covariance = shared + same * (_DEPARTURE * shared + 0.1)
        covariance = covariance + np.diag(doubt + self.kernel.unexplained)
        pull = cho_solve(cho_factor(covariance), scores)
        self.strength = min(float((shared @ pull[:, FINAL]).var()) / _TELLING, 1)
        by_task = pull[:, :1] * (tasks[:, None] == np.arange(len(history)))
        by_task /= math.sqrt(((shared @ by_task) ** 2).mean(axis=0).sum()) + 1e-9
        self._weights = np.hstack([pull, by_task]).astype(np.float32)

    def __call__(self, embedded: FloatArray) -> FloatArray:
        """Columns: the FINAL score, the EARLY one at the first rung, and the tasks' DEPARTURES."""
        return self.kernel(embedded, self._embedded) @ self._weights


def trust(expected: FloatArray, scores: FloatArray) -> float:
    """The chance that `scores` follow the centred `expected` ones, and are not unrelated."""
    expected = _SIGNAL * expected
    unexplained = 1 / (1 + expected.var())
    misses = scores - expected * math.sqrt(unexplained)
    evidence = (scores**2 - misses**2 / unexplained - math.log(unexplained)).sum() / 2
    return float(expit(_FAITH + evidence))


def _scores(past: Past) -> FloatArray:
    """(trials, 3): the final score, the first rung's, and the variance left in the final one."""
    standings, trials = Standings(max(map(len, past.curves))), np.arange(len(past.curves))
    first = standings.rungs[0]
    for trial in trials[::-1]:
        curve = past.curves[trial]
        standings.record(trial, [*curve, *curve[-1:] * (first - len(curve))], final=False)
    scores = standings.scores(trials), standings.scores(trials, top=0)
    return np.column_stack([*scores, standings.doubt[standings.level]])

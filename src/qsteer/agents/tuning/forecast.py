"""One model of the final score, given a configuration and its learning curve so far.

A trial's score now is its final score plus an error that shrinks as it trains. Final scores follow
a Gaussian process over configurations, around what the history expects as far as it is trusted.
"""

import logging
import math
from dataclasses import dataclass

import numpy as np

from qsteer.agents.tuning.gaussian_process import Kernel, embed, inverse
from qsteer.agents.tuning.prior import DEPARTURES, EARLY, FINAL, Prior, trust
from qsteer.agents.tuning.space import Space
from qsteer.arrays import FloatArray, IntArray

# The kernel is fitted again whenever the trials have grown by this factor.
_GROWTH, _FEWEST_FITTED, _STEPS = 1.25, 6, 4
# Only so many configurations with the best means get a variance.
_SHORTLIST = 150
# Factors on a new configuration's variance. A kernel fitted to a few trials is too sure of itself.
_CURIOSITY, _CURIOSITY_WITH_HISTORY = 1.25, 0.65
# A history that is fully relied on: its weight, the share of the kernel's variance that it leaves,
# and how much of its early bias counts. Then the variances of its slope and its departures.
_WEIGHT, _LEFT, _EARLY_BIAS = 1.1, 0.15, 0.5
_SLOPE_VARIANCE, _DEPARTURE_VARIANCE = 0.3, 0.3
# A history that was right has done its work after so many trials. Then only its slope is learned.
_FADING_TRIALS = 40

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Described:
    """Configurations as the model takes them, with what the history expects of each."""

    embedded: FloatArray
    expected: FloatArray

    def __getitem__(self, rows: IntArray) -> "Described":
        return Described(self.embedded[rows], self.expected[rows])

    def __add__(self, other: "Described") -> "Described":
        embedded = np.concatenate([self.embedded, other.embedded])
        return Described(embedded, np.concatenate([self.expected, other.expected]))


class Forecast:
    def __init__(self, space: Space, prior: Prior | None = None) -> None:
        self._space, self._prior, self._kernel = space, prior, Kernel(space.owners)
        self.trust = self.reliance = self._reliance_when_fitted = 0.0
        self._fitted = 0
        if prior:
            self._reconsider(1.0, 0)

    def describe(self, points: FloatArray) -> Described:
        embedded = embed(self._space.features(points))
        expected = self._prior(embedded) if self._prior else np.zeros((len(points), 2), np.float32)
        return Described(embedded, expected)

    def update(
        self, trials: Described, scores: FloatArray, doubt: FloatArray, earliness: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Learns the trials' scores. Returns the mean and deviation of each one's final score.

        `doubt` is the variance of a score's error, and `earliness` runs from 1 at the first rung
        to 0 at the last.
        """
        final, early = trials.expected[:, FINAL], trials.expected[:, EARLY]
        expected = final + _EARLY_BIAS * earliness * (early - final)
        expected -= expected.mean()
        if self._prior:
            self._reconsider(trust(expected, scores), len(scores))
        self._slope = self.reliance * _WEIGHT
        self._centre, self._trials = final.mean(), trials
        residuals = scores - self._slope * expected

        self._lines = self._linear(trials)
        rest = self._lines @ self._lines.T + np.diag(doubt)
        if len(scores) >= max(_GROWTH * self._fitted, _FEWEST_FITTED):
            self._kernel.fit(trials.embedded, residuals, rest, _STEPS)
            self._fitted = len(scores)
        covariance = self._kernel(trials.embedded, trials.embedded) + rest
        self._precision = inverse(covariance + self._kernel.unexplained * np.eye(len(scores)))
        self._pull = self._precision @ residuals
        means = residuals - doubt * self._pull + self._slope * (final - self._centre)
        return means, np.sqrt(np.maximum(doubt - doubt**2 * self._precision.diagonal(), 1e-9))

    def likeliest(self, options: Described, allowed: IntArray, bar: float) -> tuple[int, float]:
        """The row most likely to score above `bar`, and by how many deviations it should."""
        covariances, lines = (
            self._kernel(options.embedded, self._trials.embedded),
            self._linear(options),
        )
        means = covariances @ self._pull.astype(np.float32) + lines @ (self._pull @ self._lines)
        means += self._slope * (options.expected[:, FINAL] - self._centre)
        if len(allowed) > _SHORTLIST:
            allowed = allowed[np.argpartition(-means[allowed], _SHORTLIST)[:_SHORTLIST]]
        lines = lines[allowed]
        covariances = covariances[allowed] + lines @ self._lines.T
        variances = self._kernel.diagonal(options.embedded[allowed]) + (lines**2).sum(axis=1)
        variances -= ((covariances @ self._precision) * covariances).sum(axis=1)
        curiosity = _CURIOSITY + self.reliance * (_CURIOSITY_WITH_HISTORY - _CURIOSITY)
        variances = curiosity * variances.clip(0) + self._kernel.unexplained
        margins = (means[allowed] - bar) / np.sqrt(variances)
        return int(allowed[margins.argmax()]), float(margins.max())

    def _linear(self, configs: Described) -> FloatArray:
        """Terms with unknown weights: a constant, the history's slope, and its departures."""
        return np.column_stack(
            [
                np.ones(len(configs.expected)),
                math.sqrt(_SLOPE_VARIANCE) * (configs.expected[:, FINAL] - self._centre),
                math.sqrt(_DEPARTURE_VARIANCE * self.reliance) * configs.expected[:, DEPARTURES],
            ]
        )

    def _reconsider(self, trusted: float, trials: int) -> None:
        """Takes over the history's sense of what matters, as far as it is relied on."""
        assert self._prior
        if trusted < 0.1 <= self.trust:
            log.info("The trials contradict the history, so the search stops relying on it.")
        self.trust, kernel = trusted, self._kernel
        self.reliance = trusted * self._prior.strength / (1 + (trials / _FADING_TRIALS) ** 4)
        kernel.expected = Kernel(self._space.owners).expected
        kernel.expected[:-3] = self.reliance * self._prior.kernel.logs[:-3]
        kernel.expected[-3:-1] += self.reliance * math.log(_LEFT)
        if abs(self.reliance - self._reliance_when_fitted) > 0.3:
            kernel.logs, self._fitted = kernel.expected.copy(), 0
            self._reliance_when_fitted = self.reliance

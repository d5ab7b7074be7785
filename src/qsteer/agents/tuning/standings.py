"""Ranks trials whose curves have different lengths.

Only ranks leave this module, so enormous losses, NaNs and the metric's units do no harm.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from qsteer.arrays import FloatArray, IntArray

# The first look at a configuration takes this share of a full training.
_FIRST_SHARE = 0.04
# From this many epochs on, it takes at least two, which show a slope.
_LONG_TRAINING = 20
# How far a score at the first rung is from the final one, as a variance, and how fast that falls.
_FIRST_DOUBT, _DECAY = 0.5, 0.7
_FURTHER_GAIN = 1.25


class Standings:
    """Trials are compared at rungs, which double in epochs up to a full training."""

    def __init__(self, max_epochs: int) -> None:
        rungs = [max(1 + (max_epochs >= _LONG_TRAINING), int(_FIRST_SHARE * max_epochs))]
        while rungs[-1] < max_epochs:
            rungs.append(max_epochs if 2 * rungs[-1] > 0.75 * max_epochs else 2 * rungs[-1])
        self.rungs, self.top = rungs, len(rungs) - 1
        decayed = (np.array(rungs) / rungs[0]) ** -_DECAY
        self.doubt = _FIRST_DOUBT * (decayed - decayed[-1])
        # By trial: the highest rung reached or -1, and at each rung the loss and where it heads.
        self.level: IntArray = np.zeros(0, int)
        self._loss, self._heading = np.zeros((2, 0, len(rungs)))

    def record(self, trial: int, curve: Sequence[float], final: bool) -> None:
        """A `final` curve keeps its last loss from there on."""
        if (missing := trial + 1 - len(self.level)) > 0:
            rows = np.zeros((missing, len(self.rungs)))
            self.level = np.append(self.level, [-1] * missing)
            self._loss, self._heading = (
                np.vstack([self._loss, rows]),
                np.vstack([self._heading, rows]),
            )
        self.level[trial] = -1
        for level, epoch in enumerate(self.rungs):
            if epoch > len(curve) and not final:
                break
            loss = heading = curve[-1 if level == self.top else min(epoch, len(curve)) - 1]
            if level < self.top and 1 < epoch <= len(curve):
                earlier = curve[epoch // 2 - 1]
                if loss < earlier < math.inf:  # Expect the last doubling's gain again, and more.
                    heading -= _FURTHER_GAIN * (earlier - loss)
            self.level[trial], self._loss[trial, level] = level, loss
            self._heading[trial, level] = heading

    def scores(self, trials: IntArray, top: int | None = None) -> FloatArray:
        """Each trial's place among `trials`, as a standard normal score; higher is better.

        Those that went on to a rung share out, by their results there, the places that they held
        before. So training longer does not by itself lift a trial. Rungs above `top` are ignored.
        """
        level = np.minimum(self.level[trials], self.top if top is None else top)
        loss, heading = self._loss[trials], self._heading[trials]
        order = np.argsort(heading[:, 0], kind="stable")
        for rung in range(1, level.max() + 1):
            went_on = level[order] >= rung
            places, others = np.flatnonzero(went_on), np.flatnonzero(~went_on)
            order[places] = order[places][np.argsort(heading[order[places], rung], kind="stable")]
            if others.size:  # A trial also falls behind those that did better in fewer epochs.
                latest = loss[order, np.minimum(level[order], rung)]
                ahead = np.searchsorted(np.sort(latest[others]), latest[places])
                keys = np.arange(len(order), dtype=float)
                keys[places] = np.maximum(places, np.append(-1, others)[ahead] + 0.5)
                order = order[np.argsort(keys, kind="stable")]
        scores = np.empty(len(order))
        scores[order] = -ndtri((np.arange(len(order)) + 0.5) / len(order))
        # Trials with the same result at the same rung share their scores.
        latest = heading[np.arange(len(level)), level].clip(max=1e300)
        tie = np.unique(latest + 1j * level, return_inverse=True)[1]
        return (np.bincount(tie, scores) / np.bincount(tie))[tie]

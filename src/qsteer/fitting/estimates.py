"""What every method gives for each curve, and the least-squares method itself."""

from typing import Any, NamedTuple

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.fitting.problem import Problem
from qsteer.solver.batch import Batch, Fits
from qsteer.solver.losses import RICIAN, SQUARES
from qsteer.solver.noise_level import best_fits


class Estimates(NamedTuple):
    theta: FloatArray  # (n, k)
    errors: FloatArray  # (n, k)
    rss: FloatArray
    r2: FloatArray
    cost: FloatArray  # the sum that lsq minimises, plus the terms in an estimated level of noise
    points: IntArray
    rank: IntArray
    status: IntArray
    credible: FloatArray  # (n, 2, k) for a method with intervals of its own, else (n, 0, k)

    @staticmethod
    def of(fits: Fits, batch: Batch, noise: FloatArray) -> "Estimates":
        """`noise` is what the fits assumed, which may be an estimate in place of the batch's."""
        rss, cost = fits.rss, fits.cost
        if batch.loss != SQUARES and not batch.known_noise:
            rss = rss * noise[:, 0] ** 2
            cost = cost + (4 if batch.loss == RICIAN else 2) * fits.points * np.log(noise[:, 0])
        counts = fits.points, fits.rank.astype(np.uint8), fits.status.astype(np.uint8)
        nothing = np.empty((len(rss), 0, fits.theta.shape[1]))
        return Estimates(fits.theta, fits.errors, rss, fits.r2, cost, *counts, nothing)

    def room_for(self, count: int, dtype: Any) -> "Estimates":
        """Empty arrays like these, for `count` curves."""
        return Estimates._make(
            np.empty((count, *array.shape[1:]), dtype if array.dtype.kind == "f" else array.dtype)
            for array in self
        )


def by_least_squares(problem: Problem) -> Estimates:
    batch = problem.batch()
    fits, noise = best_fits(problem.model, batch, problem.start)
    return Estimates.of(fits, batch, noise)

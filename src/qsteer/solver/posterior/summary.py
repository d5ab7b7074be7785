"""What is kept of a curve's weighted draws."""

import math
from typing import NamedTuple

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner
from qsteer.models.lanes import WIDTH, LaneArray, by_lane, repeated, where
from qsteer.solver.linear_algebra import lane_sum

_HALVINGS = 14


class Summaries(NamedTuple):
    """A row for each curve; NaN for one that could not be sampled."""

    mean: FloatArray  # (n, k)
    deviation: FloatArray  # (n, k)
    interval: FloatArray  # (n, 2, k), with `tail` of the posterior on each side
    resampled: FloatArray  # (n, r, k): draws of equal weight
    effective: FloatArray  # how many independent draws the weighted ones are worth
    beyond: FloatArray  # by how much χ² would fall if the best fit could leave its bounds
    tail: float

    @staticmethod
    def empty(n: int, k: int, resampled: int, level: float) -> "Summaries":
        shapes = (n, k), (n, k), (n, 2, k), (n, resampled, k), n, n
        return Summaries._make([*(np.full(shape, np.nan) for shape in shapes), (1 - level) / 2])


@inner
def summarise(theta: LaneArray, weight: LaneArray, summaries: Summaries, index: int) -> None:
    """Of the draws `theta` (blocks, k), which it overwrites where they have no weight."""
    sums = repeated(0.0)
    for block in range(len(weight)):
        sums += weight[block]
    total = lane_sum(sums)
    # Noise in the ends would cost the interval a little of its coverage.
    tail = summaries.tail / (1 + 0.25 / (summaries.tail * summaries.effective[index]))
    for j in range(theta.shape[1] if total > 0.0 else 0):
        sums = squares = repeated(0.0)
        for block in range(len(weight)):
            theta[block, j] = where(weight[block] > 0.0, theta[block, j], 0.0)
            sums += weight[block] * theta[block, j]
        mean = lane_sum(sums) / total
        for block in range(len(weight)):
            squares += weight[block] * (theta[block, j] - mean) * (theta[block, j] - mean)
        deviation = math.sqrt(lane_sum(squares) / total)
        # By Cantelli's inequality, neither end lies further from the mean than twice this.
        reach, low, high = 0.5 * deviation / math.sqrt(tail), mean, mean
        for turn in range(_HALVINGS):
            below = above = repeated(0.0)
            for block in range(len(weight)):
                below += where(theta[block, j] < low, weight[block], 0.0)
                above += where(theta[block, j] > high, weight[block], 0.0)
            move = reach / (1 << turn)
            low -= move if lane_sum(below) > tail * total else -move
            high += move if lane_sum(above) > tail * total else -move
        summaries.mean[index, j], summaries.deviation[index, j] = mean, deviation
        summaries.interval[index, 0, j], summaries.interval[index, 1, j] = low, high
    out, taken, passed = summaries.resampled[index], 0, 0.0
    for draw in range(len(weight) * WIDTH if len(out) else 0):
        passed += by_lane(weight)[draw // WIDTH, draw % WIDTH]
        while taken < len(out) and passed > (taken + 0.5) * total / len(out):
            for j in range(out.shape[1]):
                out[taken, j] = by_lane(theta)[draw // WIDTH, j, draw % WIDTH]
            taken += 1

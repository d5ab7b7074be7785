"""What the solver takes and what it gives: a batch of curves, and a fit of each."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.compiling import inner, step
from qsteer.models.kernel_call import Kernel, set_x
from qsteer.models.lanes import WIDTH, LaneArray, by_lane, lane_array
from qsteer.solver.losses import SQUARES


class Batch(NamedTuple):
    """n curves. Every array but y has either n rows or one that all curves share."""

    x: FloatArray  # (·, p·m), best in rising order of the first predictor
    y: FloatArray  # (n, m), NaN where there is no point
    weight: FloatArray  # (·, m)
    noise: FloatArray  # (·, 1): a point's standard deviation is this over its weight
    low: FloatArray  # (·, k)
    high: FloatArray  # (·, k)
    known_noise: bool = True  # or known only up to a factor for each curve
    loss: int = SQUARES
    folded: bool = False  # whether its eight rows are the pieces of one long curve

    @staticmethod
    def sharing(
        x: ArrayLike, y: FloatArray, low: FloatArray, high: FloatArray, known_noise: bool = True
    ) -> "Batch":
        """Curves with one x, one set of bounds and noise of level 1."""
        parts = x, np.ones(y.shape[1]), 1, low, high
        x, weight, noise, low, high = (np.array(part, float).reshape(1, -1) for part in parts)
        return Batch(x, np.require(y, float, ["C", "W"]), weight, noise, low, high, known_noise)

    def part(self, rows: IntArray | slice) -> "Batch":
        x, _, weight, noise, low, high = (rows_of(array, rows) for array in self[:6])
        return Batch(x, self.y[rows], weight, noise, low, high, self.known_noise, self.loss)


def rows_of(array: Any, rows: IntArray | slice) -> Any:
    """Some curves' part of an array that has a row for each curve or one for all."""
    return array if array is None or len(array) == 1 else array[rows]


class Fits(NamedTuple):
    """A row for each curve of a batch."""

    theta: FloatArray  # (n, k); NaN for a curve that has no fit
    errors: FloatArray  # (n, k): linearised standard errors
    cost: FloatArray  # the sum that the fit minimises
    rss: FloatArray  # of the weighted residuals
    r2: FloatArray
    pattern: FloatArray  # the correlation between neighbouring residuals
    points: IntArray
    rank: IntArray  # how many parameters the data determine
    status: IntArray
    converged: BoolArray
    contested: BoolArray  # different starts led to different minima

    @staticmethod
    def empty(n: int, k: int) -> "Fits":
        wide, single = np.full((2, n, k), np.nan), np.full((4, n), np.nan)
        single[0] = np.inf
        return Fits(*wide, *single, *np.zeros((3, n), np.int32), *np.zeros((2, n), bool))


class Curves(NamedTuple):
    """A curve in each lane. A missing point has y = 0 and no weight."""

    y: LaneArray  # (m,)
    weight: LaneArray  # (m,)
    low: LaneArray  # (k,)
    high: LaneArray  # (k,)
    loss: int
    folded: bool


@step
def empty_curves(kernel: Kernel, batch: Batch) -> Curves:
    """Lanes for the batch's curves. The kernel gets the first curve's x in all of them."""
    for lane in range(WIDTH):
        set_x(kernel, lane, batch.x[0])
    points, bounds = lane_array((2, batch.y.shape[1])), lane_array((2, batch.low.shape[1]))
    return Curves(points[0], points[1], bounds[0], bounds[1], batch.loss, batch.folded)


@njit(inline="always")
def row_of(array: FloatArray, index: int) -> FloatArray:
    return array[index if len(array) > 1 else 0]


@inner
def put(values: FloatArray, lanes: LaneArray, lane: int) -> None:
    target = by_lane(lanes)
    for j in range(len(values)):
        target[j, lane] = values[j]


@inner
def take(lanes: LaneArray, lane: int, values: FloatArray) -> None:
    source = by_lane(lanes)
    for j in range(len(values)):
        values[j] = source[j, lane]


@inner
def load(kernel: Kernel, batch: Batch, index: int, curves: Curves, lane: int) -> tuple[int, float]:
    """Puts a curve in a lane. Returns its number of points and the sum of their weighted squares.

    The number is 0 where the points are too few to fit, or a fixed value is missing.
    """
    y, weight, given = by_lane(curves.y), by_lane(curves.weight), row_of(batch.weight, index)
    points, size, per_noise = 0, 0.0, 1.0 / row_of(batch.noise, index)[0]
    for i in range(len(y)):
        value, scaled = batch.y[index, i], given[i] * per_noise
        present = (abs(value) < np.inf) & (scaled > 0.0)
        value, scaled = (value, scaled) if present else (0.0, 0.0)
        y[i, lane], weight[i, lane] = value, scaled
        points, size = points + present, size + value * scaled * value * scaled
    if len(batch.x) > 1:
        set_x(kernel, lane, batch.x[index])
    low, high, needed = row_of(batch.low, index), row_of(batch.high, index), 0
    for j in range(len(low)):
        by_lane(curves.low)[j, lane], by_lane(curves.high)[j, lane] = low[j], high[j]
        needed += (low[j] < high[j]) + len(y) * (not low[j] <= high[j]) * 2
    return points if points >= needed else 0, size

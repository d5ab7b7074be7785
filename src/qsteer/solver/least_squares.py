"""Least squares for a batch of curves. No curve affects another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.compiling import inner, outer
from qsteer.models.kernel_call import Kernel, change_x
from qsteer.models.model import Model
from qsteer.solver.levenberg_marquardt import Curve, Workspace, descend, linearise
from qsteer.solver.linear_algebra import copy
from qsteer.solver.roles import roles_of
from qsteer.solver.starts import Table, fill, find_starts
from qsteer.solver.status import Status
from qsteer.solver.uncertainty import unit_errors

_STARTS = 4
_EVALUATIONS = 2000
# Every start gets this many evaluations, and only the best goes on.
_TRIAL_EVALUATIONS = 60


class Batch(NamedTuple):
    """n curves. Every array but y has either n rows or one that all curves share."""

    x: FloatArray  # (·, p·m)
    y: FloatArray  # (n, m), NaN where there is no point
    weight: FloatArray  # (·, m): 1 / the noise's standard deviation, up to a factor
    low: FloatArray  # (·, k)
    high: FloatArray  # (·, k)

    @staticmethod
    def sharing(x: ArrayLike, y: FloatArray, low: FloatArray, high: FloatArray) -> "Batch":
        """Unweighted curves with one x and one set of bounds."""
        shared = (
            np.array(part, float).reshape(1, -1) for part in (x, np.ones(y.shape[1]), low, high)
        )
        return Batch(next(shared), np.require(y, float, ["C", "W"]), *shared)


class Quality(NamedTuple):
    """What is known about the fit of each curve."""

    unit_errors: FloatArray  # (n, k): standard errors if the weighted noise has variance 1
    rss: FloatArray  # weighted
    r2: FloatArray
    points: IntArray
    rank: IntArray  # how many parameters the data determine
    status: IntArray


def least_squares(
    model: Model, batch: Batch, start: FloatArray | None = None, evaluations: int = _EVALUATIONS
) -> tuple[FloatArray, BoolArray]:
    """The best parameters (n, k) inside the bounds, and whether each fit converged.

    `start` (1 or n, k) is followed. A parameter whose start is NaN is sought globally.
    """
    (n, m), k = batch.y.shape, len(model.parameters)
    start = np.full((1, k), np.nan) if start is None else start
    jacobian, work = model.kernel("jacobian", batch.x[0]), Workspace.sized(k, m)
    theta, converged = np.empty((n, k)), np.zeros(n, bool)
    sought = np.asarray((np.isnan(start) & (batch.low < batch.high)).any(axis=0))
    theta[:] = np.where(batch.low < batch.high, np.clip(start, batch.low, batch.high), batch.low)
    if sought.any():
        _search_all(jacobian, batch, Table.sized(roles_of(model), sought, m), work, theta)
    _descend_all(jacobian, batch, work, evaluations, theta, converged)
    return theta, converged


def assess(model: Model, batch: Batch, theta: FloatArray, converged: BoolArray) -> Quality:
    """The residuals, errors and status of the curves at `theta` (n, k)."""
    (n, m), k = batch.y.shape, len(model.parameters)
    floats = np.full((n, k), np.nan), np.full(n, np.nan), np.full(n, np.nan)
    quality = Quality(*floats, np.zeros(n, np.int32), np.zeros(n, np.int16), np.zeros(n, np.uint8))
    jacobian = model.kernel("jacobian", batch.x[0])
    _assess_all(jacobian, batch, Workspace.sized(k, m), theta, converged, quality)
    return quality


@outer
def _row(array: FloatArray, index: int) -> FloatArray:
    return array[index if len(array) > 1 else 0]


@outer
def _load(jacobian: Kernel, batch: Batch, index: int, y: FloatArray, weight: FloatArray) -> Curve:
    """One curve of the batch, with its missing points given no weight."""
    given = _row(batch.weight, index)
    for i in range(len(y)):
        present = (abs(batch.y[index, i]) < np.inf) & (given[i] > 0.0)
        y[i], weight[i] = (batch.y[index, i], given[i]) if present else (0.0, 0.0)
    if len(batch.x) > 1:
        change_x(jacobian, batch.x[index])
    return Curve(y, weight, _row(batch.low, index), _row(batch.high, index))


@inner
def _usable_points(curve: Curve) -> int:
    """How many points the curve has, or 0 where they are fewer than its free parameters."""
    points, free = 0, 0
    for weight in curve.weight:
        points += weight > 0.0
    for j in range(len(curve.low)):
        free += curve.low[j] < curve.high[j]
    return points if points >= free else 0


@inner
def _replace(old: FloatArray, new: FloatArray) -> bool:
    """Copies `new` over `old`, and says whether that changed anything."""
    changed = False
    for i in range(len(new)):
        changed |= old[i] != new[i]
        old[i] = new[i]
    return changed


@outer
def _search_all(
    jacobian: Kernel, batch: Batch, table: Table, work: Workspace, theta: FloatArray
) -> None:
    """Replaces each row of `theta`, which has NaN where there is no start, by the best start."""
    k, m = theta.shape[1], batch.y.shape[1]
    y, weight, starts = np.empty(m), np.empty(m), np.empty((_STARTS, k))
    low, high = np.empty(k), np.empty(k)
    tabled = Curve(y, np.zeros(m), np.zeros(k), np.zeros(k))
    for index in range(len(theta)):
        curve, best = _load(jacobian, batch, index, y, weight), theta[index]
        if not _usable_points(curve):
            continue
        for j in range(k):
            sought = np.isnan(best[j])
            low[j], high[j] = (curve.low[j], curve.high[j]) if sought else (best[j], best[j])
        stale = _replace(tabled.weight, weight) | _replace(tabled.low, low)
        if _replace(tabled.high, high) or stale or len(batch.x) > 1:
            fill(table, jacobian, _row(batch.x, index), tabled, work.rows)
        lowest = np.inf
        for rank in range(find_starts(table, tabled, starts)):
            rss, _ = descend(jacobian, curve, starts[rank], work, _TRIAL_EVALUATIONS)
            if rss < lowest * (1 - 1e-10):
                lowest = rss
                copy(starts[rank], best)


@outer
def _descend_all(
    jacobian: Kernel,
    batch: Batch,
    work: Workspace,
    evaluations: int,
    theta: FloatArray,
    converged: BoolArray,
) -> None:
    y, weight = np.empty(jacobian.points), np.empty(jacobian.points)
    for index in range(len(theta)):
        curve = _load(jacobian, batch, index, y, weight)
        rss = np.inf
        if _usable_points(curve):
            rss, converged[index] = descend(jacobian, curve, theta[index], work, evaluations)
        if rss == np.inf:
            theta[index].fill(np.nan)


@outer
def _assess_all(
    jacobian: Kernel,
    batch: Batch,
    work: Workspace,
    theta: FloatArray,
    converged: BoolArray,
    quality: Quality,
) -> None:
    y, weight = np.empty(jacobian.points), np.empty(jacobian.points)
    for index in range(len(theta)):
        curve, errors = _load(jacobian, batch, index, y, weight), quality.unit_errors[index]
        quality.points[index] = _usable_points(curve)
        if not quality.points[index]:
            quality.status[index] = Status.NO_DATA
            continue
        rss = linearise(jacobian, curve, theta[index], work.rows)
        if not rss < np.inf:
            quality.status[index] = Status.NOT_CONVERGED
            continue
        quality.rss[index], quality.r2[index] = rss, 1.0 - rss / _variation(curve)
        quality.rank[index] = unit_errors(work.rows[1:], work.factor, work.step, errors)
        status = Status.OK if converged[index] else Status.NOT_CONVERGED
        for j in range(len(errors)):
            if curve.low[j] == curve.high[j]:
                errors[j] = 0.0
            elif not errors[j] < np.inf:
                status = Status.UNIDENTIFIABLE if converged[index] else status
            elif status == Status.OK and not curve.low[j] < theta[index, j] < curve.high[j]:
                status = Status.AT_BOUND
        quality.status[index] = status


@inner
def _variation(curve: Curve) -> float:
    """The weighted sum of squares about the curve's mean; NaN for a flat curve, which has no R²."""
    total, mean, variation, size = 0.0, 0.0, 0.0, 0.0
    for i in range(len(curve.y)):
        total += curve.weight[i] ** 2
        mean += curve.weight[i] ** 2 * curve.y[i]
    mean /= total
    for i in range(len(curve.y)):
        variation += (curve.weight[i] * (curve.y[i] - mean)) ** 2
        size += (curve.weight[i] * curve.y[i]) ** 2
    return variation if variation > 1e-28 * size else np.nan

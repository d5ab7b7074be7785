"""Bounded Levenberg–Marquardt for one curve.

Steps are scaled by the Jacobian's column lengths (Moré, 1978), so units do not matter, and the
damping follows Nielsen (1999). A parameter whose bounds are equal is fixed.
"""

from typing import NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.models.compiling import inner
from qsteer.models.kernel_call import Kernel, call
from qsteer.solver.linear_algebra import copy, dot

_FIRST_DAMPING, _LEAST_DAMPING = 1e-4, 1e-15
# Converged when a full step would gain less than this share of the sum of squares.
_TOLERANCE = 1e-13
# Residuals are differences of numbers as large as y, and carry this much of y in rounding error.
_ROUNDING = 2e-15


class Curve(NamedTuple):
    """What is fitted: y (m,) with weights (m,), 0 for a point to leave out, and bounds (k,)."""

    y: FloatArray
    weight: FloatArray
    low: FloatArray
    high: FloatArray


class Workspace(NamedTuple):
    rows: FloatArray  # (1 + k, m): the weighted residual, then its derivatives
    gram: FloatArray  # (1 + k, 1 + k): products of those rows, in the lower triangle
    factor: FloatArray
    scale: FloatArray
    step: FloatArray
    trial: FloatArray
    held: BoolArray

    @staticmethod
    def sized(k: int, m: int) -> "Workspace":
        squares = np.zeros((1 + k, 1 + k)), np.zeros((k, k))
        vectors = np.zeros(k), np.zeros(k), np.zeros(k)
        return Workspace(np.zeros((1 + k, m)), *squares, *vectors, np.zeros(k, bool))


@inner
def linearise(jacobian: Kernel, curve: Curve, theta: FloatArray, rows: FloatArray) -> float:
    """Fills `rows` with the weighted residual and Jacobian. Returns the sum of squares."""
    call(jacobian, theta, curve.y, rows)
    y, weight = curve.y, curve.weight
    for i in range(len(y)):
        rows[0, i] = (rows[0, i] - y[i]) * weight[i] if weight[i] > 0.0 else 0.0
    for j in range(len(theta)):
        free = curve.low[j] < curve.high[j]
        for i in range(len(y)):
            slope = rows[1 + j, i] * weight[i]
            # An infinite slope at one point, as of sqrt at 0, must not spoil the other points.
            rows[1 + j, i] = slope if free & (abs(slope) < np.inf) else 0.0
    return dot(rows[0], rows[0])


@inner
def _take_products(work: Workspace) -> None:
    for j in range(len(work.rows)):
        for i in range(j + 1):
            work.gram[j, i] = dot(work.rows[j], work.rows[i])
    for j in range(len(work.scale)):
        # Old lengths fade, so that one steep point on the way does not damp a parameter for good.
        work.scale[j] = max(work.gram[1 + j, 1 + j], 0.5 * work.scale[j])


@inner
def _solve(work: Workspace, damping: float) -> None:
    """The damped step of the free parameters, given the steps of the held ones, by LDLᵀ."""
    gram, factor, step, held = work.gram, work.factor, work.step, work.held
    k = len(step)
    for j in range(k):
        if held[j]:
            continue
        right = -gram[1 + j, 0]
        pivot = gram[1 + j, 1 + j] + damping * work.scale[j]
        for i in range(k):
            if held[i]:
                right -= gram[1 + max(i, j), 1 + min(i, j)] * step[i]
            elif i < j:
                entry = gram[1 + j, 1 + i]
                for earlier in range(i):
                    if not held[earlier]:
                        entry -= factor[earlier, j] * factor[i, earlier]
                factor[i, j], factor[j, i] = entry, entry * factor[i, i]
                pivot -= entry * factor[j, i]
                right -= factor[j, i] * step[i]
        factor[j, j] = 1.0 / max(pivot, damping * work.scale[j])
        step[j] = right
    for j in range(k - 1, -1, -1):
        if not held[j]:
            total = step[j] * factor[j, j]
            for later in range(j + 1, k):
                if not held[later]:
                    total -= factor[later, j] * step[later]
            step[j] = total


@inner
def _propose(curve: Curve, theta: FloatArray, work: Workspace, damping: float) -> float:
    """Puts a point inside the bounds in work.trial. Returns the gain that it should bring."""
    gram, step, held = work.gram, work.step, work.held
    k = len(theta)
    for j in range(k):
        slope = gram[1 + j, 0]
        outward = (theta[j] <= curve.low[j] and slope > 0) or (
            theta[j] >= curve.high[j] and slope < 0
        )
        held[j] = outward or not work.scale[j] > 1e-290
        step[j], work.trial[j] = 0.0, theta[j]
    while True:
        # The parameter that meets a bound first stops there, and the others adjust to it.
        _solve(work, damping)
        first, earliest = -1, 1.0
        for j in range(k):
            if not held[j]:
                wanted = theta[j] + step[j]
                work.trial[j] = min(max(wanted, curve.low[j]), curve.high[j])
                share = (work.trial[j] - theta[j]) / step[j]
                if work.trial[j] != wanted and share < earliest:
                    first, earliest = j, share
        if first < 0:
            break
        held[first], step[first] = True, work.trial[first] - theta[first]
    gain = 0.0
    for j in range(k):
        total = gram[1 + j, 0] + 0.5 * gram[1 + j, 1 + j] * step[j]
        for i in range(j):
            total += gram[1 + j, 1 + i] * step[i]
        gain -= 2.0 * total * step[j]
    return gain


@inner
def descend(
    jacobian: Kernel, curve: Curve, theta: FloatArray, work: Workspace, evaluations: int
) -> tuple[float, bool]:
    """Moves `theta` downhill. Returns the weighted sum of squares, and whether it converged."""
    rss = linearise(jacobian, curve, theta, work.rows)
    if not rss < np.inf:
        return np.inf, False
    size = 0.0
    for i in range(len(curve.y)):
        size += (curve.y[i] * curve.weight[i]) ** 2
    for j in range(len(theta)):
        work.scale[j] = 0.0
    _take_products(work)
    damping, growth, undamped_at = _FIRST_DAMPING, 2.0, np.inf
    for _ in range(evaluations):
        negligible = _TOLERANCE * rss + _ROUNDING**2 * size
        gain = _propose(curve, theta, work, damping)
        if abs(gain) <= negligible:
            # Heavy damping makes any step look useless, so judge by an undamped one.
            damping = _LEAST_DAMPING
            gain = _propose(curve, theta, work, damping)
            if abs(gain) <= negligible:
                return rss, True
            if rss >= undamped_at - negligible:
                return rss, _level(curve, theta, work, 1e3 * _ROUNDING * (rss * size) ** 0.5)
            growth, undamped_at = 16.0, rss
        trial_rss = linearise(jacobian, curve, work.trial, work.rows) if gain > 0 else np.inf
        if trial_rss < rss:
            quality = (rss - trial_rss) / gain
            damping = max(damping * max(0.1, 1 - (2 * quality - 1) ** 3), _LEAST_DAMPING)
            rss, growth = trial_rss, 2.0
            copy(work.trial, theta)
            _take_products(work)
        else:
            damping, growth = min(damping * growth, 1e200), 2.0 * growth
    return rss, False


@inner
def _level(curve: Curve, theta: FloatArray, work: Workspace, rounding: float) -> bool:
    """Whether a point from which no step gains is a minimum, and not the edge of a cliff."""
    for j in range(len(theta)):
        slope = work.gram[1 + j, 0]
        blocked = theta[j] <= curve.low[j] if slope > 0 else theta[j] >= curve.high[j]
        allowed = (1e-8 * work.gram[0, 0] + rounding) * work.scale[j]
        if not blocked and slope**2 > allowed:
            return False
    return True

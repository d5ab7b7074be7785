"""One curve in all lanes, each with another draw, and the Gaussian that fits there."""

import math
from typing import NamedTuple

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner, step
from qsteer.models.kernel_call import Kernel, call, set_x
from qsteer.models.lanes import WIDTH, LaneArray, Lanes, at, lane_array, repeated, where
from qsteer.models.vector_math import exp, log
from qsteer.solver.batch import Batch, Curves, empty_curves, load
from qsteer.solver.linear_algebra import cholesky, dot
from qsteer.solver.linearisation import empty_rows, square_residuals, weigh_derivative
from qsteer.solver.losses import RICIAN, SQUARES, weigh
from qsteer.solver.posterior.plan import Plan
from qsteer.solver.posterior.prior import UNIT_PRECISION, Prior

# The facts of a curve: how many points it has, what rounding alone would cost, and a guess at the
# variance of its weighted noise, which is 0 where that is known to be 1.
POINTS, FLOOR, GUESS = range(3)


class Bench(NamedTuple):
    """One curve, and room to work on it."""

    jacobian: Kernel
    values: Kernel
    curves: Curves
    proxy: Curves  # Gaussian curves that stand in for them in proposals
    facts: FloatArray
    rows: LaneArray
    unit: LaneArray  # (k,): the draw
    theta: LaneArray  # (k,): the same in the model's units
    stretch: LaneArray  # (k,): dθ / d(unit)
    span: LaneArray  # (k,): of the bounds, or of their logarithms
    moved: LaneArray  # (k,)
    factor: LaneArray  # (k + 1, k): Cholesky's of the precision; then the gradient, solved with it


@step
def empty_bench(jacobian: Kernel, values: Kernel, batch: Batch) -> Bench:
    k, m = batch.low.shape[1], batch.y.shape[1]
    empty_curves(values, batch)
    points, v, factor = lane_array((2, m)), lane_array((5, k)), lane_array((k + 1, k))
    curves, rows = empty_curves(jacobian, batch), empty_rows(k, m)
    proxy = Curves(points[0], points[1], curves.low, curves.high, SQUARES, False)
    return Bench(
        jacobian, values, curves, proxy, np.zeros(3), rows, v[0], v[1], v[2], v[3], v[4], factor
    )


@inner
def prepare(
    bench: Bench, batch: Batch, index: int, prior: Prior, mode: FloatArray, variance: float
) -> bool:
    """Puts a curve in all lanes. Returns whether it has points enough."""
    curves, proxy = bench.curves, bench.proxy
    points, size = load(bench.jacobian, batch, index, curves, 0)
    for lane in range(WIDTH if len(batch.x) > 1 else 0):
        set_x(bench.jacobian, lane, batch.x[index])
        set_x(bench.values, lane, batch.x[index])
    for i in range(len(curves.y)):
        curves.y[i] = proxy.y[i] = at(curves.y[i], 0)
        curves.weight[i] = proxy.weight[i] = at(curves.weight[i], 0)
    for j in range(len(curves.low)):
        low, high = at(curves.low[j], 0), at(curves.high[j], 0)
        curves.low[j], curves.high[j], bench.unit[j] = low, high, mode[j]
        bench.span[j] = log(high / low) if prior.logarithmic[j] and low < high else high - low
    bench.facts[POINTS], bench.facts[FLOOR] = points, 1e-22 * size + 1e-250
    bench.facts[GUESS] = 0.0 if batch.known_noise else variance + bench.facts[FLOOR] / points
    if curves.loss == RICIAN:
        # The Gaussian points whose likelihood has the Rician one's slope and curvature at the mode.
        evaluate(bench, prior)
        fitted, per_sigma = bench.rows[0], 1.0 / noise_level(bench)
        for i in range(len(fitted)):
            scale = curves.weight[i] * per_sigma
            _, slope, information, _ = weigh(RICIAN, fitted[i] * scale, curves.y[i] * scale)
            information = max(information, 0.3)
            proxy.y[i] = where(scale > 0.0, fitted[i] - slope / (information * scale), 0.0)
            proxy.weight[i] *= math.sqrt(information)
    return points > 0


@inner
def noise_level(bench: Bench) -> float:
    """Of the weighted noise: known or guessed."""
    return math.sqrt(bench.facts[GUESS] or 1.0)


@inner
def evaluate(bench: Bench, prior: Prior) -> None:
    """Puts the model's curve at the draw in the first row."""
    _set_theta(bench, prior)
    call(bench.values, bench.theta, bench.theta, bench.rows)


@inner
def _set_theta(bench: Bench, prior: Prior) -> None:
    low, high = bench.curves.low, bench.curves.high
    for j in range(len(low)):
        along = bench.unit[j] * bench.span[j]
        theta = low[j] * exp(along) if prior.logarithmic[j] else low[j] + along
        bench.theta[j] = min(theta, high[j])
        bench.stretch[j] = bench.span[j] * theta if prior.logarithmic[j] else bench.span[j]


@inner
def factorise(bench: Bench, plan: Plan, prior: Prior, count: int, variance: Lanes) -> Lanes:
    """Linearises at the draw in the plan's first `count` parameters. Returns the cost there.

    The precision and the gradient are those of the log posterior, times the noise's `variance`.
    """
    _set_theta(bench, prior)
    rows, factor, order = bench.rows, bench.factor, plan.order
    call(bench.jacobian, bench.theta, bench.theta, rows)
    cost = square_residuals(bench.proxy, rows[0])
    for a in range(count):
        j = order[a]
        weigh_derivative(bench.proxy, j, rows[1 + j], bench.proxy.weight)
        for b in range(a + 1):
            i = order[b]
            known = prior.precision[j, i] if b >= plan.inner else UNIT_PRECISION * (a == b)
            products = dot(rows[1 + j], rows[1 + i]) * bench.stretch[j] * bench.stretch[i]
            factor[a, b] = products + variance * known
        pull = variance * UNIT_PRECISION * (0.5 - bench.unit[j])
        factor[count, a] = pull - dot(rows[1 + j], rows[0]) * bench.stretch[j]
    cholesky(factor, count)
    return cost


@inner
def gain(bench: Bench, count: int) -> Lanes:
    """How much of the cost a step from the last factorisation would take away."""
    total = repeated(0.0)
    for a in range(count):
        total += bench.factor[count, a] * bench.factor[count, a]
    return total

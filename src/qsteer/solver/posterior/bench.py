"""One curve in all lanes, each with another draw, and the Gaussian that fits there."""

import math
from typing import NamedTuple

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner, step
from qsteer.models.kernel_call import Kernel, call, set_x
from qsteer.models.lanes import WIDTH, LaneArray, Lanes, at, lane_array, repeated
from qsteer.models.vector_math import exp, log
from qsteer.solver.batch import Batch, Curves, empty_curves, load
from qsteer.solver.linear_algebra import cholesky, dot
from qsteer.solver.linearisation import empty_rows, weigh_derivative, weigh_residuals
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
    facts: FloatArray
    given: LaneArray  # (m,): the weights before any level of noise is drawn
    rows: LaneArray
    weights: LaneArray  # (m,)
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
    curves, rows, facts = empty_curves(jacobian, batch), empty_rows(k, m), np.zeros(3)
    work = points[0], rows, points[1], v[0], v[1], v[2], v[3], v[4], factor
    return Bench(jacobian, values, curves, facts, *work)


@inner
def prepare(bench: Bench, batch: Batch, index: int, prior: Prior, variance: float) -> bool:
    """Puts a curve in all lanes. Returns whether it has points enough."""
    curves = bench.curves
    points, size = load(bench.jacobian, batch, index, curves, 0)
    for lane in range(WIDTH if len(batch.x) > 1 else 0):
        set_x(bench.jacobian, lane, batch.x[index])
        set_x(bench.values, lane, batch.x[index])
    for i in range(len(curves.y)):
        curves.y[i], bench.given[i] = at(curves.y[i], 0), at(curves.weight[i], 0)
    for j in range(len(curves.low)):
        low, high = at(curves.low[j], 0), at(curves.high[j], 0)
        curves.low[j], curves.high[j] = low, high
        bench.span[j] = log(high / low) if prior.logarithmic[j] and low < high else high - low
    bench.facts[POINTS], bench.facts[FLOOR] = points, 1e-22 * size + 1e-250
    bench.facts[GUESS] = 0.0 if batch.known_noise else variance + bench.facts[FLOOR] / points
    return points > 0


@inner
def set_theta(bench: Bench, prior: Prior) -> None:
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
    set_theta(bench, prior)
    rows, factor, order = bench.rows, bench.factor, plan.order
    call(bench.jacobian, bench.theta, bench.theta, rows)
    cost = weigh_residuals(bench.curves, rows[0], bench.weights)
    for a in range(count):
        j = order[a]
        weigh_derivative(bench.curves, j, rows[1 + j], bench.weights)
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


@inner
def weigh_by(bench: Bench, factor: Lanes) -> None:
    for i in range(len(bench.given)):
        bench.curves.weight[i] = bench.given[i] * factor


@inner
def factorise_all(bench: Bench, plan: Plan, prior: Prior) -> None:
    """In all free parameters, with the noise at its known or guessed level."""
    weigh_by(bench, repeated(1.0 / math.sqrt(bench.facts[GUESS] or 1.0)))
    factorise(bench, plan, prior, len(plan.order), repeated(1.0))
    weigh_by(bench, repeated(1.0))

"""Bounded Levenberg–Marquardt, with a curve in each lane. A lane that is done takes the next.

Steps are scaled by the Jacobian's column lengths (Moré, 1978), so units do not matter, and the
damping follows Nielsen (1999). A parameter whose bounds are equal is fixed.
"""

import math

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.models.compiling import inner, outer
from qsteer.models.kernel_call import Kernel
from qsteer.models.lanes import (
    WIDTH,
    LaneArray,
    Lanes,
    Mask,
    any_lane,
    at,
    lane_array,
    only,
    repeated,
    where,
)
from qsteer.solver.batch import Batch, Curves, Fits, empty_curves, load, put, row_of, take
from qsteer.solver.bounded_step import Descent, empty_descent, propose
from qsteer.solver.linear_algebra import pooled, take_products
from qsteer.solver.linearisation import empty_rows, linearise
from qsteer.solver.refit import least_gain, refit

_FIRST_DAMPING, _LEAST_DAMPING = 1e-4, 1e-15
# Residuals are differences of numbers as large as y, and carry this much of y in rounding error.
_ROUNDING = 2e-15
# A later start is dropped unless it is about to beat the best so far by this share of its cost.
_WORTH_HAVING = 1e-5
_RIVAL_EVALUATIONS = 20
# A descent has stalled when this many evaluations gain less than this share of the cost.
_PATIENCE, _PROGRESS = 32, 1e-7
# After this many evaluations, a descent is taken to be in a bent valley.
_SLOW = 12


@outer
def descend(
    jacobian: Kernel,
    batch: Batch,
    rows: IntArray,
    fits: Fits,
    starts: FloatArray,
    limit: int,
    kinds: IntArray,
) -> None:
    """Descends from each of `starts` (1 or len(rows), s, k), in at most `limit` evaluations.

    A curve's entry in `fits` is replaced wherever that leads lower. If each curve has several
    starts, they are replaced by where they led. `kinds` (k,) are those of `refit`.
    """
    k, m = starts.shape[2], batch.y.shape[1]
    curves, slopes, weights = empty_curves(jacobian, batch), empty_rows(k, m), lane_array((m,))
    descent, aside = empty_descent(k, len(slopes)), empty_descent(k, len(slopes))
    products = aside.gram
    slot, attempt, taken = np.full(WIDTH, -1), np.full(WIDTH, 0), 0
    cost = gain = size = rival = count = review = mark = retried = damping = growth = repeated(0.0)
    ended = busy = cost == 0.0
    converged = refitted = ~busy
    while any_lane(busy):
        for lane in range(WIDTH if any_lane(ended) else 0):
            if not at(ended, lane):
                continue
            here, best = only(lane), 0.0
            if slot[lane] >= 0:
                found = at(cost, lane), at(rival, lane), at(converged, lane)
                if starts.shape[1] > 1 and len(starts) == len(rows) and found[0] < np.inf:
                    take(descent.theta, lane, starts[slot[lane], attempt[lane]])
                best = _record(fits, rows[slot[lane]], descent.theta, lane, *found)
            attempt[lane] += 1
            if attempt[lane] >= starts.shape[1] or best <= 100 * _ROUNDING**2 * at(size, lane):
                slot[lane], attempt[lane] = -1, 0
                while slot[lane] < 0 and taken < len(rows):
                    points, squares = load(jacobian, batch, rows[taken], curves, lane)
                    slot[lane], best = taken if points else -1, fits.cost[rows[taken]]
                    size, taken = where(here, squares, size), taken + 1
            if slot[lane] < 0:
                busy &= ~here
            else:
                put(row_of(starts, slot[lane])[attempt[lane]], descent.trial, lane)
                rival = where(here, best, rival)
        if not any_lane(busy):
            break
        for j in range(k):
            inside = min(max(descent.trial[j], curves.low[j]), curves.high[j])
            descent.trial[j] = where(busy, inside, np.nan)
            descent.scale[j] = where(ended, 0.0, descent.scale[j])
        cost, count = where(ended, np.inf, cost), where(ended, 1.0, count + 1.0)

        tried = linearise(jacobian, curves, descent.trial, slopes, weights)
        take_products(slopes, products, batch.folded)
        whole = pooled(size, batch.folded)
        blur = _ROUNDING * math.sqrt(tried * whole) + _ROUNDING * tried
        # Gains too small to show in the cost are taken on trust, which is worth three more digits.
        unseen = (gain < blur) & (tried < cost + blur) & ~ended
        refitted = ~refitted & (count > _SLOW) & (cost < rival)
        refitted &= (tried > cost - 0.9 * gain) & (gain > 1e3 * blur)
        if any_lane(refitted):
            refitted &= least_gain(curves, descent.trial, kinds, products) > 0.05 * gain
        if any_lane(refitted):
            promised = refit(curves, descent, kinds, aside)
            refitted &= (promised > 0.1 * gain) & (tried - promised < cost)
        accepted = ((tried < cost) | unseen) & ~refitted
        _add_curvature(descent, products, accepted & ~ended & (gain < 0.03 * tried) & (gain > blur))
        _move(descent, products, accepted)
        excess = where(unseen, 1.0, min(2.0 * (cost - tried) / gain - 1.0, 1.0))
        relief = where(gain < 1e-3 * tried, 0.003, 0.1)
        eased = damping * max(1.0 - excess * excess * excess, relief)
        raised = where(refitted, damping, min(damping * growth, 1e200))
        damping = where(ended, _FIRST_DAMPING, where(accepted, max(eased, _LEAST_DAMPING), raised))
        growth = where(accepted, 2.0, where(refitted, growth, 2.0 * growth))
        cost, expected = where(accepted, tried, cost), gain
        retried, mark = where(ended, np.inf, retried), where(ended, np.inf, mark)
        review = where(ended, _PATIENCE, review)

        gain = propose(curves, descent, damping)
        for j in range(k if any_lane(refitted) else 0):
            descent.trial[j] = where(refitted, aside.trial[j], descent.trial[j])
            descent.move[j] = where(refitted, aside.trial[j] - descent.theta[j], descent.move[j])
        floor = _ROUNDING**2 * whole
        settled = (abs(gain) <= 1e-17 * cost + floor) | (unseen & (gain > 0.8 * expected))
        settled |= (abs(gain) <= 1e-10 * cost) & _is_short(descent)
        # Heavy damping makes any step look useless, so a lane that settles tries one without it.
        converged, again = settled & (damping <= 1e-11), cost < retried - 1e-12 * cost - floor
        retry, stuck = settled & ~converged & again, settled & ~converged & ~again
        retried = where(retry, cost, retried)
        damping, growth = where(retry, _LEAST_DAMPING, damping), where(retry, 32.0, growth)
        due = count >= review
        stuck |= due & (cost > mark * (1 - _PROGRESS))
        mark, review = where(due, cost, mark), where(due, review + _PATIENCE, review)
        if any_lane(stuck):
            converged |= stuck & _is_level(curves, descent, cost, 1e3 * blur)
        hopeless = (cost - 4.0 * gain > rival * (1 - _WORTH_HAVING)) & (damping < _FIRST_DAMPING)
        hopeless |= (count >= _RIVAL_EVALUATIONS) & (cost >= rival)
        failed = ~(cost < np.inf) | (count > limit)
        ended = (converged | stuck | failed | (hopeless & (cost >= rival * (1 - 1e-9)))) & busy


@inner
def _record(
    fits: Fits, row: int, theta: LaneArray, lane: int, cost: float, rival: float, converged: bool
) -> float:
    """Keeps a descent's end if it is the curve's best. Returns the best cost."""
    fits.contested[row] |= rival < np.inf and not 0.99 * rival < cost < 1.01 * rival
    if cost < rival * (1 - 1e-9):
        take(theta, lane, fits.theta[row])
        fits.cost[row], fits.converged[row] = cost, converged
    return float(fits.cost[row])


@inner
def _add_curvature(descent: Descent, products: LaneArray, near: Mask) -> None:
    """Near a minimum, corrects the new products by how the gradient changed over the last step.

    Gauss–Newton leaves out the curvature that noise brings, and then converges only linearly. Only
    the curvature along the step is corrected, since in a bent valley the rest misleads.
    """
    move, expected = descent.move, descent.solved
    seen = modelled = repeated(0.0)
    for j in range(len(move)):
        total = repeated(0.0)
        for i in range(len(move)):
            total += products[1 + max(i, j), 1 + min(i, j)] * move[i]
        seen += (products[1 + j, 0] - descent.gram[1 + j, 0]) * move[j]
        expected[j], modelled = total, modelled + total * move[j]
    near &= (seen > 0.1 * modelled) & (seen < 4.0 * modelled)
    excess = (seen / modelled - 1.0) / modelled
    for j in range(len(move)):
        for i in range(j + 1):
            products[1 + j, 1 + i] += where(near, excess * expected[j] * expected[i], 0.0)


@inner
def _move(descent: Descent, products: LaneArray, accepted: Mask) -> None:
    gram = descent.gram
    for j in range(len(descent.theta)):
        descent.theta[j] = where(accepted, descent.trial[j], descent.theta[j])
        for i in range(j + 2):
            gram[1 + j, i] = where(accepted, products[1 + j, i], gram[1 + j, i])
        # Old lengths fade, so that one steep point on the way does not damp a parameter for good.
        scale = max(gram[1 + j, 1 + j], 0.5 * descent.scale[j])
        descent.scale[j] = where(accepted, scale, descent.scale[j])


@inner
def _is_short(descent: Descent) -> Mask:
    short = repeated(0.0) == 0.0
    for j in range(len(descent.theta)):
        short &= abs(descent.move[j]) <= 1e-7 * abs(descent.theta[j])
    return short


@inner
def _is_level(curves: Curves, descent: Descent, cost: Lanes, blur: Lanes) -> Mask:
    """Whether a point from which no step gains is a minimum, and not the edge of a cliff."""
    level = cost < np.inf
    for j in range(len(descent.theta)):
        slope, theta = descent.gram[1 + j, 0], descent.theta[j]
        blocked = where(slope > 0.0, theta <= curves.low[j], theta >= curves.high[j])
        level &= blocked | (slope * slope <= (1e-8 * cost + blur) * descent.scale[j])
    return level

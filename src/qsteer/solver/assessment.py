"""How good each fit is: its residuals, its standard errors and its status.

The errors are linearised, and infinite for parameters that the data cannot separate.
"""

import math

import numpy as np

from qsteer.arrays import IntArray
from qsteer.models.compiling import inner, outer
from qsteer.models.kernel_call import Kernel, call
from qsteer.models.lanes import (
    WIDTH,
    LaneArray,
    Lanes,
    any_lane,
    at,
    lane_array,
    only,
    repeated,
    where,
)
from qsteer.solver.batch import Batch, Curves, Fits, empty_curves, load, put, take
from qsteer.solver.linear_algebra import back_substitute, dot, orthonormalise, pooled
from qsteer.solver.linearisation import empty_rows, linearise, weigh_rows
from qsteer.solver.losses import CAUCHY, HUBER, RICIAN, SQUARES, weigh
from qsteer.solver.status import Status

# A derivative's stand-ins are the parameters that make up more than this share of it.
_INVOLVED = 1e-6
# A parameter is idle if no change in it moves the curve by this share, as its derivative promises.
_FAINT = 1e-8
# An error this many times its parameter is believed only where the model stays linear that far.
_WILD = 30.0
# Beyond this, a parameter's squared derivative may underflow, and a descent stops short.
_LARGEST = 1e130


@outer
def assess_rows(
    jacobian: Kernel, batch: Batch, rows: IntArray, resolution: float, fits: Fits
) -> None:
    """Fills in all that follows from `fits.theta` and `fits.converged`."""
    k, m = fits.theta.shape[1], batch.y.shape[1]
    curves, slopes, spare = empty_curves(jacobian, batch), empty_rows(k, m), empty_rows(k, m)
    weights, triangle, vectors = lane_array((m,)), lane_array((k, k)), lane_array((4, k))
    theta, lengths, errors, scratch = vectors[0], vectors[1], vectors[2], vectors[3]
    for first in range(0, len(rows), WIDTH):
        group, points, size = rows[first : first + WIDTH], repeated(0.0), repeated(0.0)
        for j in range(k):
            theta[j] = np.nan
        for lane, row in enumerate(group):
            count, squares = load(jacobian, batch, row, curves, lane)
            points, size = where(only(lane), count, points), where(only(lane), squares, size)
            put(fits.theta[row], theta, lane)
        points, size = pooled(points, batch.folded), pooled(size, batch.folded)
        call(jacobian, theta, theta, slopes)
        rss, r2, spread = _residual_sums(curves, slopes[0], points, size)
        cost = weigh_rows(curves, slopes, weights)
        pattern = _pattern(curves, slopes[0])
        _drop_idle(jacobian, curves, theta, slopes, size, scratch, spare, weights)
        orthonormalise(slopes[1:], triangle, lengths, resolution, batch.folded)
        rank = _unit_errors(triangle, lengths, scratch, errors)

        # A curve with no point to spare says nothing of its noise.
        noise = where(points > rank, math.sqrt(spread / (points - rank)), np.inf)
        if batch.loss == RICIAN or (batch.known_noise and batch.loss == SQUARES):
            noise = where(batch.known_noise | (points > rank), 1.0, noise)
        _unbound_wild(jacobian, curves, theta, errors, noise, lengths, scratch, spare, weights)
        status = repeated(Status.OK.value)
        for j in range(k):
            free, unknown = curves.low[j] < curves.high[j], ~(errors[j] < np.inf)
            inside = (curves.low[j] < theta[j]) & (theta[j] < curves.high[j])
            flaw = where(inside, Status.OK.value, Status.AT_BOUND.value)
            status = max(status, where(free, where(unknown, Status.UNIDENTIFIABLE.value, flaw), 0))
            error = where(free, where(unknown, np.inf, errors[j] * noise), 0.0)
            errors[j] = where((cost < np.inf) & (points > 0.0), error, np.nan)
        for lane, row in enumerate(group):
            take(errors, lane, fits.errors[row])
            for value in fits.theta[row]:
                fits.converged[row] &= not abs(value) > _LARGEST
            fits.points[row], fits.rank[row] = at(points, lane), at(rank, lane)
            fits.rss[row], fits.r2[row] = at(rss, lane), at(r2, lane)
            fits.pattern[row], fits.status[row] = at(pattern, lane), at(status, lane)
            fits.cost[row] = at(where(cost < np.inf, cost, np.inf), lane)
            if not (fits.converged[row] and fits.cost[row] < np.inf and fits.points[row]):
                fits.status[row] = Status.NOT_CONVERGED if fits.points[row] else Status.NO_DATA


@inner
def _residual_sums(
    curves: Curves, fitted: LaneArray, points: Lanes, size: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """The sum of squares, R², and what stands for that sum in the standard errors."""
    rss = total = mean = variation = repeated(0.0)
    for i in range(len(fitted)):
        weight = curves.weight[i]
        value = abs(fitted[i]) if curves.loss == RICIAN else fitted[i]
        residual = where(weight > 0.0, (value - curves.y[i]) * weight, 0.0)
        rss, total = rss + residual * residual, total + weight * weight
        mean += weight * weight * curves.y[i]
    mean = pooled(mean, curves.folded) / pooled(total, curves.folded)
    for i in range(len(fitted)):
        deviation = curves.weight[i] * (curves.y[i] - mean)
        variation += deviation * deviation
    variation = pooled(variation, curves.folded)
    spread = rss = where(points > 0.0, pooled(rss, curves.folded), np.nan)
    if curves.loss == HUBER or curves.loss == CAUCHY:
        # Huber's (1981) sandwich, for derivatives that already carry the robust weights.
        pulls = weights = curvature = repeated(0.0)
        for i in range(len(fitted)):
            given = curves.weight[i]
            _, pull, weight, bend = weigh(curves.loss, fitted[i] * given, curves.y[i] * given)
            pulls += where(given > 0.0, pull * pull, 0.0)
            weights += where(given > 0.0, weight, 0.0)
            curvature += where(given > 0.0, bend, 0.0)
        pulls, weights = pooled(pulls, curves.folded), pooled(weights, curves.folded)
        curvature = pooled(curvature, curves.folded)
        spread = pulls * weights * points / (curvature * curvature)
    return rss, where(variation > 1e-28 * size, 1.0 - rss / variation, np.nan), spread


@inner
def _pattern(curves: Curves, residuals: LaneArray) -> Lanes:
    """Looks two points back as well, since at four points a cycle neighbours are unrelated."""
    near = far = previous = earlier = total = points = repeated(0.0)
    for i in range(len(residuals)):
        residual, present = residuals[i], curves.weight[i] > 0.0
        near, far = near + previous * residual, far + earlier * residual
        total, points = total + residual * residual, points + where(present, 1.0, 0.0)
        previous, earlier = where(present, residual, previous), where(present, previous, earlier)
    near, far = pooled(near, curves.folded), pooled(far, curves.folded)
    total, points = pooled(total, curves.folded), pooled(points, curves.folded)
    # Fitting itself leaves the residuals a little anticorrelated.
    return max(near / total, max(-near, abs(far)) / total - len(curves.low) / points)


@inner
def _drop_idle(
    jacobian: Kernel,
    curves: Curves,
    theta: LaneArray,
    rows: LaneArray,
    size: Lanes,
    moved: LaneArray,
    spare: LaneArray,
    weights: LaneArray,
) -> None:
    """Zeroes the derivatives of idle parameters, such as the rate of a term that has died out."""
    for j in range(len(theta)):
        row = rows[1 + j]
        squares = pooled(dot(row, row), curves.folded)
        nudge = _FAINT * math.sqrt(size / squares)
        idle = (nudge > abs(theta[j])) & (nudge < np.inf) & (theta[j] != 0.0)
        if not any_lane(idle):
            continue
        for i in range(len(theta)):
            moved[i] = theta[i]
        moved[j] += math.copysign(nudge, theta[j])
        linearise(jacobian, curves, moved, spare, weights)
        idle &= ~(abs(pooled(dot(spare[1 + j], row), curves.folded) / squares - 1.0) < 0.5)
        for i in range(len(row)):
            row[i] = where(idle, 0.0, row[i])


@inner
def _unbound_wild(
    jacobian: Kernel,
    curves: Curves,
    theta: LaneArray,
    errors: LaneArray,
    noise: Lanes,
    lengths: LaneArray,
    moved: LaneArray,
    spare: LaneArray,
    weights: LaneArray,
) -> None:
    """Makes the errors infinite of parameters that have run off along a valley with no end."""
    suspect = noise < 0.0
    for j in range(len(theta)):
        error, size = errors[j] * noise, abs(theta[j])
        wild = (error > _WILD * size) & (error < np.inf) & (size > 0.0)
        moved[j] = theta[j] + where(wild, math.copysign(0.1 * error, theta[j]), 0.0)
        suspect |= wild
    if any_lane(suspect):
        linearise(jacobian, curves, moved, spare, weights)
        for j in range(len(theta)):
            squares = pooled(dot(spare[1 + j], spare[1 + j]), curves.folded)
            change = squares / (lengths[j] * lengths[j])
            bent = (moved[j] != theta[j]) & ~((change > 0.25) & (change < 4.0))
            errors[j] = where(bent, np.inf, errors[j])


@inner
def _unit_errors(
    triangle: LaneArray, lengths: LaneArray, vector: LaneArray, errors: LaneArray
) -> Lanes:
    """Fills `errors` for noise of variance 1, from the Jacobian's triangle. Returns its rank."""
    rank = repeated(0.0)
    for j in range(len(errors)):
        errors[j], own = 0.0, triangle[j, j] > 0.0
        rank += where(own, 1.0, 0.0)
        for i in range(j):
            vector[i] = triangle[i, j]
        back_substitute(triangle, vector, j)
        for i in range(j):
            share, involved = vector[i] * triangle[j, j], abs(vector[i]) * lengths[i]
            errors[i] += where(~own & (involved > _INVOLVED * lengths[j]), np.inf, share * share)
        errors[j] = where(own, triangle[j, j] * triangle[j, j], np.inf)
    for j in range(len(errors)):
        errors[j] = math.sqrt(errors[j])
    return rank

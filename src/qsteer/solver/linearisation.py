"""The weighted residuals and Jacobian of the curve in each lane."""

import math

import numpy as np

from qsteer.models.compiling import inner, step
from qsteer.models.kernel_call import Kernel, call
from qsteer.models.lanes import LaneArray, Lanes, lane_array, repeated, where
from qsteer.models.vector_math import log
from qsteer.solver.batch import Curves
from qsteer.solver.linear_algebra import TILE, pooled
from qsteer.solver.losses import SQUARES, rician, weigh


@step
def empty_rows(k: int, m: int) -> LaneArray:
    """Room for a Jacobian kernel's 1 + k rows, and for rows of zeros that fill the last tile."""
    return lane_array((TILE * (k // TILE + 1), m))


@inner
def cost_of(curves: Curves, fitted: LaneArray, per_sigma: Lanes) -> Lanes:
    """The sum of squares of a row, which it overwrites, or its Rician cost at this σ."""
    if curves.loss == SQUARES:
        return square_residuals(curves, fitted)
    cost, product = repeated(0.0), repeated(1.0)
    for i in range(len(fitted)):
        scale = curves.weight[i] * per_sigma
        squared, density, _ = rician(
            where(scale > 0.0, fitted[i] * scale, 0.0), curves.y[i] * scale
        )
        cost, product = cost + squared, product * density
        if i % 8 == 7 or i == len(fitted) - 1:
            cost, product = cost - log(product), repeated(1.0)
    return cost


@inner
def square_residuals(curves: Curves, row: LaneArray) -> Lanes:
    """Turns a row of fitted values into weighted residuals. Returns the sum of their squares."""
    cost = repeated(0.0)
    for i in range(len(row)):
        residual = where(curves.weight[i] > 0.0, (row[i] - curves.y[i]) * curves.weight[i], 0.0)
        row[i], cost = residual, cost + residual * residual
    return cost


@inner
def weigh_residuals(curves: Curves, row: LaneArray, weights: LaneArray) -> Lanes:
    """The same for any loss. All but squares leave the derivatives' weights in `weights` (m,)."""
    if curves.loss == SQUARES:
        return square_residuals(curves, row)
    cost = repeated(0.0)
    for i in range(len(row)):
        given = curves.weight[i]
        part, slope, weight, _ = weigh(curves.loss, row[i] * given, curves.y[i] * given)
        root = math.sqrt(weight)
        row[i] = where(given > 0.0, slope / root, 0.0)
        weights[i], cost = root * given, cost + where(given > 0.0, part, 0.0)
    return cost


@inner
def weigh_derivative(curves: Curves, j: int, row: LaneArray, weights: LaneArray) -> None:
    weights = curves.weight if curves.loss == SQUARES else weights
    most = where(curves.low[j] < curves.high[j], np.inf, 0.0)
    for i in range(len(row)):
        # An infinite slope at one point, as of sqrt at 0, must not spoil the other points.
        slope = row[i] * weights[i]
        row[i] = where(abs(slope) < most, slope, 0.0)


@inner
def weigh_rows(curves: Curves, rows: LaneArray, weights: LaneArray) -> Lanes:
    """Turns a Jacobian kernel's rows into weighted residuals and derivatives. Returns the cost.

    Their products are half the cost's gradient, and a positive stand-in for half its Hessian.
    """
    cost = weigh_residuals(curves, rows[0], weights)
    for j in range(len(curves.low)):
        weigh_derivative(curves, j, rows[1 + j], weights)
    return pooled(cost, curves.folded)


@inner
def linearise(
    jacobian: Kernel, curves: Curves, theta: LaneArray, rows: LaneArray, weights: LaneArray
) -> Lanes:
    call(jacobian, theta, theta, rows)
    return weigh_rows(curves, rows, weights)

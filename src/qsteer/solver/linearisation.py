"""The weighted residuals and Jacobian of the curve in each lane."""

import math

import numpy as np

from qsteer.models.compiling import inner, step
from qsteer.models.kernel_call import Kernel, call
from qsteer.models.lanes import LaneArray, Lanes, lane_array, repeated, where
from qsteer.solver.batch import Curves
from qsteer.solver.linear_algebra import TILE
from qsteer.solver.losses import SQUARES, weigh


@step
def empty_rows(k: int, m: int) -> LaneArray:
    """Room for a Jacobian kernel's 1 + k rows, and for rows of zeros that fill the last tile."""
    return lane_array((TILE * (k // TILE + 1), m))


@inner
def weigh_residuals(curves: Curves, row: LaneArray, weights: LaneArray) -> Lanes:
    """Turns a row of fitted values into weighted residuals. Returns the cost.

    For any loss but squares, it leaves the weights for the derivatives in `weights` (m,).
    """
    cost = repeated(0.0)
    if curves.loss == SQUARES:
        for i in range(len(row)):
            residual = where(curves.weight[i] > 0.0, (row[i] - curves.y[i]) * curves.weight[i], 0.0)
            row[i], cost = residual, cost + residual * residual
        return cost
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
    return cost


@inner
def linearise(
    jacobian: Kernel, curves: Curves, theta: LaneArray, rows: LaneArray, weights: LaneArray
) -> Lanes:
    call(jacobian, theta, theta, rows)
    return weigh_rows(curves, rows, weights)

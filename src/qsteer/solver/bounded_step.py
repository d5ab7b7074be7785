"""One damped Gauss–Newton step that stays inside the bounds, for the curve in each lane."""

from typing import NamedTuple

from qsteer.models.compiling import inner, step
from qsteer.models.lanes import LaneArray, Lanes, any_lane, lane_array, repeated, where
from qsteer.solver.batch import Curves


class Descent(NamedTuple):
    """Where each lane stands, and the step that it will try."""

    theta: LaneArray  # (k,)
    gram: LaneArray  # products of the residuals and their k derivatives, in the lower triangle
    scale: LaneArray  # (k,): each parameter's damping, as a multiple of the lane's
    trial: LaneArray  # (k,)
    move: LaneArray  # (k,): trial − theta
    free: LaneArray  # (k,): 1, or 0 for a parameter that is held
    solved: LaneArray  # (k,)
    factor: LaneArray  # (k, k)


@step
def empty_descent(k: int, rows: int) -> Descent:
    v = lane_array((6, k))
    return Descent(v[0], lane_array((rows, rows)), v[1], v[2], v[3], v[4], v[5], lane_array((k, k)))


@inner
def solve_damped(descent: Descent, damping: Lanes, forced: bool) -> None:
    """The step of the free parameters by LDLᵀ; if `forced`, given the moves of the held ones."""
    gram, factor, solved = descent.gram, descent.factor, descent.solved
    k = len(solved)
    for j in range(k):
        right, least = -gram[1 + j, 0], damping * descent.scale[j]
        pivot = gram[1 + j, 1 + j] + least
        for i in range(k if forced else 0):
            right -= gram[1 + max(i, j), 1 + min(i, j)] * descent.move[i]
        for i in range(j):
            entry = gram[1 + j, 1 + i]
            for earlier in range(i):
                entry -= factor[earlier, j] * factor[i, earlier]
            ratio = entry * factor[i, i]
            factor[i, j], factor[j, i] = entry, ratio
            pivot, right = pivot - entry * ratio, right - ratio * solved[i]
        factor[j, j] = where(descent.free[j] > 0.0, 1.0 / max(pivot, least), 0.0)
        solved[j] = right
    for j in range(k - 1, -1, -1):
        total = solved[j] * factor[j, j]
        for later in range(j + 1, k):
            total -= factor[later, j] * solved[later]
        solved[j] = total


@inner
def propose(curves: Curves, descent: Descent, damping: Lanes) -> Lanes:
    """Sets the trial point. Returns by how much it should lower the cost."""
    theta, gram, trial, move = descent.theta, descent.gram, descent.trial, descent.move
    free, solved, k = descent.free, descent.solved, len(theta)
    for j in range(k):
        blocked = where(gram[1 + j, 0] > 0.0, theta[j] <= curves.low[j], theta[j] >= curves.high[j])
        free[j] = where(~blocked & (descent.scale[j] > 1e-290), 1.0, 0.0)
        move[j], trial[j] = 0.0, theta[j]
    for turn in range(k + 1):
        # The parameter that meets a bound first stops there, and the others adjust to it.
        solve_damped(descent, damping, turn > 0)
        first, earliest = repeated(-1.0), repeated(2.0)
        for j in range(k):
            wanted = theta[j] + solved[j]
            inside = min(max(wanted, curves.low[j]), curves.high[j])
            trial[j], stopped = where(free[j] > 0.0, inside, trial[j]), abs(inside - wanted) > 0.0
            if any_lane(stopped):
                share = where(stopped, (inside - theta[j]) / solved[j], 2.0)
                first, earliest = where(share < earliest, j, first), min(earliest, share)
        if not any_lane(first >= 0.0):
            break
        for j in range(k):
            free[j] = where(first == j, 0.0, free[j])
            move[j] = where(first == j, trial[j] - theta[j], move[j])
    gain = repeated(0.0)
    for j in range(k):
        move[j] += solved[j]
        total = gram[1 + j, 0] + 0.5 * gram[1 + j, 1 + j] * move[j]
        for i in range(j):
            total += gram[1 + j, 1 + i] * move[i]
        gain -= 2.0 * total * move[j]
    return gain

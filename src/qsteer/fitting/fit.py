"""Fits a model to curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qsteer.errors import InputError, unknown
from qsteer.fitting.methods import METHODS
from qsteer.fitting.ordering import ordered
from qsteer.fitting.problem import Predictors, checked_problem
from qsteer.fitting.result import FitResult
from qsteer.solver.least_squares import assess, least_squares


def fit(
    model: str,
    x: Predictors,
    y: ArrayLike,
    *,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    start: Mapping[str, ArrayLike] | None = None,
    fixed: Mapping[str, ArrayLike] | None = None,
    sigma: ArrayLike | None = None,
    method: str = "lsq",
    seed: int = 0,
    walk: Mapping[str, Any] | None = None,
) -> FitResult:
    """Fits `model`, a built-in's name or a formula, to each curve of `y` (..., m).

    Args:
        x: (m,), y's shape, or a dict of named predictors.
        y: Points that are NaN are left out.
        bounds: (low, high) by parameter. `dqmp` needs them all.
        start: Values to start from. Parameters without one are sought globally.
        fixed: Values of parameters that are not fitted.
        sigma: The noise's standard deviation, where known: a number, (m,) or y's shape.
        method: "lsq", or the paper's walks from its answer, "ql" and "dqmp".
        seed: For the samples and training of `dqmp`'s network.
        walk: `lookahead`, `max_steps` and `shrinks`, for the walks.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number of 0 or more, not {seed!r}.")
    problem = checked_problem(model, x, y, bounds or {}, start or {}, fixed or {}, sigma)
    if method != "lsq":
        from qsteer.fitting import walks  # late, since least squares needs none of it

        board, settings = (
            walks.checked_board(problem, method),
            walks.WalkSettings.checked(walk or {}),
        )
    theta, converged = least_squares(problem.model, problem.batch, problem.start)
    theta = ordered(problem, theta)
    if method != "lsq":
        theta = walks.walk_from(board, problem.batch.y, theta, method, settings, int(seed))
    return FitResult(problem, method, theta, assess(problem.model, problem.batch, theta, converged))

"""Fits a model to curves."""

import logging
import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from qsteer.errors import InputError, unknown
from qsteer.fitting.arguments import Predictors, by_name
from qsteer.fitting.checkpoints import Checkpoints
from qsteer.fitting.chunks import on_workers
from qsteer.fitting.estimates import by_least_squares
from qsteer.fitting.methods import LOSSES, METHODS, NOISES
from qsteer.fitting.problem import Problem, checked_problem
from qsteer.fitting.result import FitResult
from qsteer.formats.locations import Location, location
from qsteer.solver import losses

log = logging.getLogger(__name__)


def fit(
    model: str | Callable[..., Any],
    x: Predictors,
    y: ArrayLike,
    *,
    bounds: Mapping[str, tuple[ArrayLike | None, ArrayLike | None]] | None = None,
    start: Mapping[str, ArrayLike] | None = None,
    fixed: Mapping[str, ArrayLike] | None = None,
    sigma: ArrayLike | None = None,
    method: str = "lsq",
    loss: str = "squares",
    noise: str = "gaussian",
    prior: str | Mapping[str, str] = "uniform",
    seed: int = 0,
    walk: Mapping[str, Any] | None = None,
    workers: int = 0,
    address: str | None = None,
    dtype: DTypeLike = np.float64,
    checkpoints: str | os.PathLike[str] | Location | None = None,
) -> FitResult:
    """Fits `model` to each curve of `y` (..., m).

    Bounds, starts and fixed values are numbers, or arrays with one for each curve.

    Args:
        model: A built-in's name, a formula, or a function f(x, a, b, ...).
        x: (m,), y's shape, or a dict of named predictors.
        y: Points that are NaN are left out.
        bounds: (low, high) by parameter. `posterior` and `dqmp` need them all.
        start: Values to start from. Parameters without one are sought globally.
        fixed: Values of parameters that are not fitted.
        sigma: The noise's standard deviation, where known: one, or one per point, curve or both.
        method: "lsq", "posterior", or a walk from lsq's answer: "ql", "dqmp" or "dqmp-posterior".
        loss: For `lsq`: "squares", or "huber" or "cauchy" for curves with outliers.
        noise: "gaussian", or "rician" for magnitude MRI.
        prior: For `posterior`: "learned", or "uniform" or "log-uniform" for all or by parameter.
        seed: For the posterior's draws, and the samples and training of `dqmp`'s network.
        walk: `lookahead`, `max_steps` and `shrinks`, for the walks.
        workers: Threads, or actors on a cluster; 0 is one per core. Results do not depend on it.
        address: A Ray cluster to send the curves to. Without one, Ray is not started.
        dtype: Of the results. float32 halves their memory; the fit itself always uses doubles.
        checkpoints: A folder in which a long fit keeps its progress, for the same call to resume.
    """
    _check_choices(method=(method, METHODS), loss=(loss, LOSSES), noise=(noise, NOISES))
    for name, value in (("seed", seed), ("number of workers", workers)):
        if not isinstance(value, int | np.integer) or value < 0:
            raise InputError(f"The {name} must be a whole number of 0 or more, not {value!r}.")
    if dtype not in (np.float64, np.float32, float, "float64", "float32"):
        raise InputError(f"The dtype must be float64 or float32, not {dtype!r}.")
    if loss != "squares" and (noise, method) != ("gaussian", "lsq"):
        raise InputError(f"The loss {loss} goes only with Gaussian noise and the method lsq.")
    if prior != "uniform" and "posterior" not in method:
        raise InputError("A prior is of use only to the methods posterior and dqmp-posterior.")
    if walk and method in ("lsq", "posterior"):
        raise InputError(f"The method {method} does not walk, so it takes no walk settings.")
    kind = losses.RICIAN if noise == "rician" else getattr(losses, loss.upper())
    bounds, start = by_name(bounds, "bounds"), by_name(start, "the start")
    problem = checked_problem(
        model, x, y, bounds, start, by_name(fixed, "fixed values"), sigma, kind
    )
    if address:
        from qsteer.platform.cluster import checked_address

        address = checked_address(address)
    run = partial(on_workers, problem, workers, address, np.dtype(dtype))
    first_run = run
    if checkpoints:
        settings = method, kind, prior, int(seed), walk or {}, np.dtype(dtype)
        first_run = partial(run, checkpoints=Checkpoints(location(checkpoints), problem, settings))
    if method == "lsq":
        result = FitResult(problem, method, first_run(by_least_squares))
        if np.isnan(result.theta[0, 0]) and np.isnan(result.theta[:, 0]).all():
            _say_where_undefined(problem)
        return result
    # The other methods are imported late, since least squares needs nothing of them.
    if method == "posterior":
        from qsteer.fitting import posterior

        chosen = posterior.checked_prior(problem, prior, seed)
        estimates = posterior.at_level(first_run, chosen, seed, 0.95)
        return FitResult(problem, method, estimates, partial(posterior.at_level, run, chosen, seed))
    from qsteer.fitting import walks

    walker = walks.walker(problem, method, walk or {}, prior, int(seed))
    return FitResult(problem, method, first_run(walker, cost=walks.COST))


def _say_where_undefined(problem: Problem) -> None:
    """Names the x at fault when no curve could be fitted, as 0 is in log(x)."""
    model, (x, values) = problem.model, problem.tried_values()
    defined = np.isfinite(values).any(axis=0)
    for point in np.flatnonzero(~defined)[:1] if defined.any() else ():
        where = f"{model.predictors[0]} = {x[point]:g}"
        log.warning("%s is not finite at %s. Leave such points out.", model.name, where)


def _check_choices(**choices: tuple[str, Collection[str]]) -> None:
    for kind, (name, known) in choices.items():
        if not isinstance(name, str) or name not in known:
            raise unknown(kind, str(name), known)

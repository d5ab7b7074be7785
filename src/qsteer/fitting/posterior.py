"""The posterior method on a user's curves."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.errors import InputError, unknown
from qsteer.fitting.estimates import Estimates
from qsteer.fitting.methods import PRIORS
from qsteer.fitting.problem import Problem
from qsteer.solver.posterior.inference import posteriors
from qsteer.solver.posterior.learned_prior import learn_prior
from qsteer.solver.posterior.prior import Prior
from qsteer.solver.status import Status

_COST = 8
_FEWEST_CURVES, _MOST_CURVES, _DRAWS_PER_CURVE = 20, 2000, 32
# A learned prior works in the logarithm of a parameter whose bounds lie this many times apart.
_WIDE = 20


def at_level(run: Callable[..., Estimates], prior: Prior, seed: int, level: float) -> Estimates:
    """The estimates with intervals of `level`. `run` applies a method to all the curves."""
    return run(partial(_by_posterior, prior, seed, level), cost=_COST)


def _by_posterior(prior: Prior, seed: int, level: float, problem: Problem) -> Estimates:
    batch = problem.batch()
    found = posteriors(problem.model, batch, prior, seed, problem.start, level)
    estimates = Estimates.of(found.fits, batch, found.noise)
    return estimates._replace(credible=found.summaries.interval)


def checked_prior(problem: Problem, prior: str | Mapping[str, str], seed: int) -> Prior:
    """The prior by name, for all parameters or for each. A learned one is learned here."""
    model, low, high = problem.model, problem.low, problem.high
    problem.require_bounds("posterior takes its prior from the bounds")
    names = ["uniform" if isinstance(prior, Mapping) else prior] * len(model.parameters)
    for parameter, name in prior.items() if isinstance(prior, Mapping) else ():
        names[model.index(parameter)] = name
    for name in names:
        if not isinstance(name, str) or name not in PRIORS:
            raise unknown("prior", str(name), PRIORS)
    if "learned" in names and prior != "learned":
        raise InputError("A prior is learned for all parameters together. Give just 'learned'.")
    free = low < high
    if problem.sigma is None and problem.y.shape[1] <= free.sum(axis=1).min():
        raise InputError("These curves have no point to spare for their noise, so give sigma.")
    logarithmic = np.array([name == "log-uniform" for name in names]) & free.any(axis=0)
    for j in np.flatnonzero(logarithmic & ((low <= 0) & free).any(axis=0)):
        raise InputError(
            f"A log-uniform prior needs a low bound above 0 for {model.parameters[j]}."
        )
    if prior != "learned":
        return Prior.even(logarithmic)
    wide = np.logical_not(((low <= 0) | (high < _WIDE * low)).any(axis=0))
    return _learned(problem, Prior.even(wide), seed)


def _learned(problem: Problem, even: Prior, seed: int) -> Prior:
    rng, count = np.random.default_rng([seed, *b"prior"]), len(problem.y)
    part = problem.part(np.sort(rng.choice(count, min(count, 20 * _MOST_CURVES), replace=False)))
    # The empty voxels around a body must not use up the sample.
    alive = np.flatnonzero((np.nan_to_num(part.y) != 0).any(axis=1))
    _require_curves(len(alive))
    part = part.part(np.sort(rng.permutation(alive)[:_MOST_CURVES]))
    batch = part.batch()

    def draw(prior: Prior) -> FloatArray:
        found = posteriors(part.model, batch, prior, seed, part.start, resampled=_DRAWS_PER_CURVE)
        usable = found.fits.status <= Status.UNIDENTIFIABLE
        _require_curves(usable.sum())
        return prior.unit(found.summaries.resampled, batch.low[:, None], batch.high[:, None])[
            usable
        ]

    return learn_prior(even, draw, rng)


def _require_curves(count: int) -> None:
    if count < _FEWEST_CURVES:
        raise InputError(
            f"Learning a prior takes at least {_FEWEST_CURVES} curves that the model explains, "
            f"and there are {count}. Use the uniform prior."
        )

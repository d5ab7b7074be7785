"""The posteriors of a batch of curves, and how far each can be trusted."""

from typing import NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.models.model import Model
from qsteer.solver.batch import Batch, Fits
from qsteer.solver.descents import Descents
from qsteer.solver.least_squares import assess
from qsteer.solver.losses import RICIAN
from qsteer.solver.noise_level import best_fits
from qsteer.solver.posterior.modes import find_modes
from qsteer.solver.posterior.plan import plan_of
from qsteer.solver.posterior.prior import Prior
from qsteer.solver.posterior.sampler import ENOUGH, sample_all
from qsteer.solver.posterior.summary import Summaries
from qsteer.solver.roles import roles_of
from qsteer.solver.search import table_starts
from qsteer.solver.status import Status

# Each of three tests calls a curve unexplained by chance at most this often.
_FALSE_ALARMS = 3e-4
# Pure noise passes for a curve with a shape at most this often.
_FALSE_SHAPES = 0.01


class Posteriors(NamedTuple):
    summaries: Summaries
    fits: Fits  # at the posterior means
    noise: FloatArray  # as `best_fits` gives it


def posteriors(
    model: Model,
    batch: Batch,
    prior: Prior,
    seed: int,
    start: FloatArray | None = None,
    level: float = 0.95,
    resampled: int = 0,
) -> Posteriors:
    """With credible intervals of `level`, and as many draws of equal weight as `resampled` asks."""
    (n, m), free = batch.y.shape, batch.low < batch.high
    tabled = table_starts(Descents(model, batch))
    best, noise = best_fits(model, batch, start, tabled)
    spare = best.points - free.sum(axis=1)
    empty = (best.points == 0) | (spare < 1) & (not batch.known_noise)
    # Curves must not share their sampling error, nor depend on their units or their neighbours.
    places = np.where(empty | np.isnan(best.rss), np.nan, np.nan_to_num(best.pattern) % 0.25 * 4)
    levelled, variances = batch._replace(noise=noise), np.ones(n)
    if not batch.known_noise and batch.loss != RICIAN:
        variances = best.rss / np.maximum(spare, 1)
    modes = find_modes(model, levelled, best, tabled, variances)
    modes = np.clip(prior.unit(modes, batch.low[:, None], batch.high[:, None]), 0, 1)
    variances = variances * (noise / batch.noise)[:, 0] ** 2
    plan = plan_of(model, free.any(axis=0).tobytes(), prior.logarithmic.tobytes(), seed)
    found = Summaries.empty(n, len(model.parameters), resampled, level)
    kernels = model.kernel("jacobian", m), model.kernel("values", m)
    sample_all(kernels, batch, plan, prior, modes, variances, places, found)
    np.clip(found.mean, batch.low, batch.high, out=found.mean)
    np.clip(found.interval, batch.low[:, None], batch.high[:, None], out=found.interval)

    fits = assess(model, levelled, found.mean, found.effective > ENOUGH / 4)
    fits.errors[:] = np.where(free | np.isnan(found.mean), found.deviation, 0)
    fits.status[fits.status == Status.AT_BOUND] = Status.OK
    fits.status[np.isnan(best.r2) & (best.rank < free.sum(axis=1))] = Status.UNIDENTIFIABLE
    if not batch.known_noise:
        shapeless = _is_shapeless(best, free & ~roles_of(model).solved(), free)
        fits.status[shapeless & (fits.status == Status.OK)] = Status.UNIDENTIFIABLE
    fits.status[_unexplained(batch, best, found.beyond)] = Status.UNEXPLAINED
    fits.status[empty] = Status.NO_DATA
    # A spread that rests on a wrong model, or on a handful of draws, would only mislead.
    doubted = np.isin(fits.status, (Status.UNEXPLAINED, Status.NOT_CONVERGED))[:, None] & free
    np.copyto(fits.errors, np.inf, where=doubted)
    for side, bound in enumerate((batch.low, batch.high)):
        np.copyto(found.interval[:, side], bound, where=doubted)
    return Posteriors(found, fits, noise)


def _is_shapeless(best: Fits, shaping: BoolArray, free: BoolArray) -> BoolArray:
    """Whether a model with a shape to fit explains no more than a constant, by the F test.

    With its level unknown, noise explains any such curve, so the other tests cannot fail.
    """
    from scipy import special  # late, since least squares never needs SciPy

    k = free.sum(axis=1)
    pairs = np.maximum(k - 1, 1) + 1j * np.maximum(best.points - k, 1)
    freedom, which = np.unique(pairs, return_inverse=True)
    by_chance = special.betaincinv(freedom.real / 2, freedom.imag / 2, 1 - _FALSE_SHAPES)
    return np.logical_and(shaping.any(axis=1), best.r2 < by_chance[which])


def _unexplained(batch: Batch, best: Fits, beyond: FloatArray) -> BoolArray:
    """Whether even the best fit inside the bounds misses the curve."""
    from scipy import special  # late, since least squares never needs SciPy

    freedom, which = np.unique(np.maximum(best.points - best.rank, 1), return_inverse=True)
    k = max(1, (batch.low < batch.high).sum(axis=1).max())
    # The correlation at which Student's t finds a pattern in the residuals.
    t = special.stdtrit(freedom + k, 1 - _FALSE_ALARMS)
    patterned = best.pattern > (t / np.sqrt(t**2 + freedom + k))[which]
    if batch.known_noise:
        # Where there is no signal, a magnitude's mean square is twice the variance.
        most = special.chdtri(freedom, _FALSE_ALARMS)[which] * (2 if batch.loss == RICIAN else 1)
        outside = beyond > special.chdtri(k, _FALSE_ALARMS)
        return outside | (best.rss > most) | patterned & (best.rss > 0.5 * freedom[which])
    share = special.betaincinv(k / 2, freedom / 2, 1 - _FALSE_ALARMS)
    return (patterned | (beyond > (share * freedom)[which])) & ~(best.r2 > 1 - 1e-12)

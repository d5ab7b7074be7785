"""The other peaks of a posterior, which draws around the best fit would never reach."""

import itertools

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.model import Model
from qsteer.solver.batch import Batch, Fits
from qsteer.solver.descents import Descents
from qsteer.solver.roles import are_alike, roles_of, sign_symmetries, terms_of

MOST_MODES = 32
_MOST_TWINS, _EVALUATIONS = 256, 12
# A peak whose χ² exceeds the best by this much holds none of the posterior.
_NEGLIGIBLE = 20.0


def find_modes(
    model: Model, batch: Batch, best: Fits, tabled: FloatArray, variances: FloatArray
) -> FloatArray:
    """Local minima (n, r, k), the best fit first and NaN last. Some may be repeats."""
    theta = best.theta[:, None]
    starts = np.concatenate([_twins(model, batch, best)[:, 1:], tabled], axis=1)
    rows, columns = np.nonzero(~np.isnan(starts).any(axis=2))
    if not len(rows):
        return theta
    limits = (best.cost + _NEGLIGIBLE * variances)[rows]
    descents = Descents(model, batch.part(rows))
    found = descents.beat(limits, starts[rows, columns], _EVALUATIONS)
    kept = found.cost < limits
    starts[:] = np.nan
    starts[rows[kept], columns[kept]] = found.theta[kept]
    return np.concatenate([theta, _packed(starts, MOST_MODES - 1)], axis=1)


def _twins(model: Model, batch: Batch, best: Fits) -> FloatArray:
    """The best fits (n, r, k), and their images in or near the bounds that give the same curve."""
    roles, twins, k = roles_of(model), best.theta[:, None], len(model.parameters)
    if not (model.builtin and model.builtin.interchangeable):  # Their prior keeps them in order.
        terms = terms_of(model)
        for count, term in enumerate(terms):
            images = [twins]
            for other in terms[:count] if twins.shape[1] * count < _MOST_TWINS else ():
                if are_alike(term, other, roles):
                    here, there = (np.r_[tuple(map(np.flatnonzero, t))] for t in (term, other))
                    images.append(twins.copy())
                    images[-1][..., np.r_[here, there]] = twins[..., np.r_[there, here]]
            twins = np.concatenate(images, axis=1)
    low, high = batch.low[:, None], batch.high[:, None]
    for group in sign_symmetries(model):
        if (low[..., group] < 0).any(axis=(0, 1)).all() and twins.shape[1] < _MOST_TWINS:
            twins = np.concatenate([twins, np.where(np.isin(range(k), group), -twins, twins)], 1)
    slack = 4 * np.fmin(np.nan_to_num(best.errors, posinf=0)[:, None], (high - low) / 16)
    for j in np.flatnonzero(roles.angle):
        images, i = [twins], roles.amplitude[j]
        for halves in itertools.chain((-2, 2, -4, 4), (-1, 1, -3, 3) if i >= 0 else ()):
            images.append(twins + halves * np.pi * np.eye(k)[j])
            images[-1][..., i] *= (-1.0) ** halves
        twins = np.concatenate(images, axis=1)
        twins[((twins < low - slack) | (twins > high + slack))[..., j]] = np.nan
        twins = _packed(twins, _MOST_TWINS)
    twins = np.where((twins >= low - slack) & (twins <= high + slack), twins, np.nan)
    return _packed(twins, MOST_MODES)


def _packed(points: FloatArray, most: int) -> FloatArray:
    """The first `most` of each curve's points (n, r, k) that have no NaN, then any others."""
    missing = np.isnan(points.sum(axis=2))
    order = np.argsort(missing, axis=1, kind="stable")
    count = min(max((~missing).sum(axis=1).max(), 1), most)
    return np.take_along_axis(
        np.where(missing[..., None], np.nan, points), order[:, :count, None], 1
    )

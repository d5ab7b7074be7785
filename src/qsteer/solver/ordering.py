"""Puts a built-in model's interchangeable terms in a fixed order."""

from functools import lru_cache

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.models.model import Model
from qsteer.solver.batch import Batch, rows_of


@lru_cache(256)
def interchangeable_terms(model: Model) -> IntArray:
    """The parameters (terms, ·) of each. Terms go in rising order of their last parameter."""
    terms = model.builtin.interchangeable if model.builtin else ()
    return np.array([[model.index(name) for name in term] for term in terms] or [[0]])


def put_in_order(model: Model, theta: FloatArray, low: FloatArray, high: FloatArray) -> None:
    """Sorts the terms of `theta` (n, k) in place, where the bounds (1 or n, k) allow."""
    terms = interchangeable_terms(model)
    if len(terms) == 1:
        return
    keys = theta[:, terms[:, -1]]
    rows = np.flatnonzero((keys[:, 1:] < keys[:, :-1]).any(axis=1))
    if not len(rows):
        return
    swapped = _sorted(model, theta[rows])
    allowed = ((swapped >= rows_of(low, rows)) & (swapped <= rows_of(high, rows))).all(axis=1)
    theta[rows[allowed]] = swapped[allowed]


def _sorted(model: Model, theta: FloatArray) -> FloatArray:
    """Overwrites parameters (n, k) whose terms are out of order, without changing their curves."""
    terms = interchangeable_terms(model)
    order = np.argsort(theta[:, terms[:, -1]], axis=1, kind="stable")
    theta[:, terms] = np.take_along_axis(theta[:, terms], order[..., None], axis=1)
    if model.builtin and model.builtin.share:
        share = model.index(model.builtin.share)
        theta[:, share] = 1 - theta[:, share]
    return theta


def ordered_again(
    model: Model, batch: Batch, theta: FloatArray
) -> tuple[IntArray, Batch, FloatArray]:
    """For two terms with a share, whose order has a meaning: the fits that bounds keep out of it.

    Returns their rows, their batch with the two ranges parted between the terms, and starts in it.
    """
    slow, fast = interchangeable_terms(model)[:, -1]
    low, high = (np.broadcast_to(side, theta.shape) for side in (batch.low, batch.high))
    rows = np.flatnonzero((theta[:, slow] > theta[:, fast]) & (low[:, slow] < high[:, fast]))
    low, high = low[rows], high[rows]
    starts = np.clip(_sorted(model, theta[rows]), low, high)
    border = np.clip(0.5 * (starts[:, slow] + starts[:, fast]), low[:, slow], high[:, fast])
    high[:, slow], low[:, fast] = (
        np.minimum(high[:, slow], border),
        np.maximum(low[:, fast], border),
    )
    return rows, batch.part(rows)._replace(low=low, high=high), starts

"""Puts a built-in model's interchangeable terms in a fixed order."""

from functools import lru_cache

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.models.model import Model
from qsteer.solver.batch import rows_of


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
    swapped, order = theta[rows], np.argsort(keys[rows], axis=1, kind="stable")
    swapped[:, terms] = np.take_along_axis(swapped[:, terms], order[..., None], axis=1)
    if model.builtin and model.builtin.share:
        swapped[:, model.index(model.builtin.share)] *= -1
        swapped[:, model.index(model.builtin.share)] += 1
    allowed = ((swapped >= rows_of(low, rows)) & (swapped <= rows_of(high, rows))).all(axis=1)
    theta[rows[allowed]] = swapped[allowed]

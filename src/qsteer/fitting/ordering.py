"""Puts a built-in model's interchangeable terms in a fixed order."""

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.fitting.problem import Problem


def ordered(problem: Problem, theta: FloatArray) -> FloatArray:
    """`theta` (n, k) with its terms sorted by their last parameter, where the bounds allow."""
    model = problem.model
    if not (model.builtin and model.builtin.interchangeable):
        return theta
    terms = np.array(
        [[model.index(name) for name in term] for term in model.builtin.interchangeable]
    )
    order = np.argsort(theta[:, terms[:, -1]], axis=1, kind="stable")
    swapped = theta.copy()
    swapped[:, terms] = np.take_along_axis(theta[:, terms], order[..., None], axis=1)
    allowed = (swapped >= problem.batch.low) & (swapped <= problem.batch.high)
    return np.where(allowed.all(axis=1, keepdims=True), swapped, theta)

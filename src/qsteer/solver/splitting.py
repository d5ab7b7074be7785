"""Starts for sums of like terms, such as peaks, in which one term does the work of two.

No table finds these, since the fit already leaves little. So a weak term is moved onto another, and
the two share that one's place.
"""

from collections.abc import Iterator

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.solver.roles import Roles, Term, are_alike

# A term is weak if its size has a standard error above this share.
_WEAK = 0.1
# For the moved term and the one that it joins: the shift in widths, and the factor on the width.
_SPLITS = (((0, 0.5), (0, 1.2)), ((-0.6, 0.6), (0.3, 1.0)), ((0.6, 0.6), (-0.3, 1.0)))


def is_weak(term: Term, roles: Roles, theta: FloatArray, errors: FloatArray) -> BoolArray:
    size = term.size & roles.linear
    return np.logical_not((errors[:, size] < _WEAK * np.abs(theta[:, size])).all(axis=1))


def split_starts(
    term: Term, terms: list[Term], roles: Roles, theta: FloatArray, errors: FloatArray
) -> Iterator[FloatArray]:
    """Copies of `theta` (n, k) in which `term` has joined each of the terms that are like it."""
    alike = [other for other in terms if are_alike(term, other, roles)]
    theta = theta.copy()
    for other in alike:
        # Two terms can grow huge and cancel. The one that stays then needs their net size.
        own, its = (theta[:, each.size & roles.linear] for each in (term, other))
        cancel = is_weak(other, roles, theta, errors)[:, None] & (
            np.abs(own + its) < 0.5 * np.abs(its)
        )
        theta[:, other.size & roles.linear] = np.where(cancel, own + its, its)
    for other in alike:
        shape, sizes = theta[:, other.shape], theta[:, other.size]
        centre, length = roles.position[other.shape] >= 0, roles.x_power[0, other.shape] == 1
        width = np.abs(shape[:, length & ~centre]).sum(axis=1, keepdims=True)
        stretched = ~centre & (roles.radians[other.shape] == 0)
        for split in _SPLITS[: 3 if centre.any() else 1]:
            start = theta.copy()
            for each, (shift, factor), share in zip((term, other), split, (0.4, 0.7), strict=True):
                nudge = np.where(stretched, factor, np.where(centre, 1, factor**0.03))
                start[:, each.shape] = shape * nudge + shift * width * centre
                start[:, each.size] = sizes * np.where(roles.linear[other.size], share, 1)
            yield start

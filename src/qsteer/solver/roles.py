"""Finds out what each parameter of a model does, so that starts can be sought without bounds.

It probes the model's symmetries numerically, at made-up values, and never looks at data.
"""

import itertools
import re
from functools import cache
from typing import NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.models.model import Model

_PROBES, _POINTS = 12, 96
_MOST_SIGNS_TRIED = 10


class Roles(NamedTuple):
    """One entry for each parameter."""

    linear: BoolArray  # the model is linear in all of these together
    x_power: FloatArray  # its unit is x's to this power; NaN where the model does not say
    y_power: FloatArray  # multiplying each by c**y_power multiplies the nonlinear part by c
    position: BoolArray  # it shifts with x, as a peak's centre does
    unsigned: BoolArray  # any fit with it negative has a twin with it positive
    periodic: bool  # the model oscillates, so frequencies must be tried evenly


@cache
def roles_of(model: Model) -> Roles:
    rng = np.random.default_rng(0)
    k = len(model.parameters)
    x = rng.uniform(0.3, 3.0, (len(model.predictors), _POINTS))
    x[0].sort()
    theta = rng.uniform(0.2, 0.9, (_PROBES, k))
    with np.errstate(all="ignore"):
        values, jacobian = model.values(x, theta), model.jacobian(x, theta)
        linear = _linear(model, x, theta, jacobian)
        nudge = 1e-6 * np.eye(len(x))[0, :, None]
        slope = (model.values(x + nudge, theta) - model.values(x - nudge, theta)) / 2e-6
        by_scaling = jacobian * theta[..., None]
        # Linear parameters are solved exactly, so they may absorb any part of a symmetry.
        free = jacobian[:, linear]
        x_power = _symmetry(by_scaling, -x[0] * slope, free, linear)
        shift = _symmetry(jacobian, -slope, free, linear)
        y_power = _symmetry(by_scaling, values, free, linear)
        unsigned = _unsigned(model, x, theta, values, linear)
    periodic = bool(re.search(r"\b(sin|cos|tan) *\(", model.formula))
    return Roles(linear, x_power, np.nan_to_num(y_power), shift == 1, unsigned, periodic)


def _same(a: FloatArray, b: FloatArray) -> bool:
    return bool(np.isfinite(a).any()) and np.allclose(a, b, rtol=1e-7, atol=1e-9, equal_nan=True)


def _linear(model: Model, x: FloatArray, theta: FloatArray, jacobian: FloatArray) -> BoolArray:
    linear = np.zeros(theta.shape[1], bool)
    for j in range(len(linear)):
        linear[j] = True
        moved = model.jacobian(x, np.where(linear, 1.3 - 3 * theta[::-1], theta))
        linear[j] = _same(moved[:, linear], jacobian[:, linear])
    return linear


def _symmetry(
    columns: FloatArray, target: FloatArray, free: FloatArray, linear: BoolArray
) -> FloatArray:
    """The c with Σ c_j·columns_j = target at every probe, up to `free` rows; else NaN."""
    blocks = []
    for probe in np.concatenate([free, columns[:, ~linear], target[:, None]], axis=1):
        usable = probe[:, np.isfinite(probe).all(axis=0)].T
        basis, rest = np.split(usable / np.abs(usable).max(initial=1e-300), [linear.sum()], axis=1)
        blocks.append(rest - basis @ np.linalg.lstsq(basis, rest)[0])
    system = np.concatenate(blocks)
    system[np.abs(system) < 1e-10] = 0.0
    found = np.linalg.lstsq(system[:, :-1], system[:, -1], rcond=1e-7)[0]
    misfit = np.abs(system[:, :-1] @ found - system[:, -1])
    powers = np.zeros(len(linear))
    powers[~linear] = found.round(2) if len(misfit) and misfit.max() < 1e-5 else np.nan
    return powers


def _unsigned(
    model: Model, x: FloatArray, theta: FloatArray, values: FloatArray, linear: BoolArray
) -> BoolArray:
    k = len(linear)
    unsigned = np.zeros(k, bool)
    for size in range(1, 4 if k <= _MOST_SIGNS_TRIED else 2):
        for group in map(list, itertools.combinations(range(k), size)):
            nonlinear = [j for j in group if not linear[j]]
            if nonlinear and not unsigned[group].any():
                flipped = theta[:2].copy()
                flipped[:, group] *= -1
                unsigned[nonlinear[0]] = _same(model.values(x, flipped), values[:2])
    return unsigned

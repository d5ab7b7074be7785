"""Checks what a caller gave to fit(), and puts it in the form that the solver takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qsteer.arrays import FloatArray
from qsteer.errors import InputError, unknown
from qsteer.models.model import Model
from qsteer.solver.least_squares import Batch

Predictors = ArrayLike | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Problem:
    model: Model
    shape: tuple[int, ...]  # y's, without its last axis
    batch: Batch
    start: FloatArray  # (1 or n, k), NaN where none was given
    known_noise: bool


def checked_problem(
    model_text: str,
    x: Predictors,
    y: ArrayLike,
    bounds: Mapping[str, tuple[float, float]],
    start: Mapping[str, ArrayLike],
    fixed: Mapping[str, ArrayLike],
    sigma: ArrayLike | None,
) -> Problem:
    if not isinstance(model_text, str):
        raise InputError("The model must be a built-in's name, or a formula such as 'a*exp(-x/b)'.")
    model = Model.of(model_text, list(x) if isinstance(x, Mapping) else ())
    curves = numbers(y, "y")
    if curves.ndim == 0 or curves.size == 0:
        raise InputError(
            f"y has shape {curves.shape}. Give curves with their points on the last axis."
        )
    shape, m = curves.shape[:-1], curves.shape[-1]
    low, high = model.bounds({name: _pair(name, pair) for name, pair in bounds.items()})
    starts, values = (_by_parameter(model, given, shape) for given in (start, fixed))
    for kind, given in (("start", starts), ("fixed value", values)):
        if (outside := (given < low) | (given > high)).any():
            row, j = np.argwhere(outside)[0]
            raise InputError(
                f"The {kind} of {model.parameters[j]}, {given[row, j]:g}, is outside its bounds, "
                f"{low[j]:g} to {high[j]:g}. Change one of them."
            )
    low, high = (np.where(np.isnan(values), bound, values) for bound in (low, high))
    if m < (free := (low < high).sum(axis=1).max()):
        raise InputError(
            f"The curves have {m} points, and the model has {free} free parameters. "
            "Fix some, or give more points."
        )
    batch = Batch(
        predictor_rows(model, x, shape, m),
        curves.reshape(-1, m),
        _weights(sigma, shape, m),
        low,
        high,
    )
    return Problem(model, shape, batch, starts, sigma is not None)


def numbers(values: Any, name: str) -> FloatArray:
    """`values` as contiguous doubles. Masked values become NaN."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        return np.require(np.asarray(values, float), float, ["C", "W"])
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers in a regular array: {error}.") from None


def predictor_rows(
    model: Model, x: Predictors, shape: tuple[int, ...], m: int | None
) -> FloatArray:
    """The predictors (1 or n, p·m) for curves of `shape`, with `m` points if that is known."""
    if not isinstance(x, Mapping):
        x = {model.predictors[0]: x}
    elif len(x) == len(model.predictors) == 1:
        x = dict(zip(model.predictors, x.values(), strict=True))
    rows = []
    for name in model.predictors:
        if name not in x:
            raise unknown("predictor", name, x)
        values = np.atleast_1d(numbers(x[name], name))
        m = values.shape[-1] if m is None else m
        if values.shape[-1] != m:
            raise InputError(
                f"{name} has {values.shape[-1]} values, but each curve has {m} points. "
                "The last axis of y runs along x."
            )
        if not np.isfinite(values).all():
            raise InputError(f"{name} has missing or infinite values. Leave those points out.")
        rows.append(_per_curve(values, name, shape, (m,)))
    return np.concatenate(np.broadcast_arrays(*rows), axis=1)


def _per_curve(
    values: FloatArray, name: str, shape: tuple[int, ...], tail: tuple[int, ...]
) -> FloatArray:
    """One row if all curves share `values`, else a row for each."""
    shared = values.ndim <= len(tail)
    try:
        spread = np.broadcast_to(values, tail if shared else shape + tail)
    except ValueError:
        raise InputError(
            f"{name} has shape {values.shape}. It needs {tail} for all curves, or {shape + tail}."
        ) from None
    return spread.reshape(1 if shared else math.prod(shape), *tail).copy()


def _by_parameter(
    model: Model, given: Mapping[str, ArrayLike], shape: tuple[int, ...]
) -> FloatArray:
    columns = [np.full(1, np.nan)] * len(model.parameters)
    for name, values in given.items():
        columns[model.index(name)] = column = _per_curve(numbers(values, name), name, shape, ())
        if not np.isfinite(column).all():
            raise InputError(f"The value given for {name} is missing or infinite.")
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def _pair(name: str, pair: Any) -> tuple[float, float]:
    try:
        low, high = pair
        return -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise InputError(f"The bounds of {name} must be two numbers, (low, high).") from None


def _weights(sigma: ArrayLike | None, shape: tuple[int, ...], m: int) -> FloatArray:
    deviations = _per_curve(numbers(1 if sigma is None else sigma, "sigma"), "sigma", shape, (m,))
    if (deviations <= 0).any():
        raise InputError("sigma must be positive. To leave a point out, make it NaN.")
    return 1 / deviations

"""Checks the arrays that a caller gives to fit(), and gives each a row per curve or one for all."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsteer.arrays import BoolArray, FloatArray
from qsteer.errors import InputError, unknown
from qsteer.models.model import Model

Predictors = ArrayLike | Mapping[str, ArrayLike]
Shape = tuple[int, ...]


def numbers(values: Any, name: str) -> NDArray[Any]:
    """`values` as an array of real numbers, in their own type. Masked values become NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.result_type(values, np.float32)), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"they are {array.dtype}")
        return array if array.dtype.kind in "fiub" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers in a regular array: {error}.") from None


def per_curve(values: Any, name: str, shape: Shape, tail: Shape = ()) -> NDArray[Any]:
    """(1, *tail) if all curves share `values`, else (n, *tail)."""
    array = numbers(values, name)
    if array.shape == tail:
        return array[None]
    shared = array.size == math.prod(array.shape[array.ndim - len(tail) :])
    try:
        spread = np.broadcast_to(array, shape + tail)
    except ValueError:
        raise InputError(
            f"{name} has shape {array.shape}. It needs {tail} for all curves, or {shape + tail}."
        ) from None
    return spread[(0,) * len(shape)][None] if shared else spread.reshape(-1, *tail)


def predictor_rows(model: Model, x: Predictors, shape: Shape, m: int | None) -> list[NDArray[Any]]:
    """Each predictor (1 or n, m), for curves of `shape`, with `m` points if that is known."""
    given = dict(x) if isinstance(x, Mapping) else {"x": x}
    if model.predictors[0] not in given and ("x" in given or len(given) == 1):
        given[model.predictors[0]] = given.pop("x" if "x" in given else next(iter(given)))
    for name in given.keys() ^ set(model.predictors):
        if name in given:
            raise unknown("predictor", name, model.predictors)
        raise InputError(f"{model.name} needs the predictor {name}. Give x as a dict by name.")
    arrays = [numbers(given[name], name) for name in model.predictors]
    m = m or max(array.shape[-1] if array.ndim else 1 for array in arrays)
    for index, (name, array) in enumerate(zip(model.predictors, arrays, strict=True)):
        length = array.shape[-1] if array.ndim else 1
        if length != m and not (index and length == 1):
            raise InputError(
                f"{name} has {length} values, but each curve has {m} points. "
                "The last axis of y runs along x."
            )
    rows = (
        per_curve(a, name, shape, (m,)) for name, a in zip(model.predictors, arrays, strict=True)
    )
    # Curves with equal x can share one table of starts.
    return [a[:1] if len(a) > 1 and (a[1] == a[0]).all() and (a == a[0]).all() else a for a in rows]


def side_by_side(columns: list[Any]) -> FloatArray:
    """Arrays of one or n rows, stacked along a second axis, as doubles."""
    if all(len(column) == len(columns[0]) for column in columns):
        return np.ascontiguousarray(np.array(columns, float).swapaxes(0, 1))
    return np.ascontiguousarray(np.stack(np.broadcast_arrays(*columns), 1, dtype=float))


def by_parameter(
    model: Model, given: Mapping[str, ArrayLike], shape: Shape, otherwise: FloatArray
) -> FloatArray:
    """The values (1 or n, k) that are given by name, and `otherwise` (1 or n, k) for the rest."""
    if not given:
        return otherwise
    columns = list(otherwise.T)
    for name, values in given.items():
        columns[model.index(name)] = per_curve(values, name, shape)
    return side_by_side(columns)


def bound_rows(model: Model, bounds: Mapping[str, Any], shape: Shape) -> tuple[FloatArray, ...]:
    """The low and the high bounds (1 or n, k). None is no bound."""
    lows, highs = {}, {}
    for name, pair in bounds.items():
        try:
            low, high = pair
        except (TypeError, ValueError):
            raise InputError(f"The bounds of {name} must be two numbers, (low, high).") from None
        lows[name], highs[name] = -np.inf if low is None else low, np.inf if high is None else high
    low, high = (
        by_parameter(model, given, shape, limits[None])
        for given, limits in zip((lows, highs), model.bounds({}), strict=True)
    )
    if len(low) != len(high):
        low, high = (np.array(side, order="C") for side in np.broadcast_arrays(low, high))
    # A map of bounds may have gaps or faults, which leave those curves without a fit.
    if (hopeless := ~(low <= high).any(axis=0)).any():
        j = int(hopeless.argmax())
        model.bounds({model.parameters[j]: (low[0, j], high[0, j])})
    return low, high


def spoilt_curves(bad: BoolArray) -> BoolArray:
    """The curves (·, 1) with only `bad` values (·, m), if others have good ones.

    These get a status, so that one voxel of a map does not stop the fit of an image.
    """
    spoilt = bad.all(axis=1, keepdims=True)
    return np.logical_and(spoilt, not spoilt.all())


def noise_rows(sigma: Any, shape: Shape, m: int) -> NDArray[Any]:
    """Standard deviations (1 or n, 1 or m). One for each curve may have y's shape less its last."""
    array = numbers(sigma, "sigma")
    if array.shape == shape != (m,):
        array = array[..., None]
    if (
        array.ndim
        and array.shape[-1] == m
        and ((array == array[..., :1]) | np.isnan(array).all(axis=-1, keepdims=True)).all()
    ):
        array = array[..., :1]  # Then all curves can share one table of starts.
    rows = per_curve(array, "sigma", shape, (1,) if array.shape[-1:] in ((), (1,)) else (m,))
    if not (bad := rows <= 0).any():
        return rows
    if (bad & ~spoilt_curves(bad)).any():
        raise InputError("sigma must be positive. To leave a point out, make it NaN.")
    return np.where(bad, np.nan, rows)


def by_name(given: Any, kind: str) -> Mapping[str, Any]:
    """A dict, or the like of one, such as a Series."""
    if given is not None and not hasattr(given, "items"):
        raise InputError(f"Give {kind} as a dict by parameter name, not as {type(given).__name__}.")
    return {} if given is None else dict(given.items())

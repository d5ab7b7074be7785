"""A checked fitting problem. Its curves become the solver's doubles only a part at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsteer.arrays import FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.fitting.arguments import (
    Predictors,
    Shape,
    bound_rows,
    by_parameter,
    noise_rows,
    numbers,
    predictor_rows,
    side_by_side,
    spoilt_curves,
)
from qsteer.formats.mapped import release
from qsteer.models.model import Model
from qsteer.solver.batch import Batch, rows_of

MAX_POINTS = 2_000_000


@dataclass(frozen=True)
class Problem:
    """n curves. Every array but y has n rows, or one that all curves share."""

    model: Model
    shape: tuple[int, ...]  # y's, without its last axis
    x: list[NDArray[Any]]  # (·, m) for each predictor
    y: NDArray[Any]  # (n, m), as it was given
    sigma: NDArray[Any] | None  # (·, 1 or m)
    low: FloatArray  # (·, k); equal to high for a fixed parameter
    high: FloatArray
    start: FloatArray | None  # (·, k), NaN where none was given
    loss: int

    def part(self, rows: slice | IntArray) -> "Problem":
        x, y = [rows_of(each, rows) for each in self.x], self.y[rows]
        rest = (rows_of(array, rows) for array in (self.sigma, self.low, self.high, self.start))
        sigma, low, high, start = rest
        return Problem(self.model, (len(y),), x, y, sigma, low, high, start, self.loss)

    def require_bounds(self, reason: str) -> None:
        open_ended = np.flatnonzero((np.isinf(self.low) | np.isinf(self.high)).any(axis=0))
        if names := [self.model.parameters[j] for j in open_ended]:
            raise InputError(
                f"The method {reason}, so it needs finite bounds for {', '.join(names)}. "
                "Give them, or use lsq."
            )

    def tried_values(self) -> tuple[FloatArray, FloatArray]:
        """The first curve's x, and the model's values there for parameters of many sizes."""
        batch = self.part(slice(1)).batch()
        sizes = np.geomspace(1e-3, 1e3, 7)[:, None] * np.linspace(1, 2, batch.low.shape[1])
        guesses = np.clip(sizes, batch.low, batch.high)
        return batch.x[0], self.model.values(batch.x, guesses)

    def batch(self) -> Batch:
        """The curves with their points in order of x, so that the given order does not matter."""
        x, y = side_by_side(self.x), np.require(self.y, float, ["C", "W"])
        release(self.y)
        weight, noise = np.ones((1, y.shape[1])), np.ones((1, 1))
        if self.sigma is not None:
            sigma = np.array(self.sigma, float, order="C")
            noise, weight = (sigma, weight) if sigma.shape[1] == 1 else (noise, 1 / sigma)
        if not (x[:, 0, 1:] >= x[:, 0, :-1]).all():
            order = self.model.order(x)
            x, y = np.take_along_axis(x, order[:, None], 2), np.take_along_axis(y, order, 1)
            if (weight != 1).any():
                weight = np.take_along_axis(weight, order, 1)
        if not np.isfinite(x).all():
            y = np.where(np.isfinite(x).all(axis=1), y, np.nan)
            # Repeating the one before leaves a convolution as it was.
            last = np.maximum.accumulate(np.where(np.isfinite(x), np.arange(x.shape[2]), 0), axis=2)
            x = np.nan_to_num(np.take_along_axis(x, last, 2))
        x, y, weight = map(np.ascontiguousarray, (x.reshape(len(x), -1), y, weight))
        return Batch(x, y, weight, noise, self.low, self.high, self.sigma is not None, self.loss)


def checked_problem(
    given_model: str | Callable[..., Any],
    x: Predictors,
    y: ArrayLike,
    bounds: Mapping[str, Any],
    start: Mapping[str, ArrayLike],
    fixed: Mapping[str, ArrayLike],
    sigma: ArrayLike | None,
    loss: int,
) -> Problem:
    curves = numbers(y, "y")
    if curves.ndim == 0 or curves.size == 0 or curves.shape[-1] > MAX_POINTS:
        raise InputError(
            f"y has shape {curves.shape}. Give curves of up to {MAX_POINTS:,} points, with their "
            "points on the last axis."
        )
    shape, m = curves.shape[:-1], curves.shape[-1]
    model, curves = _model(given_model, x, m), curves.reshape(-1, m)
    predictors = predictor_rows(model, x, shape, m)
    for name, values in zip(model.predictors, predictors, strict=True):
        missing = ~np.isfinite(values)
        if missing.any() and (missing & ~spoilt_curves(missing) & np.isfinite(curves)).any():
            raise InputError(f"{name} has missing or infinite values. Leave those points out.")
    low, high = bound_rows(model, bounds, shape)
    starts = _inside(model, "start", start, shape, low, high) if start else None
    if fixed:
        values = _inside(model, "fixed value", fixed, shape, low, high)
        is_fixed = [name in fixed for name in model.parameters]
        low, high = (np.where(is_fixed, values, side) for side in (low, high))
    if m < len(model.parameters) and m < (free := (low < high).sum(axis=1).min()):
        raise InputError(
            f"The curves have {m} points, and the model has {free} free parameters. "
            "Fix some, or give more points."
        )
    deviations = None if sigma is None else noise_rows(sigma, shape, m)
    return Problem(model, shape, predictors, curves, deviations, low, high, starts, loss)


def _model(given: str | Callable[..., Any], x: Predictors, points: int) -> Model:
    predictors = list(x) if isinstance(x, Mapping) else []
    if isinstance(given, str):
        return Model.of(given, predictors)
    if not callable(given):
        raise InputError(
            "The model must be a built-in's name, a formula such as 'a*exp(-x/b)', or a function."
        )
    from qsteer.models.python_model import model_of_function

    return model_of_function(given, predictors, points)


def _inside(
    model: Model,
    kind: str,
    given: Mapping[str, ArrayLike],
    shape: Shape,
    low: FloatArray,
    high: FloatArray,
) -> FloatArray:
    """The given values (1 or n, k). NaN for other parameters, and for curves with a bad one."""
    values = by_parameter(model, given, shape, np.full((1, len(model.parameters)), np.nan))
    if not (outside := (values < low) | (values > high) | np.isinf(values)).any():
        return values
    hopeless = (outside | np.isnan(values)).all(axis=0)
    for row, j in np.argwhere(outside & hopeless)[:1]:
        value, first, last = (array[row % len(array), j] for array in (values, low, high))
        raise InputError(
            f"The {kind} of {model.parameters[j]}, {value:g}, is outside its bounds, "
            f"{first:g} to {last:g}. Change one of them."
        )
    # A start just outside is still a better guess than none.
    nearest = np.clip(values, low, high) if kind == "start" else np.nan
    return np.where(outside, np.where(np.isinf(values), np.nan, nearest), values)

"""Fits under a robust loss or Rician noise, both of which need each curve's level of noise."""

from collections.abc import Callable
from functools import partial

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.model import Model
from qsteer.solver.batch import Batch, Fits
from qsteer.solver.least_squares import follow, least_squares
from qsteer.solver.losses import HUBER_WIDTH, RICIAN, SQUARES

_ROUNDS = 4
_MEDIAN_OF_NORMAL = 0.67449


def best_fits(
    model: Model, batch: Batch, start: FloatArray | None, table: FloatArray | None = None
) -> tuple[Fits, FloatArray]:
    """The fits under the batch's loss, and the noise (1 or n, 1) that they assume.

    Unknown noise is estimated from the residuals, in turn with the fit.
    """
    if batch.loss == SQUARES or (batch.loss == RICIAN and batch.known_noise):
        return least_squares(model, batch, start, table), batch.noise
    peak = np.fmax.reduce(np.abs(batch.y * batch.weight), axis=1, keepdims=True)
    least = np.fmax(1e-12 * peak, 1e-100)
    level: Callable[[Model, Batch, FloatArray], FloatArray]
    if batch.loss == RICIAN:
        # With next to no noise, the Rician loss is the square of the magnitude's residual.
        first = batch._replace(noise=1e8 * least, known_noise=True)
        theta, level = least_squares(model, first, start, table).theta, _rician_level
    else:
        theta = _robust_start(model, batch, start)
        level = partial(_level_with_ties, _steps(batch.y * batch.weight))
    for _ in range(_ROUNDS):
        noise = np.fmax(level(model, batch, theta), batch.noise if batch.known_noise else least)
        theta = follow(model, batch._replace(noise=noise), theta, 10).theta
    if not batch.known_noise:
        batch = batch._replace(noise=np.fmax(level(model, batch, theta), least))
    return follow(model, batch, theta), batch.noise


def _robust_start(model: Model, batch: Batch, start: FloatArray | None) -> FloatArray:
    """The closest of the start, the least-squares fit, and that of the curve's running median.

    Gross outliers can draw least squares into the wrong valley, but hardly move a median.
    """
    fits = [
        least_squares(model, batch._replace(y=y, loss=SQUARES, known_noise=False), start).theta
        for y in (batch.y, _running_median(batch.y))
    ]
    if start is not None:
        fits.append(
            np.where(batch.low < batch.high, np.broadcast_to(start, fits[0].shape), fits[0])
        )
    levels = [_median_level(batch, _misses(model, batch, theta)) for theta in fits]
    levels = [np.nan_to_num(level, nan=np.inf) for level in levels]
    return np.take_along_axis(np.array(fits), np.argmin(levels, axis=0)[None], 0)[0]


def _running_median(y: FloatArray) -> FloatArray:
    """Near an end, it is that of the nearest whole window."""
    width = min(3 if y.shape[1] < 32 else 5, y.shape[1])
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(y, width, axis=1))
    windows = np.pad(windows, ((0, 0), (width // 2, (width - 1) // 2), (0, 0)), mode="edge")
    count = np.maximum((~np.isnan(windows)).sum(axis=2, keepdims=True), 1)
    ends = np.take_along_axis(windows, np.concatenate([(count - 1) // 2, count // 2], 2), 2)
    return np.where(np.isnan(y), np.nan, ends.mean(axis=2))


def _weighted(model: Model, batch: Batch, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The fitted and the measured curves, NaN where a point is missing."""
    measured = np.where(np.isfinite(batch.y), batch.y * batch.weight, np.nan)
    return model.evaluate("values", batch.x, theta)[:, 0] * batch.weight, measured


def _free(batch: Batch) -> FloatArray:
    return np.sum(batch.low < batch.high, axis=1, keepdims=True)


def _misses(model: Model, batch: Batch, theta: FloatArray) -> FloatArray:
    return np.abs(np.subtract(*_weighted(model, batch, theta)))


def _level_with_ties(
    steps: FloatArray, model: Model, batch: Batch, theta: FloatArray
) -> FloatArray:
    """Rounding or clipping can put most points right on the curve, and the median at 0.

    The points one step away are then the noise, and must not count as outliers.
    """
    misses = _misses(model, batch, theta)
    is_noise = (np.abs(misses - steps) < 0.6 * steps).sum(axis=1, keepdims=True) >= 2
    return np.maximum(_median_level(batch, misses), np.where(is_noise, steps / HUBER_WIDTH, 0))


def _steps(y: FloatArray) -> FloatArray:
    """The usual least change (n, 1) in curves that repeat a value or a slope exactly; else NaN."""
    steps, y = np.full((len(y), 1), np.nan), np.where(np.isfinite(y), y, np.nan)
    # Missing points go last, so that they part no neighbours.
    y = np.take_along_axis(y, np.argsort(np.isnan(y), axis=1, kind="stable"), 1)
    changes = [np.abs(np.diff(y, order)) for order in (1, 2)]
    blur = 1e-13 * np.fmax.reduce(np.abs(y), axis=1, keepdims=True)
    tied = sum((change <= blur).sum(axis=1) for change in changes) >= 2
    for change in changes if y.shape[1] > 2 else ():
        sizes = np.sort(np.where(change[tied] > blur[tied], change[tied], np.nan), axis=1)
        quartile = np.sum(~np.isnan(sizes), axis=1, keepdims=True) // 4
        steps[tied] = np.fmin(steps[tied], np.take_along_axis(sizes, quartile, 1))
    return steps


def _median_level(batch: Batch, misses: FloatArray) -> FloatArray:
    """The median absolute residual, without the few that the parameters can bring to zero."""
    sizes = np.sort(misses, axis=1)
    twice = np.sum(~np.isnan(sizes), axis=1, keepdims=True) + _free(batch) - 2
    middle = np.clip(np.hstack([twice // 2, (twice + 1) // 2]), 0, sizes.shape[1] - 1)
    return np.take_along_axis(sizes, middle, 1).mean(axis=1, keepdims=True) / _MEDIAN_OF_NORMAL


def _rician_level(model: Model, batch: Batch, theta: FloatArray) -> FloatArray:
    """The most likely level, with a degree of freedom taken off for each parameter."""
    from scipy.special import i0e, i1e  # late, since most fits never need SciPy

    fitted, measured = _weighted(model, batch, theta)
    signal, measured = np.abs(fitted), np.maximum(measured, 0)
    squares = np.nansum((measured - signal) ** 2, axis=1, keepdims=True)
    freedom = np.maximum(np.sum(~np.isnan(measured), axis=1, keepdims=True) - _free(batch), 1)
    variance = squares / freedom
    with np.errstate(all="ignore"):
        for _ in range(2):
            # A point far above the noise counts once, and one with no signal counts twice.
            z = np.minimum(signal * measured / variance, 1e6)
            extra = np.nansum(1 - 2 * z * (1 - i1e(z) / i0e(z)), axis=1, keepdims=True)
            variance = squares / np.maximum(freedom + extra, 0.5 * freedom)
    return np.sqrt(variance)

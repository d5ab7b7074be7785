"""Fits under a robust loss or Rician noise, both of which need each curve's level of noise."""

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.model import Model
from qsteer.solver.batch import Batch, Fits
from qsteer.solver.least_squares import follow, least_squares
from qsteer.solver.losses import RICIAN, SQUARES

_ROUNDS = 5
_MEDIAN_OF_NORMAL = 0.67449


def best_fits(model: Model, batch: Batch, start: FloatArray | None) -> tuple[Fits, FloatArray]:
    """The fits under the batch's loss, and the noise (1 or n, 1) that they assume.

    Unknown noise is estimated from the residuals, in turn with the fit.
    """
    if batch.loss == SQUARES or (batch.loss == RICIAN and batch.known_noise):
        return least_squares(model, batch, start), batch.noise
    plain = batch._replace(loss=SQUARES)
    theta = least_squares(model, plain, start).theta
    if batch.loss != RICIAN:
        # Gross outliers can draw least squares into the wrong valley, but hardly move a median.
        other = least_squares(model, plain._replace(y=_running_median(batch.y)), start).theta
        better = ~(_robust_level(model, batch, theta) <= _robust_level(model, batch, other))
        theta = np.where(better & ~np.isnan(other), other, theta)
    for turn in range(0 if batch.known_noise else _ROUNDS):
        theta = follow(model, batch, theta, 10).theta if turn else theta
        level = _rician_level if batch.loss == RICIAN else _robust_level
        least = 1e-12 * np.fmax.reduce(np.abs(batch.y * batch.weight), axis=1, keepdims=True)
        batch = batch._replace(noise=np.fmax(level(model, batch, theta), np.fmax(least, 1e-100)))
    return follow(model, batch, theta), batch.noise


def _running_median(y: FloatArray) -> FloatArray:
    half = 1 if y.shape[1] < 32 else 2
    padded = np.pad(y, ((0, 0), (half, half)), constant_values=np.nan)
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 2 * half + 1, axis=1))
    count = np.maximum((~np.isnan(windows)).sum(axis=2, keepdims=True), 1)
    ends = np.take_along_axis(windows, np.concatenate([(count - 1) // 2, count // 2], 2), 2)
    return np.where(np.isnan(y), np.nan, ends.mean(axis=2))


def _weighted(model: Model, batch: Batch, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The fitted and the measured curves, NaN where a point is missing."""
    measured = np.where(np.isfinite(batch.y), batch.y * batch.weight, np.nan)
    return model.evaluate("values", batch.x, theta)[:, 0] * batch.weight, measured


def _free(batch: Batch) -> FloatArray:
    return np.sum(batch.low < batch.high, axis=1, keepdims=True)


def _robust_level(model: Model, batch: Batch, theta: FloatArray) -> FloatArray:
    """The median absolute residual, without the few that the parameters can bring to zero."""
    fitted, measured = _weighted(model, batch, theta)
    sizes = np.sort(np.abs(fitted - measured), axis=1)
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

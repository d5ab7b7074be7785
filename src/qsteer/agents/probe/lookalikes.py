"""Many plausible subjects, made by shifting, stretching and reweighting the training subjects.

A new subject is taken to be one lookalike m plus a Gaussian process of three parts:

    slack · (m · broad(x) + roughness · fine(x)) + grain(x)

`broad` makes one ridge stronger than another, `fine` moves a ridge's edges, and `grain` differs
from cell to cell. Lengths follow from the maps, so the grid's spacing does not matter. The
constants were chosen by leaving training subjects out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numba import njit
from scipy.ndimage import map_coordinates

from qsteer.arrays import FloatArray, IntArray

GRAIN = 0.01
LEVELS = 255  # Maps are kept as bytes, so that a decision reads a quarter of the memory.
DRAWS = 1024
_COUNT, _MOST_VALUES = 32_000, 2**25
_UPSAMPLING = 6
# Standard deviations: of the stretch, of the logarithms of the peak and the slack, and of `broad`.
_STRETCH, _PEAK, _SLACK, _BROAD = 0.04, 0.08, 0.25, 0.25
# The lengths of the broad and the fine part, in the maps' extent and detail: see `_scales`.
_BROAD_LENGTH, _FINE_LENGTH = 1.1, 1.07
# With 300 subjects: the shift, in the maps' detail, and the spread of a smooth gain's logarithm.
_SHIFT, _TILT = 0.66, 0.32
# A reading's fresh noise is unknown, so each lookalike assumes one of these, with these odds.
_NOISES, _NOISE_ODDS = (0.002, 0.025, 0.05, 0.1), (0.6, 0.08, 0.27, 0.05)
# The roughness is a share of the slope, a share of the confidence, and a floor.
_OF_SLOPE, _OF_HEIGHT, _FLOOR = 0.125, 0.03, 0.015


@dataclass(frozen=True)
class SmoothField:
    """A Gaussian process over the grid, with a squared-exponential kernel."""

    along_y: FloatArray
    along_x: FloatArray
    draws: FloatArray  # (DRAWS, cells)

    @classmethod
    def of(cls, shape: tuple[int, ...], length: float, sd: float, rng: np.random.Generator) -> Self:
        kernels, roots = [], []
        for size in shape:
            kernel = np.exp(-0.5 * ((np.arange(size) - np.arange(size)[:, None]) / length) ** 2)
            kernel[kernel < 1e-8] = 0  # or products of them would be subnormal, and slow
            kernels.append((sd * kernel).astype(np.float32))
            roots.append(np.linalg.cholesky(kernel + 1e-5 * np.eye(size)).astype(np.float32))
        draws = roots[0] @ rng.standard_normal((DRAWS, *shape), np.float32) @ roots[1].T
        return cls(kernels[0], kernels[1], np.float32(sd) * draws.reshape(DRAWS, -1))

    def covariance(self, cell: int) -> FloatArray:
        """Between this cell and all (cells,)."""
        row, column = divmod(cell, len(self.along_x))
        return np.outer(self.along_y[row], self.along_x[column]).ravel()


@dataclass(frozen=True)
class Lookalikes:
    maps: IntArray  # (n, 2, cells): the confidence and the roughness, in 255ths
    slack: FloatArray  # (n,)
    noise: FloatArray  # (n,)
    broad: SmoothField
    fine: SmoothField
    grain: FloatArray  # (DRAWS, cells)

    @cached_property
    def by_cell(self) -> IntArray:
        """The maps as (cells, n, 2). From `maps`, a reading would miss the cache 2n times."""
        return np.ascontiguousarray(self.maps.transpose(2, 0, 1))

    @classmethod
    def of(cls, subjects: FloatArray, rng: np.random.Generator) -> Self:
        """From the maps (subjects, y, x). The fewer they are, the further the lookalikes stray."""
        shape, cells = subjects.shape[1:], subjects[0].size
        count = min(_COUNT, _MOST_VALUES // cells)
        centre, extent, detail = _scales(subjects)
        scarcity = 300 / len(subjects)
        source = np.sort(np.resize(rng.permutation(len(subjects)), count))
        linear = np.eye(2) + _STRETCH * rng.standard_normal((count, 2, 2))
        shift = _SHIFT * detail * scarcity**0.18 * rng.standard_normal((count, 2))
        warps = np.dstack([linear, centre - linear @ centre + shift])
        peaks = subjects.max(axis=(1, 2))[source] * rng.lognormal(0, _PEAK, count)
        tilt = min(_TILT * scarcity**0.45, 1.2)
        gains = np.exp(SmoothField.of(shape, 1.5 * extent, tilt, rng).draws)
        of_slope = _OF_SLOPE * detail * scarcity**0.18
        maps = np.empty((count, 2, cells), np.uint8)
        finer_y, finer_x = map(_spline_upsampling, shape)
        for subject in np.unique(source):
            rows = np.flatnonzero(source == subject)
            finer = np.maximum(finer_y @ subjects[subject] @ finer_x.T, 0)
            _warp(finer, rows, warps, gains, np.minimum(peaks, 1), of_slope, maps)
        return cls(
            maps,
            rng.lognormal(0, _SLACK, count).astype(np.float32),
            rng.choice(_NOISES, count, p=_NOISE_ODDS).astype(np.float32),
            SmoothField.of(shape, _BROAD_LENGTH * extent, _BROAD, rng),
            SmoothField.of(shape, _FINE_LENGTH * detail, 1.0, rng),
            GRAIN * rng.standard_normal((DRAWS, cells), np.float32),
        )


def _scales(subjects: FloatArray) -> tuple[FloatArray, float, float]:
    """In cells: where the confidence lies, how widely, and the distance over which it changes."""
    weights = subjects.mean(axis=0).ravel()
    places = np.indices(subjects.shape[1:]).reshape(2, -1).T
    centre = np.average(places, axis=0, weights=weights)
    extent = np.sqrt(np.average(((places - centre) ** 2).mean(axis=1), weights=weights))
    slopes = sum((np.diff(subjects, axis=axis) ** 2).mean() for axis in (1, 2))
    detail = np.sqrt((subjects**2).mean() / max(slopes, 1e-12))
    extent = max(float(extent), 1.0)
    return centre, extent, min(float(detail), extent)


def _spline_upsampling(size: int) -> FloatArray:
    """The matrix that interpolates a row of cells by a cubic spline, which keeps peaks sharp."""
    at = [np.arange((size - 1) * _UPSAMPLING + 1) / _UPSAMPLING]
    columns = [map_coordinates(unit, at, order=3, mode="nearest") for unit in np.eye(size)]
    return np.column_stack(columns).astype(np.float32)


@njit(cache=True, fastmath=True, error_model="numpy")
def _warp(
    finer: FloatArray,
    rows: IntArray,
    warps: FloatArray,
    gains: FloatArray,
    peaks: FloatArray,
    of_slope: float,
    maps: IntArray,
) -> None:
    last_y, last_x = finer.shape[0] - 1, finer.shape[1] - 1
    height, width = last_y // _UPSAMPLING + 1, last_x // _UPSAMPLING + 1
    made = np.empty((height, width), np.float32)
    for row in rows:
        to_y, to_x, gain = warps[row, 0], warps[row, 1], gains[row % len(gains)]
        for i in range(height):
            for j in range(width):
                y = (to_y[0] * i + to_y[1] * j + to_y[2]) * _UPSAMPLING + 0.5
                x = (to_x[0] * i + to_x[1] * j + to_x[2]) * _UPSAMPLING + 0.5
                value = finer[min(max(int(y), 0), last_y), min(max(int(x), 0), last_x)]
                made[i, j] = value * gain[i * width + j]
        made *= np.float32(peaks[row] / max(made.max(), 1e-6))
        for i in range(height):
            for j in range(width):
                value = made[i, j]
                squares = (made[max(i - 1, 0), j] - value) ** 2
                squares += (made[min(i + 1, height - 1), j] - value) ** 2
                squares += (made[i, max(j - 1, 0)] - value) ** 2
                squares += (made[i, min(j + 1, width - 1)] - value) ** 2
                roughness = of_slope * np.sqrt(squares / 2) + _OF_HEIGHT * value + _FLOOR
                maps[row, 0, i * width + j] = value * LEVELS + 0.5
                maps[row, 1, i * width + j] = min(roughness, 1.0) * LEVELS + 0.5

"""Convolutions with a measured signal, which is taken to run straight from one point to the next.

The arguments `time`, `signal`, `out` and the like say where rows of lanes start in `work`. Time
must not run backwards. Both convolutions take time in proportion to the number of points.
"""

import math

import numpy as np

from qsteer.models.compiling import inlined
from qsteer.models.lanes import LaneArray, Lanes, repeated, where
from qsteer.models.vector_math import exp, polynomial

_PHI_SERIES = tuple((-1) ** n / math.factorial(n + 3) for n in range(12, -1, -1))

# A ramp response is read at these lags, as shares of the record's length. It is then written as a
# sum of the ramp responses of exponential relaxations at these rates, each of which is a recursion.
LAGS, MODES = 128, 56
_LAGS, _RATES = np.geomspace(1e-7, 1, LAGS), np.geomspace(0.03, 3e8, 72)
_WEIGHTS = _LAGS**-0.5
_U, _S, _V = np.linalg.svd(
    -np.expm1(-np.outer(_LAGS, _RATES)) / _RATES**0.5 * _WEIGHTS[:, None], full_matrices=False
)
_SHAPES = np.ascontiguousarray(_U.T[:MODES])
_MIXING = np.ascontiguousarray(_V[:MODES] / _S[:MODES, None] * _RATES**0.5)
SCRATCH = len(_RATES)
# A response that such a sum misses by more than this share gives NaN, never a wrong curve.
_LARGEST_MISS = 1e-4


@inlined
def _phi(z: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """exp(−z), then φ1 to φ3, where φn is ∫₀¹ exp(−z(1−u))·u**(n−1)/(n−1)! du."""
    decay, inverse, small = exp(-z), 1.0 / z, abs(z) < 0.5
    third = polynomial(_PHI_SERIES, z)
    first = where(small, 1.0 - z * (0.5 - z * third), (1.0 - decay) * inverse)
    second = where(small, 0.5 - z * third, (1.0 - first) * inverse)
    return decay, first, second, where(small, third, (0.5 - second) * inverse)


@inlined
def convolve_exp(work: LaneArray, time: int, signal: int, rate: Lanes, out: int, m: int) -> None:
    """∫ signal(u)·exp(−rate·(t − u)) du at `out`; the next row is its derivative by the rate."""
    value = slope = work[out] = work[out + m] = repeated(0.0)
    for i in range(1, m):
        gap, old, new = work[time + i] - work[time + i - 1], work[signal + i - 1], work[signal + i]
        decay, first, second, third = _phi(rate * gap)
        moment = old * (first - second) + (new - old) * (second - 2.0 * third)
        slope = work[out + m + i] = decay * (slope - gap * value) - gap * gap * moment
        value = work[out + i] = decay * value + gap * (old * first + (new - old) * second)


@inlined
def place_lags(work: LaneArray, time: int, out: int, m: int) -> None:
    for lag in range(LAGS):
        work[out + lag] = _LAGS[lag] * (work[time + m - 1] - work[time])


@inlined
def respond_by_mode(work: LaneArray, time: int, load: int, out: int, scratch: int, m: int) -> None:
    """The response of each mode to the load, which rises from 0 just before the first point."""
    span = work[time + m - 1] - work[time]
    for rate in range(len(_RATES)):
        work[scratch + rate] = 0.0
    for i in range(m):
        gap = (work[time + i] - work[time + i - 1] if i else work[time + 1] - work[time]) / span
        rise = (work[load + i] - work[load + i - 1] if i else work[load]) / span
        for rate in range(len(_RATES)):
            decay, first, _, _ = _phi(_RATES[rate] * gap)
            work[scratch + rate] = decay * work[scratch + rate] + rise * first
        for mode in range(MODES):
            total = 0.0
            for rate in range(len(_RATES)):
                total += _MIXING[mode, rate] * work[scratch + rate]
            work[out + i * MODES + mode] = total


@inlined
def superpose(work: LaneArray, response: int, modes: int, out: int, scratch: int, m: int) -> None:
    """The response to the load of a linear system with the given response to a unit ramp."""
    size = explained = 0.0
    for lag in range(LAGS):
        work[response + lag] *= _WEIGHTS[lag]
        size += work[response + lag] * work[response + lag]
    for mode in range(MODES):
        share = 0.0
        for lag in range(LAGS):
            share += _SHAPES[mode, lag] * work[response + lag]
        work[scratch + mode] = share
        explained += share * share
    doubt = where(size - explained <= _LARGEST_MISS**2 * size, 0.0, math.nan)
    for i in range(m):
        even, odd = doubt, 0.0
        for mode in range(0, MODES, 2):
            even += work[scratch + mode] * work[modes + i * MODES + mode]
            odd += work[scratch + mode + 1] * work[modes + i * MODES + mode + 1]
        work[out + i] = even + odd

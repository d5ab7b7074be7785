"""The Mittag-Leffler function E_{α,β}(z) for 0 < α ≤ 1, 0 < β ≤ 3 and any z ≤ 0.

Its power series cancels catastrophically beyond |z| of a few. This inverts its Laplace transform,

    E(z) = 1/(2πi) ∫ exp(s) s**(α−β) / (s**α − z) ds,

by the midpoint rule on a parabola around the negative axis. The nodes do not depend on z, so E
becomes a short sum of fractions w / (p − z), which vectorises and has exact derivatives.
"""

import math

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inlined
from qsteer.models.lanes import WIDTH, Lanes, at
from qsteer.models.vector_math import cos, exp, sin

_NODES, _SPACING, _VERTEX = 16, 0.165, 5.0
_U = 1 + 1j * _SPACING * (np.arange(_NODES) + 0.5)
_LOG_S = np.log(_VERTEX * _U**2)
# The lower half of the parabola mirrors the upper, which doubles the real part.
_LOG_WEIGHT = _VERTEX * _U**2 + np.log(2 * _SPACING * _VERTEX / np.pi * _U)
# From here on E falls exactly as 1/z, and the products below would overflow.
_FARTHEST = -1e30

BY_ALPHA, BY_BETA, BY_Z = 1, 2, 3
SCRATCH = 4 * _NODES
_PIECE = 256
LANE_SCRATCH = (SCRATCH + 2 * _PIECE) // WIDTH


@inlined
def _fraction(w: complex, p: complex, z: float, squared: bool) -> tuple[float, float]:
    """The real part of w / (p − z), or of w / (p − z)², as a numerator and a denominator."""
    real, imaginary = p.real - max(z, _FARTHEST), p.imag
    if squared:
        real, imaginary = real * real - imaginary * imaginary, 2 * real * imaginary
    return w.real * real + w.imag * imaginary, real * real + imaginary * imaginary


@inlined
def _node(work: FloatArray, scratch: int, j: int, by: int) -> tuple[complex, complex]:
    w = complex(work[scratch + j], work[scratch + _NODES + j])
    p = complex(work[scratch + 2 * _NODES + j], work[scratch + 3 * _NODES + j])
    return (-_LOG_S[j] * w if by in (BY_ALPHA, BY_BETA) else w), p


@inlined
def mittag_leffler_row(
    alpha: float, beta: float, by: int, work: FloatArray, row: int, scratch: int, count: int
) -> None:
    """Replaces each z in work[row:row + count] by E(z), or by the derivative that `by` names.

    It overwrites SCRATCH + count values from work[scratch]. Outside the domain it gives NaN.
    """
    for j in range(_NODES):
        log_w, log_p = _LOG_WEIGHT[j] + (alpha - beta) * _LOG_S[j], alpha * _LOG_S[j]
        size_w, size_p = exp(log_w.real), exp(log_p.real)
        work[scratch + j] = size_w * cos(log_w.imag)
        work[scratch + _NODES + j] = size_w * sin(log_w.imag)
        work[scratch + 2 * _NODES + j] = size_p * cos(log_p.imag)
        work[scratch + 3 * _NODES + j] = size_p * sin(log_p.imag)
    total, squared = scratch + SCRATCH, by in (BY_ALPHA, BY_Z)
    for i in range(count):
        work[total + i] = 0.0
    for j in range(0, _NODES, 2):  # in pairs, which halves the divisions
        (w1, p1), (w2, p2) = _node(work, scratch, j, by), _node(work, scratch, j + 1, by)
        for i in range(count):
            top1, bottom1 = _fraction(w1, p1, work[row + i], squared)
            top2, bottom2 = _fraction(w2, p2, work[row + i], squared)
            work[total + i] += (top1 * bottom2 + top2 * bottom1) / (bottom1 * bottom2)
    valid = 0.0 < alpha <= 1.0 and 0.0 < beta <= 3.0
    for i in range(count):
        z = work[row + i]
        beyond = _FARTHEST / z if z < _FARTHEST else 1.0
        factor = max(z, _FARTHEST) if by == BY_ALPHA else beyond if by == BY_Z else 1.0
        work[row + i] = work[total + i] * beyond * factor if valid & (z <= 0.0) else math.nan


@inlined
def mittag_leffler_lanes(
    alpha: Lanes, beta: Lanes, by: int, work: FloatArray, row: int, scratch: int, count: int
) -> None:
    """The same for a row of lanes. `work` holds doubles, but `row` and `scratch` count lanes."""
    piece = scratch * WIDTH
    for lane in range(WIDTH):
        for first in range(row, row + count, _PIECE):
            size = min(_PIECE, row + count - first)
            for i in range(size):
                work[piece + i] = work[(first + i) * WIDTH + lane]
            a, b = at(alpha, lane), at(beta, lane)
            mittag_leffler_row(a, b, by, work, piece, piece + _PIECE, size)
            for i in range(size):
                work[(first + i) * WIDTH + lane] = work[piece + i]

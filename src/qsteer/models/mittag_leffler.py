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
from qsteer.models.vector_math import cos, exp, sin

_NODES, _SPACING, _VERTEX = 16, 0.165, 5.0
_U = 1 + 1j * _SPACING * (np.arange(_NODES) + 0.5)
_LOG_S = np.log(_VERTEX * _U**2)
# The lower half of the parabola mirrors the upper, which doubles the real part.
_LOG_WEIGHT = _VERTEX * _U**2 + np.log(2 * _SPACING * _VERTEX / np.pi * _U)

BY_ALPHA, BY_BETA, BY_Z = 1, 2, 3
SCRATCH = 4 * _NODES


@inlined
def mittag_leffler_row(
    alpha: float, beta: float, by: int, work: FloatArray, row: int, scratch: int, count: int
) -> None:
    """Replaces each z in work[row:row + count] by E(z), or by the derivative that `by` names.

    It overwrites SCRATCH + count values from work[scratch]. Outside the domain it gives NaN.
    """
    for j in range(_NODES):
        log_p = alpha * _LOG_S[j]
        log_w = _LOG_WEIGHT[j] + (alpha - beta) * _LOG_S[j]
        size_p, size_w = exp(log_p.real), exp(log_w.real)
        work[scratch + j] = size_p * cos(log_p.imag)
        work[scratch + _NODES + j] = size_p * sin(log_p.imag)
        work[scratch + 2 * _NODES + j] = size_w * cos(log_w.imag)
        work[scratch + 3 * _NODES + j] = size_w * sin(log_w.imag)
    total = scratch + SCRATCH
    for i in range(count):
        work[total + i] = 0.0
    for j in range(_NODES):
        p = complex(work[scratch + j], work[scratch + _NODES + j])
        w = complex(work[scratch + 2 * _NODES + j], work[scratch + 3 * _NODES + j])
        if by in (BY_ALPHA, BY_BETA):
            w *= -_LOG_S[j]
        squared = by in (BY_ALPHA, BY_Z)
        for i in range(count):
            real, imaginary = p.real - work[row + i], p.imag
            if squared:
                real, imaginary = real * real - imaginary * imaginary, 2 * real * imaginary
            work[total + i] += (w.real * real + w.imag * imaginary) / (
                real * real + imaginary * imaginary
            )
    valid = 0.0 < alpha <= 1.0 and 0.0 < beta <= 3.0
    for i in range(count):
        z = work[row + i]
        value = work[total + i] * (z if by == BY_ALPHA else 1.0)
        work[row + i] = value if valid & (z <= 0.0) else math.nan

"""What a residual costs: its square, a robust loss, or twice the Rician negative log-likelihood.

Residuals are in units of the noise's standard deviation.
"""

import math

from qsteer.models.compiling import inner
from qsteer.models.lanes import Lanes, repeated, where
from qsteer.models.vector_math import interpolated, log, polynomial

SQUARES, HUBER, CAUCHY, RICIAN = range(4)
# With these widths, both robust losses are 95% as efficient as least squares on Gaussian noise.
HUBER_WIDTH, _CAUCHY_WIDTH = 1.345, 2.385


def _flattened_bessel(t: float) -> float:
    """√(z + 4)·exp(−z)·I₀(z), which is smooth in t = (z − 4)/(z + 4)."""
    z, term, total = 4 * (1 + t) / (1 - t), 1.0, 1.0
    for n in range(1, 50 if z < 25 else 25):
        term *= (z / 2 / n) ** 2 if z < 25 else (2 * n - 1) ** 2 / (8 * z * n)
        total += term
    return math.sqrt(z + 4) * total * (math.exp(-z) if z < 25 else (2 * math.pi * z) ** -0.5)


_SERIES = interpolated(_flattened_bessel, 20)
_SLOPE = tuple(c * (len(_SERIES) - 1 - n) for n, c in enumerate(_SERIES[:-1]))
_BESSEL = _SERIES[::2], _SERIES[1::2], _SLOPE[1::2], _SLOPE[::2]


@inner
def rician(fitted: Lanes, measured: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """(s, d, g) for a point that costs s − log(d), with half its slope g; to about 1e-8.

    In two parts, the costs of several points need only one logarithm.
    """
    signal, measured = abs(fitted), max(measured, 0.0)
    share, gap = 1.0 / (signal * measured + 4.0), signal - measured
    value, slope = _bessel(1 - 8 * share)
    pull = (8.0 * share * slope / value - 0.5) * share  # I₁/I₀ − 1
    return gap * gap, value * value * share, math.copysign(1.0, fitted) * (gap - measured * pull)


@inner
def _bessel(t: Lanes) -> tuple[Lanes, Lanes]:
    """The series and its slope, each as its even and odd powers, which are summed side by side."""
    square = t * t
    value = polynomial(_BESSEL[0], square) + t * polynomial(_BESSEL[1], square)
    return value, polynomial(_BESSEL[2], square) + t * polynomial(_BESSEL[3], square)


@inner
def weigh(loss: int, fitted: Lanes, measured: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A point's cost; half its slope; the weight that the point gets; and half its curvature."""
    residual = fitted - measured
    squared = residual * residual
    if loss == HUBER:
        weight = min(HUBER_WIDTH / abs(residual), 1.0)
        return squared * weight * (2 - weight), weight * residual, weight, where(weight < 1, 0, 1)
    if loss == CAUCHY:
        excess = squared * _CAUCHY_WIDTH**-2
        weight = 1.0 / (1.0 + excess)
        cost = where(excess < 1e-5, excess * (1 - 0.5 * excess), log(1.0 + excess))
        return _CAUCHY_WIDTH**2 * cost, weight * residual, weight, weight * (2 * weight - 1)
    if loss == RICIAN:
        squared, density, slope = rician(fitted, measured)
        power = fitted * fitted + 1e-12
        # The Fisher information of a Rician point, to 2%.
        information = power / (power + 0.5 + 1.5 / (3.0 + power))
        return squared - log(density), slope, information, information
    return squared, residual, repeated(1.0), repeated(1.0)

"""What a residual costs: its square, a robust loss, or twice the Rician negative log-likelihood.

Residuals are in units of the noise's standard deviation.
"""

import math

from qsteer.models.compiling import inlined
from qsteer.models.lanes import Lanes, repeated, where
from qsteer.models.vector_math import interpolated, log, polynomial

SQUARES, HUBER, CAUCHY, RICIAN = range(4)
# With these widths, both robust losses are 95% as efficient as least squares on Gaussian noise.
_HUBER_WIDTH, _CAUCHY_WIDTH = 1.345, 2.385


def _flattened_bessel(t: float) -> float:
    """√(z + 4)·exp(−z)·I₀(z), which is smooth in t = (z − 4)/(z + 4)."""
    z, term, total = 4 * (1 + t) / (1 - t), 1.0, 1.0
    for n in range(1, 50 if z < 25 else 25):
        term *= (z / 2 / n) ** 2 if z < 25 else (2 * n - 1) ** 2 / (8 * z * n)
        total += term
    return math.sqrt(z + 4) * total * (math.exp(-z) if z < 25 else (2 * math.pi * z) ** -0.5)


_BESSEL = interpolated(_flattened_bessel, 20)
_BESSEL_SLOPE = tuple(c * (len(_BESSEL) - 1 - n) for n, c in enumerate(_BESSEL[:-1]))


@inlined
def bessel(z: Lanes) -> tuple[Lanes, Lanes]:
    """(exp(−z)·I₀(z))² and I₁(z)/I₀(z) − 1, for z ≥ 0, to about 1e-8."""
    share = 1.0 / (z + 4.0)
    value, slope = polynomial(_BESSEL, 1 - 8 * share), polynomial(_BESSEL_SLOPE, 1 - 8 * share)
    return value * value * share, (8.0 * share * slope / value - 0.5) * share


@inlined
def weigh(loss: int, fitted: Lanes, measured: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A point's cost; half its slope; the weight that the point gets; and half its curvature."""
    residual = fitted - measured
    squared = residual * residual
    if loss == HUBER:
        weight = min(_HUBER_WIDTH / abs(residual), 1.0)
        return squared * weight * (2 - weight), weight * residual, weight, where(weight < 1, 0, 1)
    if loss == CAUCHY:
        excess = squared * _CAUCHY_WIDTH**-2
        weight = 1.0 / (1.0 + excess)
        cost = where(excess < 1e-5, excess * (1 - 0.5 * excess), log(1.0 + excess))
        return _CAUCHY_WIDTH**2 * cost, weight * residual, weight, weight * (2 * weight - 1)
    if loss == RICIAN:
        signal, measured = abs(fitted), max(measured, 0.0)
        density, pull = bessel(signal * measured)
        cost = (signal - measured) * (signal - measured) - log(density)
        slope = math.copysign(1.0, fitted) * (signal - measured - measured * pull)
        power = signal * signal + 1e-12
        # The Fisher information of a Rician point, to 2%.
        information = power / (power + 0.5 + 1.5 / (3.0 + power))
        return cost, slope, information, information
    return squared, residual, repeated(1.0), repeated(1.0)

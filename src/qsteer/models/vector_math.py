"""Elementary functions without branches or library calls, so that loops over them vectorise.

Each is within a few units in the last place of the C library's, and passes NaN on.
"""

import math

import numpy as np
from numba import njit

from qsteer.models.compiling import inlined

# Adding this rounds to a whole number and leaves that number in the low bits.
_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
# Parts of π short enough that their products with a whole number below 2**26 are exact.
_PI_HIGH = math.floor(math.pi * 2**23) / 2**23
_PI_MIDDLE, _PI_LOW = math.pi - _PI_HIGH, math.sin(math.pi)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_SIN_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(10, -1, -1))
_ATANH_SERIES = tuple(2 / (2 * n + 1) for n in range(9, -1, -1))


@njit(forceinline=True, fastmath={"contract"})
def _polynomial(coefficients: tuple[float, ...], u: float) -> float:
    total = coefficients[0]
    for index in range(1, len(coefficients)):
        total = total * u + coefficients[index]
    return total


@inlined
def exp(u: float) -> float:
    """0 below −708.8, where subnormal numbers would be slow, and infinite above 709.4."""
    u = -709.0 if u < -709.0 else u
    u = 710.0 if u > 710.0 else u
    rounded = u * (1 / math.log(2)) + (_ROUNDER + 1023)
    twos = rounded - (_ROUNDER + 1023)
    power_of_two = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    return _polynomial(_EXP_SERIES, u - twos * _LN2_HIGH - twos * _LN2_LOW) * power_of_two


@inlined
def log(u: float) -> float:
    subnormal = u < 2.0**-1022
    bits = np.float64(u * 2.0**54 if subnormal else u).view(np.int64)
    twos = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (twos << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    exponent = float(np.int32(twos)) - (54.0 if subnormal else 0.0)
    result = exponent * math.log(2) + ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
    result = result if u < math.inf else u
    result = -math.inf if u == 0.0 else result
    return math.nan if u < 0.0 else result


@inlined
def power_log(u: float) -> float:
    """log(u), but finite at 0, so that exp(p·power_log(u)) is u**p there too."""
    return -1e250 if u == 0.0 else log(u)


@inlined
def _shifted_sine(u: float, shift: float) -> float:
    """sin(u + shift·π). NaN beyond 1e15, where a double no longer holds the phase."""
    rounded = (u * (1 / math.pi) + shift) + _ROUNDER
    turns = (rounded - _ROUNDER) - shift
    angle = u - turns * _PI_HIGH - turns * _PI_MIDDLE - turns * _PI_LOW
    sine = angle * _polynomial(_SIN_SERIES, angle * angle)
    sine = -sine if np.float64(rounded).view(np.int64) & 1 else sine
    return sine if abs(u) < 1e15 else math.nan


@inlined
def sin(u: float) -> float:
    return _shifted_sine(u, 0.0)


@inlined
def cos(u: float) -> float:
    return _shifted_sine(u, 0.5)


@inlined
def larger(a: float, b: float) -> float:
    return a if (a > b) | (a != a) else b


@inlined
def sign(u: float) -> float:
    return 1.0 if u > 0.0 else -1.0 if u < 0.0 else u


@inlined
def digamma(u: float) -> float:
    """Γ'(u)/Γ(u), by reflection, recurrence and the asymptotic series."""
    total = 0.0
    if u < 0.0:
        total, u = -math.pi / math.tan(math.pi * u), 1.0 - u
    while u < 16.0:
        total, u = total - 1.0 / u, u + 1.0
    series = (-1 / 132, 1 / 240, -1 / 252, 1 / 120, -1 / 12, 0.0)
    return total + math.log(u) - 0.5 / u + _polynomial(series, 1.0 / (u * u))


@njit(forceinline=True, fastmath={"reassoc", "contract", "nsz"})
def accumulate(total: float, term: float) -> float:
    """total + term, in a sum whose order the compiler may change in order to vectorise it."""
    return total + term

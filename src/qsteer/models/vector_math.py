"""Elementary functions without branches or library calls, so that loops over them vectorise.

Each takes a number or lanes, agrees with the C library's to about 1e-15, and passes NaN on.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import overload

from qsteer.models.compiling import inlined, inner
from qsteer.models.lanes import WIDTH, Lanes, at, bits, from_bits, only, where

# Adding this rounds to a whole number and leaves that number in the low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS, _SQRT_HALF_BITS = map(int, np.array([_ROUNDER, math.sqrt(0.5)]).view(np.int64))
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
# Parts of π short enough that their products with a whole number below 2**26 are exact.
_PI_HIGH = math.floor(math.pi * 2**23) / 2**23
_PI_MIDDLE, _PI_LOW = math.pi - _PI_HIGH, math.sin(math.pi)


def interpolated(function: Callable[[float], float], degree: int) -> tuple[float, ...]:
    """A polynomial that matches `function` between −1 and 1, highest power first."""
    series = np.polynomial.chebyshev.chebinterpolate(np.vectorize(function), degree)
    return tuple(np.polynomial.chebyshev.cheb2poly(series)[::-1].tolist())


def _scaled_erfc(t: float) -> float:
    """(u + 3)·exp(u²)·erfc(u), which is smooth in t = (u − 3)/(u + 3)."""
    u = tail = 3 * (1 + t) / (1 - t)
    if u < 2:
        return (u + 3) * math.exp(u * u) * math.erfc(u)
    for n in range(100, 0, -1):
        tail = u + n / 2 / tail
    return (u + 3) / tail / math.sqrt(math.pi)


_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_SIN_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(10, -1, -1))
_SINH_SERIES = tuple(1 / math.factorial(2 * n + 1) for n in range(8, -1, -1))
_ATAN_SERIES = tuple((-1) ** n / (2 * n + 1) for n in range(18, -1, -1))
_ATANH_SERIES = tuple(2 / (2 * n + 1) for n in range(9, -1, -1))
_ERF_SERIES = tuple((-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(11, -1, -1))
_ERFC_SERIES = interpolated(_scaled_erfc, 22)


@inner
def polynomial(coefficients: tuple[float, ...], u: Lanes) -> Lanes:
    total = coefficients[0]
    for index in range(1, len(coefficients)):
        total = total * u + coefficients[index]
    return total


@inlined
def exp(u: Lanes) -> Lanes:
    """0 below −708.8, where subnormal numbers would be slow, and infinite above 709.4."""
    u = where(u < -709.0, -709.0, u)
    u = where(u > 710.0, 710.0, u)
    rounded = u * (1 / math.log(2)) + (_ROUNDER + 1023)
    twos = rounded - (_ROUNDER + 1023)
    power_of_two = from_bits(bits(rounded) << 52)
    return polynomial(_EXP_SERIES, u - twos * _LN2_HIGH - twos * _LN2_LOW) * power_of_two


@inlined
def log(u: Lanes) -> Lanes:
    subnormal = u < 2.0**-1022
    pattern = bits(where(subnormal, u * 2.0**54, u))
    twos = (pattern - _SQRT_HALF_BITS) >> 52
    mantissa = from_bits(pattern - (twos << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    exponent = from_bits(twos + _ROUNDER_BITS) - where(subnormal, _ROUNDER + 54, _ROUNDER)
    result = exponent * math.log(2) + ratio * polynomial(_ATANH_SERIES, ratio * ratio)
    result = where(u == 0.0, -math.inf, where(u < math.inf, result, u))
    return where(u < 0.0, math.nan, result)


@inlined
def power_log(u: Lanes) -> Lanes:
    """log(u), but finite at 0, so that exp(p·power_log(u)) is u**p there too."""
    return where(u == 0.0, -1e250, log(u))


@inlined
def _shifted_sine(u: Lanes, shift: float) -> Lanes:
    """sin(u + shift·π). NaN beyond 1e15, where a double no longer holds the phase."""
    rounded = (u * (1 / math.pi) + shift) + _ROUNDER
    turns = (rounded - _ROUNDER) - shift
    angle = u - turns * _PI_HIGH - turns * _PI_MIDDLE - turns * _PI_LOW
    sine = angle * polynomial(_SIN_SERIES, angle * angle)
    # An odd number of half turns flips the sign bit.
    return where(abs(u) < 1e15, from_bits(bits(sine) + (bits(rounded) << 63)), math.nan)


@inlined
def sin(u: Lanes) -> Lanes:
    return _shifted_sine(u, 0.0)


@inlined
def cos(u: Lanes) -> Lanes:
    return _shifted_sine(u, 0.5)


@inlined
def tan(u: Lanes) -> Lanes:
    return sin(u) / cos(u)


@inlined
def cot(u: Lanes) -> Lanes:
    return cos(u) / sin(u)


@inlined
def atan(u: Lanes) -> Lanes:
    size = abs(u)
    far, middle = size > math.sqrt(2) + 1, size > math.sqrt(2) - 1
    top = where(far, -1.0, where(middle, size - 1.0, size))
    rest = top / where(far, size, where(middle, size + 1.0, 1.0))
    base = where(far, math.pi / 2, where(middle, math.pi / 4, 0.0))
    return math.copysign(base + rest * polynomial(_ATAN_SERIES, rest * rest), u)


@inlined
def asin(u: Lanes) -> Lanes:
    return atan(u / math.sqrt((1.0 - u) * (1.0 + u)))


@inlined
def acos(u: Lanes) -> Lanes:
    return 2.0 * atan(math.sqrt((1.0 - u) / (1.0 + u)))


@inlined
def sinh(u: Lanes) -> Lanes:
    grown = exp(abs(u))
    far = math.copysign(0.5 * (grown - 1.0 / grown), u)
    return where(abs(u) < 1.0, u * polynomial(_SINH_SERIES, u * u), far)


@inlined
def cosh(u: Lanes) -> Lanes:
    grown = exp(abs(u))
    return 0.5 * (grown + 1.0 / grown)


@inlined
def tanh(u: Lanes) -> Lanes:
    near = where(abs(u) > 20.0, math.copysign(20.0, u), u)
    return sinh(near) / cosh(near)


@inlined
def erfc(u: Lanes) -> Lanes:
    share = 1.0 / (abs(u) + 3.0)
    tail = exp(-u * u) * share * polynomial(_ERFC_SERIES, 1.0 - 6.0 * share)
    return where(u < 0.0, 2.0 - tail, tail)


@inlined
def erf(u: Lanes) -> Lanes:
    near = u * (2 / math.sqrt(math.pi)) * polynomial(_ERF_SERIES, u * u)
    return where(abs(u) < 0.5, near, math.copysign(1.0 - erfc(abs(u)), u))


@inlined
def larger(a: Lanes, b: Lanes) -> Lanes:
    return where((a > b) | (a != a), a, b)


@inlined
def sign(u: Lanes) -> Lanes:
    return where(u > 0.0, 1.0, where(u < 0.0, -1.0, u))


@inlined
def choose(margin: Lanes, yes: Lanes, no: Lanes) -> Lanes:
    """`yes` where the margin is positive, else `no`."""
    return where(margin > 0.0, yes, where(margin <= 0.0, no, margin))


def _one_lane_at_a_time(function: Callable[[float], float]) -> Callable[[Lanes], Lanes]:
    """For functions that are seldom applied to every point, and need not be quick."""
    compiled = njit(error_model="numpy")(function)

    def each_lane(u: Any) -> Any:
        result = u
        for lane in range(WIDTH):
            result = where(only(lane), compiled(at(u, lane)), result)
        return result

    def one(u: Any) -> Any:
        return compiled(u)

    @overload(function)
    def _(u: Any) -> Any:
        return one if isinstance(u, types.Number) else each_lane

    return function


@_one_lane_at_a_time
def gamma(u: float) -> float:
    return math.gamma(u)


@_one_lane_at_a_time
def digamma(u: float) -> float:
    """Γ'(u)/Γ(u), by reflection, recurrence and the asymptotic series."""
    total = 0.0
    if u < 0.0:
        total, u = -math.pi / math.tan(math.pi * u), 1.0 - u
    while u < 16.0:
        total, u = total - 1.0 / u, u + 1.0
    series = (-1 / 132, 1 / 240, -1 / 252, 1 / 120, -1 / 12, 0.0)
    return float(total + math.log(u) - 0.5 / u + polynomial(series, 1.0 / (u * u)))


@njit(forceinline=True, fastmath={"reassoc", "contract", "nsz"})
def accumulate(total: float, term: float) -> float:
    """total + term, in a sum whose order the compiler may change in order to vectorise it."""
    return total + term

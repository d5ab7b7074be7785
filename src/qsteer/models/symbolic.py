"""A formula's tree as a SymPy expression that can be differentiated and written as code."""

import math
import operator
from collections.abc import Callable, Mapping

import sympy as sp

from qsteer.errors import InputError
from qsteer.models.formula import Name, Node, Number

_LARGEST_WHOLE_POWER = 64


class power_log(sp.Function):
    """The logarithm in u**p = exp(p·log u), kept finite at u = 0.

    That makes 0**p and its derivative by p come out as their limits, where they would be NaN.
    """

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / self.args[0]


class mittag_leffler(sp.Function):
    """mittag_leffler(alpha, beta, z, by): E(z) for by = 0, else its derivative by that argument."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return mittag_leffler(*self.args[:3], argindex)


class sign(sp.Function):
    """As SymPy's, but flat everywhere, with no Dirac delta for a derivative."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class magnitude(sp.Function):
    """abs of a real number. SymPy's splits what may be complex, like log(x), into parts."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sign(self.args[0])


class larger(sp.Function):
    """max of two numbers, without the proofs of order that make SymPy's slow."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return (1 + sign(self.args[argindex - 1] - self.args[2 - argindex])) / 2


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base.is_number and exponent.is_number:
        return base.evalf(17) ** exponent.evalf(17)
    if exponent.is_Number and abs(exponent) <= _LARGEST_WHOLE_POWER:
        halves = float(2 * exponent)
        if halves.is_integer():
            return base ** sp.Rational(int(halves), 2)
    return sp.exp(exponent * power_log(base), evaluate=False)


def _mittag_leffler(alpha: sp.Expr, *rest: sp.Expr) -> sp.Expr:
    return mittag_leffler(alpha, rest[0] if len(rest) == 2 else 1, rest[-1], 0)


_FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "Pow": _power,
    "UAdd": operator.pos,
    "USub": operator.neg,
    "abs": magnitude,
    "gamma": lambda u: sp.gamma(u.evalf(17) if u.is_number else u),
    "log10": lambda u: sp.log(u) / math.log(10),
    "log2": lambda u: sp.log(u) / math.log(2),
    "max": larger,
    "min": lambda a, b: -larger(-a, -b),
    "mittag_leffler": _mittag_leffler,
    "sign": sign,
}


def expression(node: Node, symbols: Mapping[str, sp.Symbol]) -> sp.Expr:
    """The expression of a tree in which each variable is one of `symbols`."""
    if isinstance(node, Number):
        whole = node.value.is_integer() and node.value < 2**31
        return sp.Integer(int(node.value)) if whole else sp.Float(node.value)
    if isinstance(node, Name):
        return sp.Float(math.pi) if node.text == "pi" else symbols[node.text]
    function = _FUNCTIONS.get(node.function) or getattr(sp, node.function)
    result = function(*(expression(child, symbols) for child in node.arguments))
    factor = result.as_coeff_Mul()[0]
    if result.has(sp.I, sp.zoo, sp.nan) or abs(factor) > 1e308:
        raise InputError(
            "The formula has a constant that is not a finite real number, as in 1/0 or log(-1)."
        )
    return result

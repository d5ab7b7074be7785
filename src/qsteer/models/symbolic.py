"""A formula's tree as a SymPy expression that can be differentiated and written as code."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence

import sympy as sp

from qsteer.errors import InputError
from qsteer.models.formula import Name, Node, Number

_LARGEST_WHOLE_POWER = 64
MAIN_PREDICTOR, LAG = sp.symbols("x0 lag", real=True)


def symbols_of(parameters: Sequence[str], predictors: Sequence[str]) -> dict[str, sp.Symbol]:
    """A symbol for each name, safe to write as code whatever the user called it."""
    names = [f"p{j}" for j in range(len(parameters))] + [f"x{j}" for j in range(len(predictors))]
    return dict(zip([*parameters, *predictors], sp.symbols(names, real=True), strict=True))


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


class choose(sp.Function):
    """choose(margin, yes, no). A NaN in the branch that is not chosen does no harm."""

    def _eval_derivative(self, by: sp.Symbol) -> sp.Expr:
        slopes = [branch.diff(by) for branch in self.args[1:]]
        return slopes[0] if slopes[0] == slopes[1] else choose(self.args[0], *slopes)


class convolve_exp(sp.Function):
    """convolve_exp(signal, rate, time, order): for order 1, its derivative by the rate."""

    def _eval_derivative(self, by: sp.Symbol) -> sp.Expr:
        signal, rate, time, _ = self.args
        by_rate = rate.diff(by) * convolve_exp(signal, rate, time, 1)
        return by_rate + (convolve_exp(signal.diff(by), rate, time, 0) if signal.has(by) else 0)


class superpose(sp.Function):
    """superpose(ramp response as a function of LAG, load, time)."""

    def _eval_derivative(self, by: sp.Symbol) -> sp.Expr:
        return superpose(self.args[0].diff(by), *self.args[1:])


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
    "Gt": lambda a, b: choose(a - b, 1, 0),
    "GtE": lambda a, b: choose(b - a, 0, 1),
    "Lt": lambda a, b: choose(b - a, 1, 0),
    "LtE": lambda a, b: choose(a - b, 0, 1),
    "abs": magnitude,
    "convolve_exp": lambda signal, rate: convolve_exp(signal, rate, MAIN_PREDICTOR, 0),
    "gamma": lambda u: sp.gamma(u.evalf(17) if u.is_number else u),
    "log10": lambda u: sp.log(u) / math.log(10),
    "log2": lambda u: sp.log(u) / math.log(2),
    "max": larger,
    "min": lambda a, b: -larger(-a, -b),
    "mittag_leffler": _mittag_leffler,
    "sign": sign,
    "superpose": lambda ramp, load: superpose(
        ramp.xreplace({MAIN_PREDICTOR: LAG}), load, MAIN_PREDICTOR
    ),
    "where": lambda condition, yes, no: choose(magnitude(condition), yes, no),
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

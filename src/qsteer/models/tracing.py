"""Turns a Python function into a formula, by calling it on symbols that note what is done to them.

Whatever a formula cannot express raises TypeError: a branch on a value, an array from elsewhere, a
sum over points.
"""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from qsteer.models.formula import ARGUMENT_COUNTS, MAX_LENGTH, SYNONYMS

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "**"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# By the name of the NumPy or SciPy function.
_PATTERNS = {
    **{
        name: f"{name}({', '.join(['{}'] * counts[0])})" for name, counts in ARGUMENT_COUNTS.items()
    },
    **{name: f"{short}({{}})" for name, short in SYNONYMS.items()},
    "absolute": "abs({})",
    "add": "({} + {})",
    "clip": "min(max({}, {}), {})",
    "deg2rad": "({}*pi/180)",
    "divide": "({}/{})",
    "exp2": "(2**{})",
    "expit": "(1/(1 + exp(-{})))",
    "expm1": "where(abs({0}) > 1, exp({0}) - 1, 2*exp({0}/2)*sinh({0}/2))",
    "fabs": "abs({})",
    "float_power": "({}**{})",
    "greater": "({} > {})",
    "greater_equal": "({} >= {})",
    "hypot": "sqrt({}**2 + {}**2)",
    "less": "({} < {})",
    "less_equal": "({} <= {})",
    "log1p": "log(1 + {})",
    "maximum": "max({}, {})",
    "minimum": "min({}, {})",
    "multiply": "({}*{})",
    "negative": "(-{})",
    "power": "({}**{})",
    "radians": "({}*pi/180)",
    "reciprocal": "(1/{})",
    "square": "({}**2)",
    "subtract": "({} - {})",
}
del _PATTERNS["max"], _PATTERNS["min"]  # NumPy's functions of these names reduce an array.


def _text(value: Any) -> str:
    if isinstance(value, Symbol):
        return value.text
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return f"({float(value)!r})"
    raise TypeError(f"a formula cannot hold {type(value).__name__}")


def _applied(pattern: str, *arguments: Any) -> "Symbol":
    text = pattern.format(*map(_text, arguments))
    if len(text) > MAX_LENGTH:
        raise TypeError("the formula is too long")
    if all(isinstance(argument, Symbol) and argument.is_truth for argument in arguments):
        if "*" not in pattern or "**" in pattern or "pi" in pattern:
            raise TypeError("NumPy's arithmetic on truth values is not that on 0 and 1")
        return Symbol(text, is_truth=True)
    return Symbol(text, is_truth=pattern.startswith("({") and bool({"<", ">"} & set(pattern)))


def _refuse(*_: Any, **__: Any) -> Any:
    raise TypeError("a symbol has no value")


class Symbol:
    __bool__ = __array__ = __eq__ = __ne__ = _refuse

    def __init__(self, text: str, is_truth: bool = False) -> None:
        self.text, self.is_truth = text, is_truth

    def __neg__(self) -> "Symbol":
        return _applied("(-{})", self)

    def __pos__(self) -> "Symbol":
        return self

    def __abs__(self) -> "Symbol":
        return _applied("abs({})", self)

    def __array_ufunc__(self, function: np.ufunc, method: str, *values: Any, **options: Any) -> Any:
        if method != "__call__":
            return NotImplemented
        return self.__array_function__(function, (), values, options)

    def __array_function__(self, function: Any, _: Any, values: Any, options: Any) -> Any:
        if function.__name__ not in _PATTERNS or options:
            return NotImplemented
        return _applied(_PATTERNS[function.__name__], *values)


def _method(pattern: str) -> Callable[[Symbol, Any], Symbol]:
    return lambda self, other: _applied(pattern, self, other)


for _name, _sign in (_OPERATORS | _COMPARISONS).items():
    setattr(Symbol, f"__{_name}__", _method(f"({{0}} {_sign} {{1}})"))
for _name, _sign in _OPERATORS.items():
    setattr(Symbol, f"__r{_name}__", _method(f"({{1}} {_sign} {{0}})"))

"""Writes one operation of a formula as code. Both kinds of kernel are built from these."""

from collections.abc import Callable, Iterable, Sequence

import sympy as sp

from qsteer.errors import InputError
from qsteer.models import symbolic

IMPORTS = """import math
from numba import cfunc
from qsteer.models.kernel_call import SIGNATURE
from qsteer.models.vector_math import *"""
DEFINITION = """@cfunc(SIGNATURE, cache=True, fastmath={"contract"}, error_model="numpy")
def kernel(theta, y, out, memory, m):"""


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def is_constant(term: sp.Expr) -> bool:
    return bool(term.is_Number or term.is_NumberSymbol)


def check_orders(term: symbolic.mittag_leffler, varies: Callable[[sp.Expr], bool]) -> None:
    if any(map(varies, term.args[:2])):
        raise InputError("Only the last argument of mittag_leffler may depend on x.")


def operation_code(
    term: sp.Expr,
    operand: Callable[[sp.Expr], str],
    groups: Callable[[sp.Expr], Sequence[sp.Expr]],
) -> str:
    """The last operation of `term`. `groups` splits a sum or product into its operands."""
    if term.is_Add or term.is_Mul:
        return (" + " if term.is_Add else " * ").join(map(operand, groups(term)))
    if term.is_Pow:
        return _power_code(term, operand)
    name = type(term).__name__
    if name == "polygamma":
        return f"digamma({operand(term.args[1])})"
    function = "abs" if name in ("magnitude", "Abs") else name
    return f"{function}({', '.join(map(operand, term.args))})"


def _power_code(power: sp.Pow, operand: Callable[[sp.Expr], str]) -> str:
    base, exponent = power.args
    if not (2 * exponent).is_Integer:
        return f"exp({operand(exponent)} * {operand(symbolic.power_log(base))})"
    if exponent == sp.S.Half:
        return f"math.sqrt({operand(base)})"
    if exponent == -1:
        return f"1.0 / {operand(base)}"
    if exponent == -sp.S.Half:
        return f"1.0 / {operand(sp.Pow(base, sp.S.Half, evaluate=False))}"
    # By halves, down to a root or a reciprocal that other terms can share.
    first = int(exponent / 2) if exponent.is_Integer else int(exponent)
    parts = (sp.Pow(base, n, evaluate=False) if n != 1 else base for n in (first, exponent - first))
    return " * ".join(map(operand, parts))

"""Writes the kernels that give a model's values and Jacobian, for one guess in each lane.

`out[j*m + i]` is output j at point i: the value, then its derivative by each parameter. `memory`
holds a flag that says whether the terms of x alone are computed yet, some scratch, and then rows of
m lanes: the predictors, those terms, and the results of functions that work on a whole row.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import sympy as sp

from qsteer.errors import InputError
from qsteer.models import convolution, mittag_leffler, symbolic
from qsteer.models.formula import Node
from qsteer.models.operations import (
    DEFINITION,
    IMPORTS,
    check_orders,
    indented,
    is_constant,
    operation_code,
)
from qsteer.models.symbolic import LAG, MAIN_PREDICTOR

_IMPORTS = """from qsteer.models import convolution
from qsteer.models.lanes import any_lane, repeated, to_lanes, where
from qsteer.models.mittag_leffler import mittag_leffler_lanes"""
_ROW_FUNCTIONS = (symbolic.mittag_leffler, symbolic.convolve_exp, symbolic.superpose)
_SCRATCH = 1


def lane_source(
    formula: Node, parameters: Sequence[str], predictors: Sequence[str], derivatives: bool
) -> str:
    symbols = symbolic.symbols_of(parameters, predictors)
    thetas, value = [symbols[name] for name in parameters], symbolic.expression(formula, symbols)
    writer = _Writer(thetas, [symbols[name] for name in predictors])
    outputs = [value, *(value.diff(theta) for theta in thetas if derivatives)]
    writer.write_loop({f"out[{j} * m + i]": term for j, term in enumerate(outputs)}, "m", False)
    return writer.source()


class _Loop:
    """The statements for one point, and whether they run on the first call only."""

    def __init__(self, once: bool) -> None:
        self.once, self.lines, self.names = once, list[str](), dict[sp.Expr, str]()


class _Writer:
    def __init__(self, thetas: Sequence[sp.Symbol], xs: Sequence[sp.Symbol]) -> None:
        self.thetas, self.varying = thetas, {*xs, LAG}
        self.tables = _SCRATCH + max(convolution.SCRATCH, mittag_leffler.LANE_SCRATCH)
        self.row_count, self.counter = 0, itertools.count()
        self.rows: dict[object, str] = {x: self._new_rows("m") for x in xs}
        self.constants, self.on_first_call, self.per_call = _Loop(False), list[str](), list[str]()

    def source(self) -> str:
        body = [
            "theta, out, work = to_lanes(theta), to_lanes(out), to_lanes(memory)",
            *self.constants.lines,
            "if any_lane(work[0] == 0.0):",
            *indented(["work[0] = 1.0", *self.on_first_call]),
            *self.per_call,
        ]
        sizes = f"TABLES, ROWS = {self.tables}, {self.row_count}"
        return "\n".join([IMPORTS, _IMPORTS, sizes, DEFINITION, *indented(body), ""])

    def write_loop(self, targets: dict[str, sp.Expr], length: str, once: bool) -> None:
        loop = _Loop(once)
        stores = [f"{target} = {self._operand(term, loop)}" for target, term in targets.items()]
        self._stage(once).extend([f"for i in range({length}):", *indented(loop.lines + stores)])

    def _stage(self, once: bool) -> list[str]:
        return self.on_first_call if once else self.per_call

    def _varies(self, term: sp.Expr) -> bool:
        return not self.varying.isdisjoint(term.free_symbols) or term.has(*_ROW_FUNCTIONS)

    def _is_fixed(self, term: sp.Expr) -> bool:
        return term.free_symbols <= self.varying

    def _operand(self, term: sp.Expr, loop: _Loop) -> str:
        """A name for the value of `term`, which is computed once, in the outermost place."""
        if is_constant(term):
            return f"({float(term)!r})"
        loop = loop if self._varies(term) else self.constants
        if term not in loop.names:
            # A multiplication costs no more than looking up its result.
            cheap = term.is_Mul and len(term.args) == 2 and all(arg.is_Atom for arg in term.args)
            stored = self._varies(term) and self._is_fixed(term) and not (loop.once or cheap)
            if term in self.thetas:
                code = f"theta[{self.thetas.index(term)}]"
            elif stored or term.is_Symbol or isinstance(term, _ROW_FUNCTIONS):
                code = f"work[{self._row(term, self._length(term))} + i]"
            else:
                code = self._code(term, loop)
            loop.names[term] = f"t{next(self.counter)}"
            loop.lines.append(f"{loop.names[term]} = {code}")
        return loop.names[term]

    def _code(self, term: sp.Expr, loop: _Loop) -> str:
        def operand(part: sp.Expr) -> str:
            return self._operand(part, loop)

        inside = term.args[0]
        if isinstance(term, symbolic.power_log) and inside.is_Mul and not self._is_fixed(inside):
            parts = self._groups(inside)
            if len(parts) == 2 and all(self._is_fixed(p) or not self._varies(p) for p in parts):
                # The logarithm in (x/tau)**p is that of x, which is kept, less that of tau.
                logs = (operand(symbolic.power_log(symbolic.magnitude(part))) for part in parts)
                return f"where({operand(inside)} < 0.0, math.nan, {' + '.join(logs)})"
        return operation_code(term, operand, self._groups)

    def _groups(self, term: sp.Expr) -> list[sp.Expr]:
        """The operands of a sum or product, with those that can be hoisted together combined."""
        groups = defaultdict(list)
        for part in term.args:
            groups[self._varies(part), self._varies(part) and self._is_fixed(part)].append(part)
        if len(groups) == 1:
            return list(term.args)
        return [term.func(*parts, evaluate=False) for parts in groups.values()]

    @staticmethod
    def _length(term: sp.Expr) -> str:
        at_lags = term.has(LAG) and not term.has(MAIN_PREDICTOR)
        return str(convolution.LAGS) if at_lags else "m"

    def _new_rows(self, length: str, count: int = 1) -> str:
        if length == "m":
            self.row_count += count
            return f"TABLES + {self.row_count - count} * m"
        self.tables += count * int(length)
        return str(self.tables - count * int(length))

    def _filled(self, term: sp.Expr, length: str, once: bool) -> str:
        """A new row with the values of `term`, which the caller may overwrite."""
        row = self._new_rows(length)
        self.write_loop({f"work[{row} + i]": term}, length, once)
        return row

    def _row(self, term: sp.Expr, length: str) -> str:
        """Where the values of `term` start in `work`. Writes the code that puts them there."""
        if term not in self.rows:
            if term == LAG:
                row = self._new_rows(length)
                self.on_first_call.append(f"convolution.place_lags(work, TABLES, {row}, m)")
            elif isinstance(term, _ROW_FUNCTIONS):
                row = getattr(self, f"_{type(term).__name__}")(term, length, self._is_fixed(term))
            else:
                row = self._filled(term, length, self._is_fixed(term))
            self.rows[term] = row
        return self.rows[term]

    def _repeated(self, term: sp.Expr) -> str:
        return f"repeated({self._operand(term, self.constants)})"

    def _mittag_leffler(self, term: sp.Expr, length: str, once: bool) -> str:
        check_orders(term, self._varies)
        alpha, beta, z, by = term.args
        orders, row = ", ".join(map(self._repeated, (alpha, beta))), self._filled(z, length, once)
        arguments = f"{orders}, {by}, memory, {row}, {_SCRATCH}, {length}"
        self._stage(once).append(f"mittag_leffler_lanes({arguments})")
        return row

    def _convolve_exp(self, term: sp.Expr, length: str, once: bool) -> str:
        signal, rate, time, order = term.args
        if order:
            return f"{self._row(term.func(signal, rate, time, 0), length)} + m"
        if self._varies(rate):
            raise InputError("The rate of convolve_exp(signal, rate) may not depend on x.")
        arguments = f"{self._row(signal, 'm')}, {self._repeated(rate)}"
        row = self._new_rows("m", 2)
        self._stage(once).append(f"convolution.convolve_exp(work, TABLES, {arguments}, {row}, m)")
        return row

    def _superpose(self, term: sp.Expr, length: str, once: bool) -> str:
        ramp, load, _ = term.args
        if not self._is_fixed(load) or ramp.free_symbols & self.varying != {LAG}:
            raise InputError(
                "In superpose(response, load), the response must depend on x and no other "
                "predictor, and the load on no parameter."
            )
        if ("modes", load) not in self.rows:
            modes = self.rows["modes", load] = self._new_rows("m", convolution.MODES)
            arguments = f"{self._row(load, 'm')}, {modes}, {_SCRATCH}"
            self.on_first_call.append(f"convolution.respond_by_mode(work, TABLES, {arguments}, m)")
        response, row = self._filled(ramp, str(convolution.LAGS), once), self._new_rows("m")
        arguments = f"{response}, {self.rows['modes', load]}, {row}, {_SCRATCH}"
        self._stage(once).append(f"convolution.superpose(work, {arguments}, m)")
        return row

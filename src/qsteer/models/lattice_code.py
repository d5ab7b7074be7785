"""Writes the kernel that scores all the moves from a point at once.

Each of the k parameters takes `width` values, theta[j*width + i], and `out` gets the mean absolute
error at every point of that lattice. A term that depends on only j parameters takes only width**j
values there, so it is computed once into a table. A term that depends on x alone is computed on the
first call and kept.

`memory` holds a flag that says whether the first call has happened, the tables, and then rows of m
values: the predictors, followed by the terms of x alone.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from qsteer.models import mittag_leffler, symbolic
from qsteer.models.formula import Node
from qsteer.models.operations import (
    DEFINITION,
    IMPORTS,
    check_orders,
    indented,
    is_constant,
    operation_code,
)

# Points per pass over the tables: few enough for the first-level cache, and no power of two, which
# would put every row in the same cache set.
_BLOCK = 264
_MOST_TABLE_ROWS = 729
_SCRATCH = 8

_IMPORTS = "from qsteer.models.mittag_leffler import mittag_leffler_row"

# Which of its values each parameter takes, as code: a loop variable or a number.
Indices = Mapping[sp.Symbol, str]


def lattice_source(
    formula: Node, parameters: Sequence[str], predictors: Sequence[str], width: int
) -> str:
    symbols = symbolic.symbols_of(parameters, predictors)
    thetas, xs = ([symbols[name] for name in names] for names in (parameters, predictors))
    writer = _KernelWriter(thetas, xs, width)
    writer.write_errors(symbolic.expression(formula, symbols))
    return writer.source()


@dataclass
class _Loop:
    """A loop over some parameters' values, and within that over the points of a block."""

    spanned: Sequence[sp.Symbol]
    before: list[str] = field(default_factory=list)
    per_point: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)

    def lines(self, looped: Sequence[sp.Symbol], width: int) -> list[str]:
        points = ["for i in range(n):", *indented(self.per_point)] if self.per_point else []
        lines = [*self.before, *points, *self.after]
        for theta in reversed(looped):
            lines = [f"for i{theta} in range({width}):", *indented(lines)]
        return lines


class _KernelWriter:
    def __init__(self, thetas: Sequence[sp.Symbol], xs: Sequence[sp.Symbol], width: int) -> None:
        self.thetas, self.xs, self.width = thetas, set(xs), width
        self.rows = {x: row for row, x in enumerate(xs)}
        self.tables: dict[sp.Expr, int] = {}
        self.size = _SCRATCH + mittag_leffler.SCRATCH + _BLOCK
        self.on_first_call: list[str] = []
        self.per_call: list[str] = []
        self.per_block: list[str] = []
        self.counter = itertools.count()

    def write_errors(self, value: sp.Expr) -> None:
        """out holds the mean of abs(value − y) at each point of the lattice, in row-major order."""
        # The parameters that enter last are unrolled, so that their sums share every other term.
        nodes = [node for node in sp.preorder_traversal(value) if self._varies(node)]
        by_work = sorted(self.thetas, key=lambda theta: sum(node.has(theta) for node in nodes))
        unrolled = by_work[: 2 if self.width <= 3 else 1]
        looped = [theta for theta in self.thetas if theta not in unrolled]
        loop = _Loop(self.thetas)
        y = self._assign("y[start + i]", loop, varies=True)
        terms = sorted(
            self._groups(value) if value.is_Add else [value],
            key=lambda term: (len(term.free_symbols & set(unrolled)), not self._varies(term)),
        )
        for choice in itertools.product(map(str, range(self.width)), repeat=len(unrolled)):
            indices = self._looping(looped) | dict(zip(unrolled, choice, strict=True))
            residual = f"-{y}"
            for term in terms:
                addend = self._operand(term, loop, indices)
                residual = self._assign(f"{addend} + {residual}", loop, varies=True)
            total = "sum" + "_".join(choice)
            loop.before.append(f"{total} = 0.0")
            loop.per_point.append(f"{total} = accumulate({total}, abs({residual}))")
            loop.after.append(f"out[{self._position(self.thetas, indices)}] += {total} * share")
        self.per_call += ["share = 1.0 / m", f"for i in range({self.width ** len(self.thetas)}):"]
        self.per_call += indented(["out[i] = 0.0"])
        self.per_block += loop.lines(looped, self.width)

    def source(self) -> str:
        def in_blocks(lines: list[str]) -> list[str]:
            size = f"n = min({_BLOCK}, m - start)"
            return [f"for start in range(0, m, {_BLOCK}):", *indented([size, *lines])]

        first = [
            "if work[0] == 0.0:",
            *indented(["work[0] = 1.0", *in_blocks(self.on_first_call)]),
        ]
        body = ["work = memory", *first, *self.per_call, *in_blocks(self.per_block)]
        sizes = f"TABLES, ROWS = {self.size}, {len(self.rows)}"
        return "\n".join([IMPORTS, _IMPORTS, sizes, DEFINITION, *indented(body), ""])

    def _varies(self, term: sp.Expr) -> bool:
        """Whether it is computed point by point. Mittag-Leffler terms always fill a row."""
        return not self.xs.isdisjoint(term.free_symbols) or term.has(symbolic.mittag_leffler)

    def _spanned(self, term: sp.Expr) -> list[sp.Symbol]:
        symbols = term.free_symbols
        return [theta for theta in self.thetas if theta in symbols]

    def _looping(self, thetas: Iterable[sp.Symbol]) -> dict[sp.Symbol, str]:
        return {theta: f"i{theta}" for theta in thetas}

    def _position(self, thetas: Sequence[sp.Symbol], indices: Indices) -> str:
        strides = [self.width**power for power in reversed(range(len(thetas)))]
        parts = [f"{indices[t]} * {stride}" for t, stride in zip(thetas, strides, strict=True)]
        return " + ".join(part for part in parts if not part.startswith("0 ")) or "0"

    def _assign(self, code: str, loop: _Loop, varies: bool) -> str:
        """A variable that holds `code`, shared with any earlier use of the same code."""
        if code not in loop.variables:
            loop.variables[code] = name = f"t{next(self.counter)}"
            (loop.per_point if varies else loop.before).append(f"{name} = {code}")
        return loop.variables[code]

    def _operand(self, term: sp.Expr, loop: _Loop, indices: Indices) -> str:
        """A name for the value of `term` in `loop`: looked up where that saves work."""
        if is_constant(term):
            return f"({float(term)!r})"
        spanned, varies = self._spanned(term), self._varies(term)
        if term in self.thetas:
            code = f"theta[{self.thetas.index(term) * self.width} + {indices[term]}]"
        elif varies and not spanned and (term.is_Symbol or loop.spanned):
            code = f"work[TABLES + {self._row_of_x(term)} * m + start + i]"
        elif isinstance(term, symbolic.mittag_leffler) or self._deserves_table(term, loop):
            stride, point = (_BLOCK, " + i") if varies else (1, "")
            position = self._position(spanned, indices)
            code = f"work[{self._table(term)} + ({position}) * {stride}{point}]"
        else:
            code = self._code(term, loop, indices)
        return self._assign(code, loop, varies)

    def _deserves_table(self, term: sp.Expr, loop: _Loop) -> bool:
        rows = self.width ** len(self._spanned(term))
        # One multiplication costs nothing: it fuses with the addition that follows.
        fuses = (
            term.is_Mul
            and all(
                factor.is_Atom or self._spanned(factor) != self._spanned(term)
                for factor in term.args
            )
            and len(self._groups(term)) == 2
        )
        repeated = rows < self.width ** len(loop.spanned) and rows <= _MOST_TABLE_ROWS
        return bool(self._spanned(term)) and repeated and not fuses

    def _row_of_x(self, term: sp.Expr) -> int:
        if term not in self.rows:
            loop = _Loop([])
            value = self._operand(term, loop, {})
            self.rows[term] = len(self.rows)
            loop.per_point.append(f"work[TABLES + {self.rows[term]} * m + start + i] = {value}")
            self.on_first_call += loop.lines([], self.width)
        return self.rows[term]

    def _table(self, term: sp.Expr) -> int:
        """Where in `work` the table of `term` starts. Writes the code that fills it."""
        if term in self.tables:
            return self.tables[term]
        spanned, varies = self._spanned(term), self._varies(term)
        loop, indices = _Loop(spanned), self._looping(spanned)
        stride = _BLOCK if varies else 1
        self.tables[term] = self.size
        self.size += self.width ** len(spanned) * stride
        cell = f"{self.tables[term]} + ({self._position(spanned, indices)}) * {stride}"
        if isinstance(term, symbolic.mittag_leffler):
            check_orders(term, self._varies)
            alpha, beta, z = (self._operand(part, loop, indices) for part in term.args[:3])
            loop.per_point.append(f"work[{cell} + i] = {z}")
            arguments = f"{alpha}, {beta}, {term.args[3]}, work, {cell}, {_SCRATCH}, n"
            loop.after.append(f"mittag_leffler_row({arguments})")
        elif varies:
            value = self._code(term, loop, indices)
            loop.per_point.append(f"work[{cell} + i] = {value}")
        else:
            loop.after.append(f"work[{cell}] = {self._code(term, loop, indices)}")
        stage = self.per_call if not varies else self.per_block if spanned else self.on_first_call
        stage += loop.lines(spanned, self.width)
        return self.tables[term]

    def _groups(self, term: sp.Expr) -> list[sp.Expr]:
        """The operands of a sum or product, with those that can be hoisted together combined."""
        groups = defaultdict(list)
        for part in term.args:
            groups[tuple(self._spanned(part)) if self._varies(part) else None].append(part)
        if len(groups) == 1:
            return list(term.args)
        return [term.func(*parts, evaluate=False) for parts in groups.values()]

    def _code(self, term: sp.Expr, loop: _Loop, indices: Indices) -> str:
        return operation_code(term, lambda part: self._operand(part, loop, indices), self._groups)

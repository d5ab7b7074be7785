"""A table found among rows of cells: its header and data, without titles and units."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.formats import workbook
from qsteer.formats.table_numbers import decimal_mark, is_number, is_text, numbered, numbers
from qsteer.formats.table_rows import Row, Rows, read_rows
from qsteer.garbage import uncollected

_SAMPLED_ROWS = 9
_SAMPLED_COLUMNS = 50
_CELLS_AT_ONCE = 1000
_UNIT = re.compile(
    r"[\[(].*[\])]|[-%]|°.*|(?i:a\.?u\.?|m?sec|(second|minute|hour|day|count|unit|volt)s?|min|deg)"
    r"|[pnuµμmckMG]?(s|h|m|g|N|Pa|V|A|Hz|K|J|W|M|L|l|mol|rad|bar)([/*·^²³].*)?|1/.+"
)
_UNNAMED = re.compile(r"(Unnamed: \d+)?")


@dataclass(frozen=True)
class Table:
    """`cells`, `values` and `text` are (rows, columns). Unnamed columns go by their number."""

    path: Path
    names: list[str]
    named: BoolArray
    lines: IntArray
    cells: np.ndarray
    values: FloatArray
    text: BoolArray
    _distinct: dict[int, tuple[list[str], IntArray]] = field(default_factory=dict, init=False)

    def distinct(self, column: int) -> tuple[list[str], IntArray]:
        """A column's distinct cells, without spaces around them, and which of them each row has."""
        if column not in self._distinct:
            cells, which = numbered(self.cells[:, column].tolist())
            names, stripped = numbered([cell.strip() for cell in cells])
            self._distinct[column] = names, stripped[which]
        return self._distinct[column]

    def without(self, rows: BoolArray) -> "Table":
        if not rows.any():
            return self
        parts = self.lines[~rows], self.cells[~rows], self.values[~rows], self.text[~rows]
        return Table(self.path, self.names, self.named, *parts)

    def error(self, row: int, column: int, problem: str) -> InputError:
        place = f"line {self.lines[row]}, column {self.names[column]!r}"
        return InputError(f"{self.path}, {place}: {problem}")


@uncollected()
def read_table(path: Path, sheet: str | None = None) -> Table:
    """The table in a text file, or on a sheet of a workbook."""
    is_workbook = path.suffix.lower() in workbook.SUFFIXES
    return find_table(workbook.read_sheet(path, sheet) if is_workbook else read_rows(path))


def find_table(rows: Rows) -> Table:
    sample = rows.cells[len(rows.cells) // 2 :]
    sample = [row for row in sample[:: len(sample) // _SAMPLED_ROWS + 1] if _has_number(row)]
    sample = sample or [row for row in rows.cells if _has_number(row)][-_SAMPLED_ROWS:]
    if not sample:
        raise InputError(f"{rows.path} has no data. Give a table with columns of plain numbers.")
    start = _first_data_row(rows.cells, sample)
    body, lines = rows.cells[start:], rows.lines[start:]
    lengths = np.fromiter(map(len, body), int, len(body))
    width, used = Counter(lengths.tolist()).most_common(1)[0][0], 0
    for row in body:
        if (used := max(used, _extent(row)) if len(row) == width else used) == width:
            break
    header = _header(rows, start, used)
    width = max(_extent(header), min(used, len(header) or used))
    for i in np.flatnonzero(lengths != width).tolist():
        if len(row := body[i]) < width or _extent(row) > width:
            raise InputError(
                f"{rows.path}, line {lines[i]}: the row has {len(row)} cells, but the table "
                f"has {width} columns. Complete or remove a cut-off row, start a remark with "
                "#, and quote cells that hold the separator, such as a decimal comma."
            )
        body[i] = row[:width]

    cells = np.fromiter(chain.from_iterable(body), object, len(body) * width).reshape(-1, width)
    decimal = decimal_mark(cells.ravel())
    values, text = np.empty(cells.shape, order="F"), np.empty(cells.shape, bool, order="F")
    step = _CELLS_AT_ONCE // len(cells) + 1
    for first in range(0, width, step):
        block = cells[:, first : first + step]
        for target, found in zip(
            (values, text), numbers(block.ravel().tolist(), decimal), strict=True
        ):
            target[:, first : first + step] = found.reshape(block.shape)
    given = [name.strip() for name in header[:width]] or [""] * width
    named = np.array([not _UNNAMED.fullmatch(name) for name in given])
    names = [name if named[i] else str(i + 1) for i, name in enumerate(given)]
    return Table(rows.path, names, named, np.array(lines), cells, values, text)


def _first_data_row(rows: list[Row], sample: list[Row]) -> int:
    """The first row whose first value in a column of numbers is not text."""
    balance: Counter[int] = Counter()
    for row in sample:
        for i, cell in enumerate(row[:_SAMPLED_COLUMNS]):
            balance[i] += is_number(cell) - is_text(cell)
    numeric = [i for i in sorted(balance) if balance[i] > 0] or sorted(balance)
    for start, row in enumerate(rows):
        present = [cell for i in numeric for cell in row[i : i + 1] if cell.strip()]
        values = [cell for cell in present if is_number(cell) or is_text(cell)]
        if values and is_number(values[0]):
            # Numbers over an index, or over labels, are names: pandas writes ",0,1,2".
            if start == 0 and not row[0].strip() and _has_index(rows[1:]):
                return 1
            while start and _is_gap(rows[start - 1], len(row), numeric):
                start -= 1
            return _with_worded_rows(rows, start, numeric)
    return rows.index(sample[0])


def _with_worded_rows(rows: list[Row], start: int, numeric: list[int]) -> int:
    """The start, moved up to a header of words: a column of names may mix words and numbers."""
    top = start
    while top and len(row := rows[top - 1]) == len(rows[start]) and _has_number(row):
        top -= 1
    is_header = top and not _has_number(rows[top - 1]) and _extent(rows[top - 1]) > max(numeric)
    return top if is_header else start


def _is_gap(row: Row, width: int, numeric: list[int]) -> bool:
    """Whether this is a row of data in which every value is missing."""
    return len(row) == width and not any(is_text(row[i]) for i in numeric if i < width)


def _header(rows: Rows, start: int, width: int) -> Row:
    """The names over the `width` columns of data that begin at row `start`, or () if none."""
    first = rows.cells[start]
    margin = next(i for i, cell in enumerate(first) if cell.strip())
    # A title fills one cell, and a header at least two unless there is only one column.
    above = [i for i in range(start) if _extent(rows.cells[i]) >= min(margin + 2, width)]
    if not above:
        _refuse_ambiguous_start(rows, start)
        fits = len(rows.comment) == width and not _has_number(rows.comment[:1])
        return rows.comment if fits else ()
    at = above[-1]
    if at - 1 in above:
        upper, lower = rows.cells[at - 1 : at + 1]
        set_apart = rows.lines[at] - rows.lines[at - 1] > 1 and not _has_number(lower)
        if _extent(upper) >= max(width - 1, _extent(lower)) and _are_units(lower):
            at -= 1
        elif width > 1 and not set_apart and _extent(lower) <= _extent(upper) <= len(first):
            below = zip(lower, first, strict=False)
            cell = next((a for a, b in below if is_text(a) and is_number(b)), lower[margin])
            raise InputError(
                f"{rows.path}, line {rows.lines[at]}: {cell!r} is not a number or a known "
                f"unit, and line {rows.lines[at - 1]} could be the header too. Correct the cell, "
                "or put # before the line that is not the header."
            )
    header = rows.cells[at]
    if len(header) == width - 1 and _has_index(rows.cells[start:], firsts=(1,)):
        return ("", *header)  # R writes no cell over its row names.
    return header


def _refuse_ambiguous_start(rows: Rows, start: int) -> None:
    """Stops where a table that seems to have no header may well have one."""
    place, body = f"{rows.path}, line {rows.lines[start]}", rows.cells[start:]
    one_name = start and len(rows.cells[start - 1]) == 1 and " " not in rows.cells[start - 1][0]
    if one_name and all(re.fullmatch(r"-?\d+,\d+", ",".join(row)) for row in body):
        raise InputError(
            f"{place}: one name stands over two columns, or over one with decimal commas. "
            "Name both columns, or write decimal points."
        )
    counts = len(body[0]) > 2 and body[0] == tuple(map(str, range(len(body[0]))))
    if counts and len(body) > 1 and all("." in cell for cell in body[1][1:]):
        raise InputError(
            f"{place}: 0, 1, 2... may be data or the columns' numbers. Put a row of names above "
            "it if it is data, or in its place if not."
        )


def _has_index(rows: list[Row], firsts: tuple[int, ...] = (0, 1)) -> bool:
    cells = [row[0].strip() for row in rows]
    counts = any(cells == [str(first + i) for i in range(len(cells))] for first in firsts)
    return bool(cells) and (counts or all(map(is_text, cells)))


def _are_units(row: Row) -> bool:
    units = [bool(_UNIT.fullmatch(cell.strip())) for cell in row if cell.strip()]
    return not _has_number(row) and (units[0] or 2 * sum(units) > len(units))


def _has_number(row: Row) -> bool:
    return any(map(is_number, row))


def _extent(row: Row) -> int:
    """The row's length without the empty cells at its end."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return end

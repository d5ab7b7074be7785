"""Curves that share their x values, read from a wide table."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.errors import InputError, unknown
from qsteer.formats.table import Table, find_table
from qsteer.formats.table_numbers import is_number, number
from qsteer.formats.table_rows import read_rows

_QUANTITY = re.compile(r"[$€£<>~(' ]*[+−-]?\.?\d[\d.,'’\s]*([eEdD][+-]?\d+)?\s*[^\d\s]{0,5}\s*")
_CODE = re.compile(r"0\d+")


@dataclass(frozen=True)
class Curves:
    """`x` is (m,) and finite. `y` is (n, m), NaN where a value is missing, with a name per row."""

    x: FloatArray
    y: FloatArray
    names: list[str]
    x_label: str


def read_curves(
    path: Path,
    *,
    x: str | None = None,
    y: Sequence[str] = (),
    where: Mapping[str, str] | None = None,
    x_range: tuple[float, float] | None = None,
) -> Curves:
    """The curves in a text table, in the file's order.

    `x` names a column (the first with numbers by default), or else a file of x values. `y` picks
    curves, `where` keeps the rows with these values, and `x_range` keeps low <= x <= high.
    """
    table = find_table(read_rows(path))
    filters = dict(
        zip(_find(path, table.names, list(where or {})), (where or {}).values(), strict=True)
    )
    kept = _matching_rows(table, filters)
    columns = [column for column in _data_columns(table) if column not in filters]
    if x is None or x in table.names:
        x_column = _default_x(table, columns) if x is None else _find(path, table.names, [x])[0]
        columns = _find(path, table.names, y) or [other for other in columns if other != x_column]
        return _against_column(table, x_column, columns, kept, x_range)
    if not Path(x).exists():
        raise InputError(f"{path}: {unknown('column', x, table.names)} Or give --x a file's path.")
    return _against_file(table, Path(x), columns, y, kept, x_range)


def _against_column(
    table: Table, at: int, columns: list[int], kept: BoolArray, x_range: tuple[float, float] | None
) -> Curves:
    label = table.names[at]
    if not columns:
        raise InputError(
            f"{table.path} has no column of numbers besides x ({label!r}). Add one, or give a "
            "file of x values with --x."
        )
    if any(table.names[column] == label and column != at for column in columns):
        raise InputError(f"{table.path} has several x columns named {label!r}. Keep only one.")
    x = table.values[:, at]
    _values(table, kept, [at])
    has_y = (table.text | ~np.isnan(table.values))[:, columns].any(axis=1)
    for row in np.flatnonzero(kept & has_y & ~np.isfinite(x))[:1]:
        raise table.error(
            row, at, "the row has y values but no finite x. Fill it in, or name another with --x."
        )
    kept = _within(table.path, x, kept & np.isfinite(x), x_range)
    names = [table.names[column] for column in columns]
    return Curves(x[kept], _values(table, kept, columns).T.copy(), names, label)


def _against_file(
    table: Table,
    x_path: Path,
    columns: list[int],
    y: Sequence[str],
    kept: BoolArray,
    x_range: tuple[float, float] | None,
) -> Curves:
    x, label = _read_x(x_path)
    first = [cell.strip() for cell in table.cells[:, 0]]
    labelled = table.text[:, 0].any() or any(map(_CODE.fullmatch, first))
    points = [column for column in columns if column or not labelled]
    by_column, by_row = len(first) == len(x), len(points) == len(x)
    if by_column and by_row:
        has_header = bool(table.named.any())
        if has_header == labelled and not y:
            raise InputError(
                f"{table.path} has {len(x)} rows and {len(x)} columns of numbers, so either could "
                "be the curves. Name only the curves: in a header, in a first column or with --y."
            )
        by_column = set(y) <= set(table.names) if y else has_header
    if by_column:
        columns = _find(table.path, table.names, y) or columns
        kept = _within(table.path, x, kept, x_range)
        names = [table.names[column] for column in columns]
        return Curves(x[kept], _values(table, kept, columns).T.copy(), names, label)
    if not by_row:
        raise InputError(
            f"{table.path} has {len(first)} rows and {len(points)} columns of numbers, but "
            f"{x_path} lists {len(x)} values. Give one x value per row or per column with --x. "
            "A header of numbers alone counts as a row."
        )
    if len(first) > 1 and not table.named.any() and np.array_equal(table.values[0, points], x):
        kept[0] = False  # The x values themselves head the columns.
    rows = np.flatnonzero(kept).tolist()
    names = [first[row] if labelled and first[row] else str(row + 1) for row in rows]
    picked = _find(table.path, names, y, "curve") or range(len(rows))
    inside = _within(table.path, x, np.isfinite(x), x_range)
    values = _values(table, np.array(rows, dtype=int)[picked], np.array(points)[inside].tolist())
    return Curves(x[inside], values, [names[i] for i in picked], label)


def _read_x(path: Path) -> tuple[FloatArray, str]:
    table = find_table(read_rows(path))
    columns = _data_columns(table)
    if len(table.lines) > 1 and len(columns) != 1:
        raise InputError(
            f"{path} has {len(columns)} columns of numbers. Give --x a file with only the x "
            "values, one per line or all on one line, with decimal points."
        )
    values = _values(table, np.arange(len(table.lines)), columns)
    for row, at in np.argwhere(~np.isfinite(values))[:1]:
        raise table.error(row, columns[at], "the x value is missing or infinite. Fill it in.")
    if len(columns) == 1 and table.named[columns[0]]:
        return values.ravel(), table.names[columns[0]]
    return values.ravel(), table.cells[0, 0].strip() if table.text[0, 0] else "x"


def _data_columns(table: Table) -> list[int]:
    """The columns that are not labels, an index or padding.

    Those with values such as "3 mV" count, so that they are refused rather than passed over.
    """
    has_text = table.text.any(axis=0)
    data = ~np.isnan(table.values).all(axis=0) | (table.named & ~has_text)
    for column in np.flatnonzero(has_text & ~data):
        data[column] = all(map(_QUANTITY.fullmatch, table.cells[table.text[:, column], column]))
    fractions, _ = np.modf(table.values[:, 0])
    if table.named.any() and not table.named[0] and not (abs(fractions) > 0).any():
        data[0] = False
    if not data.any():
        raise InputError(f"{table.path} has no data. Give a table with columns of plain numbers.")
    return np.flatnonzero(data).tolist()


def _default_x(table: Table, columns: list[int]) -> int:
    """The first column of data, unless one before it may be meant: times, or unnamed numbers."""
    if not columns:
        raise InputError(f"{table.path} has numbers only in the --where columns. Name x with --x.")
    for column in range(columns[0]):
        cell = table.cells[0, column].strip()
        is_time = table.text[0, column] and re.match(r"\d+[:/.-]\d", cell)
        is_uneven = not table.named[column] and (abs(np.diff(table.values[:, column])) > 1).any()
        if is_time or is_uneven:
            cause = "is a date or time, not a number" if is_time else "may be x or a row's index"
            raise table.error(0, column, f"{cell!r} {cause}. Name a column of numbers with --x.")
    return columns[0]


def _find(path: Path, names: list[str], wanted: Sequence[str], kind: str = "column") -> list[int]:
    positions, counts = {name: i for i, name in enumerate(names)}, Counter(names)
    for name in wanted:
        if name not in positions:
            raise InputError(f"{path}: {unknown(kind, name, names)}")
        if counts[name] > 1:
            raise InputError(f"{path} has {counts[name]} {kind}s named {name!r}. Rename them.")
    return [positions[name] for name in wanted]


def _matching_rows(table: Table, filters: Mapping[int, str]) -> BoolArray:
    kept = np.ones(len(table.lines), dtype=bool)
    for column, wanted in filters.items():
        cells = [cell.strip() for cell in table.cells[:, column]]
        matches = np.array([cell == wanted.strip() for cell in cells])
        if is_number(wanted) and not any(map(_CODE.fullmatch, {wanted, *cells})):
            matches |= table.values[:, column] == number(wanted)
        if not (kept & matches).any():
            left = dict.fromkeys(repr(cells[row])[1:-1] for row in np.flatnonzero(kept))
            problem = unknown("value", wanted, left)
            raise InputError(f"{table.path}: no row fits --where {table.names[column]}. {problem}")
        kept &= matches
    return kept


def _within(
    path: Path, x: FloatArray, kept: BoolArray, x_range: tuple[float, float] | None
) -> BoolArray:
    if not kept.any():
        raise InputError(f"{path} has no x values in the chosen rows. Check --x and --where.")
    low, high = x_range or (-np.inf, np.inf)
    inside = kept & (low <= x) & (x <= high)
    if not inside.any():
        raise InputError(
            f"{path} has no x from {low:g} to {high:g}: it runs from {x[kept].min():g} to "
            f"{x[kept].max():g}. Change --x-range LOW:HIGH."
        )
    return inside


def _values(table: Table, rows: np.ndarray, columns: list[int]) -> FloatArray:
    """The numbers in these rows (a mask or positions) and columns. Text there is an error."""
    block = np.ix_(rows, np.array(columns, dtype=int))
    for i, j in np.argwhere(table.text[block])[:1]:
        row, column = block[0][i, 0], columns[j]
        cell = table.cells[row, column].strip()
        cure = "Correct or empty the cell, or choose other columns with --x and --y."
        if is_number(re.sub(r"[.,'’\s]", "", cell)):
            cure = "Use one decimal mark throughout, best a point, and no thousands separators."
        verdict = "is ambiguous" if is_number(cell) else "is not a number"
        raise table.error(row, column, f"{cell[:40]!r} {verdict}. {cure}")
    return table.values[block]

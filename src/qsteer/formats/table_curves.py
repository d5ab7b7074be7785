"""Curves from a table: decides which of its rows and columns are x, names and data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from qsteer.arrays import IntArray
from qsteer.errors import InputError, unknown
from qsteer.formats import long_table
from qsteer.formats.curves import Curves, Range
from qsteer.formats.summary_rows import summary_rows
from qsteer.formats.table import Table, read_table
from qsteer.formats.table_columns import data_columns, find, matching_rows, numbers_at
from qsteer.formats.table_layouts import Part, against_file, in_columns, in_rows, x_along_the_top

_X_TITLE = re.compile(r"([xXt]|(?i:time|b[ _-]?val(ue)?s?))(\s*[(\[].*|_[mµun]?s|_min|_h)?")


def read_table_curves(
    path: Path,
    *,
    x: str | None = None,
    y: Sequence[str] = (),
    where: Mapping[str, str] | None = None,
    x_range: Range | None = None,
    curve: Sequence[str] = (),
    pool: bool = False,
    sheet: str | None = None,
    extras: Sequence[str] = (),
) -> Curves:
    """The curves in a text table or a workbook, in the file's order.

    Args:
        x: A column (by default the first with numbers), or else a file of x values.
        y: The curves to keep; by default all.
        where: Keeps the rows with these values.
        curve: The columns that name a long table's curves; by default they are looked for.
        pool: Whether all rows belong to the same curves, whatever labels they have.
        extras: Names of other values. Those that are columns are returned, and are no curves.
    """
    table, where = read_table(path, sheet), where or {}
    summary, doubtful = summary_rows(table, {*y, *where.values()})
    notes = [_left_out(table.lines[summary])] if summary.any() else []
    has_label, table = table.text[summary].any(axis=0), table.without(summary)
    remarks = np.flatnonzero(has_label & np.isnan(table.values).all(axis=0)).tolist()
    filters = dict(zip(find(path, table.names, list(where)), where.values(), strict=True))
    present = [name for name in extras if name in table.names]
    others = dict(zip(present, find(path, table.names, present), strict=True))
    keys = find(path, table.names, curve)
    taken = {*filters, *others.values(), *keys}
    columns = [
        column for column in data_columns(table) if column not in taken and column not in remarks
    ]
    part = Part(table, matching_rows(table, filters), doubtful[~summary], columns, others, x_range)

    if x is not None and x not in table.names:
        if not Path(x).exists():
            problem = unknown("column", x, table.names)
            raise InputError(f"{path}: {problem} Or give --x a file's path.")
        if keys:
            raise InputError(f"With --curve, x is a column of {path}. Name it with --x.")
        return replace(against_file(part, Path(x), y), notes=tuple(notes))
    if x is None and not keys and (top := x_along_the_top(part)) is not None:
        curves = in_rows(part, top, "x", y)
        return replace(curves, notes=(*notes, "Each row is a curve, and the top row is x."))

    picked = find(path, table.names, y)
    named = find(path, table.names, [] if x is None else [x])
    taken |= {*picked, *named}
    labels = [] if pool else long_table.label_columns(table, part.kept, columns, taken, named)
    columns = [column for column in columns if column not in labels]
    at = named[0] if named else _default_x(table, columns)
    if not named and not _X_TITLE.fullmatch(table.names[at]):
        _refuse_rows_as_points(table, columns)
    columns = [column for column in columns if column != at]
    part = _with_x(replace(part, columns=picked or columns), at)
    notes += [] if named else [f"x is the column {table.names[at]!r}."]
    if not keys and not pool:
        if keys := long_table.curve_column(table, part.kept, at, labels):
            notes.append(f"The column {table.names[keys[0]]!r} names the curves.")
        else:
            long_table.refuse_numbered_curves(table, part.kept, at, columns, bool(named))
            notes += [
                f"All rows are fitted together. --curve {table.names[column]!r} would split them."
                for column in labels[:1]
                if len(set(table.cells[part.kept, column])) > 1
            ]
    return replace(in_columns(part, at, keys), notes=tuple(notes))


def _left_out(lines: IntArray) -> str:
    if len(lines) == 1:
        return f"Line {lines[0]} summarises other rows, and is left out."
    return f"{len(lines)} rows from line {lines[0]} on summarise others, and are left out."


def _with_x(part: Part, at: int) -> Part:
    """Checks that the column `at` can be x, and drops the rows with neither x nor y."""
    table, label = part.table, part.table.names[at]
    if not part.columns:
        raise InputError(
            f"{table.path} has no column of numbers besides x ({label!r}). Add one, or give a "
            "file of x values with --x."
        )
    if any(table.names[column] == label and column != at for column in part.columns):
        raise InputError(
            f"{table.path} has several x columns named {label!r}. Keep only one, or put the "
            "curves one under another, with a column of their names."
        )
    numbers_at(table, part.kept, [at])
    has_x = np.isfinite(table.values[:, at])
    has_y = (table.text | ~np.isnan(table.values))[:, part.columns].any(axis=1)
    for row in np.flatnonzero(part.kept & has_y & ~has_x)[:1]:
        raise table.error(
            row, at, "the row has y values but no finite x. Fill it in, or name another with --x."
        )
    if not (part.kept & has_x).any():
        raise InputError(f"{table.path} has no x values in the chosen rows. Check --x and --where.")
    return replace(part, kept=part.kept & has_x)


def _refuse_rows_as_points(table: Table, columns: list[int]) -> None:
    """Stops where x may run along the top, as b0, b10 or as bare numbers."""
    has_row_names = table.text[:, 0].all() and len(table.distinct(0)[0]) == len(table.lines)
    if table.named.any() and has_row_names:
        found = (re.search(r"\d+(\.\d+)?", table.names[column]) for column in columns)
        top = np.array([float(each[0]) if each else np.nan for each in found])
    elif (
        not table.named.any()
        and len(columns) > 3
        and not long_table.is_monotonic(table.values[:, columns[0]])
    ):
        top = table.values[0, columns]
    else:
        return
    if (
        np.isfinite(top[0])
        and len(known := top[np.isfinite(top)]) > 2
        and (np.diff(known) > 0).all()
    ):
        raise InputError(
            f"{table.path}: x may run along the top, or down the column "
            f"{table.names[columns[0]]!r}. Give --x that column or a file of x values, or put "
            "plain numbers along the top and a name before each row."
        )


def _default_x(table: Table, columns: list[int]) -> int:
    """The rising column titled x or time, or else the first column of data.

    Stops where another may be meant: so titled but not rising, of times, or of unnamed numbers.
    """
    if not columns:
        raise InputError(f"{table.path} has numbers only in the --where columns. Name x with --x.")
    titled = [column for column in columns if _X_TITLE.fullmatch(table.names[column])]
    for column in titled:
        steps = np.diff(table.values[:, column])
        if column == columns[0] or 2 * (steps < 0).sum() < (steps > 0).sum():
            return column
    if titled:
        first, other = table.names[columns[0]], table.names[titled[0]]
        raise InputError(f"In {table.path}, x may be {first!r} or {other!r}. Name it with --x.")
    for column in range(columns[0]):
        cell = table.cells[0, column].strip()
        is_time = table.text[0, column] and re.match(r"\d+[:/.-]\d", cell)
        is_uneven = not table.named[column] and (abs(np.diff(table.values[:, column])) > 1).any()
        if is_time or is_uneven:
            cause = "is a date or time, not a number" if is_time else "may be x or a row's index"
            raise table.error(0, column, f"{cell!r} {cause}. Name a column of numbers with --x.")
    return columns[0]

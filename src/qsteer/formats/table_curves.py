"""Curves from a table: in its columns, in its rows, or one after another in a long list."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.errors import InputError, unknown
from qsteer.formats import long_table
from qsteer.formats.curves import Curves, Grouping, Range, within
from qsteer.formats.table import Table, read_table
from qsteer.formats.table_columns import CODE, data_columns, find, matching_rows, numbers_at
from qsteer.formats.table_numbers import is_number, number
from qsteer.formats.value_list import read_x

_X_TITLE = re.compile(r"([xXt]|(?i:time|b[ _-]?val(ue)?s?))(\s*[(\[].*|_[mµun]?s|_min|_h)?")


@dataclass(frozen=True)
class _Part:
    """The part of a table that holds the curves: `kept` rows, and `columns` that may be x or y."""

    table: Table
    kept: BoolArray
    columns: list[int]
    extras: Mapping[str, int]
    x_range: Range | None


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
    table = read_table(path, sheet)
    where = where or {}
    filters = dict(zip(find(path, table.names, list(where)), where.values(), strict=True))
    present = [name for name in extras if name in table.names]
    others = dict(zip(present, find(path, table.names, present), strict=True))
    keys = find(path, table.names, curve)
    taken = {*filters, *others.values(), *keys}
    columns = [column for column in data_columns(table) if column not in taken]
    part = _Part(table, matching_rows(table, filters), columns, others, x_range)

    if x is not None and x not in table.names:
        if not Path(x).exists():
            problem = unknown("column", x, table.names)
            raise InputError(f"{path}: {problem} Or give --x a file's path.")
        if keys:
            raise InputError(f"With --curve, x is a column of {path}. Name it with --x.")
        return _against_file(part, Path(x), y)
    if x is None and not keys and (top := _x_along_the_top(part)) is not None:
        curves = _in_rows(part, top, "x", y)
        return replace(curves, notes=("Each row is a curve, and the top row is x.",))

    picked = find(path, table.names, y)
    named = find(path, table.names, [] if x is None else [x])
    taken |= {*picked, *named}
    labels = [] if pool else long_table.label_columns(table, part.kept, columns, taken, named)
    columns = [column for column in columns if column not in labels]
    at = named[0] if named else _default_x(table, columns)
    columns = [column for column in columns if column != at]
    part = _with_x(replace(part, columns=picked or columns), at)
    notes = [] if named else [f"x is the column {table.names[at]!r}."]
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
    return replace(_in_columns(part, at, keys), notes=tuple(notes))


def _with_x(part: _Part, at: int) -> _Part:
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


def _in_columns(part: _Part, at: int, keys: list[int]) -> Curves:
    table = part.table
    x, label = table.values[part.kept, at], table.names[at]
    if not keys:
        return _wide(part, x, label)
    groups, curve = long_table.curves_by(table, part.kept, keys)
    grouping = Grouping(table.path, curve, x, part.x_range)
    rows = np.flatnonzero(part.kept)[grouping.inside]

    def stacked(columns: list[int]) -> FloatArray:
        return np.vstack([grouping.rows(each) for each in numbers_at(table, rows, columns).T])

    titles = [table.names[column] for column in part.columns]
    count = len(titles)
    return Curves(
        grouping.x if grouping.x.ndim == 1 else np.tile(grouping.x, (count, 1)),
        stacked(part.columns),
        groups if count == 1 else [f"{group} / {title}" for title in titles for group in groups],
        label,
        titles[0] if count == 1 else "y",
        grouping.chosen,
        {name: stacked([column] * count) for name, column in part.extras.items()},
    )


def _wide(part: _Part, x: FloatArray, label: str) -> Curves:
    """A curve in each column, against an `x` for each kept row."""
    table = part.table
    chosen = within(table.path, x, part.x_range)
    rows = np.flatnonzero(part.kept)[chosen]
    names = [table.names[column] for column in part.columns]
    return Curves(
        x[chosen],
        numbers_at(table, rows, part.columns).T.copy(),
        names,
        label,
        names[0] if len(names) == 1 else "y",
        chosen,
        {name: numbers_at(table, rows, [column])[:, 0] for name, column in part.extras.items()},
    )


def _against_file(part: _Part, x_path: Path, y: Sequence[str]) -> Curves:
    table, (x, label) = part.table, read_x(x_path)
    rows, points = len(table.lines), len(_points(part))
    by_column, by_row = rows == len(x), points == len(x)
    if by_column and by_row:
        has_header = bool(table.named.any())
        if has_header == _is_labelled(table) and not y:
            raise InputError(
                f"{table.path} has {len(x)} rows and {len(x)} columns of numbers, so either could "
                "be the curves. Name only the curves: in a header, in a first column or with --y."
            )
        by_column = set(y) <= set(table.names) if y else has_header
    if by_column:
        columns = find(table.path, table.names, y) or part.columns
        return _wide(replace(part, columns=columns), x[part.kept], label)
    if not by_row:
        raise InputError(
            f"{table.path} has {rows} rows and {points} columns of numbers, but "
            f"{x_path} lists {len(x)} values. Give one x value per row or per column with --x. "
            "A header of numbers alone counts as a row."
        )
    return _in_rows(part, x, label, y)


def _in_rows(part: _Part, x: FloatArray, label: str, y: Sequence[str]) -> Curves:
    table, points, labelled = part.table, _points(part), _is_labelled(part.table)
    rows, top = np.flatnonzero(part.kept), _top_row(table)
    if (
        len(table.lines) > 1
        and not table.named[points].all()
        and (table.values[top, points] == x).all()
    ):
        rows = rows[rows > top]  # The x values themselves head the columns.
    first = [cell.strip() if labelled else "" for cell in table.cells[rows, 0]]
    names = [name or str(row + 1) for name, row in zip(first, rows.tolist(), strict=True)]
    if y:
        rows, names = rows[find(table.path, names, y, "curve")], list(y)
    chosen = within(table.path, x, part.x_range)
    return Curves(
        x[chosen],
        numbers_at(table, rows, np.array(points)[chosen].tolist()),
        names,
        label,
        chosen=chosen,
        columns={name: numbers_at(table, rows, [column]) for name, column in part.extras.items()},
    )


def _top_row(table: Table) -> int:
    """The first with a number: a title above it looks like a curve with no values."""
    return int(np.isfinite(table.values).any(axis=1).argmax())


def _is_labelled(table: Table) -> bool:
    codes = (CODE.fullmatch(cell.strip()) for cell in table.cells[:, 0])
    return bool(table.text[:, 0].any()) or any(codes)


def _points(part: _Part) -> list[int]:
    """The columns that hold the points, if the curves are rows."""
    labelled = _is_labelled(part.table)
    return [column for column in part.columns if column or not labelled]


def _x_along_the_top(part: _Part) -> FloatArray | None:
    """The rising numbers over the columns, if every row starts with a name of its own."""
    table, names = part.table, part.table.cells[:, 0]
    if len(set(names)) < len(names) or not table.text[:, 0].all():
        return None
    points, top = _points(part), _top_row(table)
    if table.named[points].all():
        titles = [table.names[column] for column in points]
        counts = titles == [str(i) for i in range(len(titles))]  # as pandas numbers columns
        if counts or not all(map(is_number, titles)):
            return None
        x = np.array([number(title, "," if "," in title else ".") for title in titles])
    elif len(names) > 1:
        x = table.values[top, points]
    else:
        return None
    return x if len(x) > 2 and (np.diff(x) >= 0).all() else None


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

"""Takes the curves out of a table, whether they lie in its columns, its rows or a long list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.errors import InputError
from qsteer.formats import long_table
from qsteer.formats.curves import Curves, Grouping, Range, within
from qsteer.formats.table import Table
from qsteer.formats.table_columns import CODE, find, numbers_at
from qsteer.formats.table_numbers import is_number, number
from qsteer.formats.value_list import read_x


@dataclass(frozen=True)
class Part:
    """The part of a table that holds the curves: `kept` rows, and `columns` that may be x or y."""

    table: Table
    kept: BoolArray
    doubtful: BoolArray  # rows that may be a total, and so must not become a point
    columns: list[int]
    extras: Mapping[str, int]
    x_range: Range | None


def in_columns(part: Part, at: int, keys: list[int]) -> Curves:
    table = part.table
    x, label = table.values[part.kept, at], table.names[at]
    if not keys:
        return _wide(part, x, label)
    _refuse_totals(part)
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


def _wide(part: Part, x: FloatArray, label: str) -> Curves:
    """A curve in each column, against an `x` for each kept row."""
    _refuse_totals(part)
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


def _refuse_totals(part: Part) -> None:
    for row in np.flatnonzero(part.kept & part.doubtful)[:1]:
        raise InputError(
            f"{part.table.path}, line {part.table.lines[row]}: the row is labelled as a total or "
            "mean, but is not that of the rows above it. Remove it, or rename it if it is data."
        )


def against_file(part: Part, x_path: Path, y: Sequence[str]) -> Curves:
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
    return in_rows(part, x, label, y)


def in_rows(part: Part, x: FloatArray, label: str, y: Sequence[str]) -> Curves:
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


def _points(part: Part) -> list[int]:
    """The columns that hold the points, if the curves are rows."""
    labelled = _is_labelled(part.table)
    return [column for column in part.columns if column or not labelled]


def x_along_the_top(part: Part) -> FloatArray | None:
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

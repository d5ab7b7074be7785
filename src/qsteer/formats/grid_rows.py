"""The rows of a table of `subject, x, y, confidence`, each checked by itself."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from qsteer.arrays import BoolArray, FloatArray
from qsteer.errors import InputError
from qsteer.formats.table import read_table
from qsteer.formats.table_numbers import numbers

COLUMNS = ("subject", "x", "y", "confidence")
_MILLIMETRES = re.compile(r"[\s_/]*[\[(]?mm[\])]?$")


class GridRows(NamedTuple):
    subject: np.ndarray
    values: FloatArray  # (3, rows): x, y and confidence
    text: BoolArray  # (3, rows)
    cell: Callable[[int, int], object]  # as written, by column of `values` and row
    place: Callable[[int], str]


def read_grid_rows(path: Path) -> GridRows:
    """From a text table, a workbook or a Parquet file."""
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    rows = _from_parquet(path) if is_parquet else _from_text(path)
    _check(rows)
    return rows


def _positions(path: Path, names: Sequence[str]) -> list[int]:
    plain = [_MILLIMETRES.sub("", name.strip().lower()) for name in names]
    for wanted in COLUMNS:
        if plain.count(wanted) != 1:
            problem = "several columns" if wanted in plain else "no column"
            raise InputError(
                f"{path} has {problem} named {wanted!r}, among {', '.join(names)[:120]!r}. Give "
                "one each of subject, x, y (in mm) and confidence."
            )
    return [plain.index(wanted) for wanted in COLUMNS]


def _from_text(path: Path) -> GridRows:
    table = read_table(path)
    subject, *rest = _positions(path, table.names)
    names = np.array([cell.strip() for cell in table.cells[:, subject]], object)
    values, text = table.values[:, rest].T, table.text[:, rest].T
    # The others, such as a row of dashes for units, say nothing.
    rows = np.flatnonzero(~np.isin(names, ["", "-"]) | (text | ~np.isnan(values)).any(axis=0))
    if not len(rows):
        raise InputError(f"{path} has nothing in its columns {', '.join(COLUMNS)}. Fill them in.")
    return GridRows(
        names[rows],
        values[:, rows],
        text[:, rows],
        lambda column, row: table.cells[rows[row], rest[column]],
        lambda row: f"{path}, line {table.lines[rows[row]]}",
    )


def _from_parquet(path: Path) -> GridRows:
    from qsteer.formats.parquet import read_parquet  # late, since it loads pyarrow

    frame = read_parquet(path)
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    subject, *rest = (frame.iloc[:, at] for at in _positions(path, list(map(str, frame.columns))))
    if frame.empty:
        raise InputError(f"{path} has no rows. Give a row for each cell of each subject.")

    def texts(column: pd.Series) -> list[str]:
        codes, distinct = pd.factorize(column)  # A missing cell's code is −1.
        return list(np.array([*(str(cell).strip() for cell in distinct), ""], object)[codes])

    parsed = [
        (column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool))
        if pd.api.types.is_numeric_dtype(column)
        else numbers(texts(column), ".")
        for column in rest
    ]
    values, text = map(np.array, zip(*parsed, strict=True))
    return GridRows(
        np.array(texts(subject), object),
        values,
        text,
        lambda column, row: rest[column].iloc[row],
        lambda row: f"{path}, row {row + 1}",
    )


def _check(rows: GridRows) -> None:
    for row in np.flatnonzero(rows.subject == "")[:1]:
        raise InputError(f"{rows.place(row)}: the subject is blank. Name it in every row.")
    wrong, confidence = ~np.isfinite(rows.values), rows.values[2]
    wrong[2] = rows.text[2] | (confidence < 0) | (confidence > 1)
    for row, column in np.argwhere(wrong.T)[:1]:
        wanted = "from 0 to 1, or a blank if not measured" if column == 2 else "of millimetres"
        raise InputError(
            f"{rows.place(row)}: subject {rows.subject[row]!r} has {COLUMNS[column + 1]} "
            f"{str(rows.cell(column, row))[:40]!r}. Give a plain number {wanted}."
        )

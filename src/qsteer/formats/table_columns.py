"""Picks a table's columns and rows, and takes their numbers."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.errors import InputError, unknown
from qsteer.formats.table import Table
from qsteer.formats.table_numbers import is_number, number

_QUANTITY = re.compile(r"[$€£<>~(' ]*[+−-]?\.?\d[\d.,'’\s]*([eEdD][+-]?\d+)?\s*[^\d\s]{0,5}\s*")
CODE = re.compile(r"0\d+")


def data_columns(table: Table) -> list[int]:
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


def find(path: Path, names: list[str], wanted: Sequence[str], kind: str = "column") -> list[int]:
    positions, counts = {name: i for i, name in enumerate(names)}, Counter(names)
    for name in wanted:
        if name not in positions:
            raise InputError(f"{path}: {unknown(kind, name, names)}")
        if counts[name] > 1:
            raise InputError(f"{path} has {counts[name]} {kind}s named {name!r}. Rename them.")
    return [positions[name] for name in wanted]


def matching_rows(table: Table, filters: Mapping[int, str]) -> BoolArray:
    kept = np.ones(len(table.lines), dtype=bool)
    for column, wanted in filters.items():
        cells, which = table.distinct(column)
        matches = np.array([cell == wanted.strip() for cell in cells])[which]
        if is_number(wanted) and not any(map(CODE.fullmatch, {wanted, *cells})):
            matches |= table.values[:, column] == number(wanted)
        if not (kept & matches).any():
            left = dict.fromkeys(repr(cells[i])[1:-1] for i in which[kept])
            problem = unknown("value", wanted, left)
            raise InputError(f"{table.path}: no row fits --where {table.names[column]}. {problem}")
        kept &= matches
    return kept


def numbers_at(table: Table, rows: np.ndarray, columns: list[int]) -> FloatArray:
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

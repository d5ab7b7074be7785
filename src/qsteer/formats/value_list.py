"""A file that is one list of numbers, such as a .bval file."""

from pathlib import Path

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.npy import is_npy, read_npy
from qsteer.formats.table import Table, read_table
from qsteer.formats.table_columns import data_columns, numbers_at


def read_x(path: Path) -> tuple[FloatArray, str]:
    """Finite x values, and their label."""
    if is_npy(path):
        x = np.atleast_1d(np.array(read_npy(path), float).squeeze())
        if x.ndim > 1 or not np.isfinite(x).all():
            raise InputError(f"{path} is not one list of finite numbers. Give --x such a file.")
        return x, "x"
    table = read_table(path)
    columns = data_columns(table)
    if not is_list(table):
        raise InputError(
            f"{path} has {len(columns)} columns of numbers. Give --x a file with only the x "
            "values, one per line or all on one line, with decimal points."
        )
    x = listed(table)
    for at in np.flatnonzero(~np.isfinite(x))[:1]:
        row, column = divmod(int(at), len(columns))
        raise table.error(row, columns[column], "the x value is missing or infinite. Fill it in.")
    if len(columns) == 1 and table.named[columns[0]]:
        return x, table.names[columns[0]]
    if table.text[0, 0]:
        return x, table.cells[0, 0].strip()
    return x, "b" if "bval" in path.name.lower() else "x"


def is_list(table: Table) -> bool:
    return len(table.lines) == 1 or len(data_columns(table)) == 1


def listed(table: Table) -> FloatArray:
    """The numbers of a table that is one row or one column."""
    return numbers_at(table, np.arange(len(table.lines)), data_columns(table)).ravel()

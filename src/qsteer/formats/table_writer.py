"""Tables written as CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from qsteer.formats.atomic import whole_file

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Writes `frame` whole or not at all, as UTF-8, without its index. Floats read back exactly.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    safe = frame.rename(columns=_defused)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [_defused(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    with whole_file(path) as scratch:
        # With RFC 4180's line ending, a cell that holds a lone CR is quoted and cannot start a row.
        safe.to_csv(scratch, index=False, encoding="utf-8", lineterminator="\r\n")


def _defused(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        return cell if _SIGNED_NUMBER.fullmatch(cell) else f"'{cell}"
    return cell

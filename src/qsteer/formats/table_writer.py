"""Tables written as CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from qsteer.formats.atomic import whole_file
from qsteer.formats.locations import Location

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MOST_FOR_PANDAS = 200_000  # cells
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_table(frame: "pd.DataFrame", path: Location) -> None:
    """Writes `frame` whole or not at all, as UTF-8, without its index. Floats read back exactly.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    import pandas as pd  # late, so that a fit's peak of memory comes before it loads

    safe = frame.rename(columns=defused)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [defused(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    with whole_file(path) as scratch:
        if frame.size > _MOST_FOR_PANDAS and _is_plain(safe):
            _write_quickly(safe, scratch)
            return
        # With RFC 4180's line ending, a cell that holds a lone CR is quoted and cannot start a row.
        safe.to_csv(scratch, index=False, encoding="utf-8", lineterminator="\r\n")


def _is_plain(frame: "pd.DataFrame") -> bool:
    from pandas.api.types import infer_dtype

    kinds = {infer_dtype(column) for _, column in frame.items()}
    return frame.columns.is_unique and kinds <= {"floating", "integer", "string"}


def _write_quickly(frame: "pd.DataFrame", path: Path) -> None:
    """Arrow formats floats ten times as fast. It quotes all text, so a lone CR is safe too."""
    import pyarrow
    import pyarrow.csv

    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame, preserve_index=False), str(path))


def defused(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        return cell if _SIGNED_NUMBER.fullmatch(cell) else f"'{cell}"
    return cell

"""Tables written as CSV files that are safe to open in a spreadsheet."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, BinaryIO

from qsteer.formats.atomic import whole_file
from qsteer.formats.locations import Location

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MOST_FOR_PANDAS = 200_000  # cells
_ROWS_PER_THREAD = 4096
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_table(frame: "pd.DataFrame", path: Location) -> None:
    """Writes `frame` whole or not at all, as UTF-8, without its index. Floats read back exactly.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    write_blocks([frame], path)


def write_blocks(frames: Iterable["pd.DataFrame"], path: Location) -> None:
    """The same for a table that comes some rows at a time."""
    with whole_file(path) as scratch, scratch.open("wb") as file:
        for index, frame in enumerate(map(_safe, frames)):
            if not index:
                quickly = frame.size > _MOST_FOR_PANDAS and _is_plain(frame)
            if quickly:
                _write_quickly(frame, file, header=not index)
            else:
                # With RFC 4180's line ending, a cell with a lone CR is quoted and starts no row.
                frame.to_csv(file, index=False, header=not index, lineterminator="\r\n")


def _safe(frame: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd  # late, so that a fit's peak of memory comes before it loads

    safe = frame.rename(columns=defused)
    for position, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_numeric_dtype(dtype):
            continue
        column = frame.iloc[:, position]
        if not isinstance(dtype, pd.StringDtype) or column.str.startswith(_FORMULA_STARTS).any():
            cells = [defused(cell) for cell in column.tolist()]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    return safe


def _is_plain(frame: "pd.DataFrame") -> bool:
    from pandas.api.types import infer_dtype

    kinds = {infer_dtype(column) for _, column in frame.items()}
    return frame.columns.is_unique and kinds <= {"floating", "integer", "string"}


def _write_quickly(frame: "pd.DataFrame", file: BinaryIO, header: bool) -> None:
    """Arrow formats floats ten times as fast. It quotes all text, so a lone CR is safe too."""
    import pyarrow
    import pyarrow.csv

    table = pyarrow.Table.from_pandas(frame, preserve_index=False)

    def formatted(first: int) -> pyarrow.Buffer:
        text = pyarrow.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=header and not first)
        pyarrow.csv.write_csv(table.slice(first, _ROWS_PER_THREAD), text, options)
        return text.getvalue()

    with ThreadPoolExecutor(pyarrow.cpu_count()) as threads:
        file.writelines(threads.map(formatted, range(0, len(table), _ROWS_PER_THREAD)))


def defused(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        return cell if _SIGNED_NUMBER.fullmatch(cell) else f"'{cell}"
    return cell

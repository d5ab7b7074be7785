"""Subjects' confidence grids, read from a long table of `subject, x, y, confidence`."""

import logging
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.formats.array_file import read_arrays
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header, write_network
from qsteer.formats.table import read_table
from qsteer.formats.table_numbers import numbers

COLUMNS = ("subject", "x", "y", "confidence")
MAX_CELLS = 10_000
MAX_VALUES = 20_000_000
# Of a step. It lets a spacing of 10/3 mm be written as 3.33, 6.67, 10.
_TOLERANCE = 0.02
_DECIMALS = 4
# With fewer, a subject is far more likely a misspelt name than a recording.
_FEWEST_CELLS = 4
_MILLIMETRES = re.compile(r"[\s_/]*[\[(]?mm[\])]?$")

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Grids:
    """`confidence` is (subjects, y, x), and NaN in a cell that was never measured."""

    names: tuple[str, ...]
    x: FloatArray  # mm, evenly rising
    y: FloatArray
    confidence: FloatArray

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, subjects: slice | Sequence[int] | IntArray) -> Self:
        names = tuple(np.array(self.names, object)[subjects])
        return replace(self, names=names, confidence=self.confidence[subjects])

    @property
    def maps(self) -> FloatArray:
        """The confidences (subjects, cells), with the cells numbered row by row."""
        return self.confidence.reshape(len(self), -1)


class _Columns(NamedTuple):
    subject: np.ndarray
    values: FloatArray  # (3, rows): x, y and confidence
    text: BoolArray  # (3, rows)
    cell: Callable[[int, int], object]  # as written, by column of `values` and row
    place: Callable[[int], str]


def read_grids(path: Path) -> Grids:
    """The subjects in a text table, a workbook or a Parquet file, sorted by name.

    Several rows for one cell are a detector's frames, and give their median.
    """
    columns = _parquet_columns(path) if _is_parquet(path) else _text_columns(path)
    _check_rows(columns)
    x, y, confidence = columns.values
    (xs, column), (ys, row) = _axis(x, "x", columns), _axis(y, "y", columns)
    subject, names = _subjects(columns)
    shape = _checked_shape(str(path), len(names), xs, ys)
    _check_own_spacing(xs, column, subject, "x", columns)
    _check_own_spacing(ys, row, subject, "y", columns)
    cells = np.ravel_multi_index((subject, row, column), shape)
    medians = pd.Series(confidence).groupby(cells).median()
    grid = np.full(shape, np.nan, np.float32)
    grid.flat[medians.index.to_numpy()] = medians.to_numpy()
    if blank := int(np.isnan(confidence).sum()):
        log.info("%s: rows with no confidence count as not measured: %d", path, blank)
    for index in np.flatnonzero(~(grid > 0).any(axis=(1, 2)))[:1]:
        raise InputError(
            f"{path}: subject {names[index]!r} has only zeros or blanks, so it has no best cell. "
            "Remove its rows."
        )
    measured = np.isfinite(grid).sum(axis=(1, 2))
    for index in np.flatnonzero(measured < min(_FEWEST_CELLS, measured.max() / 2))[:1]:
        raise InputError(
            f"{columns.place(int(np.argmax(subject == index)))}: subject {names[index]!r} has only "
            f"{measured[index]} measured cell(s). Correct its name, or remove its rows."
        )
    return Grids(tuple(names), xs, ys, grid)


def save_grids(path: Location, grids: Grids, header: Mapping[str, Any] | None = None) -> None:
    arrays = {"x": grids.x, "y": grids.y, "confidence": grids.confidence}
    write_network(path, arrays, {**(header or {}), "names": grids.names})


def load_grids(path: Location) -> Grids:
    """What `save_grids` wrote."""
    return Grids(tuple(read_header(path)["names"]), **read_arrays(path))


def on_one_grid(first: Grids, second: Grids, label: str) -> tuple[Grids, Grids]:
    """Both on the smallest grid that holds them. `label` names the second in an error."""
    xs, ys = _joined(first.x, second.x, "x", label), _joined(first.y, second.y, "y", label)

    def widened(grids: Grids) -> Grids:
        wide = np.full(_checked_shape(label, len(grids), xs, ys), np.nan, np.float32)
        row, column = np.abs(ys - grids.y[0]).argmin(), np.abs(xs - grids.x[0]).argmin()
        wide[:, row : row + len(grids.y), column : column + len(grids.x)] = grids.confidence
        return Grids(grids.names, xs, ys, wide)

    return widened(first), widened(second)


def _joined(first: FloatArray, second: FloatArray, name: str, label: str) -> FloatArray:
    step = np.diff(first).mean()
    slack = _TOLERANCE * step
    joined = np.concatenate(
        [second[second < first[0] - slack], first, second[second > first[-1] + slack]]
    )
    off = np.abs(second[:, None] - joined).min(axis=1)
    if max(np.abs(np.diff(each) - step).max() for each in (joined, second)) > slack or (
        off.max() > slack
    ):
        raise InputError(
            f"{label}: its {name} runs {second[0]:g}, {second[1]:g}, ..., and the training "
            f"subjects' {first[0]:g}, {first[1]:g}, ... Give both the same origin and spacing."
        )
    return joined


def _checked_shape(label: str, subjects: int, x: FloatArray, y: FloatArray) -> tuple[int, ...]:
    cells = len(x) * len(y)
    if cells > MAX_CELLS or subjects * cells > MAX_VALUES:
        raise InputError(
            f"{label} has {subjects:,} subjects on {len(x)} × {len(y)} cells. The limits are "
            f"{MAX_CELLS:,} cells a subject and {MAX_VALUES:,} in all. Use a coarser grid."
        )
    return subjects, len(y), len(x)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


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


def _text_columns(path: Path) -> _Columns:
    table = read_table(path)
    subject, *rest = _positions(path, table.names)
    names = np.array([cell.strip() for cell in table.cells[:, subject]], object)
    values, text = table.values[:, rest].T, table.text[:, rest].T
    # The others, such as a row of dashes for units, say nothing.
    rows = np.flatnonzero(~np.isin(names, ["", "-"]) | (text | ~np.isnan(values)).any(axis=0))
    if not len(rows):
        raise InputError(f"{path} has nothing in its columns {', '.join(COLUMNS)}. Fill them in.")
    return _Columns(
        names[rows],
        values[:, rows],
        text[:, rows],
        lambda column, row: table.cells[rows[row], rest[column]],
        lambda row: f"{path}, line {table.lines[rows[row]]}",
    )


def _parquet_columns(path: Path) -> _Columns:
    import pyarrow
    from pyarrow import parquet

    try:
        with path.open("rb") as file:
            frame = parquet.ParquetFile(file).read().to_pandas(ignore_metadata=True)
    except (OSError, pyarrow.ArrowException) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole Parquet file"
        raise InputError(f"Cannot read {path}: {reason}. Check the path and the file.") from None
    subject, *rest = (frame.iloc[:, at] for at in _positions(path, list(map(str, frame.columns))))
    if frame.empty:
        raise InputError(f"{path} has no rows. Give a row for each cell of each subject.")

    def texts(column: pd.Series) -> list[str]:
        return ["" if pd.isna(cell) else str(cell).strip() for cell in column.tolist()]

    parsed = [
        (column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool))
        if pd.api.types.is_numeric_dtype(column)
        else numbers(texts(column), ".")
        for column in rest
    ]
    values, text = map(np.array, zip(*parsed, strict=True))
    return _Columns(
        np.array(texts(subject), object),
        values,
        text,
        lambda column, row: rest[column].iloc[row],
        lambda row: f"{path}, row {row + 1}",
    )


def _check_rows(columns: _Columns) -> None:
    for row in np.flatnonzero(columns.subject == "")[:1]:
        raise InputError(f"{columns.place(row)}: the subject is blank. Name it in every row.")
    wrong, confidence = ~np.isfinite(columns.values), columns.values[2]
    wrong[2] = columns.text[2] | (confidence < 0) | (confidence > 1)
    for row, column in np.argwhere(wrong.T)[:1]:
        wanted = "from 0 to 1, or a blank if not measured" if column == 2 else "of millimetres"
        raise InputError(
            f"{columns.place(row)}: subject {columns.subject[row]!r} has {COLUMNS[column + 1]} "
            f"{str(columns.cell(column, row))[:40]!r}. Give a plain number {wanted}."
        )


def _subjects(columns: _Columns) -> tuple[IntArray, np.ndarray]:
    """Each row's subject, and the names. Two spellings would let one person train and test."""
    spelling, spellings = pd.factorize(columns.subject)
    composed = np.array([unicodedata.normalize("NFC", name) for name in spellings], object)
    first_spelt: dict[str, str] = {}
    for index, name in enumerate(composed):
        first = first_spelt.setdefault(plain_name(name), name)
        if first != name:
            raise InputError(
                f"{columns.place(int(np.argmax(spelling == index)))}: subject {name!r} is spelt "
                f"almost like {first!r}. Give one person one name, and two people clearly two."
            )
    subject, names = pd.factorize(composed, sort=True)
    return subject[spelling], names


def plain_name(name: str) -> str:
    """The same for names that differ only in case, in letters' width or by a final stop."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _axis(values: FloatArray, name: str, columns: _Columns) -> tuple[FloatArray, IntArray]:
    """The distinct values, once known to be evenly spaced, and each row's index in them."""
    points, first, index, counts = np.unique(
        values.round(_DECIMALS) + 0.0, return_index=True, return_inverse=True, return_counts=True
    )
    if len(points) < 2:
        raise InputError(
            f"{columns.place(0)}: {name} is {points[0]:g} in this row and all others. "
            "A grid needs at least two values of x and of y."
        )
    gaps = np.diff(points)
    weights = np.minimum(counts[:-1], counts[1:])
    step = np.quantile(gaps, 0.5, weights=weights, method="inverted_cdf")
    for gap in np.flatnonzero(np.abs(gaps - step) > _TOLERANCE * step)[:1]:
        odd, other = (gap, gap + 1) if counts[gap] < counts[gap + 1] else (gap + 1, gap)
        row = first[odd]
        raise InputError(
            f"{columns.place(row)}: uneven spacing. Subject {columns.subject[row]!r} has {name} = "
            f"{points[odd]:g}, {gaps[gap]:g} mm from {points[other]:g}, where most cells are "
            f"{step:g} mm apart. Put all subjects on one even grid."
        )
    return points, index


def _check_own_spacing(
    points: FloatArray, index: IntArray, subject: IntArray, name: str, columns: _Columns
) -> None:
    """Grids that interleave look even together, but leave the probe no neighbour to move to."""
    has = np.zeros((subject.max() + 1, len(points)), bool)
    has[subject, index] = True
    apart = (has.sum(axis=1) > 2) & ~(has[:, 1:] & has[:, :-1]).any(axis=1)
    for one in np.flatnonzero(apart)[:1]:
        first, second = np.flatnonzero(has[one])[:2]
        row = int(np.argmax((subject == one) & (index == second)))
        raise InputError(
            f"{columns.place(row)}: uneven spacing. Subject {columns.subject[row]!r} has {name} = "
            f"{points[first]:g}, {points[second]:g}, ..., and subject "
            f"{columns.subject[np.argmax(index == first + 1)]!r} has {points[first + 1]:g} between "
            "them. Give all subjects the same origin and spacing."
        )

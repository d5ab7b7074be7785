"""Subjects' confidence grids, read from a long table of `subject, x, y, confidence`."""

import logging
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from qsteer.arrays import FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.formats.array_file import read_arrays
from qsteer.formats.grid_axes import check_own_spacing, even_axis, joined_axis
from qsteer.formats.grid_rows import GridRows, read_grid_rows
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header, write_network

MAX_CELLS = 10_000
MAX_VALUES = 20_000_000
# With fewer, a subject is far more likely a misspelt name than a recording.
_FEWEST_CELLS = 4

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


def read_grids(path: Path) -> Grids:
    """The subjects in a text table, a workbook or a Parquet file, sorted by name.

    Several rows for one cell are a detector's frames, and give their median.
    """
    rows = read_grid_rows(path)
    x, y, confidence = rows.values
    (xs, column), (ys, row) = even_axis(x, "x", rows), even_axis(y, "y", rows)
    subject, names = _subjects(rows)
    shape = _checked_shape(str(path), len(names), xs, ys)
    check_own_spacing(xs, column, subject, "x", rows)
    check_own_spacing(ys, row, subject, "y", rows)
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
            f"{rows.place(int(np.argmax(subject == index)))}: subject {names[index]!r} has only "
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
    xs, ys = joined_axis(first.x, second.x, "x", label), joined_axis(first.y, second.y, "y", label)

    def widened(grids: Grids) -> Grids:
        wide = np.full(_checked_shape(label, len(grids), xs, ys), np.nan, np.float32)
        row, column = np.abs(ys - grids.y[0]).argmin(), np.abs(xs - grids.x[0]).argmin()
        wide[:, row : row + len(grids.y), column : column + len(grids.x)] = grids.confidence
        return Grids(grids.names, xs, ys, wide)

    return widened(first), widened(second)


def _checked_shape(label: str, subjects: int, x: FloatArray, y: FloatArray) -> tuple[int, ...]:
    cells = len(x) * len(y)
    if cells > MAX_CELLS or subjects * cells > MAX_VALUES:
        raise InputError(
            f"{label} has {subjects:,} subjects on {len(x)} × {len(y)} cells. The limits are "
            f"{MAX_CELLS:,} cells a subject and {MAX_VALUES:,} in all. Use a coarser grid."
        )
    return subjects, len(y), len(x)


def _subjects(rows: GridRows) -> tuple[IntArray, np.ndarray]:
    """Each row's subject, and the names. Two spellings would let one person train and test."""
    spelling, spellings = pd.factorize(rows.subject)
    composed = np.array([unicodedata.normalize("NFC", name) for name in spellings], object)
    first_spelt: dict[str, str] = {}
    for index, name in enumerate(composed):
        first = first_spelt.setdefault(plain_name(name), name)
        if first != name:
            raise InputError(
                f"{rows.place(int(np.argmax(spelling == index)))}: subject {name!r} is spelt "
                f"almost like {first!r}. Give one person one name, and two people clearly two."
            )
    subject, names = pd.factorize(composed, sort=True)
    return subject[spelling], names


def plain_name(name: str) -> str:
    """The same for names that differ only in case, in letters' width or by a final stop."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")

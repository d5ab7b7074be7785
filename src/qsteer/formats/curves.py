"""Curves as every reader returns them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.formats.voxels import Voxels

Range = tuple[float, float]

MAX_PADDING = 100_000_000


@dataclass(frozen=True)
class Curves:
    """n curves of m points. Where they differ in length, x and y end in NaN.

    Attributes:
        x: (m,) or (n, m).
        y: (n, m), in any real dtype, NaN where a value is missing.
        names: One for each curve.
        chosen: Which of a curve's points are in the x range. None if the curves' x differ.
        columns: Other values that were asked for, by name: (m,), (n, 1) or (n, m).
        voxels: Where the curves lie, if they come from an image or an array.
        notes: Sentences on what the reader decided by itself.
    """

    x: FloatArray
    y: np.ndarray
    names: Sequence[str]
    x_label: str
    y_label: str = "y"
    chosen: BoolArray | None = None
    columns: Mapping[str, FloatArray] = field(default_factory=dict)
    voxels: Voxels | None = None
    notes: tuple[str, ...] = ()


def within(path: Path, x: FloatArray, x_range: Range | None) -> BoolArray:
    """Which x are in the range. At least one must be."""
    low, high = x_range or (-np.inf, np.inf)
    inside = (low <= x) & (x <= high)
    if not inside.any():
        raise InputError(
            f"{path} has no x from {low:g} to {high:g}: it runs from {np.nanmin(x):g} to "
            f"{np.nanmax(x):g}. Change --x-range LOW:HIGH."
        )
    return inside


class Grouping:
    """Deals a long list of points out to their curves, keeping their order within each."""

    def __init__(self, path: Path, curve: IntArray, x: FloatArray, x_range: Range | None) -> None:
        """`curve` numbers each point's curve, from 0 and without gaps."""
        self._path, self._count = path, int(curve.max()) + 1
        self.inside = within(path, x, x_range)
        self._places = self._positions(curve[self.inside])
        self.x, self.chosen = self.rows(x[self.inside]), None
        sizes = np.bincount(curve)
        if (sizes == sizes[0]).all():
            whole = x[np.argsort(curve, kind="stable")].reshape(self._count, -1)
            if (whole == whole[0]).all():
                self.x, self.chosen = self.x[0].copy(), within(path, whole[0], x_range)

    def rows(self, values: FloatArray) -> FloatArray:
        """A value for each point inside the x range, as (curves, m)."""
        return np.append(values, np.nan)[self._places]

    def _positions(self, curve: IntArray) -> IntArray:
        sizes = np.bincount(curve, minlength=self._count)
        if self._count * sizes.max() - len(curve) > MAX_PADDING:
            raise InputError(
                f"{self._path} has {self._count:,} curves, of {sizes.min():,} to {sizes.max():,} "
                f"points. Padding them to one length passes the limit of {MAX_PADDING:,} points. "
                "Fit the long curves apart from the short ones."
            )
        places = np.full((self._count, sizes.max()), -1)
        places[np.arange(sizes.max()) < sizes[:, None]] = np.argsort(curve, kind="stable")
        return places

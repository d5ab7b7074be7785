"""Values that go with curves, from a file: one for each point, or one for each curve."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.curves import Curves
from qsteer.formats.image_curves import has_shape, is_image, read_array, read_map
from qsteer.formats.table import Table, read_table
from qsteer.formats.table_columns import data_columns, find, numbers_at
from qsteer.formats.table_writer import defused
from qsteer.formats.value_list import is_list, listed
from qsteer.formats.voxels import VoxelNames, Voxels


def read_per_point(path: Path, name: str, curves: Curves) -> np.ndarray:
    """The values of `name`: (m,) for all curves, (n, 1) for each curve, or (n, m).

    The file covers the curves' whole length, before the x range cut them.
    """
    chosen = slice(None) if curves.chosen is None else curves.chosen
    points = curves.y.shape[1] if curves.chosen is None else len(curves.chosen)
    voxels = _voxels(curves)
    if is_image(path):
        values = read_array(path, curves.voxels)
    else:
        values = _points_in_table(read_table(path), name, curves)
    if has_shape(values, (points,)):
        if curves.chosen is None and np.isnan(curves.x).any():
            raise InputError(
                f"{path} is one list, but the curves differ in length. Give {name} as a column."
            )
        return np.array(values, float).ravel()[chosen]
    if has_shape(values, (*voxels.shape, points)):
        values = voxels.pick(values.reshape(*voxels.shape, points))
        return values if points == curves.y.shape[1] else values[:, chosen]
    if has_shape(values, voxels.shape) and is_image(path):
        return voxels.pick(values.reshape(voxels.shape))[:, None]
    found = f"lists {values.size} values" if values.ndim == 1 else f"has shape {values.shape}"
    raise InputError(
        f"{path} {found}, but the data have shape {(*voxels.shape, points)}. "
        f"Give {points} values of {name}, one for each point, or an array of the data's shape."
    )


def read_per_curve(path: Path, name: str, curves: Curves) -> np.ndarray:
    """The values (n,) of `name`: from a map, a list in order, or a table like params.csv."""
    voxels = _voxels(curves)
    if is_image(path):
        return voxels.pick(read_map(path, voxels))
    if len(voxels.shape) > 1:
        raise InputError(f"{path} is not an image. Give {name} as a .nii, .nii.gz or .npy map.")
    table = read_table(path)
    values = _column(table, name)
    if "curve" in table.names or (table.text[:, 0].all() and len(table.lines) > 1):
        return values[_rows_by_name(table, curves)]
    if len(values) != voxels.shape[0]:
        raise InputError(
            f"{path} lists {len(values)} values, but there are {voxels.shape[0]} curves. "
            f"Give one value of {name} for each curve."
        )
    return voxels.pick(values)


def row_names(curves: Curves, rows: slice) -> "Sequence[str] | np.ndarray":
    """What names these rows of params.csv: the curves' names, or their rows in an array."""
    names = curves.names
    return names.places(rows) if isinstance(names, VoxelNames) else list(names[rows])


def _voxels(curves: Curves) -> Voxels:
    return curves.voxels or Voxels((len(curves.y),), "C")


def _column(table: Table, name: str) -> FloatArray:
    if name not in table.names and is_list(table):
        return listed(table)
    return numbers_at(table, np.arange(len(table.lines)), find(table.path, table.names, [name]))[
        :, 0
    ]


def _points_in_table(table: Table, name: str, curves: Curves) -> FloatArray:
    """The only list, the column `name`, or a column for each curve under the curve's name."""
    rows, columns = np.arange(len(table.lines)), data_columns(table)
    if curves.x_label in table.names and curves.x_label != name and len(columns) > 1:
        at = table.names.index(curves.x_label)
        _refuse_other_x(table, numbers_at(table, rows, [at])[:, 0], curves)
        columns = [column for column in columns if column != at]
    if name not in table.names and len(rows) > 1:
        if len(columns) == 1:
            return numbers_at(table, rows, columns)[:, 0]
        if not curves.voxels and set(curves.names) <= set(table.names):
            return numbers_at(table, rows, find(table.path, table.names, curves.names)).T
    return _column(table, name)


def _refuse_other_x(table: Table, x: FloatArray, curves: Curves) -> None:
    if curves.chosen is not None and len(x) == len(curves.chosen):
        tolerance = 1e-4 * np.ptp(curves.x)
        if not np.allclose(x[curves.chosen], curves.x, rtol=0, atol=tolerance):
            raise InputError(
                f"{table.path} has other values of {curves.x_label!r} than the curves. "
                "Resample it at theirs."
            )


def _rows_by_name(table: Table, curves: Curves) -> list[int]:
    column = table.names.index("curve") if "curve" in table.names else 0
    names = [str(defused(cell.strip())) for cell in table.cells[:, column]]
    wanted = [str(defused(str(name))) for name in row_names(curves, slice(None))]
    if names == wanted and max(Counter(names).values()) > 1:
        return list(range(len(names)))
    return find(table.path, names, wanted, "curve")

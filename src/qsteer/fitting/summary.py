"""The little that a report needs of a fit, so that the image can be freed before it is drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.fitting.result import FitResult
from qsteer.formats.curves import Curves
from qsteer.formats.mapped import in_blocks
from qsteer.formats.voxels import Voxels
from qsteer.solver.status import Status

MOST_ROWS = 50
# Percentiles are of at most so many curves, evenly spaced.
_MOST_RANKED = 2**19


@dataclass(frozen=True)
class Example:
    """One curve's fit, in order of x."""

    title: str
    x: FloatArray
    y: FloatArray
    fitted: FloatArray


@dataclass(frozen=True)
class Slice:
    """The fitted part of one slice, in each map. Voxels that were not fitted are NaN."""

    place: str
    corner: tuple[int, int]
    aspect: float
    params: Mapping[str, FloatArray]
    r2: FloatArray
    status: FloatArray


@dataclass(frozen=True)
class Summary:
    model: str
    formula: str
    units: Mapping[str, str]
    method: str
    counts: Mapping[Status, int]
    median_r2: float
    labels: tuple[str, str]
    notes: Sequence[str]
    examples: Sequence[Example]
    # By parameter, over the OK curves: its 5th, 50th and 95th percentiles, and its median error.
    spread: Mapping[str, tuple[float, ...]]
    first_rows: Sequence[tuple[Any, ...]]  # name, each estimate and its error, R², status
    parameters: Sequence[str]
    slice: Slice | None


def summarise(result: FitResult, curves: Curves) -> Summary:
    """The summary of the `result` for these `curves`. It shares no memory with either."""
    voxels, counts = curves.voxels, result.status_counts()
    is_image = voxels is not None and len(voxels.shape) > 1
    ok = _thinned(result.status) == Status.OK
    spread = {
        name: (*_percentiles(values, ok, 5, 50, 95), *_percentiles(result.stderr[name], ok, 50))
        for name, values in result.params.items()
    }
    columns = [each[name] for name in result.params for each in (result.params, result.stderr)]
    first_rows = [
        (
            curves.names[i],
            *(float(column[i]) for column in (*columns, result.r2)),
            Status(result.status[i]).name,
        )
        for i in range(0 if is_image else min(MOST_ROWS, len(curves.y)))
    ]
    return Summary(
        model=result.model.name,
        formula=result.model.formula,
        units=result.model.units,
        method=result.method,
        counts=counts,
        median_r2=_percentiles(result.r2, True, 50)[0],
        labels=(curves.x_label, curves.y_label),
        notes=curves.notes,
        examples=examples(result, curves.names),
        spread=spread if ok.sum() > 2 else {},
        first_rows=first_rows,
        parameters=list(result.params),
        slice=_slice(result, voxels) if voxels and is_image else None,
    )


def examples(result: FitResult, names: Sequence[str] = ()) -> list[Example]:
    """The best, the median and the worst fit by R²."""
    r2 = np.reshape(result.r2, -1)
    shown: dict[int, str] = {}
    for rank, score in {
        "best": 1.0,
        "worst": -np.inf,
        "median": _percentiles(r2, True, 50)[0],
    }.items():
        if (curve := _nearest(r2, score)) is not None:
            shown.setdefault(curve, rank)
    shown = shown or {0: ""}
    found = []
    for curve in sorted(shown, key=lambda curve: -r2[curve]):
        x, y, fitted = (np.asarray(each, float) for each in result.curve(curve))
        order = np.argsort(x, kind="stable")[: np.isfinite(x).sum()]
        rank = f"{shown[curve]}: " if len(shown) > 1 else ""
        name = names[curve] if names else f"curve {curve}"
        name = name if len(name) <= 28 else "…" + name[-27:]
        title = f"{rank}{name}\nR² = {r2[curve]:.4f}, {Status(np.ravel(result.status)[curve]).name}"
        found.append(Example(title, x[order], y[order], fitted[order]))
    return found


def _nearest(values: FloatArray, wanted: float) -> int | None:
    """The place of the finite value that is nearest to `wanted`, which may be −∞."""
    nearest = []
    for rows, block in in_blocks(values):
        distance = block if wanted == -np.inf else np.abs(block - wanted)
        distance = np.where(np.isfinite(distance), distance, np.inf)
        nearest.append((distance.min(), rows.start + int(distance.argmin())))
    least, place = min(nearest)
    return place if least < np.inf else None


def _thinned(values: np.ndarray) -> np.ndarray:
    step = -(-len(values) // _MOST_RANKED)
    return np.concatenate([block[::step].copy() for _, block in in_blocks(values)])


def _percentiles(values: FloatArray, kept: BoolArray | bool, *percents: float) -> list[float]:
    values = _thinned(values)
    finite = values[np.isfinite(values) & kept]
    if not len(finite):
        return [np.nan] * len(percents)
    return np.percentile(finite, percents, overwrite_input=True).tolist()


def _slice(result: FitResult, voxels: Voxels) -> Slice:
    """The slice across the first two axes with the most fits, and the central one among equals."""
    fitted = voxels.image(result.status, Status.NO_DATA) != Status.NO_DATA.value
    counts = np.ravel(fitted.sum(axis=(0, 1)))
    fullest = np.flatnonzero(counts == counts.max())
    at = np.unravel_index(fullest[len(fullest) // 2], voxels.shape[2:] or (1,))
    plane = (slice(None), slice(None), *at[: len(voxels.shape) - 2])
    seen = ~np.isnan(voxels.image(result.status)[plane])
    i, j = np.nonzero(seen if seen.any() else ~seen)
    box = (slice(i.min(), i.max() + 1), slice(j.min(), j.max() + 1))

    def cut(values: np.ndarray) -> FloatArray:
        return voxels.image(values)[plane][box].astype(float)

    width, height = (1, 1) if voxels.header is None else np.abs(voxels.header["pixdim"][1:3])
    return Slice(
        f"slice {', '.join(map(str, at))}" if len(counts) > 1 else "the only slice",
        (int(i.min()), int(j.min())),
        float(height / width) if width > 0 and height > 0 else 1.0,
        {name: cut(values) for name, values in result.params.items()},
        cut(result.r2),
        cut(result.status),
    )

"""The x and y of a confidence grid, which must be evenly spaced and the same for all subjects."""

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.formats.grid_rows import GridRows

# Of a step. It lets a spacing of 10/3 mm be written as 3.33, 6.67, 10.
_TOLERANCE = 0.02
_DECIMALS = 4


def even_axis(values: FloatArray, name: str, rows: GridRows) -> tuple[FloatArray, IntArray]:
    """The distinct values, once known to be evenly spaced, and each row's index in them."""
    points, first, index, counts = np.unique(
        values.round(_DECIMALS) + 0.0, return_index=True, return_inverse=True, return_counts=True
    )
    if len(points) < 2:
        raise InputError(
            f"{rows.place(0)}: {name} is {points[0]:g} in this row and all others. "
            "A grid needs at least two values of x and of y."
        )
    gaps = np.diff(points)
    weights = np.minimum(counts[:-1], counts[1:])
    step = np.quantile(gaps, 0.5, weights=weights, method="inverted_cdf")
    for gap in np.flatnonzero(np.abs(gaps - step) > _TOLERANCE * step)[:1]:
        odd, other = (gap, gap + 1) if counts[gap] < counts[gap + 1] else (gap + 1, gap)
        row = first[odd]
        raise InputError(
            f"{rows.place(row)}: uneven spacing. Subject {rows.subject[row]!r} has {name} = "
            f"{points[odd]:g}, {gaps[gap]:g} mm from {points[other]:g}, where most cells are "
            f"{step:g} mm apart. Put all subjects on one even grid."
        )
    return points, index


def check_own_spacing(
    points: FloatArray, index: IntArray, subject: IntArray, name: str, rows: GridRows
) -> None:
    """Grids that interleave look even together, but leave the probe no neighbour to move to."""
    has = np.zeros((subject.max() + 1, len(points)), bool)
    has[subject, index] = True
    apart = (has.sum(axis=1) > 2) & ~(has[:, 1:] & has[:, :-1]).any(axis=1)
    for one in np.flatnonzero(apart)[:1]:
        first, second = np.flatnonzero(has[one])[:2]
        row = int(np.argmax((subject == one) & (index == second)))
        raise InputError(
            f"{rows.place(row)}: uneven spacing. Subject {rows.subject[row]!r} has {name} = "
            f"{points[first]:g}, {points[second]:g}, ..., and subject "
            f"{rows.subject[np.argmax(index == first + 1)]!r} has {points[first + 1]:g} between "
            "them. Give all subjects the same origin and spacing."
        )


def joined_axis(first: FloatArray, second: FloatArray, name: str, label: str) -> FloatArray:
    """The shortest axis that holds both. `label` names the second in an error."""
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

"""Finds starts for a curve by matching it against a table of simulated curves.

The table spreads the nonlinear parameters over their ranges. At each entry the linear parameters
are solved exactly, and the best entries of separate valleys become the starts.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.compiling import inner
from qsteer.models.kernel_call import Kernel, call
from qsteer.solver.levenberg_marquardt import Curve
from qsteer.solver.linear_algebra import back_substitute, copy, dot, orthonormalise
from qsteer.solver.ranges import extent_of, place
from qsteer.solver.roles import Roles

_MOST_TABLE_VALUES = 2**24


class Table(NamedTuple):
    """C entries, each with b basis curves: one per linear parameter, then the nonlinear part."""

    roles: Roles
    linear: IntArray  # (b − 1,): which parameters
    shares: FloatArray  # (C, k): how far through its range each nonlinear parameter is
    neighbours: IntArray
    theta: FloatArray  # (C, k)
    basis: FloatArray  # (C, b, m), orthonormal
    triangle: FloatArray  # (C, b, b)
    coefficients: FloatArray  # (C, b): those that match the last curve best
    misfit: FloatArray  # (C,)
    vector: FloatArray  # (m + b,), scratch

    @staticmethod
    def sized(roles: Roles, sought: BoolArray, m: int) -> "Table":
        """An empty table for finding the `sought` parameters."""
        linear, spread = np.flatnonzero(sought & roles.linear), sought & ~roles.linear
        b, dimensions = len(linear) + 1, int(spread.sum())
        count = min(2 ** (4 + 2 * dimensions) * (8 if roles.periodic else 1), 4096)
        count = max(64, min(count, _MOST_TABLE_VALUES // (b * m))) if dimensions else 1
        shares = np.zeros((count, len(sought)))
        shares[:, spread], neighbours = _even_points(count, dimensions)
        return Table(
            roles,
            linear,
            shares,
            neighbours,
            np.zeros_like(shares),
            np.zeros((count, b, m)),
            np.zeros((count, b, b)),
            np.zeros((count, b)),
            np.zeros(count),
            np.zeros(m + b),
        )


@cache
def _even_points(count: int, dimensions: int) -> tuple[FloatArray, IntArray]:
    """A Kronecker sequence on the unit cube, and the points nearest to each."""
    golden = 2.0
    for _ in range(60):
        golden = (1 + golden) ** (1 / (dimensions + 1))
    points = (0.5 + np.arange(count)[:, None] / golden ** np.arange(1, dimensions + 1)) % 1
    nearest = min(2 * dimensions + 2, count - 1)
    neighbours = np.empty((count, nearest + 1), np.intp)
    for first in range(0, count, 256):
        distance = (points**2).sum(axis=1) - 2 * points[first : first + 256] @ points.T
        neighbours[first : first + 256] = np.argpartition(distance, nearest)[:, : nearest + 1]
    return points, neighbours


@inner
def fill(table: Table, jacobian: Kernel, x: FloatArray, curve: Curve, rows: FloatArray) -> None:
    """Simulates the entries at the curve's x, weights and bounds. Its y plays no part."""
    extent, weight, last = extent_of(x, curve.weight), curve.weight, len(table.linear)
    for entry in range(len(table.theta)):
        theta, basis = table.theta[entry], table.basis[entry]
        for j in range(len(theta)):
            low, high = curve.low[j], curve.high[j]
            theta[j] = (
                place(table.shares[entry, j], j, table.roles, extent, low, high)
                if low < high
                else low
            )
        for j in table.linear:
            theta[j] = 0.0
        call(jacobian, theta, curve.y, rows)
        for b in range(last + 1):
            row = rows[1 + table.linear[b] if b < last else 0]
            for i in range(len(row)):
                basis[b, i] = row[i] * weight[i] if weight[i] > 0.0 else 0.0
        orthonormalise(basis, table.triangle[entry], 1e-7)


@inner
def _match(table: Table, curve: Curve, entry: int, y: FloatArray) -> float:
    """Solves one entry's coefficients inside the bounds. Returns its sum of squares less y's."""
    triangle, found = table.triangle[entry], table.coefficients[entry]
    overlap, last, theta = table.vector[len(y) :], len(table.linear), table.theta[entry]
    for b in range(last + 1):
        overlap[b] = dot(table.basis[entry, b], y)
    # The nonlinear part has a gain of 1, unless its parameters can scale it, as E does in g(x)/E.
    least, most, scalable = 0.0, np.inf, False
    for j in range(len(theta)):
        power = table.roles.y_power[j]
        if power != 0.0:
            ends = curve.low[j] / theta[j], curve.high[j] / theta[j]
            ends = max(min(ends), 0.0) ** (1 / power), max(ends) ** (1 / power)
            least, most, scalable = max(least, min(ends)), min(most, max(ends)), True
    gain = overlap[last] / triangle[last, last]
    found[last] = min(max(gain if gain > 0.0 else 1.0, least), most) if scalable else 1.0
    for b in range(last):
        found[b] = overlap[b] - triangle[b, last] * found[last]
    back_substitute(triangle, found, last)
    clipped = False
    for b in range(last):
        j = table.linear[b]
        clipped |= not curve.low[j] <= found[b] <= curve.high[j]
        found[b] = min(max(found[b], curve.low[j]), curve.high[j])
    misfit = 0.0
    for b in range(last + 1):
        left = overlap[b]
        for later in range(b, last + 1):
            left -= triangle[b, later] * found[later]
        misfit += left**2 - overlap[b] ** 2
        overlap[b] = left
    # After clipping, the other coefficients can win some of the loss back, one at a time.
    for turn in range(2 * last if clipped else 0):
        b = turn % last
        j, along, length = table.linear[b], 0.0, 1e-300
        for earlier in range(b + 1):
            along += triangle[earlier, b] * overlap[earlier]
            length += triangle[earlier, b] ** 2
        change = min(max(found[b] + along / length, curve.low[j]), curve.high[j]) - found[b]
        found[b] += change
        misfit -= change * (2.0 * along - change * length)
        for earlier in range(b + 1):
            overlap[earlier] -= triangle[earlier, b] * change
    return misfit if misfit < np.inf else np.inf


@inner
def find_starts(table: Table, curve: Curve, starts: FloatArray) -> int:
    """Fills `starts` with the bottoms of the deepest valleys, best first. Returns how many."""
    y, misfit = table.vector[: len(curve.y)], table.misfit
    for i in range(len(y)):
        y[i] = curve.y[i] * curve.weight[i]
    for entry in range(len(misfit)):
        misfit[entry] = _match(table, curve, entry, y)
    above = -np.inf
    for count in range(len(starts)):
        best, lowest = -1, np.inf
        for entry in range(len(misfit)):
            if above < misfit[entry] < lowest and _is_bottom(table, entry):
                best, lowest = entry, misfit[entry]
        if best < 0:
            return count
        above, start = lowest, starts[count]
        copy(table.theta[best], start)
        for j in range(len(start)):
            start[j] *= table.coefficients[best, -1] ** table.roles.y_power[j]
        for b in range(len(table.linear)):
            start[table.linear[b]] = table.coefficients[best, b]
        for j in range(len(start)):
            start[j] = min(max(start[j], curve.low[j]), curve.high[j])
    return len(starts)


@inner
def _is_bottom(table: Table, entry: int) -> bool:
    lowest = table.misfit[entry]
    for other in table.neighbours[entry]:
        lowest = min(lowest, table.misfit[other])
    return lowest == table.misfit[entry]

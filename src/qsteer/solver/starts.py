"""Finds starts for curves by matching them against a table of simulated curves.

The table spreads the nonlinear parameters over their ranges, and each lane covers its own eighth of
that space. At each entry the linear parameters are solved exactly. A curve's starts are the best
entries of the eight parts. The table is never stored: each entry meets many curves as it is made.
"""

import math
from typing import NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.compiling import inner, outer
from qsteer.models.kernel_call import Kernel, call
from qsteer.models.lanes import (
    WIDTH,
    LaneArray,
    Lanes,
    any_lane,
    by_lane,
    lane_array,
    repeated,
    where,
)
from qsteer.models.vector_math import exp, log
from qsteer.solver.batch import Batch, Curves, empty_curves, load, row_of
from qsteer.solver.linear_algebra import kronecker_strides, orthonormalise
from qsteer.solver.ranges import FIRST, LAST, NYQUIST, frequencies, measure_extent, place
from qsteer.solver.roles import Roles

_CURVES_PER_TABLE = 512
_AT_ONCE = 4
# Neighbouring points are summed into this many bins, unless that would hide an oscillation.
_BINS, _MOST_ENTRIES = 40, 2**15
_ENTRIES = (WIDTH, 64, 256, 768, 2048)  # by the number of parameters that are spread


class Plan(NamedTuple):
    """How the table treats each parameter."""

    roles: Roles
    linear: IntArray  # those solved for, with the phases of their sinusoids
    spread: IntArray
    strides: FloatArray  # of a Kronecker sequence over the spread ones
    binned: bool
    aliases: bool = False  # whether bounds past Nyquist's frequency are searched

    @staticmethod
    def of(roles: Roles, free: BoolArray, binned: bool) -> "Plan":
        phase = (roles.amplitude >= 0) & free[roles.amplitude]
        linear = free & (roles.linear | phase)
        spread = np.flatnonzero(free & ~linear & ~roles.gain)
        # Frequencies need the finest cover, which the first stride gives.
        spread = spread[np.argsort(roles.radians[spread] == 0, kind="stable")]
        return Plan(roles, np.flatnonzero(linear), spread, kronecker_strides(len(spread)), binned)


class _Entry(NamedTuple):
    """An entry in each lane, with b basis curves: one per linear parameter, then all the rest."""

    theta: LaneArray  # (k,)
    basis: LaneArray  # (b, bins), orthonormal
    triangle: LaneArray  # (b, b)
    lengths: LaneArray  # (b,)
    limits: LaneArray  # (2,): on the factor by which the rest can be scaled
    found: LaneArray  # (b,): the coefficients of the last match


@outer
def find_starts(
    jacobian: Kernel,
    batch: Batch,
    rows: IntArray,
    plan: Plan,
    shared: bool,
    effort: int,
    starts: FloatArray,
) -> None:
    """Fills `starts` (len(rows), s, k), best first. More `effort` makes a larger, wider table.

    If `shared`, the curves have the same x, weights and bounds, and their gaps are bridged.
    """
    k, m, b = starts.shape[2], batch.y.shape[1], len(plan.linear) + 1
    curves, slopes = empty_curves(jacobian, batch), lane_array((2, 1 + k, m))
    size = min(_CURVES_PER_TABLE if shared else 1, len(rows))
    best, overlaps = lane_array((size, 1 + k)), lane_array((_AT_ONCE, b))
    extents, weight = np.zeros((batch.x.shape[1] // m, NYQUIST + 1)), np.zeros((1, m))[0]
    for first in range(0, len(rows), size):
        group = rows[first : first + size]
        for lane in range(WIDTH):
            load(jacobian, batch, group[0], curves, lane)
        for i in range(m):
            given = row_of(batch.weight, group[0])[i]
            weight[i] = given if given > 0 and (shared or abs(batch.y[group[0], i]) < np.inf) else 0
        for p in range(len(extents)):
            measure_extent(row_of(batch.x, group[0])[p * m : (p + 1) * m], weight, extents[p])
        if plan.aliases:
            extents[0, NYQUIST] = np.inf
        entries, bins = _table_size(plan, curves, extents, m, effort)
        vectors, y = lane_array((3, max(k, b, 2))), np.zeros((len(group) + _AT_ONCE, bins + 1))
        basis, triangle = lane_array((b, bins)), lane_array((b + 1, max(b, 2)))
        entry = _Entry(vectors[0, :k], basis, triangle, vectors[1, :b], triangle[b], vectors[2, :b])
        for index, row in enumerate(group):
            _bin_curve(batch.y[row], weight, y[index])
            best[index, 0] = np.inf
        for number in range(0, entries, WIDTH):
            _place_entry(plan, curves, extents, number // WIDTH, effort, entry.theta)
            _simulate(jacobian, plan, curves, weight, slopes, entry)
            for index in range(0, len(group), _AT_ONCE):
                _project(entry.basis, y[index : index + _AT_ONCE], overlaps)
                for each in range(index, min(index + _AT_ONCE, len(group))):
                    _match(plan, curves, entry, overlaps[each - index], y[each, bins], best[each])
        for index in range(len(group)):
            _write_starts(plan, curves, by_lane(best[index]), starts[first + index])


@inner
def _table_size(
    plan: Plan, curves: Curves, extents: FloatArray, m: int, effort: int
) -> tuple[int, int]:
    """The numbers of entries and of bins."""
    entries, cycles, fastest = _ENTRIES[min(len(plan.spread), len(_ENTRIES) - 1)], 0.0, 0.0
    span = (extents[0, LAST] - extents[0, FIRST]) / (2 * np.pi)
    for j in plan.spread:
        if plan.roles.radians[j] > 0.0:
            low, high = by_lane(curves.low)[j, 0], by_lane(curves.high)[j, 0]
            slow, fast = frequencies(j, plan.roles, extents, max(low, 0.0), max(high, -low))
            cycles, fastest = max(cycles, (fast - slow) * span), max(fastest, fast * span)
    entries = max(entries, int(min(cycles, 1e5) * (4 if len(plan.spread) == 1 else 8)))
    bins = max(_BINS, int(min(6 * fastest, m))) if plan.binned else m
    bins = m if plan.roles.oscillates and not fastest else bins
    entries = min(int(entries * 4.0**effort), max(entries, _MOST_ENTRIES))
    return entries if len(plan.spread) else WIDTH, min(bins, m)


@inner
def _bin_curve(y: FloatArray, weight: FloatArray, binned: FloatArray) -> None:
    """Sums weighted points into bins, bridging gaps. The length of the result comes last."""
    m, bins, before, after, squares = len(y), len(binned) - 1, -1, -1, 0.0
    for index in range(bins):
        first, last, total = index * m // bins, (index + 1) * m // bins, 0.0
        for i in range(first, last):
            value = y[i]
            if abs(value) < np.inf:
                before = i
            else:
                after = max(after, i)
                while after < m and not abs(y[after]) < np.inf:
                    after += 1
                left, right = before if before >= 0 else after, after if after < m else before
                share = (i - left) / (right - left) if right > left else 0.0
                value = y[left] + share * (y[right] - y[left]) if 0 <= left < m else 0.0
            total += value * weight[i]
        binned[index] = total / math.sqrt(last - first)
        squares += binned[index] * binned[index]
    binned[bins] = math.sqrt(squares)


@inner
def _place_entry(
    plan: Plan, curves: Curves, extents: FloatArray, number: int, effort: int, theta: LaneArray
) -> None:
    values, low, high = by_lane(theta), by_lane(curves.low), by_lane(curves.high)
    for j in range(len(theta)):
        theta[j] = min(max(where(curves.high[j] > 0.0, 1.0, -1.0), curves.low[j]), curves.high[j])
    for rank, j in enumerate(plan.spread):
        for lane in range(WIDTH if low[j, 0] < high[j, 0] else 0):
            share = 0.5 + 0.37 * effort + (number + 0.618 * lane * (rank + 1)) * plan.strides[rank]
            share -= math.floor(share)
            for bit in range(rank, 3, len(plan.spread)):
                share = (share + (lane >> bit & 1)) / 2
            reach = 10.0 ** max(effort - 1, 0)
            values[j, lane] = place(share, j, plan.roles, extents, low[j, 0], high[j, 0], reach)


@inner
def _simulate(
    jacobian: Kernel,
    plan: Plan,
    curves: Curves,
    weight: FloatArray,
    slopes: LaneArray,
    entry: _Entry,
) -> None:
    """Makes the entry's basis, and finds how far its nonlinear parameters can scale the curve."""
    roles, theta, m, bins = plan.roles, entry.theta, len(weight), entry.basis.shape[1]
    phases = False
    for j in plan.linear:
        theta[j], phases = 0.0, phases or roles.amplitude[j] >= 0
    call(jacobian, theta, theta, slopes[0])
    if phases:
        for j in plan.linear:
            theta[j] = 1.0 if roles.linear[j] else 0.0
        call(jacobian, theta, theta, slopes[1])
    for b in range(len(entry.basis)):
        j = plan.linear[b] if b < len(plan.linear) else -1
        row = slopes[int(j >= 0 and not roles.linear[j]), 1 + j]
        for index in range(bins):
            first, last, total = index * m // bins, (index + 1) * m // bins, repeated(0.0)
            for i in range(first, last):
                total += row[i] * weight[i] if weight[i] > 0.0 else repeated(0.0)
            entry.basis[b, index] = total * (1.0 / math.sqrt(last - first))
    orthonormalise(entry.basis, entry.triangle, entry.lengths, 1e-7)
    least, most, scalable = repeated(-np.inf), repeated(np.inf), False
    for j in range(len(theta)):
        if roles.y_power[j] != 0.0 and not _is_solved(plan, j):
            a, z = curves.low[j] / theta[j], curves.high[j] / theta[j]
            a, z, scalable = min(a, z), max(a, z), True
            if not (roles.gain[j] and roles.y_power[j] > 0.0):
                a, z = _raised(max(a, 0.0), 1 / roles.y_power[j]), _raised(z, 1 / roles.y_power[j])
            least, most = max(least, min(a, z)), min(most, max(a, z))
    entry.limits[0], entry.limits[1] = where(scalable, least, 1.0), where(scalable, most, 1.0)


@inner
def _is_solved(plan: Plan, j: int) -> bool:
    solved = False
    for each in plan.linear:
        solved |= each == j
    return solved


@inner
def _raised(base: Lanes, power: float) -> Lanes:
    if power == 1.0:
        return base
    return 1.0 / base if power == -1.0 else exp(power * log(base))


@inner
def _project(basis: LaneArray, y: FloatArray, overlaps: LaneArray) -> None:
    """The products of each basis curve with four curves."""
    y0, y1, y2, y3 = y[0], y[1], y[2], y[3]
    for b in range(0, len(basis), 2):
        other = min(b + 1, len(basis) - 1)
        u, v = basis[b], basis[other]
        u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = repeated(0.0)
        for i in range(len(u)):
            u0, u1, u2, u3 = (
                u0 + u[i] * y0[i],
                u1 + u[i] * y1[i],
                u2 + u[i] * y2[i],
                u3 + u[i] * y3[i],
            )
            v0, v1, v2, v3 = (
                v0 + v[i] * y0[i],
                v1 + v[i] * y1[i],
                v2 + v[i] * y2[i],
                v3 + v[i] * y3[i],
            )
        overlaps[0, b], overlaps[1, b], overlaps[2, b], overlaps[3, b] = u0, u1, u2, u3
        overlaps[0, other], overlaps[1, other] = v0, v1
        overlaps[2, other], overlaps[3, other] = v2, v3


@inner
def _match(
    plan: Plan, curves: Curves, entry: _Entry, overlap: LaneArray, size: float, best: LaneArray
) -> None:
    """Solves the entry's coefficients inside the bounds, and keeps it where it is the lane's best.

    `best` holds the misfit, less the curve's own sum of squares, and then the parameters.
    """
    roles, triangle, found, last = plan.roles, entry.triangle, entry.found, len(plan.linear)
    misfit = repeated(0.0)
    for b in range(last + 1):
        misfit -= overlap[b] * overlap[b]
    if not any_lane(misfit < best[0]):
        return
    own, typical = triangle[last, last] > 0.0, size / entry.lengths[last]
    gain = where(own, overlap[last] * triangle[last, last], typical)
    gain = min(max(gain, entry.limits[0]), entry.limits[1])
    gain = where(
        gain == 0.0, math.copysign(1e-6, entry.limits[1] + entry.limits[0]) * typical, gain
    )
    gain = found[last] = where(abs(gain) < np.inf, gain, 1.0)
    left = overlap[last] - where(own, gain / triangle[last, last], 0.0)
    misfit += left * left
    for b in range(last - 1, -1, -1):
        j, left = plan.linear[b], overlap[b]
        for later in range(b + 1, last + 1):
            left -= triangle[b, later] * found[later]
        # A linear parameter inside the common factor is scaled with it.
        unit = gain if roles.y_power[j] == 0.0 else repeated(1.0)
        a, z, wanted = curves.low[j] * unit, curves.high[j] * unit, left * triangle[b, b]
        found[b] = wanted if _in_sinusoid(plan, j) else min(max(wanted, min(a, z)), max(a, z))
        left = where(triangle[b, b] > 0.0, (wanted - found[b]) / triangle[b, b], 0.0)
        misfit += left * left
    better = misfit < best[0]
    if any_lane(better):
        best[0] = where(better, misfit, best[0])
        for j in range(len(entry.theta)):
            power = roles.y_power[j]
            value = entry.theta[j] * _raised(gain, power) if power != 0.0 else entry.theta[j]
            best[1 + j] = where(better, value, best[1 + j])
        for b, j in enumerate(plan.linear):
            inside = roles.y_power[j if roles.linear[j] else roles.amplitude[j]] == 0.0
            best[1 + j] = where(better, found[b] / gain if inside else found[b], best[1 + j])


@inner
def _in_sinusoid(plan: Plan, j: int) -> bool:
    paired = False
    for each in plan.linear if plan.roles.oscillates else plan.linear[:0]:
        paired |= plan.roles.amplitude[each] >= 0 and (each == j or plan.roles.amplitude[each] == j)
    return paired


@inner
def _write_starts(plan: Plan, curves: Curves, best: FloatArray, starts: FloatArray) -> None:
    low, high = by_lane(curves.low), by_lane(curves.high)
    for start in starts:
        lane = 0
        for other in range(WIDTH):
            lane = other if best[0, other] < best[0, lane] else lane
        for j in range(len(start)):
            start[j] = best[1 + j, lane] if best[0, lane] < np.inf else np.nan
        best[0, lane] = np.inf
        for j in plan.linear:
            i = plan.roles.amplitude[j]
            if i >= 0:
                start[i], start[j] = _polar(
                    start[i], start[j], low[i, 0], high[i, 0], low[j, 0], high[j, 0]
                )


@inner
def _polar(
    cosine: float, sine: float, least: float, most: float, first: float, last: float
) -> tuple[float, float]:
    """A sinusoid's amplitude and phase, in the form that lies nearest to their bounds."""
    size, middle = math.hypot(cosine, sine), min(max(0.0, first + np.pi), last - np.pi)
    middle = middle if last - first > 2 * np.pi else (first + last) / 2
    lowest, found = np.inf, (size, 0.0)
    for sign in (1.0, -1.0):
        phase = math.atan2(sign * sine, sign * cosine)
        phase -= 2 * np.pi * np.rint((phase - middle) / (2 * np.pi))
        amplitude = sign * size
        miss = max(least - amplitude, amplitude - most, 0.0) + size * max(
            first - phase, phase - last, 0.0
        )
        if miss < lowest:
            lowest, found = miss, (amplitude, phase)
    return found

"""Matches curves against an entry of the table of starts, and keeps each lane's best."""

import math

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner
from qsteer.models.lanes import (
    WIDTH,
    LaneArray,
    any_lane,
    by_lane,
    repeated,
    where,
)
from qsteer.solver.batch import Curves
from qsteer.solver.start_table import Entry, Plan, raised


@inner
def bin_curve(y: FloatArray, weight: FloatArray, offset: float, binned: FloatArray) -> None:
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
            total += (value - offset) * weight[i]
        binned[index] = total / math.sqrt(last - first)
        squares += binned[index] * binned[index]
    binned[bins] = math.sqrt(squares)


@inner
def project(basis: LaneArray, y: FloatArray, overlaps: LaneArray) -> None:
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
def match(
    plan: Plan, curves: Curves, entry: Entry, overlap: LaneArray, size: float, best: LaneArray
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
            value = entry.theta[j] * raised(gain, power) if power != 0.0 else entry.theta[j]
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
def write_starts(plan: Plan, curves: Curves, best: FloatArray, starts: FloatArray) -> None:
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

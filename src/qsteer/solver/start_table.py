"""The entries of the table of starts: where they lie, and the curves that they can make."""

import math
from typing import NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.compiling import inner
from qsteer.models.kernel_call import Kernel, call
from qsteer.models.lanes import (
    WIDTH,
    LaneArray,
    Lanes,
    by_lane,
    repeated,
    where,
)
from qsteer.models.vector_math import exp, log
from qsteer.solver.batch import Curves
from qsteer.solver.linear_algebra import kronecker_strides, orthonormalise
from qsteer.solver.ranges import FIRST, LAST, frequencies, is_remote, place
from qsteer.solver.roles import Roles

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


class Entry(NamedTuple):
    """An entry in each lane, with b basis curves: one per linear parameter, then all the rest."""

    theta: LaneArray  # (k,)
    basis: LaneArray  # (b, bins), orthonormal
    triangle: LaneArray  # (b, b)
    lengths: LaneArray  # (b,)
    limits: LaneArray  # (2,): on the factor by which the rest can be scaled
    found: LaneArray  # (b,): the coefficients of the last match


@inner
def table_size(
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
        elif is_remote(j, plan.roles, extents):
            entries = min(2 * entries, 2 * _ENTRIES[-1])
    entries = max(entries, int(min(cycles, 1e5) * (4 if len(plan.spread) == 1 else 8)))
    bins = max(_BINS, int(min(6 * fastest, m))) if plan.binned else m
    bins = m if plan.roles.oscillates and not fastest else bins
    entries = min(int(entries * 4.0**effort), max(entries, _MOST_ENTRIES))
    return entries if len(plan.spread) else WIDTH, min(bins, m)


@inner
def place_entry(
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
def simulate(
    jacobian: Kernel,
    plan: Plan,
    curves: Curves,
    weight: FloatArray,
    slopes: LaneArray,
    entry: Entry,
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
        offset = roles.offset if j < 0 else 0.0
        for index in range(bins):
            first, last, total = index * m // bins, (index + 1) * m // bins, repeated(0.0)
            for i in range(first, last):
                total += (row[i] - offset) * weight[i] if weight[i] > 0.0 else repeated(0.0)
            entry.basis[b, index] = total * (1.0 / math.sqrt(last - first))
    orthonormalise(entry.basis, entry.triangle, entry.lengths, 1e-7, curves.folded)
    least, most, scalable = repeated(-np.inf), repeated(np.inf), False
    for j in range(len(theta)):
        if roles.y_power[j] != 0.0 and not _is_solved(plan, j):
            a, z = curves.low[j] / theta[j], curves.high[j] / theta[j]
            a, z, scalable = min(a, z), max(a, z), True
            if not (roles.gain[j] and roles.y_power[j] > 0.0):
                a, z = raised(max(a, 0.0), 1 / roles.y_power[j]), raised(z, 1 / roles.y_power[j])
            least, most = max(least, min(a, z)), min(most, max(a, z))
    entry.limits[0], entry.limits[1] = where(scalable, least, 1.0), where(scalable, most, 1.0)


@inner
def _is_solved(plan: Plan, j: int) -> bool:
    solved = False
    for each in plan.linear:
        solved |= each == j
    return solved


@inner
def raised(base: Lanes, power: float) -> Lanes:
    if power == 1.0:
        return base
    return 1.0 / base if power == -1.0 else exp(power * log(base))

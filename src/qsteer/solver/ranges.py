"""Where to look for a nonlinear parameter, given its role, its bounds and the range of x."""

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner
from qsteer.models.vector_math import exp, log
from qsteer.solver.roles import Roles

# The columns of a predictor's extent: its ends, the shortest and longest lengths that it shows,
# the usual gap between points, and the frequency above which each has a twin.
FIRST, LAST, FINEST, WIDEST, USUAL, NYQUIST = range(6)
_NEGATIVE_SHARE, _INSIDE_SHARE = 0.3, 0.3
# A bound on a frequency is taken at its word up to this many cycles in the record.
_MOST_CYCLES = 5000


@inner
def measure_extent(x: FloatArray, weight: FloatArray, extent: FloatArray) -> None:
    first, last, nearest, count = np.inf, -np.inf, np.inf, 0
    for i in range(len(x)):
        if weight[i] > 0.0:
            first, last, count = min(first, x[i]), max(last, x[i]), count + 1
            nearest = min(nearest, abs(x[i])) if x[i] != 0.0 else nearest
    spacing, widest = (last - first) / (len(x) - 1), max(abs(first), abs(last))
    # Points spaced logarithmically resolve far less than their mean spacing.
    finest = min((last - first) / (count - 1), nearest if first >= 0.0 else np.inf)
    if not last > first:
        finest, widest = (1e-2 * widest, 1e3 * widest) if widest > 0.0 else (1.0, 1.0)
    extent[FIRST], extent[LAST], extent[FINEST], extent[WIDEST] = first, last, finest, widest
    even, logs, gaps = last > first, 0.0, 0
    for i in range(1, len(x)):
        even &= abs(x[i] - x[i - 1] - spacing) < 0.05 * spacing
        if x[i] > x[i - 1]:
            logs, gaps = logs + log(x[i] - x[i - 1]), gaps + 1
    extent[USUAL] = exp(logs / gaps) if gaps else finest
    extent[NYQUIST] = np.pi / spacing if even else np.inf


@inner
def frequencies(
    j: int, roles: Roles, extents: FloatArray, low: float, high: float
) -> tuple[float, float]:
    """The range to search, in radians per unit of x, for a frequency or period of 0 or more."""
    extent, slow, fast = extents[0], roles.radians[j] * low, roles.radians[j] * high
    if roles.x_power[0, j] > 0.0:
        slow, fast = roles.radians[j] / high, roles.radians[j] / low
    span = extent[LAST] - extent[FIRST]
    natural = np.pi / max(min(extent[FINEST], extent[USUAL]), 1e-5 * span)
    # On even points, every frequency past Nyquist's has a twin below it.
    fast = min(fast, 0.99 * extent[NYQUIST]) if slow < 0.25 * extent[NYQUIST] else fast
    if fast > max(10.0 * max(natural, slow), 2 * np.pi * _MOST_CYCLES / span):
        fast = max(natural, 3.0 * slow)
    return max(slow, min(0.3 / span, 0.1 * fast)), fast


@inner
def is_remote(j: int, roles: Roles, extents: FloatArray) -> bool:
    """Whether it is a length or rate in a record far from the origin, as a melting point is."""
    far = 0.5 * extents[0, LAST] < extents[0, FIRST] < extents[0, LAST]
    return bool(far and abs(roles.x_power[0, j]) == 1.0 and not _shifts(roles))


@inner
def _shifts(roles: Roles) -> bool:
    shifts = False
    for predictor in roles.position:
        shifts |= predictor == 0
    return shifts


@inner
def place(
    share: float, j: int, roles: Roles, extents: FloatArray, low: float, high: float, reach: float
) -> float:
    """The value of parameter j that lies `share` of the way through the range worth searching.

    A `reach` above 1 widens every range that no bound limits.
    """
    extent = extents[max(roles.position[j], 0)]
    if roles.position[j] >= 0:
        margin = np.log10(reach) * (extent[LAST] - extent[FIRST])
        first, last = extent[FIRST] - margin, extent[LAST] + margin
        if low < last and high > first:
            return float(max(low, first) + share * (min(high, last) - max(low, first)))
    if roles.angle[j]:
        low = max(low, min(high - 2 * np.pi, -np.pi))
        return float(low + share * min(high - low, 2 * np.pi))
    low = 0.0 if roles.unsigned[j] and low < 0.0 and high >= -low else low
    negative = 0.0 if low >= 0.0 else 1.0 if high <= 0.0 else _NEGATIVE_SHARE
    if share < negative:
        return -_magnitude(1 - share / negative, j, roles, extents, max(-high, 0.0), -low, reach)
    share = (share - negative) / (1 - negative)
    return _magnitude(share, j, roles, extents, max(low, 0.0), high, reach)


@inner
def _magnitude(
    share: float, j: int, roles: Roles, extents: FloatArray, low: float, high: float, reach: float
) -> float:
    if roles.radians[j] > 0.0:
        # An oscillation fits only within a cycle of the truth, so these go evenly by frequency.
        slow, fast = frequencies(j, roles, extents, low, high)
        frequency = (slow + share * (fast - slow)) / roles.radians[j]
        return float(frequency if roles.x_power[0, j] < 0.0 else 1.0 / frequency)
    least, most, has_unit, unknown = 1.0, 1.0, False, False
    first, last, power = extents[0, FIRST], extents[0, LAST], roles.x_power[0, j]
    remote = is_remote(j, roles, extents)
    if remote and share < _INSIDE_SHARE:  # It may be a place inside the record.
        inside = (first + share / _INSIDE_SHARE * (last - first)) ** power
        if low <= inside <= high:
            return float(inside)
    for p in range(len(extents)):
        own = roles.x_power[p, j]
        unknown |= np.isnan(own)
        if abs(own) > 0.0:
            # Where the model shifts with x, the distance from the origin means nothing.
            widest = (
                last - first if _shifts(roles) and not p and last > first else extents[p, WIDEST]
            )
            fine, wide = (extents[p, FINEST] / 3.0) ** own, (3.0 * widest) ** own
            least, most, has_unit = least * min(fine, wide), most * max(fine, wide), True
    if not has_unit:
        wide = max(10.0 * extents[0, WIDEST], 1.0 / extents[0, FINEST], 10.0)
        least, most = (1.0 / wide, wide) if unknown else (0.1, 6.0)
    if remote:  # Or it may be as large as a transition that is sharp for its place needs.
        sharpness = 100.0 * last / (last - first)
        least, most = (least, most * sharpness) if power > 0.0 else (least / sharpness, most)
    least, most = least / reach, most * reach
    # A bound near the natural range is taken at its word; one far beyond it says nothing.
    top = high if high <= 30.0 * max(most, low) else max(most, 30.0 * low)
    bottom = max(low, min(least, top / 30.0))
    if not has_unit and not unknown and top == high and top <= most:
        return low + share * (top - low)
    return float(bottom * (top / bottom) ** share)

"""Where to look for a nonlinear parameter, given its role, its bounds and the range of x."""

from typing import NamedTuple

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner
from qsteer.solver.roles import Roles


class Extent(NamedTuple):
    """The lengths that a curve's x can resolve."""

    first: float
    last: float
    finest: float
    widest: float


@inner
def extent_of(x: FloatArray, weight: FloatArray) -> Extent:
    first, last, nearest, count = np.inf, -np.inf, np.inf, 0
    for i in range(len(weight)):
        if weight[i] > 0.0:
            first, last, count = min(first, x[i]), max(last, x[i]), count + 1
            nearest = min(nearest, abs(x[i])) if x[i] != 0.0 else nearest
    if not last > first:
        return Extent(first, last, 1.0, 1.0)
    # Points spaced logarithmically resolve far less than their mean spacing.
    finest = min((last - first) / (count - 1), nearest if first >= 0.0 else np.inf)
    return Extent(first, last, finest, max(abs(first), abs(last)))


@inner
def place(share: float, j: int, roles: Roles, extent: Extent, low: float, high: float) -> float:
    """The value of parameter j that lies `share` of the way through the range worth searching."""
    if roles.position[j] and low < extent.last and high > extent.first:
        low, high = max(low, extent.first), min(high, extent.last)
        return low + share * (high - low)
    if roles.unsigned[j] and low < 0.0 and high >= -low:
        low = 0.0
    if high <= 0.0:
        return -_magnitude(1.0 - share, j, roles, extent, -high, -low)
    if low >= 0.0:
        return _magnitude(share, j, roles, extent, low, high)
    if share < 0.5:
        return -_magnitude(1.0 - 2.0 * share, j, roles, extent, 0.0, -low)
    return _magnitude(2.0 * share - 1.0, j, roles, extent, 0.0, high)


@inner
def _magnitude(
    share: float, j: int, roles: Roles, extent: Extent, low: float, high: float
) -> float:
    power = roles.x_power[j]
    if power == 0.0 or (np.isnan(power) and roles.periodic):
        least, most = 0.05, 5.0
    elif np.isnan(power):
        most = max(10.0 * extent.widest, 1.0 / extent.finest, 10.0)
        least = 1.0 / most
    else:
        ends = (extent.finest / np.pi) ** power, (3.0 * extent.widest) ** power
        least, most = min(ends), max(ends)
    # A bound near the natural range is taken at its word; one far beyond it says nothing.
    top = high if high <= 30.0 * max(most, low) else max(most, 30.0 * low)
    bottom = max(low, min(least, top / 30.0))
    if not abs(power) > 0.0 and (top == high or roles.periodic):
        return low + share * (top - low)
    if roles.periodic and abs(power) == 1.0 and share > 0.25:
        # Oscillations fit only within one cycle of the truth, so most go evenly by frequency.
        even = (share - 0.25) / 0.75
        return (bottom**-power + even * (top**-power - bottom**-power)) ** -power
    share = 4.0 * share if roles.periodic and abs(power) == 1.0 else share
    return bottom * (top / bottom) ** share

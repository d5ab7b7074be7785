"""A prior over unit coordinates, in which each parameter runs from 0 to 1 between its bounds."""

from typing import NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.models.compiling import inner
from qsteer.models.lanes import LaneArray, Lanes, any_lane, repeated
from qsteer.models.vector_math import exp

# That of a Gaussian a little wider than the unit interval, which stands in for it in proposals.
UNIT_PRECISION = 8.0
# At this squared distance, and 7 for each parameter, the narrowest Gaussian adds nothing.
_FAR = 25.0


class Prior(NamedTuple):
    """A uniform share and g Gaussians, cut off at the bounds."""

    logarithmic: BoolArray  # (k,): which coordinates run evenly in the logarithm
    uniform: float
    peaks: FloatArray  # (g,): each Gaussian's share times its highest density
    means: FloatArray  # (g, k)
    roots: FloatArray  # (g, k, k): lower triangles that make a deviation from the mean standard
    precision: FloatArray  # (k, k): of a Gaussian that covers it all

    @staticmethod
    def even(logarithmic: BoolArray) -> "Prior":
        k = len(logarithmic)
        nothing = np.zeros(0), np.zeros((0, k)), np.zeros((0, k, k))
        return Prior(logarithmic, 1.0, *nothing, UNIT_PRECISION * np.eye(k))

    def unit(self, theta: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
        """The coordinates of parameters; 0.5 for a fixed one."""
        with np.errstate(all="ignore"):
            even, low, high = (np.where(self.logarithmic, np.log(a), a) for a in (theta, low, high))
            return np.where(low < high, (even - low) / (high - low), 0.5 + 0 * theta)


@inner
def density(prior: Prior, unit: LaneArray) -> Lanes:
    total = repeated(prior.uniform)
    for g in range(len(prior.peaks)):
        squares = repeated(0.0)
        for j in range(len(unit)):
            standard = repeated(0.0)
            for i in range(j + 1):
                standard += prior.roots[g, j, i] * (unit[i] - prior.means[g, i])
            squares += standard * standard
        if any_lane(squares < _FAR + 7.0 * len(unit)):
            total += prior.peaks[g] * exp(-0.5 * squares)
    return total

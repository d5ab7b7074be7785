"""Confidence intervals over seeds."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


def readable(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return "unbounded" if math.isinf(value) else "–"
    return f"{value:,.0f}" if 999 <= abs(value) < 1e9 else f"{value:.{digits}g}"


class Estimate(NamedTuple):
    """A mean with its 95% confidence interval, whose ends are NaN for a single seed."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        mean, low, high = (readable(value, 3) for value in self)
        return mean if math.isnan(self.low) else f"{mean} [{low}, {high}]"

    def as_json(self) -> dict[str, float | None]:
        return {
            key: value if math.isfinite(value) else None for key, value in self._asdict().items()
        }


def mean_interval(values: ArrayLike) -> Estimate:
    """Student's t interval for the mean of one value per seed."""
    from scipy.special import stdtrit  # late, since most commands never need SciPy

    values = np.asarray(values, float)
    mean, count = float(values.mean()), len(values)
    half = stdtrit(count - 1, 0.975) * values.std(ddof=1) / count**0.5 if count > 1 else math.nan
    return Estimate(mean, mean - float(half), mean + float(half))


def positive_interval(values: ArrayLike) -> Estimate:
    """The same on a log scale, for errors and ratios: their geometric mean, with positive ends."""
    with np.errstate(over="ignore"):  # A zero among a few seeds leaves no upper end.
        return Estimate(*np.exp(mean_interval(np.log(np.maximum(values, 1e-300)))).tolist())

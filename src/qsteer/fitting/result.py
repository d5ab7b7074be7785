"""What fit() returns."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.fitting.problem import Predictors, Problem, predictor_rows
from qsteer.solver.least_squares import Quality
from qsteer.solver.status import Status

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# The walks minimise absolute errors, which under Gaussian noise spreads estimates this much more.
_ABSOLUTE_ERROR_SPREAD = math.sqrt(math.pi / 2)


class FitResult:
    """The fits of all curves. Every array has the shape of y without its last axis.

    Attributes:
        params: The estimates by name; NaN for a curve that has none.
        stderr: Their linearised standard errors. 0 if fixed, infinite if the data cannot tell.
        rss: The sum of squared residuals, each divided by its sigma if that was given.
        r2: The share of the curve's variation that the fit explains.
        status: A `Status` for each curve.
    """

    def __init__(self, problem: Problem, method: str, theta: FloatArray, quality: Quality) -> None:
        self.problem, self.method, self.theta, self._quality = problem, method, theta, quality
        self.params = self._by_name(theta)
        self.rss, self.r2, self.status = map(
            self._shaped, (quality.rss, quality.r2, quality.status)
        )

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{count} {status.name}" for status, count in self.status_counts().items()
        )
        return f"<FitResult of {self.problem.model.name!r} by {self.method}: {counts}>"

    @cached_property
    def stderr(self) -> dict[str, FloatArray]:
        return self._by_name(self._errors)

    def status_counts(self) -> dict[Status, int]:
        counts = np.bincount(self._quality.status)
        return {Status(status): int(count) for status, count in enumerate(counts) if count}

    def interval(self, level: float = 0.95) -> dict[str, tuple[FloatArray, FloatArray]]:
        """Each parameter's confidence interval, (low, high), cut off at its bounds."""
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise InputError(f"The level must lie between 0 and 1, as 0.95 does, not {level}.")
        freedom = np.inf if self.problem.known_noise else np.maximum(self._freedom, 1)[:, None]
        half, batch = stdtrit(freedom, (1 + level) / 2) * self._errors, self.problem.batch
        low, high = (
            self._by_name(np.clip(self.theta + side * half, batch.low, batch.high))
            for side in (-1, 1)
        )
        return {name: (low[name], high[name]) for name in self.params}

    def predict(self, x: Predictors) -> FloatArray:
        """The fitted curves (..., len(x))."""
        model, shape = self.problem.model, self.problem.shape
        rows = predictor_rows(model, x, shape, None)
        if len(rows) == 1:
            return model.values(rows[0], self.theta).reshape(*shape, -1)
        return np.reshape(list(map(model.values, rows, self.theta)), (*shape, -1))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each curve, in C order, with the columns of params.csv."""
        import pandas as pd

        names = np.array([status.name for status in Status])
        last = {
            "rss": self._quality.rss,
            "r2": self._quality.r2,
            "status": names[self._quality.status],
        }
        columns: dict[str, Any] = {"curve": np.arange(len(self.theta))}
        for j, name in enumerate(self.params):
            while {name, f"{name}_stderr"} & {*columns, *last}:  # as a relaxation rate r2 would
                name += "_"
            columns |= {name: self.theta[:, j], f"{name}_stderr": self._errors[:, j]}
        return pd.DataFrame(columns | last)

    def plot(self) -> "Figure":
        """The best, the median and the worst fit, above their residuals."""
        from qsteer.fitting.report import plot_fits

        return plot_fits(self)

    @property
    def _freedom(self) -> NDArray[np.integer]:
        return self._quality.points - self._quality.rank

    @cached_property
    def _errors(self) -> FloatArray:
        errors = self._quality.unit_errors * (1 if self.method == "lsq" else _ABSOLUTE_ERROR_SPREAD)
        if self.problem.known_noise:
            return errors
        with np.errstate(all="ignore"):
            # A curve with no point to spare says nothing of its noise.
            noise = np.where(self._freedom > 0, np.sqrt(self._quality.rss / self._freedom), np.inf)
            return np.where((errors == 0) | (errors == np.inf), errors, errors * noise[:, None])

    def _shaped(self, values: NDArray[Any]) -> Any:
        return values.reshape(self.problem.shape)[()]

    def _by_name(self, columns: FloatArray) -> dict[str, FloatArray]:
        return dict(zip(self.problem.model.parameters, map(self._shaped, columns.T), strict=True))

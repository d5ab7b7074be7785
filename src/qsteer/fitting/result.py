"""What fit() returns."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.fitting.arguments import Predictors, predictor_rows, side_by_side
from qsteer.fitting.estimates import Estimates
from qsteer.fitting.problem import Problem
from qsteer.formats.mapped import in_blocks, release
from qsteer.solver.losses import RICIAN, SQUARES
from qsteer.solver.status import Status

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class FitResult:
    """The fits of all curves. Every array has the shape of y without its last axis.

    Attributes:
        params: The estimates by name; NaN for a curve that has none.
        stderr: Their linearised standard errors. 0 if fixed, infinite if the data cannot tell.
            For the posterior, its standard deviations.
        rss: The sum of squared residuals, each divided by its sigma if that was given.
        r2: The share of the curve's variation that the fit explains.
        status: A `Status` for each curve.
        model: Its `name`, `formula`, `parameters`, `predictors` and `units`.
    """

    def __init__(
        self,
        problem: Problem,
        method: str,
        estimates: Estimates,
        at_level: Callable[[float], Estimates] | None = None,
    ) -> None:
        self._at_level = at_level
        self._problem, self._estimates = problem, estimates
        self.model, self.method, self.theta = problem.model, method, estimates.theta
        self.params, self.stderr = self._by_name(self.theta), self._by_name(estimates.errors)
        self.rss, self.r2 = self._shaped(estimates.rss), self._shaped(estimates.r2)
        self.status = self._shaped(estimates.status)
        if not problem.shape:
            self.status = Status(self.status)

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{count} {status.name}" for status, count in self.status_counts().items()
        )
        return f"<FitResult of {self.model.name!r} by {self.method}: {counts}>"

    @cached_property
    def aic(self) -> FloatArray:
        """Akaike's criterion. Of models fitted to one curve with one loss, the lowest is best."""
        return self._criterion(2.0)

    @cached_property
    def bic(self) -> FloatArray:
        """The Bayesian criterion, which asks more of each further parameter."""
        return self._criterion(np.log(np.maximum(self._estimates.points, 1)))

    def status_counts(self) -> dict[Status, int]:
        blocks = in_blocks(self._estimates.status)
        counts: Any = sum(np.bincount(block, minlength=len(Status)) for _, block in blocks)
        return {Status(status): int(count) for status, count in enumerate(counts) if count}

    def interval(self, level: float = 0.95) -> dict[str, tuple[FloatArray, FloatArray]]:
        """Each parameter's confidence interval, (low, high), cut off at its bounds.

        For the posterior it is the credible interval with equal tails. Any level but 0.95 samples
        the posterior again, with the same draws.
        """
        if not 0 < level < 1:
            raise InputError(f"The level must lie between 0 and 1, as 0.95 does, not {level}.")
        low, high = map(self._by_name, self._interval(level))
        return {name: (low[name], high[name]) for name in self.params}

    def predict(self, x: Predictors) -> FloatArray:
        """The fitted curves (..., len(x))."""
        rows = side_by_side(predictor_rows(self.model, x, self._problem.shape, None))
        curves = self.model.evaluate("values", rows.reshape(len(rows), -1), self.theta)
        return curves.reshape(*self._problem.shape, -1)

    def curve(self, index: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The first predictor, the data and the fit of one curve, counted in C order."""
        index = range(len(self.theta))[index]
        batch = self._problem.part(slice(index, index + 1)).batch()
        fitted = self.model.evaluate("values", batch.x, self.theta[index])[0]
        fitted = np.abs(fitted) if batch.loss == RICIAN else fitted
        return batch.x[0, : len(fitted)], batch.y[0], fitted

    def to_frame(self, rows: slice = slice(None)) -> "pd.DataFrame":
        """A row for each curve, or for those in `rows`, in C order, with params.csv's columns."""
        import pandas as pd

        estimates = Estimates._make(array[rows] for array in self._estimates)
        names = np.array([status.name for status in Status], object)
        last = {"rss": estimates.rss, "r2": estimates.r2, "status": names[estimates.status]}
        columns: dict[str, Any] = {"curve": np.arange(*rows.indices(len(self.theta)))}
        for j, name in enumerate(self.params):
            while {name, f"{name}_stderr"} & {*columns, *last}:  # as a relaxation rate r2 would
                name += "_"
            columns |= {name: estimates.theta[:, j], f"{name}_stderr": estimates.errors[:, j]}
        frame = pd.DataFrame(columns | last)
        for array in self._estimates:
            release(array)
        return frame

    def plot(self) -> "Figure":
        """The best, the median and the worst fit, above their residuals."""
        from qsteer.fitting.report import plot_fits

        return plot_fits(self)

    def _interval(self, level: float) -> list[FloatArray]:
        from scipy.special import stdtrit

        if self._at_level:
            credible = (self._estimates if level == 0.95 else self._at_level(level)).credible
            return [credible[:, 0], credible[:, 1]]
        problem, estimates = self._problem, self._estimates
        known = problem.sigma is not None
        freedom, which = np.unique(estimates.points - estimates.rank, return_inverse=True)
        widths = stdtrit(math.inf if known else np.maximum(freedom, 1), (1 + level) / 2)
        half = np.broadcast_to(widths, freedom.shape)[which, None] * estimates.errors
        return [np.clip(self.theta + side * half, problem.low, problem.high) for side in (-1, 1)]

    def _criterion(self, penalty: Any) -> FloatArray:
        estimates = self._estimates
        deviance: NDArray[Any] = estimates.cost
        with np.errstate(all="ignore"):
            if self._problem.loss == SQUARES and self._problem.sigma is None:
                deviance = estimates.points * np.log(estimates.rss / estimates.points)
        values = np.where(np.isnan(estimates.rss), np.nan, deviance + penalty * estimates.rank)
        return self._shaped(values)

    def _shaped(self, values: NDArray[Any]) -> Any:
        return values.reshape(self._problem.shape)[()]

    def _by_name(self, columns: FloatArray) -> dict[str, FloatArray]:
        shaped = columns.T.reshape(-1, *self._problem.shape)
        return dict(zip(self.model.parameters, shaped, strict=True))

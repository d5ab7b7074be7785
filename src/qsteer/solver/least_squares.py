"""The best fit of each curve of a batch, inside the bounds. No curve affects another."""

from functools import lru_cache

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.model import Model
from qsteer.solver.assessment import assess_rows
from qsteer.solver.batch import Batch, Fits, rows_of
from qsteer.solver.levenberg_marquardt import descend
from qsteer.solver.ordering import put_in_order
from qsteer.solver.roles import roles_of, terms_of
from qsteer.solver.starts import Plan, find_starts
from qsteer.solver.status import Status

_EVALUATIONS = 2000
# Residuals whose correlation is this many standard deviations above chance hide a better fit.
_PATTERN = 2.5
# Up to this share of a curve's points may be missing for it to share a table with the others.
_GAPS = 0.1
_SWEEPS = 4


def least_squares(model: Model, batch: Batch, start: FloatArray | None = None) -> Fits:
    """Fits every curve. `start` (1 or n, k) is followed, and what it leaves NaN is sought globally.

    A start that leads nowhere, or to a fit that the data do not determine, is checked against a
    global search.
    """
    solver = _Solver(model, batch)
    rows, doubtful = np.arange(len(batch.y)), np.zeros(len(batch.y), bool)
    if start is None:
        solver.search(rows)
        return solver.fits
    start = np.where(batch.low < batch.high, start, batch.low)
    doubtful |= np.isnan(start).any(axis=1)
    partly, wholly = rows[doubtful], rows[~doubtful]
    if len(partly):
        solver.search(partly, start)
    if len(wholly):
        solver.descend(wholly, rows_of(start, wholly)[:, None])
        status = solver.fits.status[wholly]
        if len(
            lost := wholly[(status == Status.UNIDENTIFIABLE) | (status == Status.NOT_CONVERGED)]
        ):
            solver.search(lost)
    return solver.fits


def follow(model: Model, batch: Batch, start: FloatArray, evaluations: int = _EVALUATIONS) -> Fits:
    """Where the way down from `start` (1 or n, k) leads, with no search."""
    solver = _Solver(model, batch)
    solver.descend(np.arange(len(batch.y)), start[:, None], evaluations)
    return solver.fits


def assess(model: Model, batch: Batch, theta: FloatArray, converged: BoolArray) -> Fits:
    """The residuals, errors and status of the curves at `theta` (n, k)."""
    solver = _Solver(model, batch)
    solver.fits.theta[:], solver.fits.converged[:] = theta, converged
    solver.assess(np.arange(len(theta)))
    return solver.fits


@lru_cache(256)
def _plan(model: Model, free: bytes) -> Plan:
    binned = len(model.predictors) == 1 or model.has_memory
    return Plan.of(roles_of(model), np.frombuffer(free, bool), binned and not model.points)


class _Solver:
    """Improves the fits of some rows of a batch at a time."""

    def __init__(self, model: Model, batch: Batch) -> None:
        self.model, self.batch = model, batch
        self.jacobian = model.kernel("jacobian", batch.y.shape[1])
        self.fits = Fits.empty(len(batch.y), len(model.parameters))

    def assess(self, rows: IntArray) -> None:
        assess_rows(self.jacobian, self.batch, rows, self.model.resolution, self.fits)
        self.model.check_calls()

    def descend(self, rows: IntArray, starts: FloatArray, limit: int = _EVALUATIONS) -> None:
        descend(self.jacobian, self.batch, rows, np.ascontiguousarray(starts), limit, self.fits)
        put_in_order(self.model, self.fits.theta, self.batch.low, self.batch.high)
        self.assess(rows)

    def search(self, rows: IntArray, start: FloatArray | None = None) -> None:
        """Matches the curves against one table, then looks harder where the fit is in doubt."""
        roles, space = roles_of(self.model), self.batch
        if start is not None:
            space = _holding(space, ~np.isnan(start) & ~roles.linear, start)
        spread = self._try_table(space, rows, 0)
        # With few parameters to spread, starts that all agree leave no room for a better fit.
        thorough = len(spread) <= 2 and not roles.radians[spread].any()
        if not (len(spread) and len(rows := self._in_doubt(rows, thorough))):
            return
        terms = [term for term in terms_of(self.model) if term[spread].any()]
        terms = [term for term in terms if not term[spread].all()]
        for effort in range(3):
            if effort:
                self._try_table(space, rows, effort)
                rows = self._in_doubt(rows, thorough)
            improving = rows
            for _ in range(_SWEEPS if terms else 0):
                # One term at a time is sought afresh, while the others stay where they are.
                before = self.fits.cost.copy()
                for term in terms:
                    held = ~term & ~roles.solved() & ~np.isnan(self.fits.theta)
                    self._try_table(_holding(space, held, self.fits.theta), improving, 0)
                    improving = self._in_doubt(improving, thorough)
                improving = improving[self.fits.cost[improving] < 0.99 * before[improving]]
            if not len(rows := self._in_doubt(rows, thorough)):
                return

    def _in_doubt(self, rows: IntArray, thorough: bool) -> IntArray:
        fits = self.fits
        doubt = fits.pattern[rows] * np.sqrt(fits.points[rows]) > _PATTERN
        if thorough:
            doubt &= fits.contested[rows]
        doubt &= ~(fits.r2[rows] > 1 - 1e-15)
        return rows[doubt | (fits.cost[rows] == np.inf) & (fits.points[rows] > 0)]

    def _try_table(self, space: Batch, rows: IntArray, effort: int) -> IntArray:
        """Descends from the table's best entries. Returns the parameters that it spread."""
        plan = _plan(self.model, (space.low < space.high).any(axis=0).tobytes())
        count = 1 if not len(plan.spread) else 8 if effort or space.y.shape[1] < 64 else 4
        groups = [(rows, False)]
        if len(space.x) == len(space.weight) == len(space.low) == len(space.high) == 1:
            gaps = np.isnan(space.y[rows]).sum(axis=1) > _GAPS * space.y.shape[1]
            groups = [(rows[~gaps], True), (rows[gaps], False)]
        for group, shared in groups:
            if len(group):
                starts = np.empty((len(group), count, len(self.model.parameters)))
                find_starts(self.jacobian, space, group, plan, shared, effort, starts)
                self.descend(group, starts)
        return plan.spread


def _holding(batch: Batch, held: BoolArray, theta: FloatArray) -> Batch:
    return batch._replace(
        low=np.where(held, theta, batch.low), high=np.where(held, theta, batch.high)
    )

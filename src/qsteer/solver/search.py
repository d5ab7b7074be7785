"""The global search: one table of starts for all curves, then more for those in doubt."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.model import Model
from qsteer.solver.batch import Batch, Fits, rows_of
from qsteer.solver.descents import EVALUATIONS, Descents
from qsteer.solver.roles import Term, roles_of, terms_of
from qsteer.solver.splitting import is_weak, split_starts
from qsteer.solver.start_table import Plan
from qsteer.solver.starts import find_starts

# Residuals whose correlation is this many standard deviations above chance may hide a better fit.
# The costlier steps ask for more.
_PATTERN, _STRONG_PATTERN = 2.5, 4.2
_CLOSE = 0.98
# Up to this share of a curve's points may be missing for it to share a table with the others.
_GAPS = 0.1
_EFFORTS, _SWEEPS, _FIRST_EVALUATIONS, _LONG = 3, 4, 8, 64


def search(
    descents: Descents,
    rows: IntArray,
    start: FloatArray | None = None,
    table: FloatArray | None = None,
) -> None:
    """Seeks the best fits of some curves. The tables keep nonlinear parameters at their `start`."""
    roles, space = roles_of(descents.model), descents.batch
    if start is not None:
        space = _holding(space, ~np.isnan(start) & ~roles.linear, start)
    # With frequencies, `table_starts` also covers those past Nyquist's, which come later here.
    _Search(descents, space, None if roles.radians.any() else table).run(rows)


def is_patterned(fits: Fits, rows: IntArray, threshold: float = _STRONG_PATTERN) -> BoolArray:
    return np.greater(fits.pattern[rows] * np.sqrt(fits.points[rows] + threshold**2), threshold)


def table_starts(descents: Descents) -> FloatArray:
    """Every curve's best entry (n, 8, k) in each eighth of the table."""
    batch = descents.batch
    return _Search(descents, batch).starts(batch, np.arange(len(batch.y)), 0, 8, aliases=True)


@lru_cache(256)
def _plan(model: Model, free: bytes, aliases: bool) -> Plan:
    binned = len(model.predictors) == 1 or model.has_memory
    plan = Plan.of(roles_of(model), np.frombuffer(free, bool), binned and not model.points)
    return plan._replace(aliases=aliases)


def _holding(batch: Batch, held: BoolArray, theta: FloatArray) -> Batch:
    low, high = (np.where(held, theta, side) for side in (batch.low, batch.high))
    return batch._replace(low=low, high=high)


class _Search:
    def __init__(self, descents: Descents, space: Batch, table: FloatArray | None = None) -> None:
        self.descents, self.space, self.fits = descents, space, descents.fits
        self.model, self.roles = descents.model, roles_of(descents.model)
        self.table = table
        self.bounds_a_frequency = bool(np.isfinite(space.high[:, self.roles.radians > 0]).any())
        self.spread = self._plan(space).spread
        # A table covers a small space so well that starts which agree leave no room for doubt.
        self.small = len(self.spread) <= 2 and not self.roles.radians[self.spread].any()

    def run(self, rows: IntArray) -> None:
        for effort in range(_EFFORTS if len(self.spread) else 1):
            before = self.fits.cost.copy()
            self._try_table(rows, effort)
            if not self.small:
                self._split(rows)
                if not effort:
                    self._try_aliases(rows)
            if not len(rows := self._in_doubt(rows, _STRONG_PATTERN)):
                return
            # Tables for single curves cost the most, so they come last.
            if effort == _EFFORTS - 1 or not self.roles.is_sum():
                self._sweep(rows, self._term_among_others)
            if effort == _EFFORTS - 1 or (effort and self.roles.oscillates):
                self._descend(rows, self._nearby(rows))
            # A close fit that a whole round could not better has a pattern for want of a term.
            settled = (self.fits.r2[rows] > _CLOSE) & (self.fits.cost[rows] > 0.99 * before[rows])
            if not len(rows := self._in_doubt(rows[~settled], _STRONG_PATTERN)):
                return

    def _try_table(self, rows: IntArray, effort: int) -> None:
        # Long curves show a missed fit in their residuals, so they need fewer starts.
        long = not effort and self.space.y.shape[1] >= _LONG
        if long and not self.small and self.terms and self.roles.is_sum():
            self._build_up(rows)
            return
        count = 4 if long else 8
        if self.table is not None and not effort:
            self.table[rows, :count] = self._descend(rows, self.table[rows, :count])
        else:
            aliases = effort > 0 and self.bounds_a_frequency
            self._descend(rows, self.starts(self.space, rows, effort, count, aliases=aliases))
        if self.roles.is_sum() and len(doubtful := self._in_doubt(rows)):
            self._sweep(doubtful, self._term_alone)

    def _try_aliases(self, rows: IntArray) -> None:
        """A model with no free phase cannot trade a frequency past Nyquist's for its twin."""
        if self.bounds_a_frequency:
            poor = np.union1d(self._in_doubt(rows), rows[self.fits.r2[rows] < 0.5])
            self._descend(poor, self.starts(self.space, poor, 0, 4, aliases=True))

    @cached_property
    def terms(self) -> list[Term]:
        """Those that can be sought apart from the others."""
        counted = ((term, term.shape[self.spread].sum()) for term in terms_of(self.model))
        return [term for term, count in counted if 0 < count < len(self.spread)]

    def _build_up(self, rows: IntArray) -> None:
        """No table covers many terms at once, so after a small one each is sought alone."""
        self._descend(rows, self.starts(self.space, rows, -1, 2), _FIRST_EVALUATIONS)
        self._sweep(self._in_doubt(rows), self._term_alone)
        if len(rows := rows[~self.fits.converged[rows]]):
            self.fits.cost[rows] = np.inf
            self._descend(rows, self.fits.theta[rows, None])

    def _split(self, rows: IntArray) -> None:
        fits, batch = self.fits, self.descents.batch
        for term in self.terms:
            theta, low, high = fits.theta[rows], rows_of(batch.low, rows), rows_of(batch.high, rows)
            stopped = (((theta == low) | (theta == high)) & (low < high))[:, term.size].any(axis=1)
            weak = rows[stopped | is_weak(term, self.roles, theta, fits.errors[rows])]
            found = split_starts(term, self.terms, self.roles, fits.theta[weak], fits.errors[weak])
            if len(weak) and (starts := [*found]):
                self._descend(weak, np.stack(starts, axis=1))

    def _nearby(self, rows: IntArray) -> FloatArray:
        """Starts from a finer table around each curve's best fit."""
        part, theta = self.space.part(rows), self.fits.theta[rows]
        reach = np.where(self.roles.solved() | np.isnan(theta), np.inf, 0.4 * np.abs(theta))
        low, high = np.fmax(part.low, theta - reach), np.fmin(part.high, theta + reach)
        return self.starts(part._replace(low=low, high=high), np.arange(len(rows)), 0, 4, False)

    def _sweep(self, rows: IntArray, seek: Callable[[Term, IntArray], FloatArray]) -> None:
        """Seeks one term at a time afresh, for as long as that helps and leaves doubt."""
        improving = rows[self.fits.cost[rows] < np.inf]
        for _ in range(_SWEEPS):
            if not len(improving):
                return
            before = self.fits.cost.copy()
            for term in self.terms:
                if len(improving):
                    self._descend(improving, seek(term, improving))
                    improving = self._in_doubt(improving)
            improving = improving[self.fits.cost[improving] < 0.99 * before[improving]]

    def _term_alone(self, term: Term, rows: IntArray) -> FloatArray:
        """Starts from matching it to what the other terms leave, for which one table serves all."""
        theta, part, own = self.fits.theta[rows], self.space.part(rows), term.size | term.shape
        others = self.model.evaluate("values", part.x, np.where(term.size, 0.0, theta))[:, 0]
        silent = np.where(self.roles.linear, 0.0, np.clip(1.0, part.low, part.high))
        left = _holding(part, ~own, silent)._replace(y=part.y - others)
        found = self.starts(left, np.arange(len(rows)), 0, 3, self._is_shared(self.space))
        return np.where(own, found, theta[:, None])

    def _term_among_others(self, term: Term, rows: IntArray) -> FloatArray:
        """Starts from a table for each curve, in which the other terms may change in size."""
        held = ~term.shape & ~self.roles.solved()
        part = _holding(self.space.part(rows), held, self.fits.theta[rows])
        return self.starts(part, np.arange(len(rows)), 0, 4, False, self.bounds_a_frequency)

    def _descend(self, rows: IntArray, starts: FloatArray, limit: int = EVALUATIONS) -> FloatArray:
        ends = self.descents.descend(rows, starts, limit)
        for j in np.flatnonzero(self.roles.angle):
            # An angle that has run into one bound may be nearer its best from the other.
            theta, batch = self.fits.theta[rows], self.descents.batch
            low, high = (rows_of(side, rows)[:, j] for side in (batch.low, batch.high))
            stopped = ((theta[:, j] == low) | (theta[:, j] == high)) & (high - low > np.pi)
            if stopped.any():
                theta[:, j] = np.where(theta[:, j] == low, high, low)
                self.descents.descend(rows[stopped], theta[stopped, None], limit)
        return ends

    def _in_doubt(self, rows: IntArray, threshold: float = _PATTERN) -> IntArray:
        fits = self.fits
        doubt = is_patterned(fits, rows, threshold)
        doubt &= (fits.contested[rows] | (not self.small)) & ~(fits.r2[rows] > 1 - 1e-15)
        return rows[doubt | (fits.cost[rows] == np.inf) & (fits.points[rows] > 0)]

    def _plan(self, space: Batch, aliases: bool = False) -> Plan:
        return _plan(self.model, (space.low < space.high).any(axis=0).tobytes(), aliases)

    @staticmethod
    def _is_shared(space: Batch) -> bool:
        return len(space.x) == len(space.weight) == len(space.low) == len(space.high) == 1

    def starts(
        self,
        space: Batch,
        rows: IntArray,
        effort: int,
        count: int,
        shared: bool = True,
        aliases: bool = False,
    ) -> FloatArray:
        plan, jacobian = self._plan(space, aliases), self.descents.jacobian
        starts = np.empty((len(rows), count if len(plan.spread) else 1, space.low.shape[1]))
        apart = np.ones(len(rows), bool)
        if shared and self._is_shared(space):
            apart = np.isnan(space.y[rows]).sum(axis=1) > _GAPS * space.y.shape[1]
        for group, together in ((~apart, True), (apart, False)):
            if len(found := starts[group]):
                find_starts(jacobian, space, rows[group], plan, together, effort, found)
                starts[group] = found
        return starts

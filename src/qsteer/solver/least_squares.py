"""The best fit of each curve of a batch, inside the bounds. No curve affects another."""

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.model import Model
from qsteer.solver.batch import Batch, Fits, rows_of
from qsteer.solver.descents import EVALUATIONS, Descents
from qsteer.solver.long_curves import beginnings, binned, long_rows
from qsteer.solver.losses import SQUARES
from qsteer.solver.ordering import ordered_again
from qsteer.solver.roles import roles_of
from qsteer.solver.search import is_patterned, search
from qsteer.solver.status import Status


def least_squares(
    model: Model, batch: Batch, start: FloatArray | None = None, table: FloatArray | None = None
) -> Fits:
    """Fits every curve. `start` (1 or n, k) is followed, and what it leaves NaN is sought globally.

    A start that leads nowhere, or to a fit that the data do not determine, is checked against a
    global search. A caller who needs the batch's `table_starts` too may give them as `table`, and
    finds them moved downhill.
    """
    fits = _followed_or_sought(model, batch, start, table)
    if model.builtin and model.builtin.share:
        rows, parted, starts = ordered_again(model, batch, fits.theta)
        if len(rows):
            found, whole = follow(model, parted, starts), batch.part(rows)
            # A fit that rests on the border between the two ranges has reached no minimum.
            on_border = (found.theta == parted.low) & (parted.low > whole.low)
            on_border |= (found.theta == parted.high) & (parted.high < whole.high)
            found = assess(model, whole, found.theta, found.converged & ~on_border.any(axis=1))
            _replace(fits, rows, found, np.ones(len(rows), bool))
    return fits


def _followed_or_sought(
    model: Model, batch: Batch, start: FloatArray | None, table: FloatArray | None
) -> Fits:
    descents = Descents(model, batch)
    if not len(rows := _fit_long_curves(descents, start)):
        return descents.fits
    if start is None:
        search(descents, rows, table=table)
        return descents.fits
    if np.isnan(start).any():
        start = np.where(batch.low < batch.high, start, batch.low)
        partly = np.broadcast_to(np.isnan(rows_of(start, rows)).any(axis=1), rows.shape)
        if partly.any():
            search(descents, rows[partly], start)
        rows = rows[~partly]
    descents.descend(rows, rows_of(start, rows)[:, None])
    status = descents.fits.status[rows]
    if len(lost := rows[(status >= Status.UNIDENTIFIABLE) & (status != Status.NO_DATA)]):
        fits, found = descents.fits, least_squares(model, batch.part(lost))
        margin = np.where(found.converged & ~fits.converged[lost], 1 + 1e-9, 1 - 1e-9)
        _replace(fits, lost, found, found.cost < margin * fits.cost[lost])
    return descents.fits


def _fit_long_curves(descents: Descents, start: FloatArray | None) -> IntArray:
    """Fits those for which a shorter form gives a good start. Returns all the other rows."""
    model, batch, fits = descents.model, descents.batch, descents.fits
    left = np.ones(len(batch.y), bool)
    for row in long_rows(model, batch) if len(model.predictors) == 1 else ():
        rows, is_crude = np.array([row]), False
        if bins := binned(batch, row):
            # A mean of many points has Gaussian noise.
            rough = least_squares(model, bins._replace(loss=SQUARES), rows_of(start, rows))
            descents.descend(rows, rough.theta[:, None])
            is_crude = is_patterned(rough, np.array([0]))[0]
        # A pattern that the bins do not show may be a wave that is too fast for them.
        is_open = not bins or (is_patterned(fits, rows)[0] and not is_crude)
        if is_open and start is None and roles_of(model).oscillates:
            descents.descend(rows, _from_the_beginning(model, batch, row)[:, None])
        left[row] = fits.cost[row] == np.inf or (is_patterned(fits, rows)[0] and not is_crude)
    return np.flatnonzero(left)


def _from_the_beginning(model: Model, batch: Batch, row: int) -> FloatArray:
    """Each stretch gives the frequency closely enough for the next, longer one."""
    first, *later = beginnings(batch, row)
    theta = least_squares(model, first).theta
    for stretch in later:
        theta = follow(model, stretch, theta).theta
    return theta


def _replace(fits: Fits, rows: IntArray, others: Fits, chosen: BoolArray) -> None:
    for old, new in zip(fits, others, strict=True):
        old[rows[chosen]] = new[chosen]


def follow(model: Model, batch: Batch, start: FloatArray, evaluations: int = EVALUATIONS) -> Fits:
    """Where the way down from `start` (1 or n, k) leads, with no search."""
    descents = Descents(model, batch)
    descents.descend(np.arange(len(batch.y)), start[:, None], evaluations)
    return descents.fits


def assess(model: Model, batch: Batch, theta: FloatArray, converged: BoolArray) -> Fits:
    """The residuals, errors and status of the curves at `theta` (n, k)."""
    descents = Descents(model, batch)
    descents.fits.theta[:], descents.fits.converged[:] = theta, converged
    descents.assess(np.arange(len(theta)))
    return descents.fits

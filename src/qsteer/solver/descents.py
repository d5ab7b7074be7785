"""The fits of a batch, as descents from more and more starts improve them."""

from collections.abc import Iterator

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.models.kernel_call import Kernel
from qsteer.models.lanes import WIDTH
from qsteer.models.model import Model
from qsteer.solver.assessment import assess_rows
from qsteer.solver.batch import Batch, Fits, rows_of
from qsteer.solver.levenberg_marquardt import descend
from qsteer.solver.long_curves import folded, long_rows
from qsteer.solver.ordering import put_in_order
from qsteer.solver.refit import kinds_of

EVALUATIONS = 2000


class Descents:
    def __init__(self, model: Model, batch: Batch) -> None:
        (n, m), k = batch.y.shape, len(model.parameters)
        widths = m * len(model.predictors), m, m, 1, k, k
        # Compiled code does not check its indices.
        if any(a.shape not in ((n, w), (1, w)) for a, w in zip(batch[:6], widths, strict=True)):
            raise ValueError(f"the shapes of the batch do not fit {model.name}")
        self.model, self.batch = model, batch
        self.jacobian = model.kernel("jacobian", m)
        self.fits = Fits.empty(n, k)
        self._pieces = {row: folded(batch, row) for row in long_rows(model, batch)}

    def descend(self, rows: IntArray, starts: FloatArray, limit: int = EVALUATIONS) -> FloatArray:
        """Tries the starts (1 or len(rows), s, k) on some curves. Returns them, moved downhill."""
        before = self.fits.cost[rows]
        ends = self._descend(rows, starts, limit)
        put_in_order(self.model, self.fits.theta, self.batch.low, self.batch.high)
        self.assess(rows[(self.fits.cost[rows] < before) | (before == np.inf)])
        return ends

    def beat(self, costs: FloatArray, starts: FloatArray, limit: int) -> Fits:
        """Only `theta` and `cost`, of the descents from `starts` (n, k) that get below `costs`."""
        self.fits.cost[:] = costs
        self._descend(np.arange(len(costs)), starts[:, None], limit)
        return self.fits

    def assess(self, rows: IntArray) -> None:
        for _, kernel, batch, lanes, fits in self._groups(rows):
            assess_rows(kernel, batch, lanes, self.model.resolution, fits)
        self.model.check_calls()

    def _descend(self, rows: IntArray, starts: FloatArray, limit: int) -> FloatArray:
        ends, kinds = np.array(starts, order="C"), kinds_of(self.model)
        for which, kernel, batch, lanes, fits in self._groups(rows):
            own = rows_of(ends, which)
            # The pieces of a curve must keep in step, so they take one start at a time.
            for some in np.split(own, own.shape[1], axis=1) if batch.folded else [own]:
                descend(kernel, batch, lanes, fits, np.ascontiguousarray(some), limit, kinds)
        return ends

    def _groups(self, rows: IntArray) -> Iterator[tuple[slice, Kernel, Batch, IntArray, Fits]]:
        """What compiled code takes at once: all these curves, or each if some are long."""
        if not self._pieces:
            if len(rows):
                yield slice(None), self.jacobian, self.batch, rows, self.fits
            return
        for place, row in enumerate(rows):
            which = slice(place, place + 1)
            if (pieces := self._pieces.get(row)) is None:
                yield which, self.jacobian, self.batch, rows[which], self.fits
                continue
            fits = Fits._make(array[[row] * WIDTH] for array in self.fits)
            kernel = self.model.kernel("jacobian", pieces.y.shape[1])
            yield which, kernel, pieces, np.arange(WIDTH), fits
            for whole, piece in zip(self.fits, fits, strict=True):
                whole[row] = piece[0]

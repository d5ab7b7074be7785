"""The fits of a batch, as descents from more and more starts improve them."""

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.models.model import Model
from qsteer.solver.assessment import assess_rows
from qsteer.solver.batch import Batch, Fits
from qsteer.solver.levenberg_marquardt import descend
from qsteer.solver.ordering import put_in_order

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

    def descend(self, rows: IntArray, starts: FloatArray, limit: int = EVALUATIONS) -> None:
        """Tries the starts (1 or len(rows), s, k) on some of the curves."""
        before = self.fits.cost[rows]
        descend(self.jacobian, self.batch, rows, np.ascontiguousarray(starts), limit, self.fits)
        put_in_order(self.model, self.fits.theta, self.batch.low, self.batch.high)
        self.assess(rows[(self.fits.cost[rows] < before) | (before == np.inf)])

    def beat(self, costs: FloatArray, starts: FloatArray, limit: int) -> Fits:
        """Only `theta` and `cost`, of the descents from `starts` (n, k) that get below `costs`."""
        self.fits.cost[:] = costs
        descend(self.jacobian, self.batch, np.arange(len(costs)), starts[:, None], limit, self.fits)
        return self.fits

    def assess(self, rows: IntArray) -> None:
        assess_rows(self.jacobian, self.batch, rows, self.model.resolution, self.fits)
        self.model.check_calls()

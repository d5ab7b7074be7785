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
        self.model, self.batch = model, batch
        self.jacobian = model.kernel("jacobian", batch.y.shape[1])
        self.fits = Fits.empty(len(batch.y), len(model.parameters))

    def descend(self, rows: IntArray, starts: FloatArray, limit: int = EVALUATIONS) -> None:
        """Tries the starts (1 or len(rows), s, k) on some of the curves."""
        before = self.fits.cost[rows]
        descend(self.jacobian, self.batch, rows, np.ascontiguousarray(starts), limit, self.fits)
        put_in_order(self.model, self.fits.theta, self.batch.low, self.batch.high)
        self.assess(rows[(self.fits.cost[rows] < before) | (before == np.inf)])

    def assess(self, rows: IntArray) -> None:
        assess_rows(self.jacobian, self.batch, rows, self.model.resolution, self.fits)
        self.model.check_calls()

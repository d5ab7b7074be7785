"""Shorter forms of a very long curve: folded over the lanes, averaged in bins, or cut off."""

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.lanes import WIDTH
from qsteer.models.model import Model
from qsteer.solver.batch import Batch

_LONG, _FEWEST_BINS = 2**13, 2**9
# Bins may hide this share of the variation that they show.
_HIDDEN = 0.01


def long_rows(model: Model, batch: Batch) -> list[int]:
    """The curves that are worth the time to fold, where the model can take a piece at a time."""
    if batch.y.shape[1] < _LONG or model.points or model.has_memory:
        return []
    present = np.isfinite(batch.y) & (batch.weight > 0) & (batch.noise > 0)
    return np.flatnonzero(present.sum(axis=1) >= _LONG).tolist()


def folded(batch: Batch, row: int) -> Batch:
    """One curve as eight pieces, so that it fills all the lanes."""
    curve = batch.part(slice(row, row + 1))
    x, y, weight = _pieces(curve, WIDTH)
    return curve._replace(x=x, y=y, weight=weight, folded=True)


def binned(batch: Batch, row: int) -> Batch | None:
    """A curve of one predictor, in the fewest bins that hide only noise, if there are any."""
    curve, bins = batch.part(slice(row, row + 1)), _FEWEST_BINS
    while 4 * bins <= batch.y.shape[1]:
        x, y, weight = _pieces(curve, bins)
        squares = weight * weight
        total = squares.sum(axis=1)
        with np.errstate(all="ignore"):
            means = np.einsum("ij,ij->i", squares, y) / total
            kept = total > 0
            shown = np.nansum(total * (means - np.nansum(total * means) / total.sum()) ** 2)
            if _hidden((y - np.where(kept, means, 0)[:, None]) * weight) <= _HIDDEN * shown:
                centres = np.where(kept, np.einsum("ij,ij->i", squares, x) / total, x[:, 0])
                return curve._replace(x=centres[None], y=means[None], weight=np.sqrt(total)[None])
        bins *= 4
    return None


def beginnings(batch: Batch, row: int) -> list[Batch]:
    """Ever longer stretches from the first point of a curve of one predictor."""
    curve = batch.part(slice(row, row + 1))
    x, y, weight = _pieces(curve, 1)
    ends = _FEWEST_BINS * 4 ** np.arange(int(np.emath.logn(4, y.size / _FEWEST_BINS)) + 1)
    return [curve._replace(x=x[:, :end], y=y[:, :end], weight=weight[:, :end]) for end in ends]


def _hidden(left: FloatArray) -> float:
    """How much of what the bins (b, w) leave is signal, which neighbours have in common."""
    squares, width = np.einsum("ij,ij", left, left), left.shape[1]
    # Taking off a bin's mean leaves noise a little anticorrelated.
    expected = [-squares * (width - lag) / (width * (width - 1)) for lag in (1, 2)]
    common = [np.einsum("ij,ij", left[:, lag:], left[:, :-lag]) for lag in (1, 2)]
    return float(np.abs(np.subtract(common, expected)).max() - 4 * squares / np.sqrt(left.size))


def _pieces(curve: Batch, count: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The x, y and weights of the points that one curve has, in `count` rows, padded at the end."""
    x, y, weight = curve.x.reshape(-1, curve.y.size), curve.y[0], curve.weight[0]
    if not (present := np.isfinite(y) & (weight > 0)).all():
        x, y, weight = x[:, present], y[present], weight[present]
    padding = 0, -len(y) % count
    pieces = np.pad(x, ((0, 0), padding), "edge").reshape(len(x), count, -1).swapaxes(0, 1)
    y, weight = (np.pad(each, padding).reshape(count, -1) for each in (y, weight))
    return np.ascontiguousarray(pieces.reshape(count, -1)), y, weight

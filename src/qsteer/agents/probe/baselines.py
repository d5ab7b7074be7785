"""The searches to beat: a raster scan, hill climbing and a Gaussian process."""

import itertools

import numpy as np
from scipy.special import ndtr

from qsteer.agents.probe.population import best_on_average, chest_of, filled
from qsteer.agents.probe.search import Search
from qsteer.arrays import FloatArray, IntArray
from qsteer.envs.chest import successes
from qsteer.formats.grids import Grids


class Raster:
    """Sweeps to and fro over the box that holds most training subjects' best cells, then the rest.

    Of the eight ways to sweep a box, it takes the one that finds their best cells soonest.
    """

    def __init__(self, subjects: Grids) -> None:
        chest, good = chest_of(subjects), successes(subjects.maps)
        cells = np.arange(len(chest.open)).reshape(chest.shape)
        best = np.unravel_index(np.nanargmax(subjects.maps, axis=1), chest.shape)
        (top, left), (bottom, right) = np.quantile(best, [0.05, 0.95], axis=1, method="nearest")
        box = cells[top : bottom + 1, left : right + 1]
        sweeps = [
            np.concatenate([_to_and_fro(turned[::down, ::across]), _to_and_fro(cells)])
            for turned, down, across in itertools.product((box, box.T), (1, -1), (1, -1))
        ]
        self._order = min(sweeps, key=lambda order: np.log1p(good[:, order].argmax(axis=1)).mean())
        self.start = tuple(chest.positions[self._order[0]].tolist())

    def run(self, search: Search) -> int:
        reachable = np.isfinite(search.chest.moves_from(search.here))
        for cell in self._order[reachable[self._order]]:
            if search.moves_left and search.highest[cell] < 0:
                search.travel(cell)
        return search.best


def _to_and_fro(cells: IntArray) -> IntArray:
    return np.concatenate([row[:: -1 if index % 2 else 1] for index, row in enumerate(cells)])


class HillClimb:
    """Measures all eight neighbours of the best cell, and again if one of them is better."""

    def __init__(self, subjects: Grids) -> None:
        self.start = best_on_average(subjects)

    def run(self, search: Search) -> int:
        centre = -1
        while search.moves_left and centre != search.best:
            centre = search.best
            around = search.chest.neighbours[centre]
            while search.moves_left:
                unmeasured = around[(around >= 0) & (search.highest[around] < 0)]
                if not len(unmeasured):
                    break
                search.travel(unmeasured[search.chest.moves_from(search.here)[unmeasured].argmin()])
        return search.best


class GaussianProcess:
    """Heads for the unmeasured cell with the highest expected improvement for each move to it.

    Its prior is the training subjects' mean and covariance, plus 0.02² on the diagonal. If told of
    a reading's `noise`, it allows for it, and answers with the best cell by its posterior mean.
    """

    _NUGGET = 0.02

    def __init__(self, subjects: Grids, noise: float = 0.0) -> None:
        maps = filled(subjects).reshape(len(subjects), -1).astype(float)
        self._mean, self._noise = maps.mean(axis=0), noise
        self._spread = (maps - self._mean) / np.sqrt(max(1, len(maps) - 1))
        self._variance = (self._spread**2).sum(axis=0) + self._NUGGET**2
        self.start = best_on_average(subjects)

    def run(self, search: Search) -> int:
        mean, variance = self._mean.copy(), self._variance.copy()
        explained = np.empty((0, len(mean)))
        while True:
            here = search.here
            if self._noise or here not in search.path[:-1]:
                covariance = self._spread[:, here] @ self._spread - explained[:, here] @ explained
                covariance[here] += self._NUGGET**2
                scale = np.sqrt(covariance[here] + self._noise**2)
                mean += covariance * (search.readings[-1] - mean[here]) / scale**2
                variance -= (covariance / scale) ** 2
                explained = np.vstack([explained, covariance / scale])
            best = search.path[int(mean[search.path].argmax())] if self._noise else search.best
            moves = search.chest.moves_from(here)
            left = np.flatnonzero((search.highest < 0) & np.isfinite(moves))
            if not (search.moves_left and len(left)):
                return best
            gain = np.full(len(mean), -1.0)
            gain[left] = _expected_improvement(mean[left] - mean[best], np.sqrt(variance[left]))
            steps = search.chest.steps_towards(here, left[(gain[left] / moves[left]).argmax()])
            search.move(steps[gain[steps].argmax()])


def _expected_improvement(excess: FloatArray, deviation: FloatArray) -> FloatArray:
    z = excess / deviation
    return excess * ndtr(z) + deviation * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

"""What the whole map may be, given the readings: a mixture of one Gaussian process a lookalike.

Each has its own covariance, so each keeps its own Cholesky factor, which a reading extends by a
row. Arrays have the lookalikes last, so that the compiled loops run across them in vectors.
"""

import numpy as np
from numba import njit

from qsteer.agents.probe.lookalikes import DRAWS, GRAIN, LEVELS, Lookalikes
from qsteer.arrays import BoolArray, FloatArray, IntArray

# Lookalikes, and maps drawn, times the square of the readings. This keeps a decision's cost level.
_WORK_OF_READING, _WORK_OF_DRAWING = 1_600_000, 600_000
_FEWEST, _MOST_DRAWN = 48, 512
# Numba's cache watches only this file, so constants from other files go in as arguments.
_compiled = njit(cache=True, fastmath=True, error_model="numpy")
_PER_LEVEL = np.float32(1 / LEVELS)


class Belief:
    def __init__(self, lookalikes: Lookalikes) -> None:
        self._all = lookalikes
        self._kept: IntArray = np.arange(len(lookalikes.maps))
        self._log_weights = np.zeros(len(self._kept), np.float32)
        self.cells: list[int] = []
        self._readings: list[float] = []
        # By reading: the factors of the broad and the fine part, and the standardised surprise.
        self._terms = np.empty((0, 3, len(self._kept)), np.float32)
        # The rows of the lower triangle, one after another, with the diagonal inverted.
        self._factor = np.empty((0, len(self._kept)), np.float32)
        self._covariances = np.empty((2, 0, lookalikes.maps.shape[2]), np.float32)
        self._scratch = np.empty((2, _MOST_DRAWN, lookalikes.maps.shape[2]), np.float32)

    def add(self, cell: int, reading: float) -> None:
        count, every = len(self.cells), self._all
        if count == len(self._terms):
            self._make_room(count + max(4, count // 3))
        self.cells.append(cell)
        self._readings.append(reading)
        self._covariances[:, count] = every.broad.covariance(cell), every.fine.covariance(cell)
        grain = np.float32(GRAIN**2) * np.equal(self.cells, cell)
        shared = np.vstack([self._covariances[:, count, self.cells], grain])
        values = every.by_cell[cell].take(self._kept, axis=0) * _PER_LEVEL
        _extend(self._factor, self._terms, values, self._slack, self._noise, shared, reading)
        inverse_deviation = self._factor[_triangle(count + 1) - 1]
        self._log_weights += np.log(inverse_deviation) - 0.5 * self._terms[count, 2] ** 2

    def draw(
        self, enterable: BoolArray, temperature: float, rng: np.random.Generator
    ) -> FloatArray:
        """Whole maps (n, cells) that agree with the readings; 0 where not `enterable`.

        A `temperature` above 1 makes the lookalikes' weights flatter than Bayes's rule has them.
        The next call overwrites the maps.
        """
        every, cells, count = self._all, np.array(self.cells), len(self.cells)
        size = min(max(_WORK_OF_DRAWING // count**2, _FEWEST), _MOST_DRAWN)
        odds = np.maximum((self._log_weights - self._log_weights.max()) / temperature, -50)
        ladder = np.exp(odds).cumsum(dtype=float)
        chosen = np.searchsorted(ladder, (np.arange(size) + rng.random()) / size * ladder[-1])
        first = rng.integers(DRAWS - size)
        broad, fine, grain = (
            draws[first : first + size]
            for draws in (every.broad.draws, every.fine.draws, every.grain)
        )
        # Matheron's rule: a draw from the prior, plus the regression of what it gets wrong.
        by_broad, by_fine, _ = _columns(self._terms[:count], chosen).transpose(1, 0, 2)
        slack, noise = self._slack[chosen], self._noise[chosen]
        fresh = noise * rng.standard_normal((count, size), np.float32)
        denoised = np.array(self._readings, np.float32)[:, None] - fresh
        weights = denoised - by_broad / slack - by_broad * broad[:, cells].T
        weights = np.ascontiguousarray(weights - by_fine * fine[:, cells].T - grain[:, cells].T)
        _solve(_columns(self._factor[: _triangle(count)], chosen), weights)
        maps, regressed = self._scratch[:, :size]
        np.matmul((by_broad * weights).T, self._covariances[0, :count], out=maps)
        np.matmul((by_fine * weights).T, self._covariances[1, :count], out=regressed)
        rows, draws = self._kept[chosen], (broad, fine, grain)
        _assemble(maps, regressed, draws, every.maps, _PER_LEVEL, rows, slack, enterable)
        maps[:, cells] = (denoised - noise**2 * weights).T
        return maps

    def _make_room(self, readings: int) -> None:
        """Grows the arrays to hold so many readings, and drops the least likely lookalikes."""
        keep: IntArray = np.arange(len(self._kept))
        count = max(_WORK_OF_READING // readings**2, _FEWEST)
        if self.cells and count < len(keep):
            keep = np.sort(np.argpartition(-self._log_weights, count)[:count])
        self._terms = _columns(self._terms, keep, readings)
        self._factor = _columns(self._factor, keep, _triangle(readings))
        self._kept, self._log_weights = self._kept[keep], self._log_weights[keep]
        self._slack, self._noise = self._all.slack[self._kept], self._all.noise[self._kept]
        more = readings - len(self.cells)
        self._covariances = np.pad(self._covariances, ((0, 0), (0, more), (0, 0)))


def _columns(array: FloatArray, chosen: IntArray, rows: int = 0) -> FloatArray:
    """`array[..., chosen]`, with room for so many `rows` if that is more."""
    taken = np.empty((max(rows, len(array)), *array.shape[1:-1], len(chosen)), np.float32)
    _gather(array.reshape(-1, array.shape[-1]), chosen, taken.reshape(-1, len(chosen)))
    return taken


@_compiled
def _gather(array: FloatArray, chosen: IntArray, taken: FloatArray) -> None:
    """Several times as fast as NumPy's `take` along the last axis."""
    for row in range(len(array)):
        source, target = array[row], taken[row]
        for i in range(len(chosen)):
            target[i] = source[np.uint64(chosen[i])]


@_compiled
def _triangle(rows: int) -> int:
    return rows * (rows + 1) // 2


@_compiled
def _subtract_product(total: FloatArray, first: FloatArray, second: FloatArray) -> None:
    for i in range(len(total)):
        total[i] -= first[i] * second[i]


@_compiled
def _extend(
    factor: FloatArray,
    terms: FloatArray,
    values: FloatArray,
    slack: FloatArray,
    noise: FloatArray,
    shared: FloatArray,
    reading: float,
) -> None:
    """Adds a reading's row. `shared` (3, readings) is its covariance with each, part by part."""
    new = shared.shape[1] - 1
    broad, fine, surprise = terms[new, 0], terms[new, 1], terms[new, 2]
    for i in range(len(slack)):
        broad[i], fine[i] = values[i, 0] * slack[i], values[i, 1] * slack[i]
        surprise[i] = reading - values[i, 0]
    rows = factor[_triangle(new) :]
    for old in range(new + 1):
        row, old_broad, old_fine = rows[old], terms[old, 0], terms[old, 1]
        of_broad, of_fine, grain = shared[0, old], shared[1, old], shared[2, old]
        for i in range(len(row)):
            row[i] = of_broad * broad[i] * old_broad[i] + of_fine * fine[i] * old_fine[i] + grain
        for earlier in range(old):
            _subtract_product(row, rows[earlier], factor[_triangle(old) + earlier])
        if old < new:
            inverse, old_surprise = factor[_triangle(old) + old], terms[old, 2]
            for i in range(len(row)):
                row[i] *= inverse[i]
            _subtract_product(surprise, row, old_surprise)
    last = rows[new]
    for i in range(len(last)):
        last[i] = np.float32(1) / np.sqrt(max(last[i], np.float32(0)) + noise[i] * noise[i])
        surprise[i] *= last[i]


@_compiled
def _solve(factor: FloatArray, values: FloatArray) -> None:
    """Replaces `values` (readings, n) by the covariance's inverse times them."""
    for row in range(len(values)):
        for column in range(row):
            _subtract_product(values[row], factor[_triangle(row) + column], values[column])
        values[row] *= factor[_triangle(row) + row]
    for row in range(len(values) - 1, -1, -1):
        values[row] *= factor[_triangle(row) + row]
        for column in range(row):
            _subtract_product(values[column], factor[_triangle(row) + column], values[row])


@_compiled
def _assemble(
    maps: FloatArray,
    fine: FloatArray,
    draws: tuple[FloatArray, FloatArray, FloatArray],
    lookalikes: IntArray,
    per_level: np.float32,
    chosen: IntArray,
    slack: FloatArray,
    enterable: BoolArray,
) -> None:
    """Sums the prior's `draws` of each part and their corrections, `maps` being the broad one."""
    for n in range(len(maps)):
        heights, roughness = lookalikes[chosen[n], 0], lookalikes[chosen[n], 1]
        row, row_fine, scale = maps[n], fine[n], slack[n]
        drawn_broad, drawn_fine, row_grain = draws[0][n], draws[1][n], draws[2][n]
        for i in range(len(row)):
            height, rough = np.float32(heights[i]), np.float32(roughness[i])
            broad, finer = row[i] + drawn_broad[i], row_fine[i] + drawn_fine[i]
            change = scale * (height * broad + rough * finer)
            value = min((height + change) * per_level + row_grain[i], np.float32(1))
            row[i] = value * np.float32(enterable[i])

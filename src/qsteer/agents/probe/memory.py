"""The policy that remembers: every reading so far, and what the training subjects looked like.

Before each move it draws whole maps that agree with the readings. It sets aside those on which it
already holds a good enough cell, and sets out on the way that meets the most peaks of the others.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter

from qsteer.agents.probe.belief import Belief
from qsteer.agents.probe.lookalikes import Lookalikes
from qsteer.agents.probe.population import chest_of, filled, peak_of
from qsteer.agents.probe.route import first_step
from qsteer.agents.probe.search import Search
from qsteer.arrays import BoolArray, FloatArray
from qsteer.envs.chest import SUCCESS, successes
from qsteer.formats.grids import Grids

# A cell this close to a map's best counts as its peak: from there the next readings lead on.
_NEAR_PEAK = 0.85
_HORIZON = 12
# A noisy reading settles little, so a cell measured before counts on only one in so many maps.
_REREADING = 10
# No lookalike is exactly right, so their weights are flattened by a temperature. Where hardly a
# map has a better cell, the policy looks again at the second, before it trusts that.
_TEMPERATURES, _FEW_MAPS = (1.5, 6.0), 8
# The cost of a reading grows with the square of those before it.
MOST_READINGS = 400


class _Outlook(NamedTuple):
    answer: int  # the measured cell that is good enough on the most maps
    peaks: BoolArray  # (maps, cells), of the maps on which it is not
    doubt: float  # their share of all


class MemoryPolicy:
    """It stops early once no more than `doubt` of the drawn maps have a clearly better cell."""

    def __init__(self, subjects: Grids, seed: int = 0, doubt: float = 0.0) -> None:
        self._seed, self._doubt = seed, doubt
        self._lookalikes = Lookalikes.of(filled(subjects), np.random.default_rng([seed, 0]))
        chest = chest_of(subjects)
        chances = successes(self._lookalikes.maps[::8, 0].astype(np.float32)).mean(axis=0)
        self.start = peak_of(gaussian_filter(chances.reshape(chest.shape), 1.0), chest)

    def run(self, search: Search) -> int:
        belief, rng = Belief(self._lookalikes), np.random.default_rng([self._seed, 1])
        reachable = np.isfinite(search.chest.moves_from(search.here))
        last: dict[int, float] = {}
        # Only a second reading of a cell can prove that readings are noisy, or that they are not.
        noisy = steady = False
        while True:
            here, reading = search.here, search.readings[-1]
            noisy |= last.get(here, reading) != reading
            steady = not noisy and (steady or (here in last and 0 < reading < 1))
            if noisy or here not in last:
                belief.add(here, reading)
            last[here] = reading
            for temperature in _TEMPERATURES:
                maps = belief.draw(reachable, temperature, rng)
                if steady:
                    maps[:, list(last)] = list(last.values())
                outlook = _outlook(maps, list(last))
                if len(outlook.peaks) >= _FEW_MAPS or not search.moves_left:
                    break
            going = outlook.doubt > self._doubt and len(belief.cells) < MOST_READINGS
            step = _next_cell(search, outlook.peaks) if going else -1
            if step < 0:
                return outlook.answer if noisy else search.best
            search.move(step)


def _outlook(maps: FloatArray, measured: list[int]) -> _Outlook:
    tops = np.maximum(maps.max(axis=1, keepdims=True), 1e-6)
    shares = maps[:, measured] / tops
    best = int(((shares >= SUCCESS) + 0.1 * shares).sum(axis=0).argmax())
    unsolved = shares[:, best] < SUCCESS
    answer = measured[best]
    peaks = _above(maps, np.maximum(_NEAR_PEAK * tops[:, 0], maps[:, answer]), unsolved)
    peaks[:, measured] &= np.arange(len(peaks))[:, None] % _REREADING == 0
    return _Outlook(answer, peaks, float(unsolved.mean()))


@njit(cache=True)
def _above(maps: FloatArray, bars: FloatArray, wanted: BoolArray) -> BoolArray:
    """The cells of each `wanted` map that are above its bar, with no copy of the maps."""
    rows = np.flatnonzero(wanted)
    above = np.empty((len(rows), maps.shape[1]), np.bool_)
    for index, row in enumerate(rows):
        marks, values, bar = above[index], maps[row], bars[row]
        for cell in range(len(values)):
            marks[cell] = values[cell] > bar
    return above


def _next_cell(search: Search, peaks: BoolArray) -> int:
    """−1 where no peak lies within the moves that are left."""
    nearest = search.chest.moves_from(search.here)[peaks.any(axis=0)].min(initial=np.inf)
    moves = int(min(search.moves_left, max(_HORIZON, nearest)))
    return first_step(peaks, search.chest.neighbours, search.here, moves)

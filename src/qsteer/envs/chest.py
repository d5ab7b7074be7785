"""The grid on a chest: where its cells lie, which of them touch, and the ways between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.compiling import outer

# Steps in (x, y), anticlockwise from the subject's left. The action after the last is to stop.
MOVES = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
STOP = len(MOVES)
# A search succeeds in a cell with this share of the subject's best confidence.
SUCCESS = 0.95
# X and Y at the grid's edges. At ±1, a network is slow to tell neighbouring cells apart.
REACH = 4


def successes(maps: FloatArray) -> BoolArray:
    """Which cells of the maps (..., cells) are good enough."""
    # The slack keeps a tie, such as 0.57 of 0.6, from being lost to rounding.
    return maps >= SUCCESS * np.nanmax(maps, axis=-1, keepdims=True) - 1e-6


def noisy_readings(confidence: Any, noise: float, rng: np.random.Generator) -> FloatArray:
    """The confidences with fresh Gaussian noise, kept within 0–1."""
    if not noise:
        return np.asarray(confidence)
    return np.clip(confidence + noise * rng.standard_normal(np.shape(confidence)), 0, 1)


@dataclass(frozen=True, eq=False)
class Chest:
    """Cells at `x` and `y` in mm, numbered row by row. Only the `open` ones can be entered."""

    x: FloatArray
    y: FloatArray
    open: BoolArray  # (cells,)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), len(self.x)

    @cached_property
    def positions(self) -> FloatArray:
        """Each cell's (x, y) in mm."""
        return np.stack(np.meshgrid(self.x, self.y), axis=-1).reshape(-1, 2)

    @cached_property
    def neighbours(self) -> IntArray:
        """The cell (cells, 8) that each move leads to, or −1 where that cannot be entered."""
        numbers = np.where(self.open, np.arange(len(self.open)), -1).reshape(self.shape)
        framed = np.pad(numbers, 1, constant_values=-1)
        rows, columns = np.indices(self.shape).reshape(2, -1, 1) + 1
        return framed[rows + MOVES[:, 1], columns + MOVES[:, 0]]

    @cached_property
    def _scaled(self) -> FloatArray:
        low, high = self.positions[0], self.positions[-1]
        return REACH * (2 * (self.positions - low) / (high - low) - 1)

    def state(self, cells: Any, confidence: Any) -> FloatArray:
        """The paper's (X, Y, C), with X and Y scaled to ±REACH across the grid."""
        parts = self._scaled[cells], np.asarray(confidence)[..., None]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def nearest(self, position: Any) -> int:
        """The open cell closest to (x, y), other than on an island cut off from the main part."""
        from scipy.ndimage import label  # late, since most commands never need SciPy

        parts = label(self.open.reshape(self.shape), np.ones((3, 3)))[0].ravel()
        main = np.flatnonzero(parts == np.bincount(parts[self.open]).argmax())
        return int(main[np.hypot(*(self.positions[main] - position).T).argmin()])

    def moves_from(self, cell: int) -> FloatArray:
        """The fewest moves (cells,) to each cell; ∞ where there is no way."""
        return _breadth_first(self.neighbours, cell)

    def steps_towards(self, here: int, goal: int) -> IntArray:
        """The neighbours of `here` that are a move closer to `goal`, the straightest first."""
        moves, around = self.moves_from(goal), self.neighbours[here]
        closer = around[(around >= 0) & (moves[around] < moves[here])]
        detours = sum(
            np.hypot(*(self.positions[closer] - self.positions[end]).T) for end in (here, goal)
        )
        return closer[np.argsort(detours, kind="stable")]

    def draw(self, panel: Any, confidence: FloatArray, path: Any) -> Any:
        """A map (cells,) with a path over it, on Matplotlib axes. Returns the map's image."""
        image = panel.pcolormesh(
            self.x, self.y, confidence.reshape(self.shape), cmap="magma", vmin=0, vmax=1
        )
        x, y = self.positions[path].T
        panel.plot(*self.positions[np.nanargmax(confidence)], "+", color="#009E73", mew=2, ms=9)
        panel.plot(x, y, ".-", color="#56B4E9", linewidth=1.2, markersize=3)
        panel.plot(x[0], y[0], "s", color="white", markersize=4)
        panel.set(xlabel="x (mm)", ylabel="y (mm)", aspect="equal", facecolor="#999999")
        return image


@outer
def _breadth_first(neighbours: IntArray, start: int) -> FloatArray:
    moves, queue = np.full(len(neighbours), np.inf), np.empty(len(neighbours), np.int64)
    moves[start], queue[0], head, tail = 0, start, 0, 1
    while head < tail:
        for cell in neighbours[queue[head]]:
            if cell >= 0 and moves[cell] == np.inf:
                moves[cell], queue[tail] = moves[queue[head]] + 1, cell
                tail += 1
        head += 1
    return moves

"""ProbeGrid-v0: sliding an ultrasound probe to the best view (Shida, Kumagai and Iwata, 2024)."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic import Field

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.envs.chest import REACH, STOP, Chest, noisy_readings, successes
from qsteer.envs.episodes import ManyEpisodes, OneEpisode
from qsteer.envs.probe_simulator import simulate_subjects
from qsteer.formats.grids import Grids, read_grids
from qsteer.settings import Settings

ID = "qsteer.envs:qsteer/ProbeGrid-v0"
GAIN = 10.0
# The paper does not give its other five terms. These are ours.
MOVE_COST, REVISIT_COST, EDGE_COST, NEW_VIEW_BONUS, BEST_BONUS = 0.05, 1.5, 2.0, 10.0, 25.0
_SIMULATED_SUBJECTS = 100
_BITS = np.array([1 << move for move in range(STOP)] + [0], np.uint8)


class _Arguments(Settings):
    stop_penalty: float = Field(100, ge=0)
    start: tuple[float, float] | None = None
    max_moves: int = Field(60, ge=1, le=100_000)
    noise: float = Field(0, ge=0)
    rule_a: bool = False


class ProbeEpisodes:
    def __init__(
        self, count: int, data: Grids | str | os.PathLike[str] | None = None, **arguments: Any
    ) -> None:
        self.arguments = _Arguments.checked(arguments)
        if not isinstance(data, Grids):
            data = read_grids(Path(data)) if data else simulate_subjects(_SIMULATED_SUBJECTS)
        self.subjects, self._maps = data, data.maps
        self.chest = Chest(data.x, data.y, np.ones(self._maps.shape[1], bool))
        self.action_space: spaces.Discrete = spaces.Discrete(STOP + 1)
        self.observation_space = spaces.Box(
            *np.array([[-REACH, -REACH, 0], [REACH, REACH, 1]], np.float32)
        )

        # A last column stands for the cell −1, beyond the edge.
        self._open = np.pad(~np.isnan(self._maps), ((0, 0), (0, 1)))
        self._reached = np.column_stack([self.chest.neighbours, np.arange(len(self.chest.open))])
        self._best, self._good = np.nanmax(self._maps, axis=1), successes(self._maps)
        self._starts = self._nearest_starts()
        self._rows = np.arange(count)
        self._subject, self._cell, self._moves = np.zeros((3, count), int)
        self._reading: FloatArray = np.zeros(count)
        self._visited = np.zeros((count, self._maps.shape[1]), bool)
        self._taken = np.zeros(self._visited.shape, np.uint8)  # a bit for each move from the cell
        # One more than the longest path: the step that only starts the next episode writes too.
        self._path = np.zeros((count, self.arguments.max_moves + 2), int)

    def _nearest_starts(self) -> IntArray | None:
        if self.arguments.start is None:
            return None
        patterns, of_subject = np.unique(self._open[:, :-1], axis=0, return_inverse=True)
        chests = (Chest(self.chest.x, self.chest.y, pattern) for pattern in patterns)
        return np.array([chest.nearest(self.arguments.start) for chest in chests])[of_subject]

    def begin(self, rows: IntArray, rng: np.random.Generator) -> None:
        subjects = rng.integers(len(self._maps), size=len(rows))
        if self._starts is None:
            draws = rng.random((len(rows), self._open.shape[1]))
            cells = (draws + self._open[subjects]).argmax(axis=1)
        else:
            cells = self._starts[subjects]
        self._subject[rows], self._cell[rows], self._moves[rows] = subjects, cells, 0
        self._reading[rows] = noisy_readings(self._maps[subjects, cells], self.arguments.noise, rng)
        self._visited[rows] = self._taken[rows] = False
        self._visited[rows, cells], self._path[rows, 0] = True, cells

    def act(
        self, actions: IntArray, rng: np.random.Generator
    ) -> tuple[FloatArray, BoolArray, BoolArray]:
        subjects, stopped = self._subject, actions == STOP
        wanted = self._reached[self._cell, actions]
        blocked = ~self._open[subjects, wanted]
        cells = np.where(blocked, self._cell, wanted)
        before, after = self._maps[subjects, self._cell], self._maps[subjects, cells]
        best = self._best[subjects]
        for_cell = np.where(
            self._visited[self._rows, cells], -REVISIT_COST, NEW_VIEW_BONUS * (after / best) ** 4
        )
        for_moving = GAIN * (after - before) - MOVE_COST + np.where(blocked, -EDGE_COST, for_cell)
        shortfall = self.arguments.stop_penalty * (best - after)
        for_stopping = BEST_BONUS * self._good[subjects, cells] - shortfall
        self._taken[self._rows, self._cell] |= _BITS[actions]
        self._cell, self._reading = cells, noisy_readings(after, self.arguments.noise, rng)
        self._moves = np.minimum(self._moves + ~stopped, self.arguments.max_moves + 1)
        self._visited[self._rows, cells], self._path[self._rows, self._moves] = True, cells
        truncated = ~stopped & (self._moves >= self.arguments.max_moves)
        return np.where(stopped, for_stopping, for_moving), stopped, truncated

    def observe(self) -> tuple[FloatArray, dict[str, np.ndarray]]:
        allowed = self._open[self._subject[:, None], self._reached[self._cell]]
        if self.arguments.rule_a:
            allowed &= (self._taken[self._rows, self._cell, None] & _BITS) == 0
        return self.chest.state(self._cell, self._reading), {"action_mask": allowed.astype(np.int8)}

    def draw(self, row: int, panel: Any) -> None:
        path = self._path[row, : self._moves[row] + 1]
        image = self.chest.draw(panel, self._maps[self._subject[row]], path)
        panel.figure.colorbar(image, label="confidence")


class ProbeGrid(OneEpisode):
    """Moves a probe over a subject's chest, to stop where a detector is most confident.

    ## Actions

    `Discrete(9)`. 0 to 7 move to a neighbour, anticlockwise from +x (the subject's left) through
    +y (the head). 8 stops. `info["action_mask"]` is 0 for a move off the grid or into a cell that
    was never measured; such a move leaves the probe where it is.

    ## Observations

    (X, Y, C): the probe's position, scaled to ±4 across the grid, and the confidence there.

    ## Rewards

    The paper's: a move earns 10·(C_after − C_before), and stopping costs m_L·(C_best − C_here).
    Ours: a move costs 0.05, a revisit 1.5 more and a blocked move 2 more. A cell's first visit
    earns 10·(C / C_best)⁴, and stopping within 5% of the best confidence earns 25.

    ## Start

    A subject drawn uniformly, and the open cell nearest to `start`, or any if there is no `start`.

    ## End

    Stopping terminates an episode, and `max_moves` truncates it.

    ## Arguments

    `data`: the path of a table, or `Grids`; by default 100 simulated subjects. `stop_penalty`: m_L.
    `start`: (x, y) in mm. `max_moves`. `noise`: the standard deviation of fresh noise on each
    reading. `rule_a`: the mask also hides the moves already taken from this cell, as the paper's
    path rule A does. `render_mode="rgb_array"`.
    """

    rules = ProbeEpisodes


class ProbeGrids(ManyEpisodes):
    """`ProbeGrid`, many episodes at once."""

    rules = ProbeEpisodes

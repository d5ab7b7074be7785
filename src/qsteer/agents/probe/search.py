"""One search of one chest. Policies move only through it, so it alone keeps the robot's rules."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from qsteer.envs.chest import Chest
from qsteer.errors import InputError

Position = tuple[float, float]
# Takes x and y in mm. Gives one confidence, or those of several frames.
Measure = Callable[[float, float], Any]


class Found(NamedTuple):
    position: Position  # (x, y) in mm. The probe itself ends at `path[-1]`.
    confidence: float  # the median of the readings at `position`
    path: list[Position]  # every cell entered, the start first
    readings: list[float]  # one for each

    @property
    def moves(self) -> int:
        return len(self.path) - 1


class Search:
    def __init__(self, chest: Chest, measure: Measure, start: int, max_moves: int) -> None:
        self.chest, self._measure, self._max_moves = chest, measure, max_moves
        self.path: list[int] = []
        self.readings: list[float] = []
        self.highest = np.full(len(chest.open), -np.inf)  # each cell's, and −∞ if unmeasured
        self._enter(start)

    @property
    def here(self) -> int:
        return self.path[-1]

    @property
    def moves_left(self) -> int:
        return self._max_moves - (len(self.path) - 1)

    @property
    def best(self) -> int:
        """The cell with the highest reading; of equals, the first."""
        return self.path[int(np.argmax(self.readings))]

    def move(self, cell: int) -> None:
        if self.moves_left < 1 or cell < 0 or cell not in self.chest.neighbours[self.here]:
            raise RuntimeError(f"A policy may not move from cell {self.here} to {cell} now.")
        self._enter(int(cell))

    def travel(self, goal: int) -> None:
        """Moves along a shortest way to `goal`, or as far as the moves last."""
        while self.moves_left and len(steps := self.chest.steps_towards(self.here, goal)):
            self.move(steps[0])

    def found(self, answer: int) -> Found:
        confidence = np.median(np.array(self.readings)[np.equal(self.path, answer)])
        path = [self._position(cell) for cell in self.path]
        return Found(self._position(answer), float(confidence), path, list(self.readings))

    def _position(self, cell: int) -> Position:
        x, y = self.chest.positions[cell].tolist()
        return x, y

    def _enter(self, cell: int) -> None:
        position = self._position(cell)
        reading = _confidence(self._measure(*position), position)
        self.path.append(cell)
        self.readings.append(reading)
        self.highest[cell] = max(self.highest[cell], reading)


class Policy(Protocol):
    @property
    def start(self) -> Position:
        """Where it prefers to begin."""

    def run(self, search: Search) -> int:
        """Moves the probe, and answers with a cell of its path."""


def _confidence(reading: Any, position: Position) -> float:
    """The median of a reading's frames, once each is known to be a confidence."""
    call = f"measure({position[0]:g}, {position[1]:g})"
    try:
        frames = reading.compressed() if np.ma.isMaskedArray(reading) else np.asarray(reading)
    except (TypeError, ValueError):
        frames = np.empty(0)
    if frames.dtype.kind not in "fiu" or not frames.size:
        raise InputError(
            f"{call} returned {' '.join(repr(reading).split())[:60]}. Return a confidence from 0 "
            "to 1, or a list with one for each frame, and 0 where nothing is detected."
        )
    if frames.squeeze().ndim > 1:
        raise InputError(
            f"{call} returned an array of shape {frames.shape}. Return one confidence for each "
            "frame, such as that of its best box."
        )
    for wrong in frames[~((frames >= 0) & (frames <= 1))][:1]:
        raise InputError(
            f"{call} returned {wrong!s}. A confidence is from 0 to 1, and 0 if nothing is detected."
        )
    return float(np.median(frames) if frames.size > 1 else frames.item())

"""What a search knows of its trials."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

from qsteer.arrays import FloatArray


class State(Enum):
    RUNNING = auto()
    PAUSED = auto()
    FINISHED = auto()  # fully trained
    STOPPED = auto()
    FAILED = auto()


@dataclass(eq=False)
class Entry:
    """One trial. Its curve has a loss per epoch: lower is better, and infinite for a NaN."""

    trial_id: str
    number: int
    point: FloatArray
    curve: list[float] = field(default_factory=list)
    state: State = State.RUNNING
    closed: bool = False  # Tune has said that it ended

    @property
    def loss(self) -> float:
        return self.curve[-1] if self.curve and self.state is not State.FAILED else math.inf

"""What a search knows of its trials."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.search_history import as_loss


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


def reported_loss(result: Mapping[str, Any], metric: str, mode: str) -> float:
    if metric not in result:
        raise InputError(
            f"The trainable reported no {metric!r}. Report it after every epoch, "
            f"or choose the metric from: {', '.join(result)}."
        )
    value = result[metric]
    try:
        return as_loss(math.nan if value is None else float(value), mode)
    except (TypeError, ValueError):
        raise InputError(
            f"The trainable reported {metric}={value!r:.40}. Report one number."
        ) from None

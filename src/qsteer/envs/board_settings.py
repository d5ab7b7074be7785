"""Describes a board in settings: a model, its bounds and its x. The paper's six are built in."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from qsteer.envs.board import Board, check_size
from qsteer.errors import InputError
from qsteer.models.model import Model
from qsteer.settings import Settings, overridden

MAX_POINTS = 100_000

_EXPONENTIALS = {
    "x": {"start": 2, "stop": 50},
    "bounds": {"a0": (1, 10), "a1": (0.2, 3), "b1": (1, 5), "a2": (1, 8), "b2": (5, 20)},
}
_KVFD = {
    "x": {"start": 0, "stop": 5},
    "bounds": {"E0": (1000, 10000), "alpha": (0.05, 0.8), "tau": (10, 100)},
}
PAPER_BOARDS: dict[str, dict[str, Any]] = {
    "fourier": {
        "x": {"start": 0, "stop": 2},
        "bounds": dict.fromkeys(("a1", "a2", "a3"), (1, 20))
        | dict.fromkeys(("b1", "b2", "b3"), (0, math.pi)),
    },
    "exp-decay": _EXPONENTIALS,
    "exp-rise": _EXPONENTIALS,
    "kvfd-relaxation": _KVFD,
    "kvfd-creep": _KVFD,
    "harmonic": {
        "x": {"start": 0, "stop": 1},
        "bounds": {"a1": (1e5, 5e5), "a2": (0.1, 0.9), "a3": (2e4, 2e5)},
    },
}


class EvenPoints(Settings):
    start: float
    stop: float
    points: int = Field(200, ge=2, le=MAX_POINTS)


def _table_or_list(x: Any) -> Any:
    return EvenPoints.checked(x) if isinstance(x, Mapping) else x


class BoardSettings(Settings):
    model: str = "exp-decay"
    """A built-in model's name, or a formula in x."""
    bounds: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """[low, high] for each parameter, as in bounds.tau=[1,50]. The paper's models have defaults."""
    x: Annotated[tuple[float, ...] | EvenPoints, BeforeValidator(_table_or_list)] = ()
    """A list of points, or x.start, x.stop and x.points. The paper's models have a default."""

    def board(self) -> Board:
        model = Model.of(self.model)
        check_size(model)
        low, high = model.bounds(self.bounds)
        if missing := [name for name in model.parameters if name not in self.bounds]:
            raise InputError(
                f"The board needs bounds for {', '.join(missing)}, as in bounds.{missing[0]}=[0,1]."
            )
        even = self.x if isinstance(self.x, EvenPoints) else None
        x = np.linspace(even.start, even.stop, even.points) if even else np.array(self.x, float)
        if not len(low) <= len(x) <= MAX_POINTS:
            raise InputError(
                f"The board needs from {len(low)} to {MAX_POINTS:,} points in x, and has {len(x)}. "
                "Give a list, or x.start=0 x.stop=5 x.points=200."
            )
        return Board(model, x, low, high)

    @model_validator(mode="before")
    @classmethod
    def _fill_from_paper(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        return overridden(PAPER_BOARDS.get(str(values.get("model", "exp-decay")), {}), values)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.board()
        return self

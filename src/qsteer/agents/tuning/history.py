"""Earlier searches, placed in the space of this one."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from qsteer.agents.tuning.dimensions import is_number
from qsteer.agents.tuning.space import Space
from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.search_history import PastSearch, respellings

_FEWEST_STARTS = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Past:
    points: FloatArray
    curves: list[list[float]]


def placed(search: PastSearch, space: Space) -> Past:
    """The trials that lie in `space`. A search over other hyperparameters is refused."""
    renamed = respellings({str(name) for each in search.configs for name in each}, space.dimensions)
    configs = [
        space.flat({renamed.get(name, name): value for name, value in config.items()})
        for config in search.configs
    ]
    names = dict.fromkeys(name for config in configs for name in config)
    if missing := [name for name in space.dimensions if name not in names]:
        raise _other_space(search, f"it has no {', '.join(missing)}, only {', '.join(names):.150}")
    known = space.dimensions | space.constants
    for name in names if search.only_hyperparameters else ():
        if name not in known and len({repr(config.get(name)) for config in configs}) > 1:
            raise _other_space(search, f"it also varies {name}")

    points = np.array([space.point(config) for config in configs])
    outside = np.isnan(points) & [not space.is_opaque(name) for name in space.dimensions]
    for row, column in np.argwhere(outside):
        name = list(space.dimensions)[column]
        value = configs[row].get(name, math.nan)
        if getattr(space.dimensions[name], "ordered", True) and not is_number(value):
            raise InputError(
                f"The history {search.name} has {name}={value!r:.40} in trial {row + 1}. "
                "Give a plain number, or remove the trial."
            )
    inside = ~outside.any(axis=1)
    if not inside.all():
        name = list(space.dimensions)[outside.sum(axis=0).argmax()]
        problem = f"its {name} lies outside {space.dimensions[name]}"
        if not inside.any():
            raise _other_space(search, problem)
        log.warning("Leaving out %d trials of %s: %s.", (~inside).sum(), search.name, problem)
    return Past(points[inside], [search.curves[row] for row in np.flatnonzero(inside)])


def best_points(history: list[Past]) -> list[FloatArray]:
    """Each search's best configuration, and the runners-up too if there are few searches."""
    orders = [np.argsort([curve[-1] for curve in past.curves], kind="stable") for past in history]
    return [
        past.points[order[place]]
        for place in range(math.ceil(_FEWEST_STARTS / max(len(history), 1)))
        for past, order in zip(history, orders, strict=True)
        if place < len(order)
    ]


def _other_space(search: PastSearch, difference: str) -> InputError:
    return InputError(
        f"The history {search.name} is over another space: {difference}. "
        "Leave it out, or make the param_space match."
    )

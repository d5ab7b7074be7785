"""Optuna's samplers, through Ray's `OptunaSearch`."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from ray.tune.search.optuna import OptunaSearch

from qsteer.agents.tuning.baselines import Baseline
from qsteer.agents.tuning.dimensions import Choice, Dimension, Range
from qsteer.agents.tuning.ledger import Entry
from qsteer.arrays import FloatArray

# Longer ranges of integers are searched as reals and rounded, which TPE does much faster.
_MOST_STEPS = 32


class OptunaBaseline(Baseline):
    """Optuna learns the configuration that was really tried, and a NaN as the worst result."""

    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        raise NotImplementedError

    def _begin(self) -> None:
        super()._begin()
        self._axes = [_Axis(each) for each in self.space.dimensions.values()]
        self._storage = optuna.storages.InMemoryStorage()
        self._asked = 0
        with _quiet():
            self._optuna = OptunaSearch(
                {str(i): axis.distribution for i, axis in enumerate(self._axes)},
                metric="loss",
                mode="min",
                sampler=self._sampler(int(self.rng.integers(2**32))),
                storage=self._storage,
            )

    def _ask(self) -> Any:
        self._asked += 1
        with _quiet():
            return self._optuna.suggest(str(self._asked - 1))

    def _propose(self) -> FloatArray:
        asked = self._ask()
        return np.array([axis.position(asked[str(i)]) for i, axis in enumerate(self._axes)])

    def _started(self, entry: Entry) -> None:
        super()._started(entry)
        if self._asked == entry.number:  # The user chose this one.
            self._ask()
        for i, (axis, position) in enumerate(zip(self._axes, entry.point, strict=True)):
            if not math.isnan(position):
                number = axis.number(position)
                self._storage.set_trial_param(entry.number, str(i), number, axis.distribution)

    def _learn(self, entry: Entry) -> None:
        with _quiet():
            self._optuna.on_trial_complete(str(entry.number), {"loss": entry.loss})


class TPESearch(OptunaBaseline):
    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.TPESampler(seed=seed, n_startup_trials=_startup(self))


class BayesSearch(OptunaBaseline):
    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.GPSampler(seed=seed, n_startup_trials=_startup(self))


class GeneticSearch(OptunaBaseline):
    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        # Optuna's population of 50 would use up most budgets before the second generation.
        size = min(max(round(math.sqrt(self._full_trials)), 4), 50)
        sampler = optuna.samplers.NSGAIISampler(seed=seed, population_size=size)
        vars(sampler)["_thread_lock"] = nullcontext()  # Tune could not save a real lock.
        return sampler


def _startup(search: OptunaBaseline) -> int:
    """Optuna's 10 random trials, or fewer where they would be most of the budget."""
    return 10 if search._asha else min(max(search._full_trials // 2, 2), 10)


class _Axis:
    """A dimension as Optuna searches it best. Numbers to choose from keep their order."""

    def __init__(self, dimension: Dimension) -> None:
        self._dimension = dimension
        self.distribution: BaseDistribution = FloatDistribution(0, 1)
        if isinstance(dimension, Choice):
            self.distribution = (
                IntDistribution(0, dimension.count - 1)
                if dimension.ordered
                else CategoricalDistribution(range(dimension.count))
            )
        elif isinstance(dimension, Range) and dimension.whole and dimension.count <= _MOST_STEPS:
            self._step = int(dimension.step)
            low, high = int(dimension.low) // self._step, int(dimension.high) // self._step
            self.distribution = IntDistribution(low, high, log=dimension.log)

    def position(self, number: float) -> float:
        if isinstance(self._dimension, Choice):
            return (number + 0.5) / self._dimension.count
        if isinstance(self.distribution, IntDistribution):
            return self._dimension.position(number * self._step)
        return float(self._dimension.snapped(np.array([number]))[0])

    def number(self, position: float) -> float:
        if isinstance(self._dimension, Choice):
            return float(self._dimension.index(position))
        if isinstance(self.distribution, IntDistribution):
            return float(self._dimension.value(position) // self._step)
        return float(position)


@contextmanager
def _quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    finally:
        optuna.logging.set_verbosity(level)

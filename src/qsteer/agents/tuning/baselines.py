"""Grid and random search, and early stopping with Ray's ASHA."""

import math
from typing import Any

import numpy as np
from ray.tune.schedulers import ASHAScheduler, TrialScheduler

from qsteer.agents.tuning.arguments import refusal
from qsteer.agents.tuning.budgeted import BudgetedSearch
from qsteer.agents.tuning.dimensions import Choice, is_number, levels
from qsteer.agents.tuning.ledger import Entry
from qsteer.arrays import FloatArray

# ASHA would keep a trial whose result is NaN, and cannot take percentiles of infinities.
_WORST = 1e300


class Baseline(BudgetedSearch):
    """With a `reduction_factor`, ASHA keeps only the best one in so many trials at each rung."""

    def __init__(self, *arguments: Any, reduction_factor: int = 0, **options: Any) -> None:
        super().__init__(*arguments, **options)
        factor = reduction_factor if is_number(reduction_factor) else -1
        if not (factor == 0 or 1.01 <= factor <= 10**6):
            raise refusal("reduction_factor", reduction_factor, "a number above 1, such as 3")
        self._reduction_factor = reduction_factor

    def _begin(self) -> None:
        self._asha = None
        if self._reduction_factor and self.max_epochs:
            self._asha = ASHAScheduler(
                metric="loss",
                mode="min",
                max_t=self.max_epochs,
                reduction_factor=self._reduction_factor,
            )

    def _started(self, entry: Entry) -> None:
        if self._asha:
            self._asha.on_trial_add(None, entry)  # type: ignore[arg-type]

    def _judge(self, entry: Entry, can_pause: bool) -> str:
        if not self._asha:
            return TrialScheduler.CONTINUE
        result = {"training_iteration": len(entry.curve), "loss": min(entry.loss, _WORST)}
        return self._asha.on_trial_result(None, entry, result)  # type: ignore[arg-type]

    @property
    def _full_trials(self) -> int:
        """How many configurations the budget trains fully."""
        return (self.budget_epochs or 100) // (self.max_epochs or 1)


class RandomSearch(Baseline):
    """Draws with Tune's own samplers."""

    blind = True

    def _propose(self) -> FloatArray:
        domains = self.space.domains.items()
        return self.space.point(
            {name: each.sample(random_state=self.rng) for name, each in domains}
        )


class GridSearch(Baseline):
    """The coarsest even grid that fills the budget, in random order. Choices keep every value.

    Where trials crash or end early and so leave epochs over, a finer grid follows.
    """

    blind = True

    def _begin(self) -> None:
        super()._begin()
        self._lay_out(self._full_trials)

    def _lay_out(self, cells: int) -> None:
        dimensions = list(self.space.dimensions.values())
        counts = [each.count if isinstance(each, Choice) else 2 for each in dimensions]
        while math.prod(counts) < min(cells, self.space.count):
            finer = [i for i, each in enumerate(dimensions) if counts[i] < each.count]
            counts[min(finer, key=counts.__getitem__)] += 1
        self._levels = [levels(*pair) for pair in zip(dimensions, counts, strict=True)]
        self._visited: set[tuple[int, ...]] = set()
        for entry in self.entries.values():
            pairs = zip(self._levels, entry.point, strict=True)
            matches = [np.flatnonzero(np.isclose(each, at)) for each, at in pairs]
            if all(map(len, matches)):
                self._visited.add(tuple(int(match[0]) for match in matches))

    def _propose(self) -> FloatArray | None:
        if len(self._visited) == math.prod(map(len, self._levels)):
            self._lay_out(2 * len(self.entries))
        sizes = [len(each) for each in self._levels]
        while len(self._visited) < math.prod(sizes):
            if (cell := tuple(self.rng.integers(sizes).tolist())) not in self._visited:
                self._visited.add(cell)
                return np.array([each[i] for each, i in zip(self._levels, cell, strict=True)])
        return None

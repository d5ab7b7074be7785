"""ROA: hyperparameters chosen by Q-learning (doi 10.1007/s12652-022-03788-y)."""

import math
from typing import Any

import numpy as np

from qsteer.agents.tuning.arguments import check_count, refusal
from qsteer.agents.tuning.budgeted import BudgetedSearch
from qsteer.agents.tuning.dimensions import Choice, is_number, levels
from qsteer.agents.tuning.ledger import Entry
from qsteer.arrays import FloatArray

# The level of every hyperparameter.
ParameterTable = tuple[int, ...]


class ROASearch(BudgetedSearch):
    """The paper's method: one Q-table per hyperparameter.

    A Q-table's state is the whole parameter table, and its actions are its hyperparameter's
    values. The reward is the final metric in mode "max", and one minus it in mode "min", so an
    error rate rewards the accuracy. The paper gives none of the four settings below: they are ours.

    Args:
        levels: how many values a range is cut into, evenly on its own scale.
        learning_rate, discount: those of the Q-learning update.
        exploration: the chance that a Q-table takes a random action.

    The other arguments are those of `BudgetedSearch`.
    """

    def __init__(
        self,
        *arguments: Any,
        levels: int = 5,
        learning_rate: float = 0.5,
        discount: float = 0.5,
        exploration: float = 0.2,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        check_count("levels", levels, 2, 100_000)
        shares = {"learning_rate": learning_rate, "discount": discount, "exploration": exploration}
        for name, share in shares.items():
            if not (is_number(share) and 0 <= share <= 1):
                raise refusal(name, share, "a number from 0 to 1")
        self.levels, self.learning_rate = levels, learning_rate
        self.discount, self.exploration = discount, exploration

    def _begin(self) -> None:
        self._actions = [
            levels(each, each.count if isinstance(each, Choice) else self.levels)
            for each in self.space.dimensions.values()
        ]
        self.q_tables: list[dict[ParameterTable, FloatArray]] = [{} for _ in self._actions]
        self.table: ParameterTable = tuple(len(each) // 2 for each in self._actions)
        self._chosen_in: dict[str, ParameterTable] = {}
        self._lowest_reward = 0.0

    def _q(self, index: int, state: ParameterTable) -> FloatArray:
        return self.q_tables[index].setdefault(state, np.zeros(len(self._actions[index])))

    def _propose(self) -> FloatArray:
        point = []
        for index, actions in enumerate(self._actions):
            q, explores = self._q(index, self.table), self.rng.random() < self.exploration
            point.append(self.rng.choice(actions if explores else actions[q == q.max()]))
        return np.array(point)

    def _started(self, entry: Entry) -> None:
        self._chosen_in[entry.trial_id] = self.table

    def _learn(self, entry: Entry) -> None:
        reward = self._lowest_reward
        if math.isfinite(entry.loss):
            reward = (self._mode == "min") - entry.loss
            self._lowest_reward = min(self._lowest_reward, reward)
        pairs = zip(self._actions, entry.point, strict=True)
        self.table = tuple(int(np.argmin(np.abs(actions - at))) for actions, at in pairs)
        for index, action in enumerate(self.table):
            q = self._q(index, self._chosen_in[entry.trial_id])
            target = reward + self.discount * self._q(index, self.table).max()
            q[action] += self.learning_rate * (target - q[action])

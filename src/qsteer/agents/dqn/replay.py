"""Transitions as arrays: how steps become n-step transitions, and the buffer that replays them."""

from typing import Any, NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray


class Steps(NamedTuple):
    """What a vector environment did. Each array is (time, episodes, ...)."""

    observation: FloatArray
    action: IntArray
    reward: FloatArray
    terminated: BoolArray
    ended: BoolArray  # terminated or truncated
    real: BoolArray  # False for the step that only starts the next episode
    next_observation: FloatArray
    next_mask: BoolArray


class Transitions(NamedTuple):
    observation: FloatArray
    action: IntArray
    reward: FloatArray  # the discounted sum of up to n rewards
    discount: FloatArray  # of the value that follows them: 0 where the episode terminated
    next_observation: FloatArray
    next_mask: BoolArray


def n_step_transitions(steps: Steps, n: int, gamma: float) -> Transitions:
    """A transition from each real step but the last n − 1, whose rewards are not all known yet."""
    time, episode = np.nonzero(steps.real[: max(0, len(steps.real) - n + 1)])
    last, reward = time.copy(), steps.reward[time, episode]
    for ahead in range(1, n):
        going = ~steps.ended[last, episode]
        last += going
        reward += going * gamma**ahead * steps.reward[last, episode]
    discount = gamma ** (last - time + 1.0) * ~steps.terminated[last, episode]
    return Transitions(
        steps.observation[time, episode],
        steps.action[time, episode],
        reward.astype(np.float32),
        discount.astype(np.float32),
        steps.next_observation[last, episode],
        steps.next_mask[last, episode],
    )


class ArrayReplay:
    """Keeps the newest `capacity` transitions, and draws from them uniformly."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.added = capacity, 0
        self._columns: list[np.ndarray] = []

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, transitions: Transitions) -> None:
        self._columns = self._columns or [
            np.empty((self.capacity, *new.shape[1:]), new.dtype) for new in transitions
        ]
        count = len(transitions.action)
        rows = (self.added + np.arange(count)[-self.capacity :]) % self.capacity
        for column, new in zip(self._columns, transitions, strict=True):
            column[rows] = new[-self.capacity :]
        self.added += count

    def sample(self, count: int, rng: np.random.Generator) -> Transitions:
        rows = rng.integers(len(self), size=count)
        return Transitions(*(column.take(rows, axis=0) for column in self._columns))

    def get_state(self) -> dict[str, Any]:
        """The transitions, oldest first, and how many there have been."""
        rows = np.arange(self.added - len(self), self.added) % self.capacity
        return {"added": self.added, "columns": [column[rows] for column in self._columns]}

    def set_state(self, state: dict[str, Any]) -> None:
        self.added, self._columns = 0, []
        if state["columns"]:
            kept = len(state["columns"][0])
            # Where the buffer has not grown, each transition returns to its old row.
            self.added = state["added"] - kept if kept >= self.capacity else 0
            self.add(Transitions(*state["columns"]))

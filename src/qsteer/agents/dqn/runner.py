"""An EnvRunner that collects arrays of transitions, with no episode objects or connectors."""

from typing import Any

import numpy as np
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

from qsteer.agents.dqn.module import MASK
from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.dqn.replay import Steps, Transitions, n_step_transitions
from qsteer.arrays import BoolArray, IntArray


class FastRunner(SingleAgentEnvRunner):
    """`collect` is for training. `sample` still gives RLlib's episodes, as evaluation needs."""

    config: Any
    env: Any
    _under_way = False
    _unfinished: list[Steps]  # the last steps, whose n rewards are not all known yet
    _steps_unreported: int

    def sample(self, **options: Any) -> Any:
        self._under_way = False
        return super().sample(**options)

    def abandon_episodes(self) -> None:
        self._under_way = False

    def collect(self, network: QNetwork, epsilon: float, steps_so_far: int) -> tuple[int, Any]:
        """Steps every episode ε-greedily for a fragment: the steps taken, and the transitions."""
        if not self._under_way:
            self._begin(steps_so_far)
        length = self.config.get_rollout_fragment_length(self.worker_index or 0)
        rows = self._unfinished + [self._step(network, epsilon) for _ in range(length)]
        steps = Steps(*map(np.array, zip(*rows, strict=True)))
        self._unfinished = rows[max(0, len(rows) - self.config.n_step + 1) :]
        taken = int(steps.real[-length:].sum())
        self._steps_unreported += taken
        transitions: Transitions = n_step_transitions(steps, self.config.n_step, self.config.gamma)
        return taken, transitions

    def get_metrics(self) -> Any:
        if self._under_way:
            for length, total in self._finished[-self.config.metrics_num_episodes_for_smoothing :]:
                self._log_episode_metrics(length, total, 0.0)
            self._increase_sampled_metrics(self._steps_unreported, len(self._finished))
            self._finished.clear()
            self._steps_unreported = 0
        return super().get_metrics()

    def _begin(self, steps_so_far: int) -> None:
        """Starts new episodes, which follow from the seed, the runner and the step count alone."""
        seed = self.config.seed
        key = None if seed is None else [seed, self.worker_index or 0, steps_so_far]
        self._rng = np.random.default_rng(key)
        # RLlib's wrapper would turn each `info` into a list of dicts, at a cost per episode.
        self._vector = self.env.env
        self._all_allowed = np.ones((self.num_envs, self._vector.single_action_space.n), bool)
        self._see(*self._vector.reset(seed=int(self._rng.integers(2**31))))
        self._ended = np.zeros(self.num_envs, bool)
        self._lengths, self._returns = np.zeros(self.num_envs, int), np.zeros(self.num_envs)
        self._unfinished = []
        self._finished: list[tuple[int, float]] = []
        self._steps_unreported = 0
        self._under_way = self._needs_initial_reset = True

    def _see(self, observation: Any, info: dict[str, Any]) -> None:
        self._observation = np.array(observation, np.float32)
        self._mask: BoolArray = np.array(info[MASK], bool) if MASK in info else self._all_allowed
        if f"_{MASK}" in info:
            self._mask[~info[f"_{MASK}"]] = True

    def _choose(self, network: QNetwork, epsilon: float) -> IntArray:
        values = network.values(self._observation)
        exploring = np.flatnonzero(self._rng.random(self.num_envs) < epsilon)
        values[exploring] = self._rng.random((len(exploring), values.shape[1]))
        return np.where(self._mask, values, -np.inf).argmax(axis=1)

    def _step(self, network: QNetwork, epsilon: float) -> Steps:
        before, real, actions = self._observation, ~self._ended, self._choose(network, epsilon)
        observation, reward, terminated, truncated, info = self._vector.step(actions)
        self._see(observation, info)
        reward, self._ended = np.array(reward, float), terminated | truncated
        self._lengths += real
        self._returns += reward
        if (done := np.flatnonzero(self._ended)).size:
            self._finished += zip(
                self._lengths[done].tolist(), self._returns[done].tolist(), strict=True
            )
            self._lengths[done] = self._returns[done] = 0
        after = self._observation, self._mask
        return Steps(before, actions, reward, terminated.copy(), self._ended, real, *after)

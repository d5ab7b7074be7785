"""A Learner that takes many gradient steps in one compiled call."""

import math
from typing import Any

import numpy as np
from ray.rllib.algorithms.dqn.torch.dqn_torch_learner import DQNTorchLearner
from ray.rllib.core import ALL_MODULES, DEFAULT_MODULE_ID
from ray.rllib.utils.metrics import NUM_ENV_STEPS_SAMPLED_LIFETIME, NUM_ENV_STEPS_TRAINED_LIFETIME

from qsteer.agents.dqn.gradient_steps import Rule, gradient_steps
from qsteer.agents.dqn.module import q_network
from qsteer.agents.dqn.replay import Transitions


def scheduled(value: Any, step: int) -> float:
    """A number, or RLlib's schedule [(step, value), ...] at this step."""
    return float(np.interp(step, *np.transpose(value)) if np.ndim(value) else value)


class FastLearner(DQNTorchLearner):
    """The module's torch parameters are views of the weights that the compiled steps change."""

    config: Any

    def build(self) -> None:
        super().build()
        module = self.module[DEFAULT_MODULE_ID]
        self.network = q_network(module, shared=True)
        self._target = q_network(module, target=True, shared=True)
        self._moments = np.zeros((2, len(self.network.weights)), np.float32)
        self._losses: list[tuple[float, float]] = []
        self.updates = self._updates_reported = 0

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        """Adam is part of the compiled step."""

    def update(self, *, training_data: Any, timesteps: Any, **_: Any) -> Any:  # type: ignore[override]
        """One gradient step on each `train_batch_size_per_learner` rows. See `get_metrics`."""
        config, batch = self.config, training_data.batch[DEFAULT_MODULE_ID]
        rule = Rule(
            sizes=np.array(self.network.sizes),
            dueling=self.network.dueling,
            double=bool(config.double_q),
            huber=config.td_error_loss_fn == "huber",
            batch_size=config.train_batch_size_per_learner,
            learning_rate=scheduled(config.lr, timesteps[NUM_ENV_STEPS_SAMPLED_LIFETIME]),
            adam_epsilon=float(config.adam_epsilon),
            clip=float(config.grad_clip or math.inf),
            target_every=max(1, config.updates_for(config.target_network_update_freq)),
            tau=float(config.tau),
        )
        replayed = Transitions(*(batch[name] for name in Transitions._fields))
        loss, q = gradient_steps(
            self.network.weights, self._target.weights, self._moments, self.updates, rule, replayed
        )
        if not math.isfinite(loss):
            raise FloatingPointError(
                "The DQN's loss is not finite. Check that the environment's observations and "
                "rewards are, or lower the learning rate."
            )
        self.updates += len(replayed.action) // rule.batch_size
        self._losses.append((loss, q))
        self._weights_seq_no += 1
        return {}

    def get_metrics(self) -> Any:
        """What happened since the last call. Reducing metrics costs as much as several steps."""
        if self._losses:
            loss, q = np.mean(self._losses, axis=0)
            self.metrics.log_dict({"qf_loss": loss, "qf_mean": q}, key=DEFAULT_MODULE_ID, window=1)
        rows = (self.updates - self._updates_reported) * self.config.train_batch_size_per_learner
        key = ALL_MODULES, NUM_ENV_STEPS_TRAINED_LIFETIME
        self.metrics.log_value(key, rows, reduce="lifetime_sum")
        self._losses, self._updates_reported = [], self.updates
        return self.metrics.reduce()

    def _get_optimizer_state(self) -> dict[str, Any]:
        return {"moments": self._moments.copy(), "updates": self.updates}

    def _set_optimizer_state(self, state: dict[str, Any]) -> None:
        self._moments[:] = state["moments"]
        self.updates = self._updates_reported = int(state["updates"])

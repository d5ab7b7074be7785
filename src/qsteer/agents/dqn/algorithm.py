"""FastDQN: RLlib's DQN with its sampling, replay and learning done on arrays."""

import tempfile
from typing import Any

import numpy as np
import ray
from gymnasium import spaces
from ray.rllib.algorithms.dqn import DQN, DQNConfig
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.utils.metrics import (
    ENV_RUNNER_RESULTS,
    LEARNER_RESULTS,
    NUM_ENV_STEPS_SAMPLED_LIFETIME,
)

from qsteer.agents.dqn.learner import FastLearner, scheduled
from qsteer.agents.dqn.module import MaskedQModule, MaskFromInfo
from qsteer.agents.dqn.replay import ArrayReplay
from qsteer.agents.dqn.runner import FastRunner
from qsteer.errors import InputError

_REPLAY = "replay_buffer"
# Bounds the memory of one call to the learner.
_ROWS_PER_CALL = 2**14


def _mask_connector(env: Any, spaces: Any = None, device: Any = None) -> MaskFromInfo:
    return MaskFromInfo()


class FastDQNConfig(DQNConfig):
    """`DQNConfig` for `FastDQN`. It refuses the options that only the stock DQN has."""

    def __init__(self, algo_class: Any = None) -> None:
        super().__init__(algo_class or FastDQN)
        self.env_runners(
            env_runner_cls=FastRunner,
            num_envs_per_env_runner=16,
            rollout_fragment_length=8,
            env_to_module_connector=_mask_connector,
        )
        self.training(training_intensity=8, dueling=False)
        self.debugging(log_sys_usage=False)
        self.replay_buffer_config = {"type": "EpisodeReplayBuffer", "capacity": 50_000}

    def get_default_learner_class(self) -> Any:
        return FastLearner

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(MaskedQModule, model_config=self.model_config)

    @property
    def _model_config_auto_includes(self) -> dict[str, Any]:
        return super()._model_config_auto_includes | {"fcnet_activation": "relu"}

    def updates_for(self, steps: int) -> int:
        """The gradient steps that go with so many steps of the environment."""
        return int(steps * (self.training_intensity or 0) / self.train_batch_size_per_learner)

    def validate(self) -> None:
        super().validate()
        lacking = {
            "prioritised replay": "Prioritized" in str(self.replay_buffer_config["type"]),
            "distributional or noisy networks": self.num_atoms > 1 or self.noisy,
            "remote or GPU learners": self.num_learners or self.num_gpus_per_learner,
            "a range for n_step": not isinstance(self.n_step, int),
            "clipping other than by global_norm": self.grad_clip_by != "global_norm",
            "reward clipping": self.clip_rewards,
            "training_intensity=None": not self.training_intensity,
            "several agents": self.is_multi_agent,
            "connectors of your own": self._env_to_module_connector is not _mask_connector
            or self._module_to_env_connector
            or self._learner_connector,
        }
        for feature, asked in lacking.items():
            if asked:
                raise InputError(f"The fast DQN does not support {feature}. Use RLlib's DQNConfig.")


class CheckpointedDQN(DQN):
    """RLlib's DQN, whose checkpoints also hold the replay buffer, and whose actor can be reused."""

    local_replay_buffer: Any

    def __init__(self, config: Any = None, *arguments: Any, **options: Any) -> None:
        if not ray.is_initialized():
            # RLlib would start a Ray that listens on every interface and reports its usage.
            raise InputError(
                "Ray is not running. Build the DQN inside `with ray_session():`, from "
                "qsteer.platform.cluster, or after your own ray.init()."
            )
        super().__init__(config, *arguments, **options)

    def _setup_logdir(self) -> None:
        if self._storage:
            return super()._setup_logdir()
        # Outside Tune, RLlib would leave an empty folder in ~/ray_results for each algorithm.
        self._scratch = tempfile.TemporaryDirectory()
        self._logdir: Any = self._scratch.name

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        trial = self._trial_info
        self.cleanup()
        CheckpointedDQN.__init__(self, new_config, storage=self._storage)
        self._trial_info = trial
        return True

    def get_state(self, components: Any = None, *, not_components: Any = None, **rest: Any) -> Any:
        state = super().get_state(components, not_components=not_components, **rest)
        if self._check_component(_REPLAY, components, not_components):
            state[_REPLAY] = self.local_replay_buffer.get_state()
        return state

    def set_state(self, state: Any) -> None:
        super().set_state(state)
        if _REPLAY in state:
            self.local_replay_buffer.set_state(state[_REPLAY])


class FastDQN(CheckpointedDQN):
    """Double DQN with a target network, n-step returns, gradient clipping and action masks."""

    config: Any
    env_runner_group: Any
    learner_group: Any
    metrics: Any

    @classmethod
    def get_default_config(cls) -> FastDQNConfig:
        return FastDQNConfig()

    def setup(self, config: Any) -> None:
        super().setup(config)
        observations, actions = (self.spaces or {})[DEFAULT_MODULE_ID]
        if not isinstance(observations, spaces.Box) or actions.start != 0:
            raise InputError(
                f"The fast DQN needs Box observations and actions that count from 0, not "
                f"{observations} and {actions}. Wrap the environment in FlattenObservation."
            )
        self._learner = next(iter(self.learner_group.foreach_learner(lambda each: each))).get()

    def _create_local_replay_buffer_if_necessary(self, config: Any) -> Any:
        return ArrayReplay(config["replay_buffer_config"]["capacity"])

    def restart_episodes(self) -> None:
        """Drops the episodes under way. What follows is then the same as after a restore."""
        self.env_runner_group.foreach_env_runner(FastRunner.abandon_episodes)

    def set_state(self, state: Any) -> None:
        super().set_state(state)
        self.restart_episodes()

    def training_step(self) -> None:
        """Samples and learns in turn for a whole iteration, and only then reduces the metrics."""
        steps = int(
            self.metrics.peek((ENV_RUNNER_RESULTS, NUM_ENV_STEPS_SAMPLED_LIFETIME), default=0)
        )
        goal = steps + max(1, self.config.min_sample_timesteps_per_iteration)
        while steps < goal:
            fragments = self.collect(steps)
            if not fragments:
                break  # Every remote runner has failed, and RLlib restores them between steps.
            for taken, transitions in fragments:
                self.local_replay_buffer.add(transitions)
                steps += taken
            self._learn(steps)
        self.metrics.aggregate(self._on_runners(FastRunner.get_metrics), key=ENV_RUNNER_RESULTS)
        self.metrics.aggregate([self._learner.get_metrics()], key=LEARNER_RESULTS)
        self.env_runner_group.sync_weights(
            from_worker_or_learner_group=self.learner_group, inference_only=True
        )

    def _on_runners(self, call: Any) -> list[Any]:
        if not self.config.num_env_runners:
            return [call(self.env_runner)]
        return list(self.env_runner_group.foreach_env_runner(call, local_env_runner=False))

    def collect(self, steps: int) -> list[Any]:
        """From each runner, the steps that it took and their transitions, after `steps` so far."""
        network, epsilon = self._learner.network, scheduled(self.config.epsilon, steps)
        return self._on_runners(lambda runner: runner.collect(network, epsilon, steps))

    def _learn(self, steps: int) -> None:
        """Takes the gradient steps that are due after so many steps of the environment."""
        config, size = self.config, self.config.train_batch_size_per_learner
        due = config.updates_for(steps - config.num_steps_sampled_before_learning_starts)
        while len(self.local_replay_buffer) and (done := self._learner.updates) < due:
            rng = np.random.default_rng(None if config.seed is None else [config.seed, done])
            updates = min(due - done, max(1, _ROWS_PER_CALL // size))
            replayed = self.local_replay_buffer.sample(updates * size, rng)
            self.learner_group.update(
                batch=SampleBatch(replayed._asdict()).as_multi_agent(),
                timesteps={NUM_ENV_STEPS_SAMPLED_LIFETIME: steps},
            )

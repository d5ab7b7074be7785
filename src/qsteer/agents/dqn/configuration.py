"""Turns the DQN's settings into RLlib's configuration, for the fast DQN or the stock one."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from ray.rllib.algorithms.dqn import DQNConfig

from qsteer.agents.dqn.algorithm import CheckpointedDQN, FastDQNConfig
from qsteer.agents.dqn.settings import DqnSettings

# Each round of sampling is followed by its gradient steps, so the policy is at most this stale.
_STEPS_PER_ROUND = 256
_FINAL_RATE = 0.05


def dqn_config(
    env: str, env_config: Mapping[str, Any], settings: DqnSettings, seed: int = 0
) -> DQNConfig:
    """A DQN on the Gymnasium id `env`. Each `train()` of it is an epoch."""
    fast = settings.algorithm == "fast"
    config: Any = FastDQNConfig() if fast else DQNConfig(CheckpointedDQN)
    # With the module of "module:id" imported, the spec says whether the env can step many at once.
    batched = gymnasium.envs.registration._find_spec(env).vector_entry_point is not None
    # With longer returns RLlib's buffers miscount or skip episodes' ends, and can loop for ever.
    n_step = settings.n_step if fast else 1
    fragment = max(n_step, _STEPS_PER_ROUND // settings.envs)
    rate = settings.learning_rate
    config.environment(env, env_config=dict(env_config))
    config.env_runners(
        num_env_runners=settings.runners,
        num_envs_per_env_runner=settings.envs,
        rollout_fragment_length=fragment,
        gym_env_vectorize_mode="vector_entry_point" if batched else "sync",
    )
    config.rl_module(
        model_config={
            "fcnet_hiddens": [settings.width] * settings.layers,
            "fcnet_activation": "relu",
        }
    )
    config.training(
        gamma=settings.discount,
        n_step=n_step,
        dueling=settings.dueling,
        double_q=True,
        lr=[[0, rate], [settings.steps, rate * _FINAL_RATE]],
        epsilon=[[0, 1.0], [max(1, settings.exploration * settings.steps), settings.final_epsilon]],
        train_batch_size_per_learner=settings.batch_size,
        training_intensity=settings.batch_size / settings.steps_per_update,
        grad_clip=settings.gradient_clip,
        target_network_update_freq=settings.target_every,
        num_steps_sampled_before_learning_starts=settings.warm_up,
        replay_buffer_config={"type": "EpisodeReplayBuffer", "capacity": settings.replay_size},
    )
    config.reporting(min_sample_timesteps_per_iteration=settings.epoch_steps)
    # NumPy's global seed, which RLlib sets from this one plus each runner's index, has 32 bits.
    config.debugging(seed=seed % 2**31, log_sys_usage=False)
    return config

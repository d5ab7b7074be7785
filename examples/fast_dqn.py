"""The fast DQN on a Gymnasium environment, through RLlib's usual interface."""

import qsteer
from qsteer.agents.dqn.algorithm import FastDQNConfig


def main():
    config = (
        FastDQNConfig()
        .environment("CartPole-v1")
        .env_runners(num_envs_per_env_runner=32, gym_env_vectorize_mode="vector_entry_point")
        .rl_module(model_config={"fcnet_hiddens": [64, 64]})
        .training(lr=1e-3, n_step=3, train_batch_size_per_learner=64, training_intensity=16)
        .reporting(min_sample_timesteps_per_iteration=10_000)
        .debugging(seed=0)
    )
    with qsteer.ray_session():
        algorithm = config.build_algo()
        for _ in range(4):
            result = algorithm.train()["env_runners"]
            steps, mean = result["num_env_steps_sampled_lifetime"], result["episode_return_mean"]
            print(f"{steps:,.0f} steps: return {mean:.0f}")
        algorithm.stop()


if __name__ == "__main__":
    main()

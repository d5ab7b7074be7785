"""The fast DQN beside RLlib's own: steps per CPU second, and with --seeds the return too.

All have the same network, batch, update ratio and every other setting. Stock RLlib runs twice: as
it comes (one episode at a time, prioritised replay), and at its fastest (as many episodes at once
as the fast DQN, uniform replay). The last line is the ratio to the faster of the two, on the
environment where it is lowest.
"""

import argparse
import logging
import time

import gymnasium
import numpy as np
import torch

from qsteer.agents.dqn.configuration import dqn_config
from qsteer.agents.dqn.module import q_network
from qsteer.agents.dqn.settings import DqnSettings
from qsteer.envs import probe_grid
from qsteer.platform.cluster import ray_session
from qsteer.platform.statistics import mean_interval

ENVS = {
    "probe": (probe_grid.ID, {"start": (35, 40), "max_moves": 25}, {"discount": 0.85}),
    "CartPole": ("CartPole-v1", {}, {}),
}
VARIANTS = ("fast", "stock, at its fastest", "stock, as it comes")
# 2 × 100 units, batches of 64, a gradient step for every four steps.
SHARED = {"layers": 2, "width": 100, "batch_size": 64, "steps_per_update": 4, "target_every": 250}
SHARED["n_step"] = 1  # RLlib's buffers miscount longer returns.
ITERATION = 512


def build(env, variant, steps, epochs, seed, **changes):
    name, arguments, own = ENVS[env]
    algorithm, own = variant.split(",")[0], own | changes
    settings = DqnSettings(algorithm=algorithm, epochs=epochs, epoch_steps=steps, **SHARED, **own)
    config = dqn_config(name, arguments, settings, seed)
    if variant == "stock, as it comes":
        config.env_runners(num_envs_per_env_runner=1, rollout_fragment_length=4)
        prioritised = {"type": "PrioritizedEpisodeReplayBuffer", "alpha": 0.6, "beta": 0.4}
        config.training(replay_buffer_config=prioritised)
    return config.build_algo()


def speed(env, variant):
    """Steps per CPU second, and gradient steps per step, once learning has begun."""
    algorithm = build(env, variant, 40_000 if variant == "fast" else 1500, 2, 0)
    before, began = algorithm.train(), time.thread_time()
    after, seconds = algorithm.train(), time.thread_time() - began
    algorithm.stop()
    steps, rows = (
        pick(after) - pick(before)
        for pick in (
            lambda result: result["num_env_steps_sampled_lifetime"],
            lambda result: result["learners"]["__all_modules__"]["num_env_steps_trained_lifetime"],
        )
    )
    return steps / seconds, rows / SHARED["batch_size"] / steps


def greedy_return(env, variant, steps, seed, episodes=200):
    """After so many steps. Neither network gets the action mask here."""
    # Stock's ε moves on only between iterations, so both take many short ones.
    algorithm = build(env, variant, ITERATION, steps // ITERATION, seed)
    for _ in range(steps // ITERATION):
        algorithm.train()
    network = q_network(algorithm.get_module())
    algorithm.stop()
    many = gymnasium.make_vec(ENVS[env][0], episodes, **ENVS[env][1])
    observations, going, total = many.reset(seed=10**6)[0], np.ones(episodes, bool), 0.0
    while going.any():
        observations, rewards, *ends, _ = many.step(network.values(observations).argmax(axis=1))
        total += rewards[going].sum()
        going &= ~np.logical_or(*ends)
    return total / episodes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=0, help="also compare returns, over so many")
    parser.add_argument("--steps", type=int, default=10_240, help="of training, for the returns")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    ratios = []
    with ray_session(cpus=1):
        for env in ENVS if options.seeds else ():
            for variant in VARIANTS[:2]:
                each = [greedy_return(env, variant, options.steps, s) for s in range(options.seeds)]
                seeds = " ".join(f"{value:.1f}" for value in each)
                print(f"{env:<10}{variant:<23}return {mean_interval(each)}: {seeds}", flush=True)
        print(f"{'':<33}{'steps/s':>9}{'updates/step':>14}{'fast is':>10}")
        for env in ENVS:
            speeds = {variant: speed(env, variant) for variant in VARIANTS}
            for variant, (rate, updates) in speeds.items():
                ratio = speeds["fast"][0] / rate
                print(f"{env:<10}{variant:<23}{rate:>9,.0f}{updates:>14.3f}{ratio:>9.1f}×")
                ratios += [ratio] * (variant != "fast")
    print(f"{min(ratios):.1f}x")


if __name__ == "__main__":
    main()

import copy
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.policy.sample_batch import SampleBatch

from qsteer import InputError
from qsteer.agents.dqn.algorithm import FastDQN, FastDQNConfig
from qsteer.agents.dqn.configuration import dqn_config
from qsteer.agents.dqn.module import q_network
from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.dqn.replay import ArrayReplay, Steps, Transitions, n_step_transitions
from qsteer.agents.dqn.settings import DqnSettings
from qsteer.envs import parameter_board, probe_grid
from running import run_python

SMALL = {"epochs": 2, "epoch_steps": 600, "warm_up": 200, "envs": 8, "width": 16}


class Corridor(gymnasium.Env):
    """Three cells, and 1 for leaving the last. Action 2 is masked, and raises."""

    observation_space = gymnasium.spaces.Box(0, 1, (3,))
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return self.seen()

    def seen(self):
        observation = np.eye(4, 3, dtype=np.float32)[self.cell]
        return observation, {"action_mask": np.array([1, 1, 0], np.int8)}

    def step(self, action):
        assert action != 2
        self.cell += int(action)
        observation, info = self.seen()
        return observation, float(self.cell == 3), self.cell == 3, False, info


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=4)


@pytest.fixture
def build(ray_running):
    built = []

    def built_for(env="CartPole-v1", env_config=(), change=lambda config: config, **settings):
        config = dqn_config(env, dict(env_config), DqnSettings(**SMALL | settings), seed=1)
        built.append(change(config).build_algo())
        return built[-1]

    yield built_for
    for algorithm in built:
        algorithm.stop()


def weights(algorithm):
    return q_network(algorithm.get_module()).weights


def test_n_step_returns_stop_at_an_episodes_end_and_bootstrap_only_if_it_was_cut_short():
    def column(*values):
        return np.array(values)[:, None]

    time = np.arange(9.0)[:, None, None]
    terminated = column(0, 1, 0, 0, 0, 0, 0, 0, 0) > 0
    ended = column(0, 1, 0, 0, 0, 0, 1, 0, 0) > 0
    real, reward = ~np.roll(ended, 1), column(1, 2, 0, 4, 8, 16, 32, 0, 64.0)
    made = n_step_transitions(
        Steps(time, time[..., 0], reward, terminated, ended, real, time + 1, time > -1), 3, 0.5
    )
    assert made.observation.ravel().tolist() == [0, 1, 3, 4, 5, 6]
    assert made.reward.tolist() == [2, 2, 12, 24, 32, 32]
    assert made.discount.tolist() == [0, 0, 0.125, 0.125, 0.25, 0.5]
    assert made.next_observation.ravel().tolist() == [2, 2, 6, 7, 7, 7]


@pytest.mark.parametrize(
    ("sizes", "kept"), [([3], [0, 1, 2]), ([3, 4], [2, 3, 4, 5, 6]), ([9], [4, 5, 6, 7, 8])]
)
def test_the_buffer_keeps_the_newest_transitions_and_restores_them(sizes, kept):
    replay, restored = ArrayReplay(5), ArrayReplay(5)
    for part in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]):
        replay.add(Transitions(*[part] * 6))
    restored.set_state(replay.get_state())
    drawn, again = (each.sample(200, np.random.default_rng(0)) for each in (replay, restored))
    assert sorted(set(drawn.action)) == kept
    np.testing.assert_array_equal(drawn, again)


@pytest.mark.parametrize(
    ("dueling", "options"),
    [
        (False, {}),
        (True, {"grad_clip": 0.05}),
        (True, {"double_q": False, "td_error_loss_fn": "mse"}),
    ],
)
def test_gradient_steps_match_those_of_rllibs_own_learner(build, dueling, options):
    def change(config):
        return config.training(lr=0.01, target_network_update_freq=10**6, **options)

    fast, stock = (
        build(change=change, algorithm=each, dueling=dueling) for each in ("fast", "stock")
    )
    theirs, ours, rng = stock.learner_group._learner, fast._learner, np.random.default_rng(0)
    ours.module.set_state(copy.deepcopy(theirs.module.get_state()))
    first = ours.network.weights.copy()
    for _ in range(5):
        before, after = rng.normal(size=(2, 64, 4)).astype(np.float32)
        action, reward = rng.integers(2, size=64), rng.normal(size=64).astype(np.float32)
        ended = rng.random(64) < 0.2
        discount = (0.99**3 * ~ended).astype(np.float32)
        rows = Transitions(before, action, reward, discount, after, np.ones((64, 2), bool))
        clock = {"num_env_steps_sampled_lifetime": 0}
        fast.learner_group.update(
            batch=SampleBatch(rows._asdict()).as_multi_agent(), timesteps=clock
        )
        batch = {"obs": before, "new_obs": after, "actions": action, "rewards": reward}
        batch |= {"terminateds": ended, "n_step": np.full(64, 3), "weights": np.ones(64, "f4")}
        stock.learner_group.update(batch=SampleBatch(batch).as_multi_agent(), timesteps=clock)
    module = theirs.module["default_policy"]
    assert np.abs(ours.network.weights - first).max() > 0.03
    np.testing.assert_allclose(ours.network.weights, q_network(module).weights, atol=2e-4)
    expected = module.compute_q_values({"obs": torch.from_numpy(before)})["qf_preds"].detach()
    np.testing.assert_allclose(q_network(module).values(before), expected, atol=1e-5)


def test_it_learns_the_true_values_and_never_takes_or_counts_a_masked_action(build):
    options = {"discount": 0.5, "n_step": 1, "target_every": 100, "learning_rate": 0.01}
    algorithm = build("Corridor-v0", epochs=1, epoch_steps=6000, final_epsilon=0.5, **options)
    algorithm._learner.network.layers[-1][1][2] = 100  # The masked action looks by far the best.
    result = algorithm.train()
    values = q_network(algorithm.get_module()).values(np.eye(3, dtype=np.float32))
    np.testing.assert_allclose(values[:, :2], [[0.125, 0.25], [0.25, 0.5], [0.5, 1]], atol=0.02)
    trained = result["learners"]["__all_modules__"]["num_env_steps_trained_lifetime"]
    assert trained / 64 == (result["num_env_steps_sampled_lifetime"] - 200) // 4
    assert algorithm.evaluate()["env_runners"]["episode_return_mean"] > 0.5
    assert 3 <= algorithm.train()["env_runners"]["episode_len_mean"] <= 4


def test_a_checkpoint_holds_the_replay_buffer_and_training_goes_on_exactly(build, tmp_path):
    first = build(probe_grid.ID, replay_size=500)
    first.train()
    restored = FastDQN.from_checkpoint(first.save_to_path(tmp_path))
    assert len(restored.local_replay_buffer) == 500
    before = weights(first)
    first.restart_episodes()
    results = [each.train()["num_env_steps_sampled_lifetime"] for each in (first, restored)]
    np.testing.assert_array_equal(weights(first), weights(restored))
    assert results[0] == results[1] >= 1200
    assert (weights(first) != before).any()
    restored.stop()


def test_a_remote_runner_feeds_the_learner_and_is_replaced_when_it_dies(build):
    import ray

    algorithm = build(probe_grid.ID, runners=1)
    algorithm.train()
    before, manager = weights(algorithm), algorithm.env_runner_group._worker_manager
    ray.kill(manager.actors()[1], no_restart=False)
    result = algorithm.train()
    assert result["num_env_steps_sampled_lifetime"] >= 1200
    assert (weights(algorithm) != before).any()


def test_tune_reuses_one_actor_for_the_algorithm_itself(ray_running, tmp_path):
    config = dqn_config("CartPole-v1", {}, DqnSettings(**SMALL)).training(
        gamma=tune.grid_search([0.5, 0.9])
    )
    results = tune.Tuner(
        FastDQN,
        param_space=config,
        tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=1),
        run_config=tune.RunConfig(storage_path=tmp_path, stop={"training_iteration": 1}, verbose=0),
    ).fit()
    first, second = (result.metrics for result in results)
    assert first["pid"] == second["pid"]
    assert second["num_env_steps_sampled_lifetime"] < 1200
    assert (first["config"]["gamma"], second["config"]["gamma"]) == (0.5, 0.9)


@pytest.mark.parametrize(
    ("env", "arguments"),
    [(probe_grid.ID, {}), (parameter_board.ID, {"model": "harmonic", "max_steps": 8})],
)
def test_stock_dqn_and_ppo_train_on_our_environments(build, env, arguments, tmp_path, monkeypatch):
    monkeypatch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path))
    stock = build(
        env,
        arguments,
        algorithm="stock",
        n_step=50,
        epoch_steps=100,
        warm_up=50,
        steps_per_update=64,
    )
    assert np.isfinite(stock.train()["learners"]["default_policy"]["qf_loss"])
    restored = type(stock).from_checkpoint(stock.save_to_path(tmp_path / "saved"))
    assert restored.local_replay_buffer.get_num_timesteps() >= 100
    config = PPOConfig().environment(env, env_config=arguments).env_runners(num_env_runners=0)
    ppo = config.training(train_batch_size=64, minibatch_size=32, num_epochs=1).build_algo()
    assert np.isfinite(ppo.train()["learners"]["default_policy"]["total_loss"])
    restored.stop(), ppo.stop()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.training(num_atoms=51), "distributional"),
        (
            lambda c: c.training(replay_buffer_config={"type": "PrioritizedEpisodeReplayBuffer"}),
            "priorit",
        ),
        (lambda c: c.rl_module(model_config={"fcnet_activation": "tanh"}), "ReLU"),
        (lambda c: c.rl_module(model_config={"head_fcnet_hiddens": [8]}), "ReLU"),
    ],
)
def test_what_only_the_stock_dqn_can_do_is_refused_not_ignored(build, change, message):
    with pytest.raises(InputError, match=message):
        build(change=change)


def test_it_never_starts_a_stock_ray(monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    with pytest.raises(InputError, match="ray_session"):
        FastDQNConfig().environment("CartPole-v1").build_algo()


def test_a_saved_network_opens_without_torch_or_ray(tmp_path):
    QNetwork((2, 2, 1), np.array([1, 0, 0, -1, 0, 0, 3, 5, 7], np.float32)).save(tmp_path / "q")
    printed = run_python(
        "import sys, pathlib, numpy; from qsteer.agents.dqn.network import QNetwork;"
        "print(QNetwork.load(pathlib.Path('q')).values(numpy.array([2, 4])),"
        "{'torch', 'ray'} & set(sys.modules))",
        cwd=tmp_path,
    )
    assert printed.split() == ["[13.]", "set()"]


def test_the_example_learns_cartpole(ray_running, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/fast_dqn.py"), run_name="__main__")
    assert max(int(line.split()[-1]) for line in capsys.readouterr().out.splitlines()) > 120

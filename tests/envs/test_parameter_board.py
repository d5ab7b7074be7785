import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import plain_numpy
from qsteer import InputError
from running import run_python

ID = "qsteer.envs:qsteer/ParameterBoard-v0"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "options",
    [{}, {"model": "kvfd-creep"}, {"model": "a*x", "bounds": {"a": (-1, 1)}, "x": np.arange(4.0)}],
)
def test_it_passes_gymnasiums_checks(options):
    environment = gymnasium.make(ID, render_mode="rgb_array", **options).unwrapped
    check_env(environment)
    assert environment.render().std() > 0


def test_a_step_moves_the_guess_and_pays_the_papers_immediate_reward():
    environment = gymnasium.make(ID, max_steps=2).unwrapped
    board, (_, before) = environment.board, environment.reset(seed=3)
    observation, reward, terminated, truncated, after = environment.step(
        2 * 81 + 1 * 27 + 0 + 1 * 3 + 2
    )
    np.testing.assert_allclose(after["guess"], before["guess"] * [1.01, 1, 0.99, 1, 1.01])
    np.testing.assert_allclose(observation[200:], board.unit(after["guess"]), rtol=1e-6)
    visible = plain_numpy.data_reward(np.abs(observation[:200]).mean())
    distance = np.linalg.norm((after["guess"] - environment._truth) / (board.high - board.low))
    hidden = 1 - distance / 5**0.5
    assert reward == pytest.approx(0.02 * (0.6 * hidden + 0.4 * visible) + 0.98 * visible)
    assert (terminated, truncated, environment.step(0)[3]) == (False, False, True)


def test_an_action_that_is_no_move_is_refused():
    environment = gymnasium.make(ID)
    environment.reset(seed=0)
    with pytest.raises(InputError, match="from 0 to 242"):
        environment.step(-1)


def test_rllib_trains_on_it(tmp_path):
    steps = run_python(
        f"""
from qsteer.platform.cluster import ray_session
with ray_session(cpus=1):
    from ray.rllib.algorithms.ppo import PPOConfig
    config = PPOConfig().environment({ID!r}, env_config={{"model": "harmonic", "max_steps": 8}})
    config.env_runners(num_env_runners=0)
    config.training(train_batch_size=64, minibatch_size=32, num_epochs=1)
    print(config.build_algo().train()["env_runners"]["episode_len_mean"])
""",
        HOME=tmp_path,
    )
    assert float(steps.split()[-1]) == 8

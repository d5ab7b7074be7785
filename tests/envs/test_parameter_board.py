import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import plain_numpy
from qsteer import InputError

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
    board, (_, before) = environment.episodes.board, environment.reset(seed=3)
    observation, reward, terminated, truncated, after = environment.step(
        2 * 81 + 1 * 27 + 0 + 1 * 3 + 2
    )
    np.testing.assert_allclose(after["guess"], before["guess"] * [1.01, 1, 0.99, 1, 1.01])
    np.testing.assert_allclose(observation[200:], board.unit(after["guess"]), rtol=1e-6)
    visible = plain_numpy.data_reward(np.abs(observation[:200]).mean())
    distance = np.linalg.norm(
        (after["guess"] - environment.episodes._truth) / (board.high - board.low)
    )
    hidden = 1 - distance / 5**0.5
    assert reward == pytest.approx(0.02 * (0.6 * hidden + 0.4 * visible) + 0.98 * visible)
    assert (terminated, truncated, environment.step(0)[3]) == (False, False, True)


def test_an_action_that_is_no_move_is_refused():
    environment = gymnasium.make(ID)
    environment.reset(seed=0)
    with pytest.raises(InputError, match="from 0 to 242"):
        environment.step(-1)


def test_shaped_rewards_add_up_to_the_change_in_the_papers_reward():
    plain, shaped = (gymnasium.make(ID, shaped=each) for each in (False, True))
    plain.reset(seed=1), shaped.reset(seed=1)
    rewards = np.array([[each.step(a)[1] for each in (plain, shaped)] for a in (121, 0, 17, 200)])
    assert rewards[0, 1] == 0  # The middle action is to stay.
    assert rewards[:, 1].sum() == pytest.approx(1000 * (rewards[-1, 0] - rewards[0, 0]))

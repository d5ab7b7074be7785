import numpy as np
import pytest

import plain_numpy
from qsteer import InputError
from qsteer.envs.board import data_reward
from qsteer.envs.board_samples import Noise, draw_samples
from qsteer.envs.board_settings import BoardSettings


@pytest.mark.parametrize(
    ("error", "reward"),
    [(5, 0), (1, 0), (0.01, 0.04), (1e-10, 1), (0, 1), (np.nan, 0), (np.inf, 0)],
)
def test_the_data_reward_is_the_papers(error, reward):
    assert data_reward(float(error)) == pytest.approx(reward)


def test_a_step_is_one_percent_crosses_zero_and_stops_at_a_bound():
    board = BoardSettings(
        model="a + b*x + c*x^2", bounds=dict.fromkeys("abc", (-5, 5)), x=[0, 1, 2]
    ).board()
    expected = [[[1.98, 2, 2.02], [-0.002, 0, 0.002], [4.95, 5, 5]]]
    np.testing.assert_allclose(board.axes(np.array([[2.0, 0, 5]])), expected)


@pytest.mark.parametrize("name", plain_numpy.MODELS)
def test_a_samples_rewards_follow_from_its_truth_guess_and_residual(name):
    board, function = BoardSettings(model=name).board(), plain_numpy.MODELS[name]
    truth, guess, residual, reward = draw_samples(board, Noise(0, 0), np.random.default_rng(0), 20)
    y, fitted = (function(board.x, *theta.T[..., None]) for theta in (truth, guess))
    np.testing.assert_allclose(residual, (fitted - y) / np.abs(y).max(axis=1)[:, None], atol=1e-5)
    expected = plain_numpy.global_rewards(function, board.x, board.low, board.high, truth, guess, y)
    np.testing.assert_allclose(reward, expected, atol=1e-6)


def test_samples_carry_noise_stay_in_bounds_and_often_lie_near_the_truth():
    board = BoardSettings(model="exp-decay").board()
    truth, guess, residual, _ = draw_samples(
        board, Noise(0.01, 0.01), np.random.default_rng(0), 2000
    )
    assert np.diff(residual[:, 100:]).std() / 2**0.5 == pytest.approx(0.01, rel=0.02)
    assert 0 <= board.unit(guess).min() <= board.unit(guess).max() <= 1 + 1e-12
    distance = np.abs(board.unit(guess) - board.unit(truth)).max(axis=1)
    assert (distance < 0.1).mean() > 0.15
    assert (distance > 0.5).mean() > 0.1


def test_a_model_that_is_undefined_in_part_of_its_bounds_gives_finite_samples():
    board = BoardSettings(model="log(a + x)", bounds={"a": (-1, 1)}, x=[0, 1, 2]).board()
    samples = draw_samples(board, Noise(0.01, 0.01), np.random.default_rng(0), 500)
    assert all(np.isfinite(array).all() for array in samples)


def test_a_model_that_is_undefined_everywhere_is_refused():
    board = BoardSettings(model="log(a*x)", bounds={"a": (1, 2)}, x=[0, 1]).board()
    with pytest.raises(InputError, match="undefined at some x"):
        draw_samples(board, Noise(0, 0), np.random.default_rng(0), 5)

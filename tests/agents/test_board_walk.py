import numpy as np
import pytest

import plain_numpy
from qsteer.agents.board_walk import WalkSettings, walk
from qsteer.envs.board_samples import draw_truths, noisy
from qsteer.envs.board_settings import BoardSettings
from qsteer.solver.batch import Batch
from qsteer.solver.least_squares import least_squares


def problem(name, count, points=25):
    """An odd number of points, since with an even one a shift up or down can tie exactly."""
    board, rng = BoardSettings(model=name, x={"points": points}).board(), np.random.default_rng(2)
    truth, curves = draw_truths(board, rng, count)
    y = noisy(curves, 0.01, rng)
    return (
        board,
        truth,
        y,
        least_squares(board.model, Batch.sharing(board.x, y, board.low, board.high))[0],
    )


def true_rewards(board, truth, y):
    return lambda theta, curves: board.rewards(theta, truth[curves], y[curves], 1.0).astype(
        np.float32
    )


@pytest.mark.parametrize("guided", [False, True], ids=["ql", "dqmp"])
@pytest.mark.parametrize(
    ("name", "lookahead", "max_steps"),
    [
        ("kvfd-relaxation", "all", 60),
        ("harmonic", "all", 60),
        ("exp-decay", "all", 6),
        ("exp-decay", 4, 60),
    ],
)
def test_it_takes_the_same_moves_as_a_direct_transcription(name, lookahead, max_steps, guided):
    board, truth, y, start = problem(name, 4)
    start[2:] = board.draw(np.random.default_rng(0), 2)  # far enough to wear out several lattices
    hidden = true_rewards(board, truth, y) if guided else None
    ours = walk(board, y, start, WalkSettings(lookahead=lookahead, max_steps=max_steps), hidden)
    for i in range(len(y)):
        moves, visited = plain_numpy.walk(
            plain_numpy.MODELS[name],
            *(board.x, y[i], start[i], board.low, board.high, max_steps),
            hidden=(lambda theta, i=i: hidden(theta[None], [i])[0]) if guided else None,
            lookahead=None if lookahead == "all" else lookahead,
        )
        assert ours.moves[i, : ours.steps[i]].tolist() == moves
        errors = plain_numpy.mean_errors(plain_numpy.MODELS[name], board.x, visited, y[i])
        np.testing.assert_allclose(
            ours.theta[i], visited[-1 if guided else errors.argmin()], rtol=1e-12
        )


def test_ql_lowers_the_mean_absolute_error_and_keeps_to_the_bounds():
    board, _, y, start = problem("exp-decay", 40)
    theta = walk(board, y, start, WalkSettings()).theta
    before, after = (np.abs(board.residual(each, y)).mean(axis=1) for each in (start, theta))
    assert (after < before).all()
    assert ((board.low <= theta) & (theta <= board.high)).all()


def test_the_true_hidden_reward_leads_towards_the_truth():
    board, truth, y, start = problem("exp-decay", 30, points=200)
    theta = walk(board, y, start, WalkSettings(), true_rewards(board, truth, y)).theta
    before, after = (np.linalg.norm((each - truth) * board.per_range) for each in (start, theta))
    assert after < 0.5 * before


def test_all_curves_share_one_call_for_hidden_rewards_in_each_step():
    board, truth, y, start = problem("harmonic", 20)
    hidden, calls = true_rewards(board, truth, y), []
    walked = walk(board, y, start, WalkSettings(), lambda *rows: calls.append(1) or hidden(*rows))
    assert len(calls) == 1 + walked.steps.max()


def test_a_perfect_fit_ends_the_walk_at_once():
    board, truth, _, _ = problem("harmonic", 2)
    walked = walk(board, board.model.values(board.x, truth), truth, WalkSettings())
    assert walked.steps.tolist() == [0, 0]
    np.testing.assert_array_equal(walked.theta, truth)

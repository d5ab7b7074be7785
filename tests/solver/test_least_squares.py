import numpy as np
import pytest
from scipy import optimize

import plain_numpy
from qsteer.envs.board_samples import draw_truths, noisy
from qsteer.envs.board_settings import BoardSettings
from qsteer.solver.batch import Batch
from qsteer.solver.least_squares import assess, least_squares


@pytest.mark.parametrize("name", plain_numpy.MODELS)
def test_with_no_start_it_fits_as_well_as_scipy_started_at_the_truth(name):
    board, rng = BoardSettings(model=name).board(), np.random.default_rng(1)
    truth, curves = draw_truths(board, rng, 12)
    y = noisy(curves, 0.01, rng)
    batch = Batch.sharing(board.x, y, board.low, board.high)
    fits = least_squares(board.model, batch)
    theta = fits.theta
    assert fits.converged.all()
    assert ((board.low <= theta) & (theta <= board.high)).all()
    for rss, curve, start in zip(fits.rss, y, truth, strict=True):
        peer = optimize.least_squares(
            lambda p, curve=curve: (plain_numpy.MODELS[name](board.x, *p) - curve) / curve.max(),
            start,
            bounds=(board.low, board.high),
            x_scale=board.high - board.low,
        )
        assert rss <= 2 * peer.cost * curve.max() ** 2 * (1 + 1e-7)


@pytest.mark.parametrize(
    ("name", "bound"),
    [
        ("fourier", [0.0245, 0.0024, 0.0245, 0.0081, 0.0245, 0.0016]),
        ("exp-decay", [0.0152, 0.741, 2.37, 0.923, 0.848]),
        ("exp-rise", [0.0088, 0.429, 1.37, 0.534, 0.491]),
        ("kvfd-relaxation", [484, 0.0198, 30.7]),
        ("kvfd-creep", [728, 0.0296, 46.2]),
        ("harmonic", [np.inf] * 3),
    ],
)
def test_errors_at_the_truth_are_the_cramer_rao_bound(name, bound):
    board, truth = BoardSettings(model=name).board(), np.array([plain_numpy.TRUTHS[name]], float)
    y = board.model.values(board.x, truth)
    batch = Batch.sharing(board.x, y, board.low, board.high)
    batch = batch._replace(noise=np.full((1, 1), 0.01 * np.abs(y).max()))
    errors = assess(board.model, batch, truth, np.ones(1, bool)).errors[0]
    np.testing.assert_allclose(errors, bound, rtol=0.025)

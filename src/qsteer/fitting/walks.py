"""QL and DQMP on a user's curves, starting from their least-squares fits."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from filelock import FileLock

from qsteer.agents.board_walk import HiddenReward, WalkSettings, walk
from qsteer.agents.posterior_reward import DRAWS, posterior_guide
from qsteer.agents.reward_settings import NetworkSettings
from qsteer.arrays import FloatArray, IntArray
from qsteer.cache import cache_entry
from qsteer.envs.board import FLOOR, Board, peak
from qsteer.envs.board_samples import Noise, draw_truths
from qsteer.errors import InputError
from qsteer.fitting.chunks import Method
from qsteer.fitting.estimates import Estimates
from qsteer.fitting.posterior import checked_prior
from qsteer.fitting.problem import Problem
from qsteer.fitting.reward_pipeline import SampleSet, Training, train_networks
from qsteer.formats.locations import Location, remove_tree
from qsteer.platform.workers import Workers
from qsteer.solver.batch import Batch
from qsteer.solver.least_squares import assess, least_squares
from qsteer.solver.losses import SQUARES
from qsteer.solver.posterior.inference import posteriors
from qsteer.solver.posterior.prior import Prior

log = logging.getLogger(__name__)

# Makes the hidden reward for some curves of a batch, given their board, points on it and best fits.
Guides = Callable[[Board, Batch, FloatArray, FloatArray], HiddenReward]

COST = 4
# The walks minimise absolute errors, which under Gaussian noise spreads estimates this much more.
_ABSOLUTE_ERROR_SPREAD = math.sqrt(math.pi / 2)
_SAMPLES = 100_000
_NOISE = Noise(5e-4, 0.1)
_NETWORK = NetworkSettings(epochs=4, learning_rate=3e-3)
# The network sees at most this many points of a curve. The visible reward uses them all.
_NETWORK_POINTS = 200


def walker(
    problem: Problem, method: str, settings: Mapping[str, Any], prior: Any, seed: int
) -> Method:
    """The method for these curves. For dqmp this trains a network, unless one is cached."""
    board, checked = _checked_board(problem, method), WalkSettings.checked(settings)
    guides: Guides | None = None
    if method == "dqmp":
        from qsteer.agents.reward_network import load_network  # late, since it loads torch

        problem.require_bounds("dqmp learns from curves drawn between the bounds")
        draw_truths(board, np.random.default_rng(0), 1)
        thinned = replace(board, x=board.x[:, _shown(board)])
        guides = partial(_by_network, load_network(_trained_network(thinned, seed))[0], board)
    elif method == "dqmp-posterior":
        guides = partial(_by_posterior, checked_prior(problem, prior, seed), seed)
    return partial(_by_walking, board, checked, guides)


def _by_network(
    network: Any, whole: Board, board: Board, batch: Batch, y: FloatArray, theta: FloatArray
) -> HiddenReward:
    shown = _shown(whole)
    guide: HiddenReward = network.guide(replace(whole, x=whole.x[:, shown]), batch.y[:, shown])
    return guide


def _by_posterior(
    prior: Prior, seed: int, board: Board, batch: Batch, y: FloatArray, theta: FloatArray
) -> HiddenReward:
    found = posteriors(board.model, batch, prior, seed, theta, resampled=DRAWS)
    return posterior_guide(board, y, found.summaries.resampled)


def _by_walking(
    board: Board, settings: WalkSettings, guides: Guides | None, problem: Problem
) -> Estimates:
    batch = problem.batch()
    batch = batch._replace(y=np.where(np.isfinite(batch.y), batch.y, np.nan))
    first = least_squares(board.model, batch, problem.start)
    theta, fitted = first.theta, np.flatnonzero(np.isfinite(first.theta).all(axis=1))
    # Curves that miss the same points walk together, on a board without those.
    patterns, pattern_of = np.unique(~np.isnan(batch.y[fitted]), axis=0, return_inverse=True)
    for index, present in enumerate(patterns):
        rows, part = fitted[pattern_of == index], replace(board, x=board.x[:, present])
        y = np.ascontiguousarray(batch.y[rows][:, present])
        guide = guides(part, batch.part(rows), y, theta[rows]) if guides else None
        floor = None if guides else _floor(part, y, theta[rows])
        theta[rows] = walk(part, y, theta[rows], settings, guide, floor).theta
    fits = assess(board.model, batch, theta, first.converged)
    fits.errors[:] *= _ABSOLUTE_ERROR_SPREAD
    return Estimates.of(fits, batch, batch.noise)


def _shown(board: Board) -> IntArray:
    return np.linspace(0, board.points - 1, min(board.points, _NETWORK_POINTS)).round().astype(int)


def _checked_board(problem: Problem, method: str) -> Board:
    model, sigma = problem.model, np.ones((1, 1)) if problem.sigma is None else problem.sigma
    if any((rows != rows[0]).any() for rows in (*problem.x, problem.low, problem.high, sigma.T)):
        raise InputError(
            f"{method} needs one x and one set of bounds and fixed values for all curves, and one "
            "sigma for all points of a curve. Use lsq, or fit the curves apart."
        )
    if problem.loss != SQUARES:
        raise InputError(f"{method} knows only Gaussian noise. Use lsq or posterior.")
    x = problem.part(slice(1)).batch().x.reshape(len(model.predictors), -1)
    return Board(model, x, problem.low[0], problem.high[0])


def _floor(board: Board, y: FloatArray, theta: FloatArray) -> FloatArray:
    """A floor under the step that needs no bounds: by how far each parameter moves the curve."""
    slopes = np.abs(board.model.jacobian(board.x, theta)).max(axis=2)
    with np.errstate(all="ignore"):
        floor = np.fmin(FLOOR * peak(y)[:, None] / slopes, board.floor)
    return np.where(np.isfinite(floor), floor, 0.0)


def _trained_network(board: Board, seed: int) -> Location:
    """The file of the network for this board, which is trained on first use."""
    arrays = (array.tolist() for array in (board.x, board.low, board.high))
    folder = cache_entry("networks", board.model, *arrays, seed, _SAMPLES, _NOISE, _NETWORK)
    samples = SampleSet(board, _NOISE, _SAMPLES, seed, folder / "samples")
    training = Training(samples, _NETWORK, folder / "network.safetensors")
    with FileLock(folder / "lock"):
        if training.epochs_left():
            log.info("Training a reward network for this model, x and bounds, in %s", folder)
            train_networks([training], Workers())
        remove_tree(samples.folder)
    return training.path

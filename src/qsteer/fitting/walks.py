"""QL and DQMP on a user's curves, starting from their least-squares fits."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from qsteer.agents.board_walk import WalkSettings, walk
from qsteer.agents.reward_settings import NetworkSettings
from qsteer.arrays import FloatArray
from qsteer.cache import cache_entry
from qsteer.envs.board import FLOOR, Board, peak
from qsteer.envs.board_samples import Noise, draw_truths
from qsteer.errors import InputError
from qsteer.fitting.problem import Problem
from qsteer.fitting.reward_pipeline import SampleSet, Training, train_networks
from qsteer.platform.workers import Workers

log = logging.getLogger(__name__)

_SAMPLES = 100_000
_NOISE = Noise(5e-4, 0.1)
_NETWORK = NetworkSettings(epochs=4, learning_rate=3e-3)
# The network sees at most this many points of a curve. The visible reward uses them all.
_NETWORK_POINTS = 200


def checked_board(problem: Problem, method: str) -> Board:
    batch, model = problem.batch, problem.model
    if any((rows != rows[0]).any() for rows in (batch.x, batch.low, batch.high, batch.weight.T)):
        raise InputError(
            f"{method} needs one x and one set of fixed values for all curves, and one sigma for "
            "all points of a curve. Use lsq, or fit the curves apart."
        )
    board = Board(model, batch.x[0].reshape(len(model.predictors), -1), batch.low[0], batch.high[0])
    unbounded = [
        name
        for name, size in zip(model.parameters, board.high - board.low, strict=True)
        if size == np.inf
    ]
    if method == "dqmp":
        if unbounded:
            raise InputError(
                "dqmp learns from curves drawn between the bounds, so it needs finite bounds for "
                f"{', '.join(unbounded)}. Give them, or use lsq or ql."
            )
        draw_truths(board, np.random.default_rng(0), 1)
    return board


def walk_from(
    board: Board, y: FloatArray, start: FloatArray, method: str, settings: WalkSettings, seed: int
) -> FloatArray:
    """Where the walks end, (n, k). A curve without a start stays without an answer."""
    shown = np.linspace(0, board.points - 1, min(board.points, _NETWORK_POINTS)).round().astype(int)
    thinned, network = replace(board, x=board.x[:, shown]), None
    fitted, theta = np.flatnonzero(np.isfinite(start).all(axis=1)), start.copy()
    if method == "dqmp" and len(fitted):
        from qsteer.agents.reward_network import load_network  # late, since it loads torch

        network = load_network(_trained_network(thinned, seed))[0]
    y = np.where(np.isfinite(y), y, np.nan)
    patterns, pattern_of = np.unique(~np.isnan(y[fitted]), axis=0, return_inverse=True)
    for index, present in enumerate(patterns):
        rows = fitted[pattern_of == index]
        part, curves = (
            replace(board, x=board.x[:, present]),
            np.ascontiguousarray(y[rows][:, present]),
        )
        guide = network.guide(thinned, y[rows][:, shown]) if network else None
        floor = None if network else _floor(part, curves, start[rows])
        theta[rows] = walk(part, curves, start[rows], settings, guide, floor).theta
    return theta


def _floor(board: Board, y: FloatArray, theta: FloatArray) -> FloatArray:
    """A floor under the step that needs no bounds: by how far each parameter moves the curve."""
    slopes = np.array([np.abs(board.model.jacobian(board.x, row)).max(axis=1) for row in theta])
    with np.errstate(all="ignore"):
        floor = np.fmin(FLOOR * peak(y)[:, None] / slopes, board.floor)
    return np.where(np.isfinite(floor), floor, 0.0)


def _trained_network(board: Board, seed: int) -> Path:
    """The file of the network for this board, which is trained on first use."""
    arrays = (array.tolist() for array in (board.x, board.low, board.high))
    folder = cache_entry("networks", board.model, *arrays, seed, _SAMPLES, _NOISE, _NETWORK)
    samples = SampleSet(board, _NOISE, _SAMPLES, seed, folder / "samples")
    training = Training(samples, _NETWORK, folder / "network.safetensors")
    with FileLock(folder / "lock"):
        if training.epochs_left():
            log.info("Training a reward network for this model, x and bounds, in %s", folder)
            train_networks([training], Workers())
        shutil.rmtree(samples.folder, ignore_errors=True)
    return training.path

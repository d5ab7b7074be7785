"""Simulates noisy curves, and the reward network's training samples."""

from typing import NamedTuple

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.envs.board import Board, peak
from qsteer.errors import InputError
from qsteer.formats.shards import Samples
from qsteer.solver.batch import Batch
from qsteer.solver.least_squares import follow

# Each pass holds this many values of a curve or of its rewards, and so stays in the CPU's cache.
_VALUES_PER_PASS = 2**17
_ANYWHERE, _NEAR_TRUTH = 0.15, 0.25
_FITTING_STEPS = 6


class Noise(NamedTuple):
    """The noise's standard deviation, as a share of a curve's peak: log-uniform in this range."""

    low: float
    high: float

    def draw(self, rng: np.random.Generator, count: int) -> FloatArray:
        share = rng.random(count)
        return self.low ** (1 - share) * self.high**share


def noisy(curves: FloatArray, level: FloatArray | float, rng: np.random.Generator) -> FloatArray:
    """The curves (n, m) with Gaussian noise of `level` times each one's peak."""
    y = rng.standard_normal(curves.shape)
    y *= (level * peak(curves))[:, None]
    y += curves
    return y


def draw_truths(
    board: Board, rng: np.random.Generator, count: int
) -> tuple[FloatArray, FloatArray]:
    """Parameters (n, k) from the part of the prior where the model is finite, and their curves."""
    truth = board.draw(rng, count)
    curves = board.model.values(board.x, truth)
    for _ in range(1000):
        undefined = np.flatnonzero(~np.isfinite(curves).all(axis=1))
        if not len(undefined):
            return truth, curves
        truth[undefined] = board.draw(rng, len(undefined))
        curves[undefined] = board.model.values(board.x, truth[undefined])
    raise InputError(
        f"{board.model.name} is infinite or undefined at some x for nearly all parameters inside "
        "the bounds. Change the bounds or x."
    )


def draw_samples(board: Board, noise: Noise, rng: np.random.Generator, count: int) -> Samples:
    """Pairs of a truth and a guess, with the guess's residual and each move's global reward."""
    samples = Samples(
        np.empty((count, board.k)),
        np.empty((count, board.k)),
        np.empty((count, board.points), np.float32),
        np.empty((count, 3**board.k), np.float32),
    )
    size = max(1, _VALUES_PER_PASS // max(board.points, 3**board.k))
    for first in range(0, count, size):
        truth, curves = draw_truths(board, rng, min(size, count - first))
        y = noisy(curves, noise.draw(rng, len(truth)), rng)
        guess = _guesses(board, truth, y, rng)
        residual = board.residual(guess, y)
        unusable = ~(np.abs(residual).max(axis=1) < 1e30)
        guess[unusable] = truth[unusable]
        residual[unusable] = board.residual(truth[unusable], y[unusable])
        reward = board.rewards(guess, truth, y, global_weight=1.0)
        for whole, part in zip(samples, (truth, guess, residual, reward), strict=True):
            whole[first : first + size] = part
    return samples


def _guesses(
    board: Board, truth: FloatArray, y: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Guesses where walks go: anywhere, near the truth, and along the valley of good fits.

    The last kind is a few least-squares steps from a random start. It fits the curve without
    knowing the truth, as a walk does, so it teaches which way the truth lies along a valley.
    """
    guess, kind = board.draw(rng, len(truth)), rng.random(len(truth))
    near = (kind >= _ANYWHERE) & (kind < _ANYWHERE + _NEAR_TRUTH)
    fitted = kind >= _ANYWHERE + _NEAR_TRUTH
    guess[near] = truth[near]
    batch = Batch.sharing(board.x, y[fitted], board.low, board.high)
    moved = follow(board.model, batch, guess[fitted], _FITTING_STEPS).theta
    guess[fitted] = np.where(np.isnan(moved), guess[fitted], moved)
    spread = 10 ** np.where(
        fitted, rng.uniform(-4, -2, len(kind)), rng.uniform(-2.5, -0.7, len(kind))
    )
    guess += rng.standard_normal(guess.shape) * spread[:, None] * (board.high - board.low)
    return np.clip(guess, board.low, board.high)

"""The rules of the parameter board: its moves and its rewards.

The environment, the walks and the sample generator all take them from here.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numba.extending import register_jitable

from qsteer.arrays import FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.models.compiling import inlined, inner, outer
from qsteer.models.model import Model
from qsteer.models.vector_math import log

MAX_PARAMETERS = 8
STEP = 0.01
PARAMETER_WEIGHT, DATA_WEIGHT = 0.6, 0.4  # β_θ and β_d, in the global reward
GLOBAL_WEIGHT = 0.02  # β_g, in the immediate reward
# Near zero, a step is as long as it is at this share of the distance between the bounds.
FLOOR = 0.02


def check_size(model: Model) -> None:
    k = len(model.parameters)
    if model.has_memory or not model.is_compiled:
        raise InputError(
            f"The moves of {model.name} cannot be scored: the board takes a plain formula, with no "
            "convolution and no function that stays in Python."
        )
    if k > MAX_PARAMETERS:
        raise InputError(
            f"The board is too large to score: {k} parameters make 3^{k} = {3**k:,} moves, and the "
            f"limit is k = {MAX_PARAMETERS}. Write known parameters into the formula as numbers."
        )


@cache
def moves(k: int) -> IntArray:
    """All 3^k moves (3^k, k). The middle one is to stay."""
    return np.array(list(itertools.product((-1, 0, 1), repeat=k)))


@dataclass(frozen=True, eq=False)
class Board:
    """A model at the points `x`, with bounds (k,) on its parameters."""

    model: Model
    x: FloatArray
    low: FloatArray
    high: FloatArray

    def __post_init__(self) -> None:
        check_size(self.model)

    @property
    def k(self) -> int:
        return len(self.low)

    @property
    def points(self) -> int:
        return self.x.shape[-1]

    @cached_property
    def floor(self) -> FloatArray:
        return FLOOR * (self.high - self.low)

    @cached_property
    def per_range(self) -> FloatArray:
        """1 / (high − low), and 0 for a fixed parameter."""
        return 1 / np.where(self.high > self.low, self.high - self.low, np.inf)

    def unit(self, theta: FloatArray) -> FloatArray:
        """Parameters scaled to 0–1 across their bounds."""
        return (theta - self.low) * self.per_range

    def draw(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Parameters (count, k) from the uniform prior."""
        return rng.uniform(self.low, self.high, (count, self.k))

    def axes(self, theta: FloatArray) -> FloatArray:
        """The values (n, k, 3) that each parameter of `theta` (n, k) has after −1, 0 or +1 step."""
        reached = theta[..., None] + step_size(theta, self.floor)[..., None] * [-1, 0, 1]
        return np.clip(reached, self.low[:, None], self.high[:, None])

    def residual(self, theta: FloatArray, y: FloatArray) -> FloatArray:
        """Ŷ − Y (n, m), over the peak of Y."""
        return (self.model.values(self.x, theta) - y) / peak(y)[:, None]

    def rewards(
        self, theta: FloatArray, truth: FloatArray, y: FloatArray, global_weight: float
    ) -> FloatArray:
        """The reward (n, 3^k) of each move from `theta`: R_g if `global_weight` is 1, else r.

        `truth` is (n, k), or draws (n, r, k) over which to take the mean.
        """
        axes = self.axes(theta)
        rewards = self.model.lattice_errors(self.x, axes, y)
        truths = truth.reshape(len(theta), -1, self.k, 1)
        offsets = (axes[:, None] - truths) * self.per_range[:, None]
        _errors_to_rewards(rewards, peak(y), offsets, global_weight)
        return rewards


def peak(y: FloatArray) -> FloatArray:
    """max abs of each curve (..., m), by which its errors are divided; 1 for a curve of zeros."""
    largest = np.maximum(y.max(axis=-1), -y.min(axis=-1))
    return np.where(largest > 0, largest, 1.0)


@register_jitable
def step_size(theta: FloatArray, floor: FloatArray) -> FloatArray:
    """1% of each parameter, but enough to leave or cross zero."""
    return STEP * np.maximum(np.abs(theta), floor)


@inlined
def data_reward(error: float) -> float:
    """The visible reward R_d, in [0, 1], of a mean absolute error on a curve with a peak of 1."""
    digits = log(max(error, 1e-10)) * (1 / math.log(10))
    return float(digits * digits * 0.01) if error < 1.0 else 0.0


@inlined
def immediate_reward(global_reward: float, visible: float, global_weight: float) -> float:
    return global_weight * global_reward + (1.0 - global_weight) * visible


@inlined
def reward_at(error: float, distance: float, global_weight: float) -> float:
    """Of a guess with this error and this RMS distance from the truth, in widths of the bounds."""
    visible = data_reward(error)
    global_reward = PARAMETER_WEIGHT * (1.0 - distance) + DATA_WEIGHT * visible
    return immediate_reward(global_reward, visible, global_weight)


@inner
def _squared_distances(offsets: FloatArray, distances: FloatArray) -> None:
    """The squared distance from the truth after each move, from each parameter's offsets (k, 3)."""
    distances[0], filled = 0.0, 1
    for j in range(len(offsets) - 1, -1, -1):
        for choice in (2, 1, 0):
            block, squared = distances[choice * filled :], offsets[j, choice] ** 2
            for i in range(filled):
                block[i] = distances[i] + squared
        filled *= 3


@outer
def _errors_to_rewards(
    errors: FloatArray, peaks: FloatArray, offsets: FloatArray, global_weight: float
) -> None:
    squared, distances = np.empty(errors.shape[1]), np.empty(errors.shape[1])
    per_draw = 1.0 / offsets.shape[1] / math.sqrt(offsets.shape[2])
    for index in range(len(errors)):
        distances.fill(0.0)
        for draw in range(offsets.shape[1]):
            _squared_distances(offsets[index, draw], squared)
            for move in range(len(squared)):
                distances[move] += math.sqrt(squared[move])
        row, per_peak = errors[index], 1.0 / peaks[index]
        for move in range(len(row)):
            row[move] = reward_at(row[move] * per_peak, distances[move] * per_draw, global_weight)

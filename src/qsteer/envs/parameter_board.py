"""ParameterBoard-v0: fitting a curve as a board game."""

from typing import Any

import numpy as np
from gymnasium import spaces

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.envs.board import GLOBAL_WEIGHT, Board, moves, reward_at
from qsteer.envs.board_samples import draw_truths, noisy
from qsteer.envs.board_settings import BoardSettings
from qsteer.envs.episodes import ManyEpisodes, OneEpisode
from qsteer.errors import InputError
from qsteer.models.compiling import outer

ID = "qsteer.envs:qsteer/ParameterBoard-v0"
_LARGEST_RESIDUAL = 10.0
# With `shaped`: residuals below this are seen linearly, and a move's gain is about 1.
_SMALL_RESIDUAL, _GAIN = 0.03, 1000.0


def moved(board: Board, guess: FloatArray, actions: IntArray) -> FloatArray:
    """The guesses (n, k) after one move each."""
    choices = 1 + moves(board.k)[actions]
    return np.take_along_axis(board.axes(guess), choices[..., None], axis=2)[..., 0]


def seen(
    board: Board, guess: FloatArray, y: FloatArray, shaped: bool
) -> tuple[FloatArray, FloatArray]:
    """The observations (n, m + k) of guesses for the curves `y`, and their mean absolute errors."""
    residual = np.nan_to_num(board.residual(guess, y), copy=False, nan=_LARGEST_RESIDUAL)
    residual = residual.clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
    error = np.abs(residual).mean(axis=1)
    if shaped:
        residual = np.arcsinh(residual.astype(np.float32) / _SMALL_RESIDUAL) / 4
    return np.concatenate([residual, board.unit(guess)], axis=1, dtype=np.float32), error


@outer
def _immediate_rewards(errors: FloatArray, distances: FloatArray) -> FloatArray:
    rewards = np.empty(len(errors))
    for i in range(len(errors)):
        rewards[i] = reward_at(errors[i], distances[i], GLOBAL_WEIGHT)
    return rewards


class BoardEpisodes:
    def __init__(
        self,
        count: int,
        noise: float = 0.01,
        max_steps: int = 200,
        shaped: bool = False,
        **board: Any,
    ) -> None:
        if not (0 <= noise < np.inf and max_steps >= 1):
            raise InputError("The board needs a noise of 0 or more, and max_steps of 1 or more.")
        self.board = BoardSettings.checked(board).board()
        self.noise, self.max_steps, self.shaped = noise, max_steps, shaped
        m, k = sizes = self.board.points, self.board.k
        self.action_space: spaces.Discrete = spaces.Discrete(3**k)
        self.observation_space = spaces.Box(
            np.repeat(np.array([-_LARGEST_RESIDUAL, 0], np.float32), sizes),
            np.repeat(np.array([_LARGEST_RESIDUAL, 1], np.float32), sizes),
        )
        self._truth, self._guess = np.zeros((2, count, k))
        self._y, self._steps = np.zeros((count, m)), np.zeros(count, int)
        self._observation = np.zeros((count, m + k), np.float32)
        self._error, self._reward = np.zeros((2, count))

    def begin(self, rows: IntArray, rng: np.random.Generator) -> None:
        self._truth[rows], curves = draw_truths(self.board, rng, len(rows))
        self._y[rows] = noisy(curves, self.noise, rng)
        self._guess[rows], self._steps[rows] = self.board.draw(rng, len(rows)), 0
        self._score(rows)

    def act(
        self, actions: IntArray, rng: np.random.Generator
    ) -> tuple[FloatArray, BoolArray, BoolArray]:
        before = self._reward.copy()
        self._guess[:] = moved(self.board, self._guess, actions)
        self._steps += 1
        self._score(slice(None))
        reward = _GAIN * (self._reward - before) if self.shaped else self._reward.copy()
        return reward, np.zeros(len(reward), bool), self._steps >= self.max_steps

    def observe(self) -> tuple[FloatArray, dict[str, np.ndarray]]:
        return self._observation.copy(), {"guess": self._guess.copy(), "error": self._error.copy()}

    def draw(self, row: int, panel: Any) -> None:
        """The noisy curve and the guess's."""
        x, guess = self.board.x, self._guess[row]
        panel.plot(x, self._y[row], ".", color="#999999", markersize=3, label="data")
        panel.plot(x, self.board.model.values(x, guess), color="#0072B2", label="guess")
        panel.set(xlabel="x", ylabel="y")
        panel.legend(loc="upper right")

    def _score(self, rows: IntArray | slice) -> None:
        guess = self._guess[rows]
        self._observation[rows], error = seen(self.board, guess, self._y[rows], self.shaped)
        offsets = (guess - self._truth[rows]) * self.board.per_range
        self._reward[rows] = _immediate_rewards(error, np.sqrt((offsets**2).mean(axis=1)))
        self._error[rows] = error


class ParameterBoard(OneEpisode):
    """Moves a guess of a model's k parameters towards those that made a noisy curve.

    ## Actions

    `Discrete(3**k)`: −1, 0 or +1 step for each parameter, in the order of
    `itertools.product((-1, 0, 1), repeat=k)`. A step is 1% of the parameter, and stops at a bound.

    ## Observations

    m + k floats: the residual Ŷ − Y over the peak of Y, clipped to ±10, and then the guess scaled
    to 0–1 across its bounds. Neither they nor `info` hold the truth.

    ## Rewards

    The paper's immediate reward, 0.02·R_g + 0.98·R_d, at the point that the move leads to.

    ## Start

    The truth and the guess are drawn independently and uniformly from the bounds.

    ## End

    An episode is truncated after `max_steps`. It never terminates.

    ## Arguments

    `model`, `bounds` and `x` as for `qsteer run drn-data`; `noise`, the noise's standard deviation
    as a share of the curve's peak; `max_steps`; and `render_mode="rgb_array"`. RLlib's `env_config`
    may hold any of them.

    `shaped=True` suits a network better and leaves the best policy as it is: a move earns 1000
    times the change in the reward, and the residual r is seen as asinh(r / 0.03) / 4.
    """

    rules = BoardEpisodes


class ParameterBoards(ManyEpisodes):
    """`ParameterBoard`, many episodes at once."""

    rules = BoardEpisodes

"""ParameterBoard-v0: fitting a curve as a board game."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from qsteer.arrays import FloatArray
from qsteer.envs.board import GLOBAL_WEIGHT, moves
from qsteer.envs.board_samples import draw_truths, noisy
from qsteer.envs.board_settings import BoardSettings
from qsteer.errors import InputError

_LARGEST_RESIDUAL = 10.0


class ParameterBoard(gymnasium.Env[FloatArray, int]):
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
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self,
        noise: float = 0.01,
        max_steps: int = 200,
        render_mode: str | None = None,
        **board: Any,
    ) -> None:
        if not (0 <= noise < np.inf and max_steps >= 1):
            raise InputError("The board needs a noise of 0 or more, and max_steps of 1 or more.")
        self.board = BoardSettings.checked(board).board()
        self.noise, self.max_steps, self.render_mode = noise, max_steps, render_mode
        sizes = self.board.points, self.board.k
        self.action_space = spaces.Discrete(3**self.board.k)
        self.observation_space = spaces.Box(
            np.repeat(np.array([-_LARGEST_RESIDUAL, 0], np.float32), sizes),
            np.repeat(np.array([_LARGEST_RESIDUAL, 1], np.float32), sizes),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[FloatArray, dict[str, Any]]:
        super().reset(seed=seed)
        self._truth, curve = draw_truths(self.board, self.np_random, 1)
        self._y = noisy(curve, self.noise, self.np_random)
        self._guess, self._steps = self.board.draw(self.np_random, 1), 0
        return self._observe()

    def step(self, action: int) -> tuple[FloatArray, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < 3**self.board.k:
            raise InputError(f"The action must be from 0 to {3**self.board.k - 1}, not {action}.")
        reward = self.board.rewards(self._guess, self._truth, self._y, GLOBAL_WEIGHT)[0, action]
        choices = 1 + moves(self.board.k)[action]
        self._guess = self.board.axes(self._guess)[:, np.arange(self.board.k), choices]
        self._steps += 1
        observation, info = self._observe()
        return observation, float(reward), False, self._steps >= self.max_steps, info

    def render(self) -> Any:
        """The noisy curve and the guess's, as an RGB image."""
        if self.render_mode != "rgb_array":
            return None
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        canvas = FigureCanvasAgg(Figure(figsize=(4.8, 3.2), layout="constrained"))
        panel, x = canvas.figure.add_subplot(xlabel="x", ylabel="y"), self.board.x
        panel.plot(x, self._y[0], ".", color="#999999", markersize=3, label="data")
        panel.plot(x, self.board.model.values(x, self._guess[0]), color="#0072B2", label="guess")
        panel.legend(loc="upper right")
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]

    def _observe(self) -> tuple[FloatArray, dict[str, Any]]:
        residual = np.nan_to_num(
            self.board.residual(self._guess, self._y)[0], nan=_LARGEST_RESIDUAL
        )
        residual = residual.clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
        observation = np.concatenate([residual, self.board.unit(self._guess[0])], dtype=np.float32)
        return observation, {"guess": self._guess[0].copy(), "error": np.abs(residual).mean()}

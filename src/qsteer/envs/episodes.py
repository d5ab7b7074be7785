"""Gymnasium's single and vector environments, both over one set of rules written on arrays."""

from collections.abc import Callable
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.errors import InputError

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 10}


class Episodes(Protocol):
    """Several episodes side by side. Every array has a row for each."""

    observation_space: spaces.Box
    action_space: spaces.Discrete

    def begin(self, rows: IntArray, rng: np.random.Generator) -> None:
        """Starts new episodes in these rows."""

    def act(
        self, actions: IntArray, rng: np.random.Generator
    ) -> tuple[FloatArray, BoolArray, BoolArray]:
        """Takes one action in each: the rewards, and which terminated or were truncated."""

    def observe(self) -> tuple[FloatArray, dict[str, np.ndarray]]:
        """New arrays of the observations and of what goes in `info`."""

    def draw(self, row: int, panel: Any) -> None:
        """Draws one episode on Matplotlib axes."""


def _checked(actions: Any, episodes: Episodes, count: int) -> IntArray:
    actions, choices = np.ravel(actions), int(episodes.action_space.n)
    whole = actions.dtype.kind in "iu" and len(actions) == count
    if not (whole and actions.min() >= 0 and actions.max() < choices):
        raise InputError(
            f"Each of the {count} episodes needs an action from 0 to {choices - 1}, not {actions}."
        )
    return actions


def _picture(episodes: Episodes, row: int) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure(figsize=(4.8, 3.6), layout="constrained"))
    episodes.draw(row, canvas.figure.add_subplot())
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


class OneEpisode(gymnasium.Env[FloatArray, int]):
    """A subclass sets `rules`, which takes the number of episodes and the env's arguments."""

    metadata = _METADATA
    rules: Callable[..., Episodes]

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        self.episodes, self.render_mode = self.rules(1, **arguments), render_mode
        self.observation_space = self.episodes.observation_space
        self.action_space = self.episodes.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[FloatArray, dict[str, Any]]:
        super().reset(seed=seed)
        self.episodes.begin(np.arange(1), self.np_random)
        return self._observe()

    def step(self, action: int) -> tuple[FloatArray, float, bool, bool, dict[str, Any]]:
        actions = _checked(action, self.episodes, 1)
        reward, terminated, truncated = self.episodes.act(actions, self.np_random)
        observation, info = self._observe()
        return observation, float(reward[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> Any:
        return _picture(self.episodes, 0) if self.render_mode == "rgb_array" else None

    def _observe(self) -> tuple[FloatArray, dict[str, Any]]:
        observations, info = self.episodes.observe()
        return observations[0], {key: values[0] for key, values in info.items()}


class ManyEpisodes(VectorEnv):
    """The same for `num_envs` at once. The step after an episode's end starts the next one."""

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    rules: Callable[..., Episodes]

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **arguments: Any) -> None:
        self.episodes = self.rules(num_envs, **arguments)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = self.episodes.observation_space
        self.single_action_space = self.episodes.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[FloatArray, dict[str, Any]]:
        super().reset(seed=seed)
        self.episodes.begin(np.arange(self.num_envs), self.np_random)
        self._ended = np.zeros(self.num_envs, bool)
        return self._observe()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        actions = _checked(actions, self.episodes, self.num_envs)
        reward, terminated, truncated = self.episodes.act(actions, self.np_random)
        if (rows := np.flatnonzero(self._ended)).size:
            self.episodes.begin(rows, self.np_random)
            reward[rows] = terminated[rows] = truncated[rows] = False
        self._ended = terminated | truncated
        observations, info = self._observe()
        return observations, reward, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return None
        return tuple(_picture(self.episodes, row) for row in range(self.num_envs))

    def _observe(self) -> tuple[FloatArray, dict[str, Any]]:
        observations, info = self.episodes.observe()
        return observations, info | {f"_{key}": np.ones(self.num_envs, bool) for key in info}

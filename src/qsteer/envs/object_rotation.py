"""ObjectRotation-v0: turning an object to recognise it (Malmir and others, 2015)."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.envs.episodes import ManyEpisodes, OneEpisode
from qsteer.envs.toys import draw_toys, ideal_beliefs, toy_tracks
from qsteer.envs.turning import TURNS, Rails, turn_all
from qsteer.errors import InputError
from qsteer.formats.track_sources import read_beliefs
from qsteer.formats.tracks import SPLITS, Tracks
from qsteer.settings import Settings

ID = "qsteer.envs:qsteer/ObjectRotation-v0"
REWARD = 10.0
Scale = Literal["linear", "log"]
_NATS = 0.5  # Log beliefs that spread less than this stay small, so their sureness still shows.
_SHOWN = 5


class _Arguments(Settings):
    moves: int = Field(5, ge=1, le=100_000)
    split: Literal["train", "validation", "test"] | None = None
    arm: str | None = None
    scale: Scale = "linear"


def state(evidence: FloatArray, scale: Scale = "linear") -> FloatArray:
    """The naive Bayes belief (..., objects), from the sum of the views' log beliefs."""
    behind = (evidence - evidence.max(axis=-1, keepdims=True)).astype(np.float32)
    if scale == "log":
        centred = behind - behind.mean(axis=-1, keepdims=True)
        return centred / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + _NATS**2)
    # Smaller numbers would be subnormal in a network's products, which is many times slower.
    odds = np.exp(np.maximum(behind, -30))
    return odds / odds.sum(axis=-1, keepdims=True)


class RotationEpisodes:
    def __init__(
        self, count: int, data: Tracks | str | os.PathLike[str] | None = None, **arguments: Any
    ) -> None:
        self.arguments, self._toys = _Arguments.checked(arguments), None
        if data is None:
            rng = np.random.default_rng(0)
            self._toys = self._chosen(toy_tracks(np.ones(len(SPLITS), int), rng))
            self.tracks = ideal_beliefs(self._toys, rng)
        else:
            self.tracks = self._chosen(
                data if isinstance(data, Tracks) else read_beliefs(Path(data))
            )
        objects = len(self.tracks.names)
        if self.tracks.values.shape[1:] != (objects,):
            raise InputError("The tracks hold no beliefs. Get them with: qsteer run rotation")
        self.action_space: spaces.Discrete = spaces.Discrete(len(TURNS))
        low, high = (0, 1) if self.arguments.scale == "linear" else (-(objects**0.5), objects**0.5)
        self.observation_space = spaces.Box(low, high, (objects,), np.float32)
        self._rails = Rails.of(self.tracks)
        self._track, self._frame, self._moves = np.zeros((3, count), int)
        self._position: FloatArray = np.zeros(count)
        self._evidence = np.zeros((count, objects), np.float32)

    def _chosen(self, tracks: Tracks) -> Tracks:
        split, arm = self.arguments.split, self.arguments.arm
        wanted = np.ones(len(tracks.label), bool)
        if split is not None:
            wanted &= tracks.split == SPLITS.index(split)
        if arm is not None:
            wanted &= np.array(tracks.arms)[tracks.arm] == arm
        if not wanted.any():
            splits = [SPLITS[each] for each in np.unique(tracks.split)]
            raise InputError(
                f"No track has split={split!r} and arm={arm!r}. "
                f"Choose from the splits {splits} and the arms {list(tracks.arms)}."
            )
        return tracks if wanted.all() else tracks.where(wanted)

    def begin(self, rows: IntArray, rng: np.random.Generator) -> None:
        tracks = rng.integers(len(self.tracks.label), size=len(rows))
        frames = rng.integers(self.tracks.first[tracks], self.tracks.first[tracks + 1])
        self._track[rows], self._frame[rows], self._moves[rows] = tracks, frames, 0
        self._position[rows] = self.tracks.angle[frames]
        self._evidence[rows] = self.tracks.values[frames]

    def act(
        self, actions: IntArray, rng: np.random.Generator
    ) -> tuple[FloatArray, BoolArray, BoolArray]:
        self._position, self._frame = turn_all(
            self._rails, self._track, self._position, TURNS[actions]
        )
        self._evidence += self.tracks.values[self._frame]
        self._moves += 1
        right = self._evidence.argmax(axis=1) == self.tracks.label[self._track]
        truncated = self._moves >= self.arguments.moves
        return np.where(right, REWARD, -REWARD), np.zeros_like(truncated), truncated

    def observe(self) -> tuple[FloatArray, dict[str, np.ndarray]]:
        return state(self._evidence, self.arguments.scale), {}

    def draw(self, row: int, panel: Any) -> None:
        belief = state(self._evidence[row])
        leaders = np.argsort(-belief, kind="stable")[:_SHOWN]
        right = leaders == self.tracks.label[self._track[row]]
        panel.barh(
            range(len(leaders)), belief[leaders], color=np.where(right, "#009E73", "#999999")
        )
        names = [self.tracks.names[each][:24] for each in leaders]
        panel.set_yticks(range(len(leaders)), names, parse_math=False)
        title = f"move {self._moves[row]}, at {self._position[row]:.0f}°"
        panel.set(xlim=(0, 1), xlabel="belief (green is the truth)", title=title)
        panel.invert_yaxis()
        if self._toys:
            view = panel.inset_axes((0.5, 0.02, 0.5, 0.5))
            view.imshow(draw_toys(self._toys.values[self._frame[row], None], 96)[0])
            view.set_axis_off()


class ObjectRotation(OneEpisode):
    """Turns an object in front of a camera, to name it after few turns.

    ## Actions

    `Discrete(10)`. 0 to 4 turn by −π/64, −π/32, −π/16, −π/8 and −π/4, and 5 to 9 by as much the
    other way. The camera then sees the track's nearest frame. Small turns add up. A turn stops at
    a track's end, and a turntable wraps.

    ## Observations

    The belief over the objects: those of all views so far, multiplied and normalised.

    ## Rewards

    +10 after a turn if the most likely object is the right one, and −10 if not.

    ## Start

    A track drawn uniformly, at any of its frames.

    ## End

    `moves` turns truncate an episode.

    ## Arguments

    `data`: `Tracks` of log beliefs, a run's `views/SEED.safetensors`, or the GERMS belief pickles.
    By default, the simulator's toys as a noisy ideal observer sees them. `split` and `arm`: only
    those tracks. `moves`. `scale="log"`: the belief's logarithm, standardised over the objects.
    `render_mode="rgb_array"`.
    """

    rules = RotationEpisodes


class ObjectRotations(ManyEpisodes):
    """`ObjectRotation`, many episodes at once."""

    rules = RotationEpisodes

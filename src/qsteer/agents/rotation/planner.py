"""The planner: it recalls recorded episodes that fit its own views, and tries turns on those.

A guess is a remembered frame at which this episode may have begun. Making the episode's own turns
on that frame's track says what the guess would have seen, and what it would see next. So tracks
need share no origin of angles, and their ends and gaps are planned for.
"""

import numpy as np
from scipy.special import expit

from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.rotation.guesses import Recalled, drawn_guesses
from qsteer.agents.rotation.history import History
from qsteer.agents.rotation.lookahead import best_turns
from qsteer.arrays import FloatArray, IntArray
from qsteer.envs.object_rotation import state
from qsteer.envs.turning import TURNS, Rails, frames_after
from qsteer.formats.image_set import balanced_order
from qsteer.formats.tracks import Tracks

_MOST_FRAMES = 25_000
_SPREAD = 0.22  # between the outlooks of views that count as alike
# Memory is averaged over these turns. Else plans would aim at the luck of single frames.
_BLUR = np.linspace(-15, 15, 7)
# Views repeat each other's errors, so their product is too sure of the label.
_TRUST_IN_LABEL = 0.6
_STILL = 0.15  # Less than this share of what the largest turn changes is as good as no change.
_EPISODES_AT_ONCE = 32


def remembered(tracks: Tracks, rng: np.random.Generator) -> Tracks:
    """The part of the tracks that a planner keeps, which bounds the time of a decision."""
    # Of frames closer than the smallest turn, as in a video, one will do.
    steps = np.column_stack([tracks.track, tracks.angle // np.abs(TURNS).min()])
    frames = np.unique(steps, axis=0, return_index=True)[1]
    thinned = tracks.regrouped(frames, tracks.track[frames])
    order, kept = balanced_order(thinned.label, rng), np.zeros(len(thinned.label), bool)
    sizes = np.diff(thinned.first)[order]
    kept[order] = sizes.cumsum() - sizes < _MOST_FRAMES
    return thinned.where(kept)


def _centred(views: FloatArray) -> FloatArray:
    return views - views.mean(axis=-1, keepdims=True)


class Planner:
    """`memory` is tracks of log beliefs, of views that the classifier was not trained on."""

    def __init__(self, memory: Tracks, outlook: QNetwork) -> None:
        self.memory, self.outlook = memory, outlook
        self._rails, self._truth = Rails.of(memory), memory.truth
        around, views = [frames_after(memory, turn) for turn in _BLUR], _centred(memory.values)
        beliefs, looks = (
            np.asarray(sum(values[frames] for frames in around)) / len(around)
            for values in (views, self._look_of(memory.values))
        )
        changes = np.linalg.norm(views - views[frames_after(memory, TURNS.max())], axis=1)
        still = _STILL * float(changes.mean()) + 1e-6
        self._beliefs, self._recalled = state(beliefs), Recalled(memory.track, views, looks, still)
        # Every object is as likely as any other, however many frames of it are remembered.
        frames = np.bincount(self._truth)[self._truth]
        self._prior = (-np.log(frames) - np.square(looks).sum(axis=1) / 2).astype(np.float32)

    def _look_of(self, views: FloatArray) -> FloatArray:
        """What views are compared by: their outlook, and how sure they are."""
        parts = expit(self.outlook.values(views)), np.exp(views.max(axis=-1, keepdims=True))
        return np.concatenate(parts, axis=-1) / np.float32(_SPREAD)

    def __call__(self, history: History) -> IntArray:
        views, actions = history.views, history.actions
        batches = np.array_split(np.arange(len(views)), -(-len(views) // _EPISODES_AT_ONCE))
        return np.concatenate([self._choose(views[rows], actions[rows]) for rows in batches])

    def _choose(self, views: FloatArray, actions: IntArray) -> IntArray:
        evidence, looks, recalled = views.sum(axis=1), self._look_of(views), self._recalled
        of_label = evidence * np.float32(_TRUST_IN_LABEL / views.shape[1] ** 0.5)
        fits = looks[:, 0] @ recalled.looks.T + self._prior + np.take(of_label, self._truth, axis=1)
        weights = np.exp(np.maximum(fits - fits.max(axis=1, keepdims=True), -60))
        starts, paths = drawn_guesses(
            self._rails, recalled, weights, _centred(views), looks, TURNS[actions]
        )
        tracks, labels = recalled.track[starts], self._truth[starts]
        return best_turns(self._rails, self._beliefs, tracks, labels, paths, state(evidence))

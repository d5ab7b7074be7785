"""What a policy knows of an episode, and the loop that plays episodes on recorded tracks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.envs.turning import TURNS, Rails, turn_all
from qsteer.formats.tracks import Tracks

_EPISODES_AT_ONCE = 1024


class History(NamedTuple):
    """Episodes side by side. It holds neither the label, nor the angle, nor the track."""

    views: FloatArray  # (episodes, moves + 1, objects): each view's log belief
    actions: IntArray  # (episodes, moves): indices into TURNS
    # (episodes,): how often a turn has run into the track's end. Only the sweeps use it.
    bumps: IntArray

    @property
    def offsets(self) -> FloatArray:
        """(episodes, moves + 1): the degrees asked for between the first view and each."""
        return np.pad(TURNS[self.actions].cumsum(axis=1), ((0, 0), (1, 0)))


# Chooses each episode's next action.
Policy = Callable[[History], IntArray]


class Played(NamedTuple):
    frames: IntArray  # (episodes, moves + 1)
    actions: IntArray  # (episodes, moves)

    def history(self, tracks: Tracks) -> History:
        return History(tracks.values[self.frames], self.actions, np.zeros(len(self.frames), int))


def drawn_starts(tracks: Tracks, most: int, rng: np.random.Generator) -> IntArray:
    """Every frame, or `most` of them."""
    return np.sort(rng.permutation(len(tracks.track))[:most])


def play(policy: Policy, tracks: Tracks, starts: IntArray, moves: int) -> Played:
    """An episode from each of the frames `starts`, of tracks of log beliefs."""
    batches = np.array_split(starts, -(-len(starts) // _EPISODES_AT_ONCE))
    played = [_play(policy, tracks, batch, moves) for batch in batches]
    return Played(*map(np.concatenate, zip(*played, strict=True)))


def _play(policy: Policy, tracks: Tracks, starts: IntArray, moves: int) -> Played:
    track, position, bumps = tracks.track[starts], tracks.angle[starts], np.zeros(len(starts), int)
    frames, actions = np.tile(starts[:, None], moves + 1), np.zeros((len(starts), moves), int)
    ends = tracks.angle[tracks.first[track]], tracks.angle[tracks.first[track + 1] - 1]
    for move in range(moves):
        history = History(tracks.values[frames[:, : move + 1]], actions[:, :move], bumps)
        actions[:, move] = policy(history)
        turns = TURNS[actions[:, move]]
        position, frames[:, move + 1] = turn_all(Rails.of(tracks), track, position, turns)
        bumps = bumps + (~tracks.wraps[track] & (position == np.where(turns < 0, *ends)))
    return Played(frames, actions)

"""The ten turns, and where a turn leads on a track."""

from typing import NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.formats.tracks import Tracks
from qsteer.models.compiling import inner, outer

# The paper's ±π/64 to ±π/4 in degrees, in the order of its authors' code.
TURNS = np.concatenate([-180 / 2.0 ** np.arange(6, 1, -1), 180 / 2.0 ** np.arange(6, 1, -1)])


class Rails(NamedTuple):
    """What compiled code needs of `Tracks`."""

    first: IntArray
    angle: FloatArray
    wraps: BoolArray

    @classmethod
    def of(cls, tracks: Tracks) -> "Rails":
        return cls(tracks.first, tracks.angle, tracks.wraps)


@inner
def turned(rails: Rails, track: int, position: float, turn: float) -> tuple[float, int]:
    """The position after a turn, and the frame nearest to it.

    The position is kept apart from the frame, so turns smaller than the frames' spacing add up.
    """
    first, last = rails.first[track], rails.first[track + 1] - 1
    low, high = rails.angle[first], rails.angle[last]
    if rails.wraps[track]:
        position = low + (position + turn - low) % 360
        if position > high:
            return position, last if position - high <= low + 360 - position else first
    else:
        position = min(max(position + turn, low), high)
    while last - first > 1:
        middle = (first + last) // 2
        if rails.angle[middle] <= position:
            first = middle
        else:
            last = middle
    nearer_first = position - rails.angle[first] <= rails.angle[last] - position
    return position, first if nearer_first else last


@outer
def turn_all(
    rails: Rails, tracks: IntArray, positions: FloatArray, turns: FloatArray
) -> tuple[FloatArray, IntArray]:
    """`turned`, for each of several episodes."""
    after, frames = np.empty(len(tracks)), np.empty(len(tracks), np.int64)
    for i in range(len(tracks)):
        after[i], frames[i] = turned(rails, tracks[i], positions[i], turns[i])
    return after, frames


def frames_after(tracks: Tracks, turn: float) -> IntArray:
    """From each frame, the frame that one turn leads to."""
    turns = np.full(len(tracks.track), float(turn))
    return turn_all(Rails.of(tracks), tracks.track, tracks.angle, turns)[1]

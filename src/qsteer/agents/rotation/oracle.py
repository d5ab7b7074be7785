"""The best that any policy could do: it knows the label and the track, and tries every sequence."""

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.envs.turning import TURNS, Rails, turned
from qsteer.formats.tracks import Tracks
from qsteer.models.compiling import inner, outer

# Large turns first, since they most often succeed.
_TURNS = TURNS[np.argsort(-np.abs(TURNS), kind="stable")]
_ROUNDING = 1e-3


def oracle_successes(tracks: Tracks, starts: IntArray, moves: int) -> BoolArray:
    """(episodes, moves + 1): whether some sequence of just so many turns names the object.

    It is exact under naive Bayes. Each number of moves has its own sequence.
    """
    rails, right = Rails.of(tracks), np.zeros((len(starts), moves + 1), bool)
    for track in np.unique(tracks.track[starts]):
        rows = np.flatnonzero(tracks.track[starts] == track)
        right[rows] = _on_track(
            rails, tracks.values, track, tracks.label[track], starts[rows], moves
        )
    return right


@outer
def _on_track(
    rails: Rails, views: FloatArray, track: int, label: int, starts: IntArray, moves: int
) -> BoolArray:
    """A depth-first search, which leaves a branch once some rival's lead cannot be made up."""
    objects, right = views.shape[1], np.zeros((len(starts), moves + 1), np.bool_)
    most_gained = np.full(objects, -np.inf, np.float32)  # on each rival, by any one view
    for frame in range(rails.first[track], rails.first[track + 1]):
        for rival in range(objects):
            most_gained[rival] = max(most_gained[rival], views[frame, label] - views[frame, rival])
    sums, positions = np.empty((moves + 1, objects), np.float32), np.empty(moves + 1)
    tried = np.empty(moves + 1, np.int64)
    for row, start in enumerate(starts):
        for horizon in range(moves + 1):
            depth, positions[0], tried[0] = 0, rails.angle[start], 0
            for rival in range(objects):
                sums[0, rival] = views[start, rival]
            while depth >= 0 and not right[row, horizon]:
                left = horizon - depth
                hopeless = tried[depth] == 0 and _is_lost(sums[depth], label, most_gained, left)
                if hopeless or tried[depth] == len(_TURNS):
                    depth -= 1
                elif left == 0:
                    right[row, horizon] = sums[depth].argmax() == label
                    depth -= 1
                else:
                    position, frame = turned(rails, track, positions[depth], _TURNS[tried[depth]])
                    for rival in range(objects):
                        sums[depth + 1, rival] = sums[depth, rival] + views[frame, rival]
                    tried[depth] += 1
                    depth += 1
                    positions[depth], tried[depth] = position, 0
    return right


@inner
def _is_lost(sums: FloatArray, label: int, most_gained: FloatArray, left: int) -> bool:
    beaten, views, own = 0, np.float32(left), sums[label] + np.float32(_ROUNDING)
    for rival in range(len(sums)):
        beaten += sums[rival] - views * most_gained[rival] > own
    return beaten > 0

"""Tracks: the frames that a camera sees while one object, in one grasp, is turned."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.formats.array_file import read_arrays
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header, write_network

# The classifier learns from the first, the policies from the second, and the third scores both.
SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
UNASSIGNED = -1
ONLY_ARM = "all"
_OF_TRACKS = ("label", "arm", "split", "wraps")
_OF_FRAMES = ("track", "angle", "values")


@dataclass(frozen=True, eq=False)
class Tracks:
    """Frames lie track by track, and by rising angle within a track.

    `values` has a row for each frame: its pixels (side, side, 3), its log belief (objects,), or
    whatever is needed to draw it.
    """

    names: tuple[str, ...]
    arms: tuple[str, ...]
    label: IntArray  # of each track: an index into `names`
    arm: IntArray
    split: IntArray
    wraps: BoolArray  # a turntable goes round; any other track has ends
    track: IntArray  # of each frame
    angle: FloatArray  # degrees
    values: np.ndarray

    @cached_property
    def first(self) -> IntArray:
        """Each track's first frame, and then the number of frames."""
        return np.searchsorted(self.track, np.arange(len(self.label) + 1))

    @property
    def truth(self) -> IntArray:
        """Each frame's label."""
        return self.label[self.track]

    @property
    def has_pixels(self) -> bool:
        return self.values.ndim == 4

    def regrouped(self, frames: IntArray, groups: IntArray) -> Self:
        """New tracks of these `frames`, in the order of their `groups`.

        A group's frames come from one old track, in its order, and it takes that track's label.
        """
        order = np.argsort(groups, kind="stable")
        frames = frames[order]
        _, firsts, track = np.unique(groups[order], return_index=True, return_inverse=True)
        kept = {name: getattr(self, name)[self.track[frames[firsts]]] for name in _OF_TRACKS}
        angle, values = self.angle[frames], self.values[frames]
        return replace(self, **kept, track=track, angle=angle, values=values)

    def where(self, wanted: BoolArray) -> Self:
        """The tracks for which `wanted` holds."""
        frames = np.flatnonzero(wanted[self.track])
        return self.regrouped(frames, self.track[frames])

    def repeated(self, counts: IntArray) -> Self:
        """Each track so many times over."""
        frames = np.repeat(np.arange(len(self.track)), counts[self.track])
        copy = np.arange(len(frames)) - np.searchsorted(frames, frames)
        return self.regrouped(frames, self.track[frames] * counts.max() + copy)


def natural_order(name: str) -> tuple[str, int, str]:
    """Sorts obj2 before obj10."""
    stem = name.rstrip("0123456789")
    return stem, len(name), name


def from_frames(frames: pd.DataFrame, values: np.ndarray, names: tuple[str, ...] = ()) -> Tracks:
    """Tracks from a row for each frame, with `label`, `arm`, `split`, `track` and `angle`.

    `track` needs to differ only within a label, an arm and a split. Frames at one angle keep
    their order. Every track has ends.
    """
    names = names or tuple(sorted(set(frames["label"]), key=natural_order))
    arms = tuple(sorted(set(frames["arm"])))
    coded = frames.assign(
        label=pd.Index(names).get_indexer(frames["label"]),
        arm=pd.Index(arms).get_indexer(frames["arm"]),
    )
    track = coded.groupby(["split", "arm", "label", "track"]).ngroup().to_numpy()
    angle = coded["angle"].to_numpy(float)
    order = np.lexsort((angle, track))
    firsts = np.unique(track, return_index=True)[1]
    label, arm, split = (coded[name].to_numpy(int)[firsts] for name in _OF_TRACKS[:3])
    wraps = np.zeros(len(firsts), bool)
    return Tracks(names, arms, label, arm, split, wraps, track[order], angle[order], values[order])


def on_the_circle(tracks: Tracks) -> Tracks:
    """Wraps the tracks that go all the way round, and joins those that 360° = 0° cuts in two."""
    angle, wraps = tracks.angle.copy(), tracks.wraps.copy()
    for index, own in enumerate(np.split(angle, tracks.first[1:-1])):
        gaps, outside = np.diff(own), 360 - (own[-1] - own[0])
        if outside >= 0 and gaps.max() > max(90, 2 * outside, 2 * np.median(gaps)):
            own[gaps.argmax() + 1 :] -= 360
        else:
            wraps[index] = 0 <= outside <= min(120, 2 * gaps.max()) + 1e-6
    order = np.lexsort((angle, tracks.track))
    return replace(tracks, wraps=wraps, angle=angle[order], values=tracks.values[order])


def save_tracks(path: Location, tracks: Tracks, header: Mapping[str, Any] | None = None) -> None:
    arrays = {name: getattr(tracks, name) for name in _OF_TRACKS + _OF_FRAMES}
    write_network(path, arrays, {**(header or {}), "names": tracks.names, "arms": tracks.arms})


def load_tracks(path: Location) -> Tracks:
    """What `save_tracks` wrote."""
    header = read_header(path)
    arrays: dict[str, Any] = read_arrays(path)
    return Tracks(tuple(header["names"]), tuple(header["arms"]), **arrays)

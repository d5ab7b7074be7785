"""Holds out validation and test tracks where the data names none."""

from dataclasses import replace

import numpy as np
import pandas as pd

from qsteer.formats.tracks import TEST, TRAIN, UNASSIGNED, VALIDATION, Tracks


def with_every_split(tracks: Tracks) -> Tracks:
    """Every object gives a quarter of its tracks to the test, if the data has no test tracks,
    and a third of the rest to validation, if it has none of those in that arm."""
    tracks = replace(tracks, split=np.where(tracks.split == UNASSIGNED, TRAIN, tracks.split))
    if TEST not in tracks.split:
        tracks = _held_out(tracks, TEST, of_tracks=4, of_frames=3)
    return _held_out(tracks, VALIDATION, of_tracks=3, of_frames=2)


def _held_out(tracks: Tracks, split: int, of_tracks: int, of_frames: int) -> Tracks:
    """Moves one training track in `of_tracks` to `split`, for each object and arm that has none.

    An object with a single track gives one frame in `of_frames`, which make a track of their own.
    """
    case = tracks.label * len(tracks.arms) + tracks.arm
    givers = np.flatnonzero((tracks.split == TRAIN) & ~np.isin(case, case[tracks.split == split]))
    by_case = pd.Series(givers).groupby(case[givers])
    count, from_last = by_case.transform("size").to_numpy(), by_case.cumcount(False).to_numpy()
    whole = givers[(count > 1) & (from_last < np.maximum(1, np.round(count / of_tracks)))]
    frames = np.arange(len(tracks.track))
    nth = (frames - tracks.first[tracks.track]) % of_frames
    moved = np.isin(tracks.track, givers[count == 1]) & (nth == 1)
    moved |= np.isin(tracks.track, whole)
    groups = 2 * tracks.track + moved
    parted = tracks.regrouped(frames, groups)
    return replace(parted, split=np.where(np.unique(groups) % 2, split, parted.split))

"""What every source of tracks must satisfy."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from qsteer.errors import InputError
from qsteer.formats.tracks import TEST, VALIDATION

MOST_OBJECTS = 1000
MOST_RADIANS = 6.3  # a whole turn, however it was rounded
_KEY = ["split", "arm", "label", "track"]


def spans(frames: pd.DataFrame) -> pd.Series:
    """For each frame, how far its track turns."""
    angles = frames.groupby(_KEY)["angle"]
    return angles.transform("max") - angles.transform("min")


def check_frames(frames: pd.DataFrame, source: object, place: Callable[[int], str]) -> None:
    """Checks the table that `from_frames` takes. `place` names a row."""
    labels = frames["label"]
    for row in np.flatnonzero(spans(frames) == 0)[:1]:
        raise InputError(
            f"{place(row)}: this track of {labels.iloc[row]!r:.60} has only one frame, or one "
            "angle. Give it frames at other angles, correct its names, or remove it."
        )
    if not 2 <= (count := labels.nunique()) <= MOST_OBJECTS:
        raise InputError(
            f"{source} has {count:,} object{'s' * (count != 1)}. Give from 2 to {MOST_OBJECTS:,}."
        )
    trained = labels[~frames["split"].isin([VALIDATION, TEST])]
    for row in np.flatnonzero(~labels.isin(trained))[:1]:
        raise InputError(
            f"{place(row)}: the label {labels.iloc[row]!r:.60} is missing from training. "
            "Give it a training track, correct its name, or remove its rows."
        )

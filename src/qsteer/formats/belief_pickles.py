"""The GERMS authors' beliefs: train-ARM.pickle, val-ARM.pickle and test-ARM.pickle."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.image_sources import visible
from qsteer.formats.plain_pickle import read_plain_pickle, text
from qsteer.formats.track_checks import check_frames, spans
from qsteer.formats.tracks import TRAIN, Tracks, from_frames

_PARTS = ("train", "val", "test")
_NAME = re.compile(rf"({'|'.join(_PARTS)})-(.+)\.(pickle|pkl)", re.IGNORECASE)
# The authors' smallest turn, π/64, is 32 of their joint's units.
_SMALLEST_TURN, _LARGEST_TURN = 32, 512
_DEGREES_PER_UNIT = 180 / 64 / _SMALLEST_TURN
# A belief of exactly 0 would let one view veto all the others.
_LEAST_BELIEF = 1e-12
_LAYOUT = "beliefs, joint positions, labels, tracks and a dictionary from name to label"

log = logging.getLogger(__name__)


class _Part(NamedTuple):
    frames: pd.DataFrame
    beliefs: FloatArray
    names: dict[int, str]


def pickles_in(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if _NAME.fullmatch(path.name)]


def read_belief_pickles(path: Path) -> Tracks:
    """Tracks of log beliefs: from every arm in a folder, or from the arm of one of its files."""
    files: dict[tuple[str, int], Path] = {}
    for file in pickles_in(path if path.is_dir() else path.parent):
        part, arm = re.split("-", file.stem, maxsplit=1)
        files[arm, _PARTS.index(part.lower())] = file
    arms = sorted({arm for (arm, _), file in files.items() if path in (file, file.parent)})
    if not arms:
        raise InputError(f"{path} is not named like train-left.pickle or test-left.pickle.")
    tables, beliefs, names = [], [], None
    for arm in arms:
        parts = {split: _part(file) for (own, split), file in files.items() if own == arm}
        if TRAIN not in parts:
            raise InputError(f"{path} has no train-{arm}.pickle, which names the beliefs' columns.")
        columns = _columns(files[arm, TRAIN], parts[TRAIN])
        names = names or tuple(columns)
        for split, (frames, values, _) in parts.items():
            if values.shape[1] != len(names) or set(columns) != set(names):
                raise InputError(
                    f"{files[arm, split]} has beliefs over other objects than "
                    f"{files[arms[0], TRAIN].name}. Give files of one data set."
                )
            tables.append(frames.assign(arm=arm, split=split, file=str(files[arm, split])))
            beliefs.append(values[:, pd.Index(columns).get_indexer(names)])
    table = pd.concat(tables)

    def place(row: int) -> str:
        return f"{table['file'].iloc[row]}, row {table.index[row] + 1}"

    frames = table.reset_index(drop=True)
    check_frames(frames, path, place)
    longest = spans(frames).groupby(frames["file"]).max()
    for short in longest.index[longest < _SMALLEST_TURN * _DEGREES_PER_UNIT][:1]:
        raise InputError(
            f"{short}: no track is as long as the smallest turn, so the joint positions look like "
            "radians. Give them in the authors' units, 4096 to a full turn."
        )
    if longest.max() < _LARGEST_TURN * _DEGREES_PER_UNIT:
        log.warning(
            "%s: the longest track turns only %.0f°, at the authors' 4096 units to a full turn. "
            "If the joint positions are degrees, multiply them by 11.378.",
            path,
            longest.max(),
        )
    return from_frames(table, np.concatenate(beliefs), names or ())


def _columns(path: Path, training: _Part) -> list[str]:
    """The object that each column of an arm's beliefs stands for."""
    count, labels = training.beliefs.shape[1], training.names
    first = int(min(labels) == 1 and max(labels) == count)  # as MATLAB counts
    if min(labels) < first or max(labels) >= count + first:
        raise InputError(
            f"{path} has labels from {min(labels)} to {max(labels)}, and beliefs over {count} "
            "objects. Number the labels as the beliefs' columns."
        )
    return [labels.get(column + first, f"column {column}") for column in range(count)]


def _part(path: Path) -> _Part:
    content = read_plain_pickle(path)
    try:
        x, p, y, t, labels = content
        beliefs, position = np.asarray(x, float), np.asarray(p, float).ravel()
        names = {int(label): text(name) for name, label in labels.items()}
        label = pd.Series(np.asarray(y, float).ravel()).map(names)
        track = [text(each) for each in np.asarray(t).ravel().tolist()]
        fits = beliefs.ndim == 2 and 0 < len(beliefs) == len(position) == len(label) == len(track)
    except (TypeError, ValueError, AttributeError, OverflowError):
        fits = False
    if not fits:
        raise InputError(f"{path} has another layout. Give five items of one length: {_LAYOUT}.")
    totals = beliefs.sum(axis=1, keepdims=True)
    problems = {
        "its label is not in the dictionary": label.isna(),
        "its joint position is not a number": ~np.isfinite(position),
        "its belief is not a row of probabilities": (beliefs < 0).any(axis=1)
        | ~(np.isfinite(totals) & (totals > 0))[:, 0],
    }
    for problem, rows in problems.items():
        for row in np.flatnonzero(rows)[:1]:
            raise InputError(f"{path}, row {row + 1}: {problem}. Correct or remove the row.")
    frames = pd.DataFrame({"label": label, "track": track, "angle": position * _DEGREES_PER_UNIT})
    return _Part(frames, as_log_beliefs(beliefs), names)


def as_log_beliefs(probabilities: FloatArray) -> FloatArray:
    shares = probabilities / probabilities.sum(axis=-1, keepdims=True)
    return np.log(np.maximum(shares, _LEAST_BELIEF)).astype(np.float32)

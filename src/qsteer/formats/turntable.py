"""Turntable photographs named as in COIL-100, obj7__35.png, in a folder or a zip file."""

import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from qsteer.errors import InputError
from qsteer.formats.image_pixels import check_size, decoded, shrunk
from qsteer.formats.image_sources import image_files, is_image
from qsteer.formats.track_checks import MOST_RADIANS, check_frames, spans
from qsteer.formats.tracks import ONLY_ARM, UNASSIGNED, Tracks, from_frames, on_the_circle

_NAME = re.compile(r"(.+)__(-?\d+(?:\.\d+)?)")
_EXAMPLE = "Name each image OBJECT__DEGREES, as in obj7__35.png"
_FEWEST_FRAMES = 3  # one each for training, validation and test


def read_turntable(path: Path, side: int) -> Tracks:
    """A track for each object, of images resized to `side` pixels square."""
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in image_files(path)}
        return _tracks(path, list(files), files.__getitem__, side)
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if _is_shown(each.filename)]
            check_size(path, max((each.file_size for each in members), default=0))
            return _tracks(path, [each.filename for each in members], archive.read, side)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Zip it again, with no password.") from None


def _is_shown(member: str) -> bool:
    path = PurePosixPath(member)
    return is_image(path) and not any(part.startswith((".", "__")) for part in path.parts)


def _tracks(path: Path, files: list[str], read: Callable[[str], Path | bytes], side: int) -> Tracks:
    if not files:
        raise InputError(f"{path} holds no images. {_EXAMPLE}, or give a CSV manifest.")
    files, rows = sorted(files), []
    for file in files:
        if not (match := _NAME.fullmatch(PurePosixPath(file).stem)):
            raise InputError(
                f"{path / file} has no angle in its name. {_EXAMPLE}, or give a CSV manifest."
            )
        rows.append((match[1], float(match[2])))
    frames = pd.DataFrame(rows, columns=["label", "angle"])
    for row in np.flatnonzero(frames.duplicated())[:1]:
        raise InputError(
            f"{path / files[row]} and {files[rows.index(rows[row])]} show one object at one "
            "angle. Remove one, or list several tracks in a CSV manifest."
        )
    frames = frames.assign(arm=ONLY_ARM, split=UNASSIGNED, track=0)
    check_frames(frames, path, lambda row: str(path / files[row]))
    for row in np.flatnonzero(frames.groupby("label").transform("size") < _FEWEST_FRAMES)[:1]:
        raise InputError(
            f"{path / files[row]}: this object has too few frames to hold some out. "
            f"Give at least {_FEWEST_FRAMES}."
        )
    for row in np.flatnonzero(spans(frames) <= MOST_RADIANS)[:1]:
        raise InputError(f"{path / files[row]}: the angles look like radians. {_EXAMPLE}.")
    check_size(path, len(files) * side * side * 3)
    pixels = np.stack([shrunk(decoded(read(file), path / file), (side, side)) for file in files])
    return on_the_circle(from_frames(frames, pixels))

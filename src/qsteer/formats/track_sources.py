"""Tracks from any of the ways in which turned objects are stored."""

from pathlib import Path
from typing import Literal

from qsteer.errors import InputError
from qsteer.formats.array_file import holds
from qsteer.formats.belief_pickles import pickles_in, read_belief_pickles
from qsteer.formats.track_manifest import read_manifest
from qsteer.formats.tracks import Tracks, load_tracks
from qsteer.formats.turntable import read_turntable


def kind_of(path: Path) -> Literal["turntable", "manifest", "beliefs"]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        return "beliefs" if pickles_in(path) else "turntable"
    suffix = path.suffix.lower()
    if suffix in (".pickle", ".pkl"):
        return "beliefs"
    return "turntable" if suffix == ".zip" else "manifest"


def read_tracks(path: Path, side: int) -> Tracks:
    """Tracks of log beliefs, or of images resized to `side` pixels square."""
    try:
        if (kind := kind_of(path)) == "beliefs":
            return read_belief_pickles(path)
        return (read_turntable if kind == "turntable" else read_manifest)(path, side)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def read_beliefs(path: Path) -> Tracks:
    """Tracks of log beliefs, from the GERMS pickles or from a run's views."""
    if kind_of(path) == "beliefs":
        return read_belief_pickles(path)
    if not (path.suffix == ".safetensors" and holds(path, "angle")):
        raise InputError(
            f"{path} holds no beliefs. Give belief pickles, or a file in the views folder that "
            "this makes of your images: qsteer run rotation data=PATH"
        )
    return load_tracks(path)

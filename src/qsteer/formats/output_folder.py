"""Keeps output out of folders that hold other things."""

import os
from pathlib import Path

from qsteer.errors import InputError
from qsteer.formats.atomic import PARTIAL_SUFFIX

LOCK = ".qsteer-lock"


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if each.exists())


def check_owned(folder: Path, record: str) -> bool:
    """Whether the folder holds earlier output, marked by the file `record`.

    Refuses a folder that cannot be written to, or that has contents but no such file.
    """
    nearest = nearest_existing(folder)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not a folder that can be written to. Choose another --out.")
    names = [path.name for path in folder.iterdir()] if nearest == folder else []
    names = sorted(name for name in names if name != LOCK and not name.endswith(PARTIAL_SUFFIX))
    if names and record not in names:
        raise InputError(
            f"{folder} already holds something else ({names[0]!r}). "
            "Choose a new or empty folder for --out."
        )
    return bool(names)

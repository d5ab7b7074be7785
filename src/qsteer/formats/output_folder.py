"""Keeps output out of folders that hold other things, or that will not last."""

import os
import re
from pathlib import Path

from qsteer.errors import InputError
from qsteer.formats.atomic import PARTIAL_SUFFIX
from qsteer.formats.folder_lock import LOCK
from qsteer.formats.locations import Location

# Where a Ray job runs: a copy of its working directory, at a new place on each cluster.
JOB_FOLDER = re.compile(r".*/runtime_resources/working_dir_files/[^/]+")


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if each.exists())


def check_owned(folder: Location, record: str) -> bool:
    """Whether the folder holds earlier output, marked by the file `record`.

    Refuses a folder that cannot be written to, or that has contents but no such file.
    """
    if isinstance(folder, Path):
        _check_writable(folder)
    names = [path.name for path in folder.glob("*")]
    names = sorted(name for name in names if name != LOCK and not name.endswith(PARTIAL_SUFFIX))
    if names and record not in names:
        raise InputError(
            f"{folder} already holds something else ({names[0]!r}). "
            "Choose a new or empty folder for --out."
        )
    return bool(names)


def _check_writable(folder: Path) -> None:
    nearest = nearest_existing(folder)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not a folder that can be written to. Choose another --out.")
    if JOB_FOLDER.match(folder.absolute().as_posix()):
        raise InputError(
            f"{folder} is in the job's copy of its working directory, which Ray deletes. "
            "Give --out an absolute path that every node mounts, or s3://BUCKET/PREFIX."
        )

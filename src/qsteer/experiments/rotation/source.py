"""Reads the user's tracks on the driver, and keeps them in the run's folder for the workers."""

import hashlib
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from qsteer.agents.rotation.policies import objects_path
from qsteer.cache import digest
from qsteer.envs.toys import NAMES
from qsteer.errors import InputError
from qsteer.experiments.rotation.settings import RotationSettings
from qsteer.formats.array_file import is_whole
from qsteer.formats.fingerprint import check_unchanged
from qsteer.formats.locations import Location
from qsteer.formats.network_file import write_network
from qsteer.formats.track_sources import kind_of, read_tracks
from qsteer.formats.track_splits import with_every_split
from qsteer.formats.tracks import ONLY_ARM, SPLITS, TEST, TRAIN, VALIDATION, Tracks, save_tracks
from qsteer.platform.experiment import read_once
from qsteer.platform.run_folder import RunFolder

# Training beliefs that are right no more often than this beyond the others' flatter nothing.
_FLATTERY = 0.05

log = logging.getLogger(__name__)


def check(settings: RotationSettings) -> int:
    tracks = _read(settings) if settings.data else None
    if settings.gripper is True and not (tracks and tracks.has_pixels):
        raise InputError("gripper=true needs images to draw over. Give them with data=PATH.")
    return tracks.values.nbytes if tracks else 0


@read_once
def _read(settings: RotationSettings) -> Tracks:
    tracks = with_every_split(read_tracks(Path(settings.data), settings.classifier.image_size))
    for split, name in enumerate(SPLITS):
        if split not in tracks.split:
            raise InputError(
                f"{settings.data} has too few frames to hold any out for {name}. Give more tracks."
            )
    return tracks if tracks.has_pixels else _unflattering(tracks)


def _unflattering(beliefs: Tracks) -> Tracks:
    """Lets the policies learn from the training beliefs too, unless those are better than true."""
    right, split = beliefs.values.argmax(axis=1) == beliefs.truth, beliefs.split[beliefs.track]
    if right[split == TRAIN].mean() > right[split == VALIDATION].mean() + _FLATTERY:
        return beliefs.where(beliefs.split != TRAIN)
    return replace(beliefs, split=np.where(beliefs.split == TEST, TEST, VALIDATION))


def source_path(folder: RunFolder) -> Location:
    """The user's tracks. The header says whether they get a `gripper`."""
    return folder / "data.safetensors"


def keep_source(settings: RotationSettings, folder: RunFolder) -> None:
    objects = {"names": NAMES, "arms": [ONLY_ARM], "tested": [ONLY_ARM], "has_classifier": True}
    if settings.data:
        tracks = _read(settings)
        check_unchanged(folder / "data.txt", settings.data, _fingerprint(tracks))
        counts = np.bincount(tracks.split)
        log.info(
            "%d objects, in %d training, %d validation and %d test tracks",
            len(tracks.names),
            *counts,
        )
        gripper = settings.gripper
        if gripper == "auto":
            gripper = kind_of(Path(settings.data)) == "turntable"
        if not is_whole(source_path(folder)):
            save_tracks(source_path(folder), tracks, {"gripper": gripper})
        objects = {
            "names": tracks.names,
            "arms": tracks.arms,
            "tested": [tracks.arms[arm] for arm in np.unique(tracks.arm[tracks.split == TEST])],
            "has_classifier": tracks.has_pixels,
        }
    write_network(objects_path(folder.path), {}, objects | {"seeds": list(settings.repeats())})


def _fingerprint(tracks: Tracks) -> str:
    arrays = tracks.label, tracks.arm, tracks.split, tracks.track, tracks.angle, tracks.values
    sums = (hashlib.sha256(np.ascontiguousarray(each).data).hexdigest() for each in arrays)
    return digest(tracks.names, tracks.arms, *sums)

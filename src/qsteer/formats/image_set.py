"""Labelled images from an .npz, Parquet or IDX files, or a folder per class."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from qsteer.arrays import IntArray
from qsteer.errors import InputError
from qsteer.formats import image_sources as sources
from qsteer.formats.image_pixels import Pixels, resized

_TEST_SHARE = 6  # One image in so many is held out, where the data has no test part.
_FEWEST_IMAGES, _MOST_CLASSES = 12, 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImageSet:
    """Images are (n, height, width, channels). A label is an index into `classes`."""

    x_train: Pixels
    y_train: IntArray
    x_test: Pixels
    y_test: IntArray
    classes: list[str]


def balanced_order(labels: IntArray, rng: np.random.Generator) -> IntArray:
    """A random order in which every stretch has each class in its true proportion."""
    order = rng.permutation(len(labels))
    by_class = pd.Series(order).groupby(labels[order])
    return order[
        np.argsort((by_class.cumcount() + 0.5) / by_class.transform("size"), kind="stable")
    ]


def read_image_set(path: Path, side: int) -> ImageSet:
    """Images larger than `side` pixels are shrunk to it."""
    try:
        parts = _read(path, side)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    names = [_label_names(path, labels, len(images)) for images, labels in parts]
    classes = sorted(set(names[0]), key=lambda name: (len(name) * name.isdigit(), name))
    if (
        not 2 <= len(classes) <= min(_MOST_CLASSES, len(names[0]) / 2)
        or len(names[0]) < _FEWEST_IMAGES
    ):
        raise InputError(
            f"{path} has {len(names[0])} training images in {len(classes)} classes. Give at least "
            f"{_FEWEST_IMAGES} images, in 2 to {_MOST_CLASSES} classes with several images each."
        )
    if strange := sorted(set(names[-1]) - set(classes)):
        raise InputError(
            f"{path} has test images of the class {strange[0]!r}, and none to train on."
        )
    labels = [pd.Index(classes).get_indexer(each).astype(np.int64) for each in names]
    x, y = parts[0][0], labels[0]
    if len(parts) == 1:
        log.info("%s has no test part, so one image in %d is held out.", path, _TEST_SHARE)
        test, train = np.split(balanced_order(y, np.random.default_rng(0)), [len(y) // _TEST_SHARE])
        return ImageSet(x[train], y[train], x[test], y[test], classes)
    x_test = resized(parts[1][0], x.shape[1:3])
    if {x.shape[3], x_test.shape[3]} == {3, 4}:
        raise InputError(f"{path} has 3 channels in one part and 4 in the other. Make them alike.")
    channels = max(x.shape[3], x_test.shape[3])
    x, x_test = (np.broadcast_to(each, (*each.shape[:3], channels)) for each in (x, x_test))
    return ImageSet(x, y, x_test, labels[1], classes)


def _read(path: Path, side: int) -> list[sources.Part]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    files = _training_files(path) if path.is_dir() else [path]
    if not files:
        return sources.read_class_folders(path, side)
    if all(file.suffix.lower() == ".parquet" for file in files):
        return sources.read_parquets(files, side)
    if files[0].suffix.lower() == ".npz":
        return sources.read_npz(files[0], side)
    if sources.is_idx_images(files[0]):
        return sources.read_idx(files[0], side)
    raise InputError(
        f"{path} is no image set. Give an .npz file, a Parquet or IDX file of training images, "
        "or a folder per class."
    )


def _training_files(folder: Path) -> list[Path]:
    """The one set of training files in the folder, or none if it has a folder per class."""
    inside = sources.visible(folder)
    if sum(1 for path in inside if path.is_dir() and sources.image_files(path)) > 1:
        return []
    tables = [
        path for path in inside if path.suffix.lower() == ".parquet" or sources.is_idx_images(path)
    ]
    files = [path for path in tables if "train" in path.name.lower()] or tables
    files = [path for path in files if not (path.suffix == ".gz" and path.with_suffix("") in files)]
    files += [path for path in inside if path.suffix.lower() == ".npz"]
    if len(files) > 1 and not all("-of-" in path.name for path in files):
        listed = ", ".join(path.name for path in files)
        raise InputError(
            f"{folder} holds several image sets: {listed:.150}. Give one of the files."
        )
    return files


def _label_names(path: Path, labels: np.ndarray, images: int) -> list[str]:
    if labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "buif":
        is_one_hot = ((labels != 0).sum(axis=1) == 1).all()
        labels = labels.argmax(axis=1) if is_one_hot else labels
    if labels.shape not in ((images,), (images, 1)):
        raise InputError(
            f"{path} has {images} images and labels of shape {labels.shape}. Give one label each."
        )
    values = labels.ravel()
    if (missing := np.flatnonzero(pd.isna(values))).size:
        raise InputError(f"{path}: image {missing[0] + 1} has no label. Label or remove it.")
    if values.dtype.kind == "f" and (values == values.round()).all():
        values = values.astype(np.int64)
    return [
        each.decode(errors="replace") if isinstance(each, bytes) else str(each)
        for each in values.tolist()
    ]

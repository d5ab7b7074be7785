"""Four ways to store labelled images. Each gives a training part, and maybe a test part."""

import gzip
import math
import re
import zipfile
import zlib
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from qsteer.errors import InputError
from qsteer.formats.image_pixels import Pixels, check_size, from_arrays, from_files
from qsteer.formats.parquet import read_parquet

Part = tuple[Pixels, np.ndarray]

_IMAGES = ("x", "images", "image", "img", "data")
_LABELS = ("y", "labels", "label", "targets", "target", "class", "fine_label")
# Where there is no test part, a validation part takes its place.
_TRAIN, _TEST = ("train", "training"), ("test", "testing", "t10k", "val", "valid", "validation")
_SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
}
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))


def read_npz(path: Path, side: int) -> list[Part]:
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        with np.load(path, allow_pickle=False) as file:
            keys = {frozenset(re.split("[_-]", key.lower())): key for key in file}

            def find(kinds: tuple[str, ...], parts: tuple[str, ...]) -> str | None:
                wanted = (frozenset({kind, part} - {""}) for part in parts for kind in kinds)
                return next((keys[words] for words in wanted if words in keys), None)

            names = [
                (find(_IMAGES, parts), find(_LABELS, parts)) for parts in ((*_TRAIN, ""), _TEST)
            ]
            names = names if any(names[1]) else names[:1]
            found = [(file[x], file[y]) for x, y in names if x and y]
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. Save plain arrays with np.savez.") from None
    if len(found) < len(names):
        raise InputError(
            f"{path} holds {', '.join(keys.values()) or 'nothing':.100}. Name the arrays x_train, "
            "y_train, x_test and y_test, or just x and y."
        )
    return _with_pixels(path, found, side)


def _with_pixels(path: Path, parts: list[tuple[np.ndarray, np.ndarray]], side: int) -> list[Part]:
    pixels = from_arrays(path, [images for images, _ in parts], side)
    return [(images, labels) for images, (_, labels) in zip(pixels, parts, strict=True)]


def _test_file(train: Path) -> Path | None:
    """The file beside it whose name says "test" in place of "train"."""
    beside = {path.name.lower(): path for path in visible(train.parent) if path != train}
    names = (re.sub("train(ing)?", word, train.name.lower()) for word in _TEST)
    return next((beside[name] for name in names if name in beside), None)


def read_parquets(files: list[Path], side: int) -> list[Part]:
    """`files` are the shards of the training part."""
    shards = {re.sub(r"-\d+-of-\d+.*", "", path.name) for path in files}
    tests = [test for test in map(_test_file, files) if test]
    if any(re.search(r"-\d+-of-\d+", path.name) for path in files):  # Their numbers differ.
        stems = [re.sub("train(ing)?", word, min(shards)) for word in _TEST]
        beside = [path for path in visible(files[0].parent) if path not in files]
        groups = ([path for path in beside if path.name.startswith(f"{stem}-")] for stem in stems)
        tests = next(filter(None, groups), [])
    return [_parquet_part(paths, side) for paths in (files, tests) if paths]


def _parquet_part(paths: list[Path], side: int) -> Part:
    frame = pd.concat(map(read_parquet, paths)).rename(columns=lambda name: str(name).lower())
    image, label = (
        next((name for name in each if name in frame), "") for each in (_IMAGES, _LABELS)
    )
    if not (image and label and len(frame)):
        raise InputError(
            f"{paths[0]} has {len(frame)} rows of {', '.join(frame.columns):.100}. "
            "Give a column image, with an image file's bytes in each row, and a column label."
        )
    # Hugging Face wraps the bytes in a record.
    files: list[Any] = [
        cell.get("bytes") if isinstance(cell, dict) else cell for cell in frame[image]
    ]
    return from_files(paths[0], files, side), frame[label].to_numpy()


def is_idx_images(path: Path) -> bool:
    return path.is_file() and bool(re.search(r"images.*(idx|ubyte)|idx3", path.name.lower()))


def read_idx(images: Path, side: int) -> list[Part]:
    parts = []
    for path in filter(None, (images, _test_file(images))):
        labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
        if not labels.is_file():
            raise InputError(f"{path} has no labels. Put {labels.name} beside it.")
        parts.append((_idx(path), _idx(labels)))
    return _with_pixels(images, parts, side)


def _idx(path: Path) -> np.ndarray:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            zero, also_zero, kind, axes = file.read(4)
            if zero or also_zero:
                raise ValueError
            dtype, shape = (
                np.dtype(_IDX_TYPES[kind]),
                np.frombuffer(file.read(4 * axes), ">u4").tolist(),
            )
            check_size(path, size := math.prod(shape) * dtype.itemsize)
            return np.frombuffer(file.read(size), dtype).reshape(shape)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zlib.error):
        raise InputError(f"{path} is not a whole IDX file. Download or write it again.") from None


def is_image(path: PurePath) -> bool:
    return path.suffix.lower() in _SUFFIXES


def image_files(folder: Path) -> list[Path]:
    found = []
    for path in visible(folder):
        found += image_files(path) if path.is_dir() else [path] * is_image(path)
    return found


def read_class_folders(folder: Path, side: int) -> list[Part]:
    inside = {path.name.lower(): path for path in visible(folder) if path.is_dir()}
    train, test = (
        next((inside[name] for name in each if name in inside), None) for each in (_TRAIN, _TEST)
    )
    if not (train and any(map(Path.is_dir, visible(train)))):  # "train" may be a class.
        train, test = folder, None
    parts = []
    for part in filter(None, (train, test)):
        classes = filter(Path.is_dir, visible(part))
        labelled = {file: each.name for each in classes for file in image_files(each)}
        if labelled:
            parts.append(
                (from_files(part, list(labelled), side), np.array(list(labelled.values())))
            )
        elif part is train:
            raise InputError(
                f"{part} holds no images in folders. Give a folder per class, "
                "or an .npz, Parquet or IDX file."
            )
    return parts

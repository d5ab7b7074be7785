"""A table with a row for each frame: `image, label, track, angle`, and what else is known."""

import logging
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from qsteer.arrays import FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.formats.image_pixels import Pixels, check_size, decoded, shrunk
from qsteer.formats.table import Table, read_table
from qsteer.formats.table_columns import find
from qsteer.formats.track_checks import MOST_RADIANS, check_frames, spans
from qsteer.formats.tracks import (
    ONLY_ARM,
    TEST,
    TRAIN,
    UNASSIGNED,
    VALIDATION,
    Tracks,
    from_frames,
    on_the_circle,
)

COLUMNS = ("image", "label", "track", "angle")
_SPLITS = (
    dict.fromkeys(("train", "training"), TRAIN)
    | dict.fromkeys(("validation", "valid", "val"), VALIDATION)
    | dict.fromkeys(("test", "testing"), TEST)
)
_CORNERS = ("left top right bottom", "xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2")
_SIZES = ("x y width height", "x y w h", "left top width height")
_DECORATION = re.compile(r"^b?box(?=.)|(degrees|deg|°|px|pixels)$")

log = logging.getLogger(__name__)


def _plain(name: str) -> str:
    return _DECORATION.sub("", re.sub(r"[\s_()\[\]-]", "", name.lower()))


class _Manifest:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.names = [_plain(name) for name in table.names]
        if missing := [name for name in COLUMNS if name not in self.names]:
            raise InputError(
                f"{table.path} has no column {missing[0]!r}, only {', '.join(table.names):.100}. "
                f"Give the columns {', '.join(COLUMNS)}, with the angle in degrees."
            )
        cells = np.char.strip(table.cells[:, find(table.path, self.names, COLUMNS)].astype(str))
        self.rows: IntArray = np.flatnonzero(~np.isin(cells, ["", "-"]).all(axis=1))

    def place(self, row: int) -> str:
        return f"{self.table.path}, line {self.table.lines[self.rows[row]]}"

    def column(self, name: str) -> int:
        return find(self.table.path, self.names, [name])[0]

    def refuse(self, rows: np.ndarray, name: str, problem: str) -> None:
        for row in self.rows[rows][:1]:
            cell = self.table.cells[row, self.column(name)].strip()
            raise self.table.error(row, self.column(name), f"{cell!r:.60} {problem}")

    def words(self, name: str) -> pd.Series:
        cells = pd.Series([cell.strip() for cell in self.table.cells[self.rows, self.column(name)]])
        self.refuse((cells == "").to_numpy(), name, "is empty. Fill it in, or remove the row.")
        return cells

    def names_in(self, name: str) -> pd.Series:
        return self.words(name).map(
            lambda cell: " ".join(unicodedata.normalize("NFC", cell).split())
        )

    def numbers(self, name: str, blank: bool = False) -> FloatArray:
        at = self.rows, self.column(name)
        values = self.table.values[at]
        wrong = self.table.text[at] | (np.isinf(values) if blank else ~np.isfinite(values))
        self.refuse(wrong, name, "is not a number. Correct it, or remove the row.")
        return values


def read_manifest(path: Path, side: int) -> Tracks:
    """Tracks of images, cut to their boxes and resized to `side` pixels square."""
    manifest = _Manifest(read_table(path))
    frames = _frames(manifest)

    def place(row: int) -> str:
        known = (f"{name} {frames[name][row]!r:.40}" for name in ("track", "arm"))
        return f"{manifest.place(row)} ({', '.join(known)})"

    check_frames(frames, path, place)
    short = spans(frames) <= MOST_RADIANS
    in_radians = short & (short.all() | (frames["angle"] % 0.5 != 0))
    for row in np.flatnonzero(in_radians)[:1]:
        raise InputError(
            f"{manifest.place(row)}: this track's angles span only {spans(frames)[row]:.3g}, which "
            "looks like radians. Give degrees: multiply radians by 57.29578."
        )
    uses = frames.groupby("image")[["split", "track"]].nunique()
    if len(shared := uses.index[(uses > 1).any(axis=1)]):
        log.warning(
            "%s: images such as %s (%d in all) are in several tracks or splits. That flatters the "
            "results, unless their boxes differ.",
            path,
            shared[0],
            len(shared),
        )
    # Whatever the rows' order, frames at one angle go by time, and then by name.
    order = frames.sort_values(["time", "image"]).index
    pixels = _pixels(manifest, frames["image"], side)
    return on_the_circle(from_frames(frames.loc[order], pixels[order]))


def _frames(manifest: _Manifest) -> pd.DataFrame:
    frames = pd.DataFrame({name: manifest.names_in(name) for name in ("label", "track")})
    frames["image"] = manifest.words("image").str.replace("\\", "/")
    frames = frames.assign(angle=manifest.numbers("angle"), arm=ONLY_ARM, split=UNASSIGNED, time=0)
    filled = {name for at, name in enumerate(manifest.names) if any(manifest.table.cells[:, at])}
    if "arm" in filled:
        frames["arm"] = manifest.names_in("arm").str.lower()
    if "time" in filled:
        frames["time"] = manifest.table.values[manifest.rows, manifest.column("time")]
    if "split" in filled:
        frames["split"] = manifest.words("split").str.lower().map(_SPLITS)
        problem = "is no split. Write train, validation or test."
        manifest.refuse(frames["split"].isna().to_numpy(), "split", problem)
    return frames


def _boxes(manifest: _Manifest) -> FloatArray:
    """(rows, 4): left, top, right and bottom in pixels, or NaN for the whole image."""
    for layout in _CORNERS + _SIZES:
        if set(names := layout.split()) <= set(manifest.names):
            boxes = np.column_stack([manifest.numbers(name, blank=True) for name in names])
            boxes[:, 2:] += boxes[:, :2] * (layout in _SIZES)
            return boxes
    # Width and height alone may well be the image's own, and x and y the hand's.
    begun = {*" ".join(_CORNERS).split(), "box", "bbox"} & set(manifest.names)
    if begun or any("box" in name.lower() for name in manifest.table.names):
        raise InputError(
            f"{manifest.table.path} has part of a bounding box. Give four columns in pixels: "
            "left, top, right and bottom, or x, y, width and height."
        )
    return np.full((len(manifest.rows), 4), np.nan)


def _pixels(manifest: _Manifest, images: pd.Series, side: int) -> Pixels:
    path = manifest.table.path
    check_size(path, len(images) * side * side * 3)
    pixels = np.empty((len(images), side, side, 3), np.uint8)
    for row, (name, box) in enumerate(zip(images, _boxes(manifest), strict=True)):
        file, place = path.parent / name, manifest.place(row)
        if not file.is_file():
            raise InputError(
                f"{place}: there is no file {file}. Give its path from the manifest's folder."
            )
        image = decoded(file, f"{place}: {file}")
        if not np.isnan(box).all():
            left, top, right, bottom = box.clip(0, image.size * 2).round()
            if not (right - left >= 2 and bottom - top >= 2):
                raise InputError(
                    f"{place}: the box {box.tolist()} holds nothing of the {image.width} × "
                    f"{image.height} image. Give all four values in pixels, or leave them empty."
                )
            image = image.crop((left, top, right, bottom))
        pixels[row] = shrunk(image, (side, side))
    return pixels

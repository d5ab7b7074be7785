"""JPK force curves, read through the optional afmformats: a file, or a zip or folder of them."""

import logging
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.errors import InputError, unknown
from qsteer.formats.curves import Curves, Grouping, Range

SUFFIXES = (".jpk-force", ".jpk-force-map", ".jpk-qi-data", ".jpk-qi-series")
UNITS = {"time": "s", "force": "N", "indentation": "m", "height": "m"}
MAX_MEMBER_BYTES = 2**31

_BASELINE_SAMPLES = 256
_CONTACT_DEVIATIONS = 5


@dataclass(frozen=True)
class _Mode:
    """A kind of measurement: its segments in order, and what is usually fitted."""

    segments: tuple[str, ...]
    segment: str
    x: str
    y: str


_MODES = {
    "force-distance": _Mode(("approach", "retract"), "approach", "indentation", "force"),
    "creep-compliance": _Mode(("approach", "hold", "retract"), "hold", "time", "indentation"),
    "stress-relaxation": _Mode(
        ("baseline", "approach", "hold", "retract"), "hold", "time", "force"
    ),
}


@dataclass(frozen=True)
class _Recording:
    name: str
    mode: str
    segment: np.ndarray  # each sample's, by its place in the mode's segments
    columns: dict[str, FloatArray]


def is_jpk(path: Path) -> bool:
    return path.suffix.lower() in (*SUFFIXES, ".zip") or path.is_dir()


def read_jpk_curves(
    path: Path,
    *,
    x: str | None = None,
    y: Sequence[str] = (),
    segment: str | None = None,
    x_range: Range | None = None,
    extras: Sequence[str] = (),
) -> Curves:
    """One segment of each recording, or "all". Time counts from the segment's first sample."""
    for name in (x, *y):
        if name is not None and name not in UNITS:
            raise InputError(f"{path}: {unknown('column', name, UNITS)}")
    if len(y) > 1:
        raise InputError(f"{path} is fitted one column at a time. Give --y once.")
    recordings = list(_recordings(path))
    if not recordings:
        kind = "folder" if path.is_dir() else "zip"
        raise InputError(
            f"{path} is a {kind} with no .jpk-force files. Give the path of one table or image."
        )
    modes = sorted({each.mode for each in recordings})
    if len(modes) > 1 and not (segment and x and y):
        raise InputError(
            f"{path} mixes {' and '.join(modes)} curves. Choose --segment, --x and --y."
        )
    usual = _MODES[modes[0]]
    segment, x, fitted = segment or usual.segment, x or usual.x, y[0] if y else usual.y
    parts = [_segment(path, each, segment) for each in recordings]

    def joined(column: str) -> FloatArray:
        return np.concatenate([part[column] for part in parts])

    curve = np.repeat(np.arange(len(parts)), [len(part["time"]) for part in parts])
    grouping = Grouping(path, curve, joined(x), x_range)
    others = [name for name in extras if name in UNITS]
    rows = {name: grouping.rows(joined(name)[grouping.inside]) for name in (fitted, *others)}
    return Curves(
        grouping.x,
        rows[fitted],
        [each.name for each in recordings],
        f"{x} ({UNITS[x]})",
        f"{fitted} ({UNITS[fitted]})",
        grouping.chosen,
        {name: rows[name] for name in others},
        notes=(f"The curves are {fitted} against {x}, over the segment {segment!r}.",),
    )


def _segment(path: Path, recording: _Recording, segment: str) -> dict[str, FloatArray]:
    segments = _MODES[recording.mode].segments
    if segment == "all":
        return recording.columns
    if segment not in segments:
        raise InputError(f"{path}: {unknown('segment', segment, (*segments, 'all'))}")
    kept = recording.segment == segments.index(segment)
    if not kept.any():
        raise InputError(f"{path}: {recording.name} has an empty {segment}. Leave the file out.")
    columns = {name: values[kept] for name, values in recording.columns.items()}
    return columns | {"time": columns["time"] - columns["time"][0]}


def _recordings(path: Path) -> Iterator[_Recording]:
    if not path.exists():
        raise InputError(f"Cannot read {path}: No such file or directory. Check the path.")
    if path.is_dir():
        for file in sorted(each for each in path.iterdir() if _is_curve_file(each.name)):
            yield from _load(file, file.name, str(file))
    elif path.suffix.lower() == ".zip":
        yield from _unzipped(path)
    else:
        yield from _load(path, path.name, str(path))


def _unzipped(path: Path) -> Iterator[_Recording]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                names = sorted(filter(_is_curve_file, archive.namelist()))
                for number, name in enumerate(names):
                    if archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
                        raise InputError(f"{path}: {name} is over 2 GiB. Unzip it first.")
                    # A member's name is never used as a path.
                    file = Path(folder, f"{number}{PurePosixPath(name).suffix.lower()}")
                    file.write_bytes(archive.read(name))
                    yield from _load(file, name, f"{path}: {name}")
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(
                f"{path} is cut short, locked or not a zip ({error}). Copy it again, or unzip it."
            ) from None


def _is_curve_file(name: str) -> bool:
    file = PurePosixPath(name)
    return file.suffix.lower() in SUFFIXES and not file.name.startswith("._")  # macOS's own files


def _load(file: Path, name: str, place: str) -> list[_Recording]:
    try:
        import afmformats
        from afmformats.errors import AFMFileFormatError, MissingMetaDataError
    except ImportError:
        raise InputError(
            f"{place} is a JPK force curve, which needs the package afmformats. "
            "Install it with: pip install afmformats"
        ) from None
    logging.getLogger("afmformats").setLevel(logging.CRITICAL)  # It logs what it raises.
    try:
        found = afmformats.load_data(file)
        return [
            _calibrated(name if len(found) == 1 else f"{name} / {each.enum}", each)
            for each in found
        ]
    except MissingMetaDataError as error:
        raise InputError(
            f"{place} has no {' or '.join(error.meta_keys)}. Calibrate it in JPK's software."
        ) from None
    except (Exception, AFMFileFormatError) as error:  # A damaged file raises errors of any kind.
        cause = str(error).replace(str(file), name)
        raise InputError(
            f"{place} is cut short, or not a JPK curve that afmformats reads ({cause}). "
            "Copy it again, or export it as a table."
        ) from None


def _calibrated(name: str, data: Any) -> _Recording:
    """Force counts from its baseline, and indentation from the point of contact."""
    mode, segment = data.metadata["imaging mode"], data["segment"]
    time, force, height = data["time"], data["force"], data["height (measured)"]
    if not len(time) == len(force) == len(height):
        raise ValueError("its channels differ in length")
    approach = np.flatnonzero(segment == _MODES[mode].segments.index("approach"))
    baseline = force[: approach[0] or min(_BASELINE_SAMPLES, len(approach) // 4 + 1)]
    force = force - baseline.mean()
    depth = -(height + force / data.metadata["spring constant"])
    free = approach[force[approach] < _CONTACT_DEVIATIONS * baseline.std()]
    indentation = depth - depth[free[-1] if len(free) else approach[0]]
    columns = {"time": time, "force": force, "indentation": indentation, "height": height}
    return _Recording(name, mode, segment, columns)

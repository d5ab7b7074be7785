"""The folder that `qsteer fit` writes: it holds one whole fit, or is left as it was."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qsteer.errors import InputError
from qsteer.formats.atomic import PARTIAL_SUFFIX, partial_name, write_json
from qsteer.formats.locations import Location, file_sizes, location, matching, move, remove_tree
from qsteer.formats.output_folder import check_owned
from qsteer.formats.versions import check_version

FORMAT = 1

_RECORD = "fit.json"
# The folder of an unfinished fit's chunks.
CHECKPOINTS = f".chunks{PARTIAL_SUFFIX}"


def check_output(out: Location, data: Path, inputs: Iterable[Path]) -> None:
    """Refuses a folder that holds anything but an earlier fit of the same file."""
    replaced = {location(out / name) for name in _earlier_files(out, data)}
    for path in inputs:
        if path.resolve() in replaced:
            raise InputError(
                f"{path} is an input, and this fit would replace it. Choose another --out."
            )


@contextmanager
def whole_output(out: Location, data: Path, record: Mapping[str, Any]) -> Iterator[Path]:
    """A scratch folder. If the block ends without an error, its files replace the earlier fit's.

    The caller holds the lock on `out`.
    """
    near = out if isinstance(out, Path) else Path(tempfile.gettempdir())
    scratch = near / partial_name()
    scratch.mkdir()
    try:
        yield scratch
        names, earlier = sorted(path.name for path in scratch.iterdir()), _earlier_files(out, data)
        others = {name.casefold(): name for name in file_sizes(out) if name not in earlier}
        for name in names:
            if name.casefold() in others:
                path = out / others[name.casefold()]
                raise InputError(f"{path} is not from qsteer. Move it, or choose another --out.")
        own = {"format": FORMAT, "data": str(data.resolve()), "files": names}
        write_json(scratch / _RECORD, own | dict(record))
        # In this order the folder never mixes two fits, and its record lists all that is there.
        for name in earlier:
            (out / name).unlink()
        for name in (_RECORD, *names):
            move(scratch / name, out / name)
        for leftover in matching(out, f"*{PARTIAL_SUFFIX}"):
            remove_tree(leftover)
    finally:
        remove_tree(scratch)


def _earlier_files(out: Location, data: Path) -> list[str]:
    if not check_owned(out, _RECORD):
        return []
    try:
        record = json.loads((out / _RECORD).read_bytes())
        source, version = record["data"], int(record.get("format", 0))
        listed = list(record["files"]) if version else ["params.csv", "report.html"]
    except (ValueError, KeyError, TypeError):
        source, version, listed = "something else", 0, []
    check_version(out / _RECORD, version, FORMAT)
    if source != str(data.resolve()):
        raise InputError(f"{out} already holds a fit of {source}. Choose another --out.")
    return [name for name in file_sizes(out) if name in listed]

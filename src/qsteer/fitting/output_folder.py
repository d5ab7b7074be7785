"""The folder that `qsteer fit` writes: it holds one whole fit, or is left as it was."""

import json
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qsteer.errors import InputError
from qsteer.formats.atomic import PARTIAL_SUFFIX, write_json
from qsteer.formats.output_folder import check_owned, nearest_existing
from qsteer.formats.versions import check_version

FORMAT = 1

_RECORD = "fit.json"


def check_output(out: Path, data: Path, inputs: Iterable[Path]) -> None:
    """Refuses a folder that holds anything but an earlier fit of the same file."""
    replaced = {(out / name).resolve() for name in _earlier_files(out, data)}
    for path in inputs:
        if path.resolve() in replaced:
            raise InputError(
                f"{path} is an input, and this fit would replace it. Choose another --out."
            )


@contextmanager
def whole_output(out: Path, data: Path, record: Mapping[str, Any]) -> Iterator[Path]:
    """A scratch folder. If the block ends without an error, its files replace the earlier fit's."""
    scratch = nearest_existing(out) / f".{secrets.token_hex(6)}{PARTIAL_SUFFIX}"
    scratch.mkdir()
    try:
        yield scratch
        names, earlier = sorted(path.name for path in scratch.iterdir()), _earlier_files(out, data)
        for path in (out / name for name in names):
            if path.exists() and not any(path.samefile(out / name) for name in earlier):
                raise InputError(f"{path} is not from qsteer. Move it, or choose another --out.")
        own = {"format": FORMAT, "data": str(data.resolve()), "files": names}
        write_json(scratch / _RECORD, own | dict(record))
        out.mkdir(parents=True, exist_ok=True)
        # In this order the folder never mixes two fits, and its record lists all that is there.
        for name in earlier:
            (out / name).unlink()
        for name in (_RECORD, *names):
            (scratch / name).replace(out / name)
    finally:
        shutil.rmtree(scratch)


def _earlier_files(out: Path, data: Path) -> list[str]:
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
    return [path.name for path in out.iterdir() if path.name in listed and path.is_file()]

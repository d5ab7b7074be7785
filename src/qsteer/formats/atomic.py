"""Files that appear whole or not at all."""

import json
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qsteer.formats.locations import Location, S3Path, move

PARTIAL_SUFFIX = ".qsteer-partial"


def partial_name() -> str:
    """A new name, for something that is no part of a folder's finished contents."""
    return f".{secrets.token_hex(6)}{PARTIAL_SUFFIX}"


@contextmanager
def whole_file(path: Location) -> Iterator[Path]:
    """A scratch path to write to. It replaces `path` if the block ends without an error."""
    folder = path.parent if isinstance(path, Path) else Path(tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / partial_name()
    try:
        yield scratch
        move(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Location, content: bytes) -> None:
    if isinstance(path, S3Path):
        path.write_bytes(content)  # S3 shows an object only once it is whole.
        return
    with whole_file(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Location, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Location, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def is_whole_json(path: Location) -> bool:
    """A power cut or a broken copy can still cut a file short."""
    try:
        json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return False
    return True

"""Keeps a resumed run from mixing results on two versions of its data."""

import hashlib
from collections.abc import Iterable

from qsteer.cache import digest
from qsteer.errors import InputError
from qsteer.formats.atomic import write_text
from qsteer.formats.locations import Location


def fingerprint_of(parts: Iterable[bytes | memoryview]) -> str:
    """Run folders store it, so it must stay the same for the same bytes."""
    return digest(*(hashlib.sha256(part).digest() for part in parts))


def check_unchanged(record: Location, source: str, fingerprint: str) -> None:
    """Notes the data's `fingerprint` in the file `record`, or compares it with the one there."""
    if not record.exists():
        write_text(record, fingerprint)
    elif record.read_text() != fingerprint:
        raise InputError(
            f"{source} has changed since the run in {record.parent} began. Choose another --out."
        )

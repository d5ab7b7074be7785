"""Lets one process at a time write to a folder. One that is killed loses its hold."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from qsteer.errors import InputError
from qsteer.formats.locations import Location, S3Path

LOCK = ".qsteer-lock"

_SECONDS_PER_BEAT, _BEATS_OF_PATIENCE = 1.0, 10

log = logging.getLogger(__name__)


def locked(folder: Location) -> AbstractContextManager[None]:
    return _leased(folder) if isinstance(folder, S3Path) else _locked(folder)


def _in_use(folder: Location) -> InputError:
    return InputError(f"Another run is using {folder}. Choose another --out.")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and takes it away again if nothing was written to it."""
    made = list(takewhile(lambda each: not each.exists(), (folder, *folder.parents)))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise _in_use(folder) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                (folder / LOCK).unlink()
                for each in made:
                    each.rmdir()


@contextmanager
def _leased(folder: S3Path) -> Iterator[None]:
    """S3 has no locks. The holder keeps rewriting a file, which a newcomer watches for a change."""
    lease, own, ended = folder / LOCK, secrets.token_hex(8), threading.Event()

    def read() -> str:
        try:
            return lease.read_text()
        except FileNotFoundError:
            return ""

    def renew() -> None:
        for beat in takewhile(lambda _: not ended.wait(_SECONDS_PER_BEAT), count()):
            with suppress(OSError):
                lease.write_bytes(f"{own} {beat}".encode())

    if found := read():
        log.info("Waiting to see whether the last run in %s is still alive", folder)
        for _ in range(_BEATS_OF_PATIENCE):
            time.sleep(_SECONDS_PER_BEAT)
            if read() not in (found, ""):
                raise _in_use(folder)
    try:
        lease.write_bytes(own.encode())
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error}. Choose another --out.") from None
    time.sleep(_SECONDS_PER_BEAT)  # Of two that start together, the later writer wins.
    if read() != own:
        raise _in_use(folder)
    heart = threading.Thread(target=renew, daemon=True)
    heart.start()
    try:
        yield
    finally:
        ended.set()
        heart.join()
        with suppress(OSError):
            lease.unlink()

"""Stores a search's state so that a kill at any moment leaves one whole snapshot.

A snapshot of Tune's is several files: the trials, the searcher and the callbacks. Tune writes them
and the trials' logs to a staging folder, and would copy all of that over the stored files in place.
"""

import io
import json
import os
import pickletools
import zipfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from pyarrow.fs import FileSystem, LocalFileSystem
from ray.train._internal.storage import _FilesystemSyncer

from qsteer.formats.atomic import write_bytes
from qsteer.formats.locations import Location, S3Path, matching, remove_tree

# Contents, by path within a search's folder.
Files = dict[str, bytes]

_ARCHIVE = "snapshot.zip"
_STATES = "*state*-????-??-??_??-??-??.*"  # Each is named for the start of its driver.
_TRIALS = "experiment_state"
_SEARCHES = {"basic-variant-state"}, {"search_gen_state", "searcher-state"}


def stored_at(filesystem: FileSystem, path: str) -> Location:
    is_local = isinstance(filesystem, LocalFileSystem)
    return Path(path) if is_local else S3Path(PurePosixPath(path), filesystem)


def is_restorable(folder: Location) -> bool:
    tuner = folder / "tuner.pkl"
    return tuner.exists() and _is_whole_pickle(tuner.read_bytes()) and bool(_snapshot(folder))


def roll_back(folder: Location) -> bool:
    """Makes the last whole snapshot the one that Tune restores. False if there is none."""
    if not (snapshot := _snapshot(folder)):
        return False
    for name, content in snapshot.items():
        write_bytes(folder / name, content)
    # Tune takes the last of each kind by name, which goes by the clock of the driver's machine.
    session = _session(next(iter(snapshot)))
    for file in matching(folder, _STATES):
        if _session(file.name) > session:
            file.unlink()
    return True


def _session(name: str) -> list[str]:
    return PurePosixPath(name).stem.rsplit("-", 5)[1:]


def _snapshot(folder: Location) -> Files:
    """The archive's files, or else those of the last driver, which stand beside it."""
    with (
        suppress(FileNotFoundError, zipfile.BadZipFile),
        zipfile.ZipFile(io.BytesIO((folder / _ARCHIVE).read_bytes())) as archive,
    ):
        return _if_usable({name: archive.read(name) for name in archive.namelist()})
    if not (trials := matching(folder, f"{_TRIALS}-*")):
        return {}
    pattern = trials[-1].name.replace(_TRIALS, "*").replace("json", "*")
    return _if_usable({each.name: each.read_bytes() for each in matching(folder, pattern)})


def _if_usable(files: Files) -> Files:
    kinds = {name.rsplit("-", 5)[0]: content for name, content in files.items()}
    with suppress(ValueError):
        has_trials = json.loads(kinds.pop(_TRIALS))["trial_data"]
        has_search = any(search <= kinds.keys() for search in _SEARCHES)
        if has_trials and has_search and all(map(_is_whole_pickle, kinds.values())):
            return files
    return {}


def _is_whole_pickle(content: bytes) -> bool:
    try:
        deque(pickletools.genops(content), 0)
    except ValueError:
        return False
    return True


class SnapshotSyncer(_FilesystemSyncer):
    """Copies the files that have changed, each whole, and the snapshot as one archive too."""

    storage_filesystem: FileSystem

    def __init__(self, filesystem: FileSystem, session: str, timeout: float) -> None:
        super().__init__(filesystem, sync_timeout=timeout)
        self._session = session
        self._stored: dict[str, tuple[int, int]] = {}
        self._retired: list[str] = []
        self._is_behind = False

    def retire(self, checkpoint: str) -> None:
        """Deletes it once the next snapshot is stored."""
        self._retired.append(checkpoint)

    def catch_up(self) -> None:
        """If the last snapshot could not be stored, tries once more and raises what goes wrong."""
        if self._is_behind:
            self.retry()
            self.wait()

    def _sync_up_command(
        self, local_path: str, uri: str, exclude: Any = None
    ) -> tuple[Callable[[], None], dict[str, Any]]:
        """Reads now, while Tune writes nothing, and leaves the writing to the background."""
        staging, folder = Path(local_path), stored_at(self.storage_filesystem, uri)
        states = {each.name: each.read_bytes() for each in staging.glob(f"*-{self._session}.*")}
        logs, stamps = {}, {}
        for name, entry in _files(staging):
            with suppress(OSError):  # A user's own file there may have gone, or be a dead link.
                stamp = entry.stat().st_mtime_ns, entry.stat().st_size
                if name not in states and stamp != self._stored.get(name):
                    logs[name] = (staging / name).read_bytes()
                stamps[name] = stamp
        retired = list(self._retired)

        def store() -> None:
            self._is_behind = True
            for trial in {PurePosixPath(uri, name).parent for name in logs.keys() - self._stored}:
                self.storage_filesystem.create_dir(str(trial))
            # In this order the logs never lag behind a snapshot, nor the archive behind its files.
            for name, content in (logs | {_ARCHIVE: _archived(states)} | states).items():
                write_bytes(folder / name, content)
            self._stored, self._is_behind = stamps, False
            for checkpoint in retired:
                remove_tree(stored_at(self.storage_filesystem, checkpoint))
                self._retired.remove(checkpoint)

        return store, {}


def _files(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file below the folder, with its path from there."""
    with suppress(OSError), os.scandir(folder / prefix) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files(folder, f"{prefix}{entry.name}/")
            elif entry.is_file():
                yield prefix + entry.name, entry


def _archived(files: Files) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()

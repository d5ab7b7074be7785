"""A run's folder: what it holds, who may write to it, and how a run resumes in it."""

import io
import json
import os
import platform
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from qsteer.errors import InputError
from qsteer.formats.atomic import PARTIAL_SUFFIX, write_json, write_text
from qsteer.formats.folder_lock import locked
from qsteer.formats.locations import Location
from qsteer.formats.output_folder import JOB_FOLDER, check_owned, nearest_existing
from qsteer.formats.versions import check_version
from qsteer.platform.run_log import logging_to
from qsteer.platform.toml_values import differing_keys, flattened, read_toml

FORMAT_VERSION = 1
_PACKAGES = ("qsteer", "ray", "torch", "numba", "numpy", "scipy", "sympy", "gymnasium")
# Settings that change how fast a run is, and never its results.
FREE_TO_CHANGE = ("workers",)


@dataclass(frozen=True)
class RunFolder:
    path: Location

    def __truediv__(self, name: str) -> Location:
        return self.path / name

    def record(self) -> dict[str, Any]:
        """The contents of run.json."""
        try:
            record: dict[str, Any] = json.loads((self / "run.json").read_bytes())
            found = int(record["format_version"]) if record["packages"]["qsteer"] else 0
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.path} holds no qsteer run: it has no valid run.json."
            ) from None
        check_version(self / "run.json", found, FORMAT_VERSION)
        return record

    def config(self) -> dict[str, Any]:
        return read_toml(self / "config.toml")

    def table(self, name: str) -> pd.DataFrame:
        # Only an empty cell is missing: a parameter may well be called NA.
        content = io.BytesIO((self / name).read_bytes())
        return pd.read_csv(content, keep_default_na=False, na_values="")

    def check(self, config: Mapping[str, Any], sample_bytes: int) -> None:
        """Refuses, without writing anything, a folder that this run could harm or overfill."""
        self._check_contents(config)
        if not isinstance(self.path, Path):
            return
        nearest = nearest_existing(self.path)
        written = sum(path.stat().st_size for path in self.path.glob("samples/**/*.safetensors"))
        free = shutil.disk_usage(nearest).free
        if sample_bytes - written > free:
            raise InputError(
                f"The samples need {(sample_bytes - written) / 1e9:,.1f} GB, and {nearest} has "
                f"{free / 1e9:,.1f} GB free. Ask for fewer samples, or choose another --out."
            )

    def _check_contents(self, config: Mapping[str, Any]) -> None:
        if check_owned(self.path, "run.json") and self.record() and (self / "config.toml").exists():
            was, now = _comparable(self.config()), _comparable(config)
            keys = differing_keys(was, now)
            if changes := [
                f"{key} was {was.get(key)!r:.60}, now {now.get(key)!r:.60}" for key in keys
            ]:
                raise InputError(
                    f"{self.path} holds a run with other settings: {'; '.join(changes[:3])}. "
                    "Give the same settings to resume it, or choose another --out."
                )

    @contextmanager
    def claimed(self, config: Mapping[str, Any]) -> Iterator[None]:
        """Holds the folder for one run, logs to it, and records in run.json how the run ended."""
        with locked(self.path):
            # Another run may have come and gone since the first check.
            self._check_contents(config)
            self._remove_leftovers()
            earlier = self.record() if (self / "run.json").exists() else {}
            record = _new_record(config["experiment"]) | {
                key: earlier[key] for key in ("started", "seconds") if key in earlier
            }
            write_json(self / "run.json", record)
            write_text(self / "config.toml", tomli_w.dumps(config))
            began, status = time.perf_counter(), "failed"
            try:
                with logging_to(self / "log.txt"):
                    yield
                status = "done"
            except (KeyboardInterrupt, SystemExit):
                status = "interrupted"
                raise
            except InputError:  # Such as changed data, which leaves a finished run done.
                if earlier.get("status") == "done":
                    record, status = earlier, "done"
                raise
            finally:
                seconds = round(record["seconds"] + time.perf_counter() - began, 1)
                ending = {"status": status, "ended": _now(), "seconds": seconds}
                # A full disk must not hide the error that ended the run.
                with nullcontext() if status == "done" else suppress(OSError):
                    write_json(self / "run.json", record | ending)

    def _remove_leftovers(self) -> None:
        pattern = f"{'**/' if isinstance(self.path, Path) else ''}*{PARTIAL_SUFFIX}"
        for leftover in self.path.glob(pattern):
            with suppress(IsADirectoryError):
                leftover.unlink()


def _comparable(config: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: JOB_FOLDER.sub(".", value) if isinstance(value, str) else value
        for key, value in flattened(config).items()
        if key not in FREE_TO_CHANGE
    }


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _new_record(experiment: str) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "experiment": experiment,
        "status": "running",
        "started": _now(),
        "seconds": 0.0,
        "packages": {"python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
        "hardware": {
            "system": platform.platform(),
            "cpus": os.cpu_count(),
            "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9, 1),
        },
    }

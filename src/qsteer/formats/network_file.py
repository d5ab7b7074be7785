"""A network on disk: one safetensors file with a JSON header. Reading the header needs no torch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import safe_open

from qsteer.arrays import FloatArray
from qsteer.formats.array_file import is_whole, write_arrays
from qsteer.formats.versions import check_version

FORMAT_VERSION = 1


def write_network(path: Path, arrays: dict[str, FloatArray], header: Mapping[str, Any]) -> None:
    write_arrays(path, arrays, {"qsteer": json.dumps({"format_version": FORMAT_VERSION, **header})})


def read_header(path: Path) -> dict[str, Any]:
    with safe_open(path, "numpy") as file:
        header: dict[str, Any] = json.loads(file.metadata()["qsteer"])
    check_version(path, header["format_version"], FORMAT_VERSION)
    return header


def read_history(path: Path) -> list[dict[str, float]]:
    """A row for each finished epoch; none where the file is missing or cut short."""
    return list(read_header(path)["history"]) if is_whole(path) else []

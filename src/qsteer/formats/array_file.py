"""Named arrays in one safetensors file."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, load_file, save

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.atomic import write_bytes
from qsteer.formats.locations import Location


def write_arrays(
    path: Location, arrays: Mapping[str, FloatArray], metadata: dict[str, str] | None = None
) -> None:
    # safetensors would write a strided view's memory, not its values.
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    write_bytes(path, save(contiguous, metadata))


def read_arrays(path: Location) -> dict[str, FloatArray]:
    try:
        return load_file(path) if isinstance(path, Path) else load(path.read_bytes())
    except (OSError, SafetensorError):
        read_metadata(path)  # names the cause; only now, since in S3 it takes more requests
        raise


def read_metadata(path: Location) -> dict[str, str]:
    if (header := _header(path)) is None:
        raise InputError(f"{path} is missing or cut short. Run the command that made it again.")
    return header.get("__metadata__", {})


def is_whole(path: Location) -> bool:
    """Whether the file exists and is as long as its header says."""
    return _header(path) is not None


def holds(path: Location, name: str) -> bool:
    """Whether the file is whole and has this array. Only its header is read."""
    return name in (_header(path) or {})


def _header(path: Location) -> dict[str, Any] | None:
    """safetensors' own reader needs the whole file on a disk, and a shard may be far away."""
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length) if length < size else b"")
        ends = [each["data_offsets"][1] for name, each in header.items() if name != "__metadata__"]
    except (
        FileNotFoundError,
        NotADirectoryError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ):
        return None
    return header if size == 8 + length + max(ends, default=0) else None

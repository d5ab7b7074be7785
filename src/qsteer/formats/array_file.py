"""Named arrays in one safetensors file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from qsteer.arrays import FloatArray
from qsteer.formats.atomic import whole_file


def write_arrays(
    path: Path, arrays: Mapping[str, FloatArray], metadata: dict[str, str] | None = None
) -> None:
    # safetensors would write a strided view's memory, not its values.
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    with whole_file(path) as scratch:
        scratch.write_bytes(save(contiguous, metadata))


def read_arrays(path: Path) -> dict[str, FloatArray]:
    return load_file(path)


def is_whole(path: Path) -> bool:
    """Whether the file exists and is as long as its header says."""
    try:
        with safe_open(path, "numpy"):
            return True
    except (FileNotFoundError, SafetensorError):
        return False

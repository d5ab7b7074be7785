"""Large arrays that stay on disk, and are in memory only while they are being read."""

import math
import mmap
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_BYTES_IN_MEMORY = 2**26


def assembled(blocks: Iterable[NDArray[Any]], shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """The array whose values come in `blocks`. A large one is mapped from a temporary file."""
    if math.prod(shape) * dtype.itemsize <= _MOST_BYTES_IN_MEMORY:
        return np.concatenate([np.empty(0, dtype), *(b.astype(dtype) for b in blocks)]).reshape(
            shape
        )
    with tempfile.TemporaryFile() as file:
        file.writelines(block.astype(dtype).data for block in blocks)
        file.flush()
        return np.memmap(file, dtype, "r", shape=shape)


def release(array: Any) -> None:
    """Gives back the memory that reading took, if the array is part of a read-only map."""
    while isinstance(getattr(array, "base", None), np.ndarray):
        array = array.base
    if isinstance(array, np.memmap) and array.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)  # type: ignore[union-attr]

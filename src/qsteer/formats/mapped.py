"""Large arrays that stay on disk, and are in memory only while they are being read."""

import math
import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_BYTES_IN_MEMORY = 2**26
ROWS_PER_BLOCK, _BYTES_PER_BLOCK = 2**17, 2**23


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


def room_like(model: Any, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """An empty array. It stays on disk if the `model` does, and is as large as those that do."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not size or _map_of(model) is None or model.nbytes <= _MOST_BYTES_IN_MEMORY:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # Writing to a map on a full disk ends the process.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def in_blocks(array: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Its rows, a few megabytes at a time, with their places. Only those are in memory."""
    size = min(max(_BYTES_PER_BLOCK // (array[:1].nbytes or 1), 1), ROWS_PER_BLOCK)
    for first in range(0, len(array), size):
        yield (rows := slice(first, first + size)), array[rows]
        release(array)


def release(array: Any) -> None:
    """Gives back the memory that using it took, if the array is part of a file's map."""
    if (whole := _map_of(array)) is not None and hasattr(mmap, "MADV_DONTNEED"):
        whole.madvise(mmap.MADV_DONTNEED)


def _map_of(array: Any) -> Any:
    while isinstance(getattr(array, "base", None), np.ndarray):
        array = array.base
    # The changes to a copy-on-write map are nowhere but in memory.
    is_mapped = isinstance(array, np.memmap) and array.mode != "c"
    return array.base if is_mapped and isinstance(array.base, mmap.mmap) else None

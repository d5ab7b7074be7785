"""The reward network's samples on disk: numbered safetensors files."""

from pathlib import Path
from typing import NamedTuple

from safetensors import safe_open

from qsteer.arrays import FloatArray
from qsteer.formats.array_file import write_arrays

# Which tenths of every shard each part of the data takes.
_TENTHS = {"train": (0, 8), "validation": (8, 9), "test": (9, 10), "all": (0, 10)}


class Samples(NamedTuple):
    truth: FloatArray  # (n, k), in the model's units
    guess: FloatArray  # (n, k)
    residual: FloatArray  # (n, m): Ŷ − Y over the peak of Y
    reward: FloatArray  # (n, 3^k): the global reward of each move


def bytes_per_sample(k: int, m: int) -> int:
    return int(2 * 8 * k + 4 * (m + 3**k))


def shard_path(folder: Path, index: int) -> Path:
    return folder / f"{index:05d}.safetensors"


def write_shard(path: Path, samples: Samples) -> None:
    write_arrays(path, samples._asdict())


def read_shard(path: Path, part: str = "all") -> Samples:
    """The "train", "validation" or "test" rows of a shard, split 80/10/10, or "all"."""
    with safe_open(path, "numpy") as shard:
        size = shard.get_slice("truth").get_shape()[0]
        first, last = (size * tenth // 10 for tenth in _TENTHS[part])
        return Samples(*(shard.get_tensor(name)[first:last] for name in Samples._fields))

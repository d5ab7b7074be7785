"""The reward network's samples on disk: numbered safetensors files."""

from typing import NamedTuple

from qsteer.arrays import FloatArray
from qsteer.formats.array_file import read_arrays, write_arrays
from qsteer.formats.locations import Location

# Which tenths of every shard each part of the data takes.
_TENTHS = {"train": (0, 8), "validation": (8, 9), "test": (9, 10), "all": (0, 10)}


class Samples(NamedTuple):
    truth: FloatArray  # (n, k), in the model's units
    guess: FloatArray  # (n, k)
    residual: FloatArray  # (n, m): Ŷ − Y over the peak of Y
    reward: FloatArray  # (n, 3^k): the global reward of each move


def bytes_per_sample(k: int, m: int) -> int:
    return int(2 * 8 * k + 4 * (m + 3**k))


def shard_path(folder: Location, index: int) -> Location:
    return folder / f"{index:05d}.safetensors"


def write_shard(path: Location, samples: Samples) -> None:
    write_arrays(path, samples._asdict())


def read_shard(path: Location, part: str = "all") -> Samples:
    """The "train", "validation" or "test" rows of a shard, split 80/10/10, or "all"."""
    arrays = read_arrays(path)
    first, last = (len(arrays["truth"]) * tenth // 10 for tenth in _TENTHS[part])
    return Samples(*(arrays[name][first:last] for name in Samples._fields))

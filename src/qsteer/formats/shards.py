"""The reward network's samples on disk: numbered safetensors files."""

from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from qsteer.arrays import FloatArray
from qsteer.formats.atomic import whole_file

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
    with whole_file(path) as scratch:
        scratch.write_bytes(save(samples._asdict()))


def shard_size(path: Path) -> int:
    """How many samples a shard holds; 0 where it is missing or cut short."""
    try:
        with safe_open(path, "numpy") as shard:
            return int(shard.get_slice("truth").get_shape()[0])
    except (OSError, SafetensorError):
        return 0


def read_shard(path: Path, part: str = "all") -> Samples:
    """The "train", "validation" or "test" rows of a shard, split 80/10/10, or "all"."""
    with safe_open(path, "numpy") as shard:
        first, last = (shard_size(path) * tenth // 10 for tenth in _TENTHS[part])
        return Samples(*(shard.get_tensor(name)[first:last] for name in Samples._fields))

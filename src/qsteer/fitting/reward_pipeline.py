"""From a board to a trained reward network: writes shards of samples, then trains on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from qsteer.agents.reward_settings import NetworkSettings
from qsteer.envs.board import Board
from qsteer.envs.board_samples import Noise, draw_samples
from qsteer.formats.array_file import is_whole
from qsteer.formats.locations import Location, file_sizes
from qsteer.formats.network_file import read_history
from qsteer.formats.shards import bytes_per_sample, shard_path, write_shard
from qsteer.platform.workers import Workers

_MOST_PER_SHARD = 10_000
_MOST_SHARD_BYTES = 2**26


@dataclass(frozen=True)
class SampleSet:
    """`count` samples of a board. Each shard follows from the seed and its index alone."""

    board: Board
    noise: Noise
    count: int
    seed: int
    folder: Location

    @property
    def per_shard(self) -> int:
        return min(_MOST_PER_SHARD, _MOST_SHARD_BYTES // bytes_needed(self.board, 1))

    @property
    def shards(self) -> list[Location]:
        return [shard_path(self.folder, index) for index in range(-(-self.count // self.per_shard))]

    def size_of(self, index: int) -> int:
        return min(self.per_shard, self.count - index * self.per_shard)

    def missing(self) -> list[int]:
        there = file_sizes(self.folder)
        return [
            index
            for index, path in enumerate(self.shards)
            if not (path.name in there and is_whole(path))
        ]

    def write(self, index: int) -> None:
        rng = np.random.default_rng([self.seed, index, *b"samples"])
        samples = draw_samples(self.board, self.noise, rng, self.size_of(index))
        write_shard(shard_path(self.folder, index), samples)


@dataclass(frozen=True)
class Training:
    samples: SampleSet
    settings: NetworkSettings
    path: Location
    log_folder: Location | None = None

    def epochs_left(self) -> range:
        return range(len(read_history(self.path)) + 1, self.settings.epochs + 1)

    def train_until(self, epoch: int) -> None:
        from qsteer.agents.reward_training import train_epoch  # late, since it loads torch

        board, shards, seed = self.samples.board, self.samples.shards, self.samples.seed
        while len(read_history(self.path)) < epoch:
            train_epoch(board, shards, self.settings, seed, self.path, self.log_folder)


def bytes_needed(board: Board, samples: int) -> int:
    return samples * bytes_per_sample(board.k, board.points)


def generate_samples(sample_sets: Sequence[SampleSet], workers: Workers) -> None:
    """Writes the shards that are missing or cut short."""
    tasks = [[partial(each.write, index)] for each in sample_sets for index in each.missing()]
    workers.run("Sample shards", tasks)


def train_networks(trainings: Sequence[Training], workers: Workers) -> None:
    """Trains each network for the epochs that it lacks, after writing the samples for them."""
    generate_samples([each.samples for each in trainings if each.epochs_left()], workers)
    tasks = [
        [partial(each.train_until, epoch) for epoch in each.epochs_left()] for each in trainings
    ]
    workers.run("Training epochs", tasks, gpu=True)

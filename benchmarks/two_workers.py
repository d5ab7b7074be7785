"""Sample generation on 1 and 2 Ray actors, beside Python's own process pool on the same shards.

The pool's speed-up shows what this machine allows. `qsteer run scaling` has the other workloads.
"""

import multiprocessing
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from qsteer.envs.board_samples import Noise
from qsteer.envs.board_settings import BoardSettings
from qsteer.fitting.reward_pipeline import SampleSet, generate_samples
from qsteer.platform.actor_pool import ActorPool
from timing import timed


def least_seconds(samples, write_all):
    seconds = []
    for _ in range(4):  # The first starts the workers.
        shutil.rmtree(samples.folder, ignore_errors=True)
        seconds.append(timed(write_all)[0])
    return min(seconds)


def on_actors(samples, count):
    with ActorPool(count, None, False) as pool:
        return least_seconds(samples, lambda: generate_samples([samples], pool))


def on_processes(samples, count):
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        return least_seconds(samples, lambda: list(pool.map(samples.write, samples.missing())))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        board = BoardSettings(model="exp-decay").board()
        samples = SampleSet(board, Noise(0.01, 0.01), 200_000, 0, Path(scratch, "samples"))
        times = {way: [way(samples, n) for n in (1, 2)] for way in (on_actors, on_processes)}
    for way, (one, two) in times.items():
        print(f"{way.__name__}: {one:.2f} s on one, {two:.2f} s on two, {one / two:.2f}×")
    print(f"The actors have {times[on_processes][1] / times[on_actors][1]:.2f}× the pool's speed")

"""The whole `qsteer run drn-data` command, beside NumPy writing as many samples on every core.

NumPy is spared some work: its guesses need no least-squares steps, and it starts no Ray.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from safetensors.numpy import save_file

from qsteer.envs.board_settings import BoardSettings
from timing import plain_numpy, timed

SAMPLES, PER_SHARD = 1_000_000, 10_000
BOARD = BoardSettings(model="exp-decay").board()
# Each with the batch size at which it is fastest.
SCORERS = {
    "NumPy": (plain_numpy.move_errors, 1),
    "NumPy on a grid": (plain_numpy.move_errors_on_grid, 8),
}


def write_shard(folder, scorer, index):
    (score, size), rng = SCORERS[scorer], np.random.default_rng(index)
    model, x, low, high = plain_numpy.exp_decay, BOARD.x, BOARD.low, BOARD.high
    truth = rng.uniform(low, high, (PER_SHARD, len(low)))
    guess = np.clip(truth + 0.05 * (high - low) * rng.standard_normal(truth.shape), low, high)
    y = model(x, *truth.T[..., None])
    y += 0.01 * y.max(axis=1, keepdims=True) * rng.standard_normal(y.shape)
    residual = (model(x, *guess.T[..., None]) - y) / y.max(axis=1, keepdims=True)

    def in_batches(function, x, axes, y):
        starts = range(0, len(y), size)
        return np.concatenate(
            [score(function, x, axes[i : i + size], y[i : i + size]) for i in starts]
        )

    reward = plain_numpy.global_rewards(model, x, low, high, truth, guess, y, in_batches)
    singles = {"residual": residual.astype(np.float32), "reward": reward.astype(np.float32)}
    save_file({"truth": truth, "guess": guess} | singles, Path(folder, f"{index}.safetensors"))


def run_numpy(scorer):
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        shards = pool.map(partial(write_shard, folder, scorer), range(SAMPLES // PER_SHARD))
        return timed(list, shards)[0]


def run_qsteer(samples):
    """The command's seconds, and the most memory that any of its processes held."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "qsteer", "run", "drn-data", f"samples={samples}"]
        began, most = time.perf_counter(), 0
        process = psutil.Popen([*command, "--out", folder], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                most = max(most, *(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.1)
        assert process.returncode == 0
        return time.perf_counter() - began, most


def main():
    run_qsteer(100)  # fills the cache of compiled code
    ours, memory = run_qsteer(SAMPLES)
    print(f"qsteer: {ours:.1f} s, at most {memory / 1e9:.2f} GB in one process")
    for scorer in SCORERS:
        theirs = run_numpy(scorer)
        print(f"{scorer}: {theirs:.1f} s, so qsteer is {theirs / ours:.1f}× as fast")


if __name__ == "__main__":
    main()

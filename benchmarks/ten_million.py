"""Time and peak memory of whole commands, on one and ten million samples or curves."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

B_VALUES = np.linspace(0, 1000, 16)
QSTEER = [sys.executable, "-m", "qsteer"]
IN_PYTHON = """
import numpy as np, qsteer
qsteer.fit("a*exp(-x*d)", np.loadtxt("x.txt"), np.load("y.npy", mmap_mode="r"))
"""


def measured(command, folder):
    """The seconds, and the peak in MB of the memory of all its processes, shared pages once."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = (process, *process.children(recursive=True))
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.25)
    assert process.returncode == 0, process.stderr.read()
    shutil.rmtree(folder / "out", ignore_errors=True)
    return time.perf_counter() - began, peak / 1e6


def write_curves(folder, count):
    rng = np.random.default_rng(0)
    y = np.lib.format.open_memmap(folder / "y.npy", "w+", np.float32, (count, len(B_VALUES)))
    for block in np.array_split(y, count // 100_000):
        clean = np.exp(-B_VALUES * rng.uniform(5e-4, 3e-3, (len(block), 1)))
        block[:] = clean + rng.normal(0, 0.02, clean.shape)
    np.savetxt(folder / "x.txt", B_VALUES)


def commands(count):
    points = "x={start=0,stop=5,points=16}"
    samples = "run", "drn-data", "model=harmonic", points, f"samples={count}"
    fit = "fit", "y.npy", "--x", "x.txt", "--model", "a*exp(-x*d)"
    return {
        "qsteer run drn-data": [*QSTEER, *samples, "--out", "out"],
        "qsteer fit": [*QSTEER, *fit, "--out", "out"],
        "qsteer.fit": [sys.executable, "-c", IN_PYTHON],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # The first round compiles.
        for count in (100_000, 1_000_000, 3_000_000, 10_000_000):
            write_curves(Path(scratch), count)
            for name, command in commands(count).items():
                if name.endswith(tuple(sys.argv[1:]) or ""):
                    seconds, memory = measured(command, Path(scratch))
                    print(f"{name:20} {count:>10,} {seconds:6.1f} s {memory:6.0f} MB", flush=True)

"""Two million voxels of IVIM through the whole `qsteer fit` command: its time and its memory."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np

from timing import timed

B_VALUES = np.array([0, 5, 10, 20, 30, 40, 50, 75, 100, 150, 200, 300, 400, 600, 800, 1000])
RANGES = {"S0": (500, 1500), "f": (0.05, 0.4), "Dp": (0.01, 0.1), "D": (5e-4, 2.5e-3)}
NOISE = 20  # a signal-to-noise ratio of 25 to 75


def write_scan(path, shape):
    """Every voxel is tissue with parameters of its own, so none is skipped or repeated."""
    random = np.random.default_rng(0)
    s0, f, fast, slow = (
        random.uniform(*ends, shape).astype(np.float32) for ends in RANGES.values()
    )
    scan = np.empty((*shape, len(B_VALUES)), np.float32, order="F")
    for i, b in enumerate(B_VALUES.tolist()):
        scan[..., i] = s0 * (f * np.exp(-b * fast) + (1 - f) * np.exp(-b * slow))
        scan[..., i] += NOISE * random.standard_normal(shape, np.float32)
    nib.Nifti1Image(scan, np.diag([1.5, 1.5, 3, 1])).to_filename(path)
    np.savetxt(path.with_name("bvals"), B_VALUES[None], fmt="%d")


def fit(scan):
    """The command's seconds, CPU seconds and peak resident bytes."""
    words = [sys.executable, "-m", "qsteer", "fit", scan, "--model", "ivim", "--out", f"{scan}.fit"]
    seconds, (_, code, usage) = timed(lambda: os.wait4(os.spawnv(os.P_NOWAIT, words[0], words), 0))
    if code:
        sys.exit("qsteer fit failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, usage.ru_utime + usage.ru_stime, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=50, help="of 200 × 200 voxels each")
    shape = (200, 200, parser.parse_args().slices)
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.nii.gz"), Path(folder, "large.nii.gz")
        # In another process, since a child's peak of memory starts from its parent's.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.starmap(write_scan, [(small, (40, 40, 4)), (large, shape)])
        fit(small)  # compiles
        _, _, idle = fit(small)
        seconds, cpu_seconds, peak = fit(large)
    image = 4 * np.prod(shape) * len(B_VALUES)
    print(
        f"\n{np.prod(shape):,} voxels × {len(B_VALUES)} b-values, {image / 1e6:.0f} MB as float32"
    )
    print(f"{seconds:.1f} s on {os.cpu_count()} cores ({cpu_seconds:.1f} s of CPU)")
    print(f"peak memory {peak / 1e6:.0f} MB, {peak / image:.2f} times the image")
    print(f"the same command on 6,400 voxels peaks at {idle / 1e6:.0f} MB")


if __name__ == "__main__":
    main()

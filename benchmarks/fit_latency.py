"""How long one small fit takes: warm beside curve_fit, and as a new process's CPU time."""

import os
import subprocess
import sys
import tempfile

import numpy as np
from scipy.optimize import curve_fit

import qsteer
from timing import best_time

FORMULA = "a + b*exp(-x/c)"
FIRST_CALL = """
import numpy as np, qsteer
x, bounds = np.arange(1, 17), dict.fromkeys("abc", (0.1, 9))
qsteer.fit({!r}, x, x**0.5, bounds=bounds, method={!r})
"""


def decay(x, a, b, c):
    return a + b * np.exp(-x / c)


def main():
    x = np.linspace(0, 10, 40)
    y = decay(x, 1, 3, 2.5) + np.random.default_rng(0).normal(0, 0.05, 40)
    start, bounds = {"a": 1.5, "b": 2, "c": 2}, dict.fromkeys("abc", (0, 10))
    for name, ours, theirs in (
        ("a start and bounds", {"start": start, "bounds": bounds}, {"bounds": (0, 10)}),
        ("bounds, no start for us", {"bounds": bounds}, {"bounds": (0, 10)}),
        ("a start, no bounds (MINPACK)", {"start": start}, {}),
    ):
        mine = best_time(qsteer.fit, FORMULA, x, y, repeats=300, **ours)
        peer = best_time(curve_fit, decay, x, y, [*start.values()], repeats=300, **theirs)
        print(f"warm, {name:<30}{mine * 1e6:>5.0f} µs; curve_fit {peer * 1e6:.0f} µs")
    long = np.linspace(0, 10, 10**6)
    y = decay(long, 1, 3, 2.5) + np.random.default_rng(0).normal(0, 0.05, len(long))
    mine = best_time(qsteer.fit, FORMULA, long, y, repeats=3)
    peer = best_time(curve_fit, decay, long, y, [*start.values()], repeats=3)
    print(f"warm, a million points, no start for us {mine:.2f} s; curve_fit {peer:.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"QSTEER_CACHE_DIR": cache, "NUMBA_CACHE_DIR": cache}
        for name, formula, method in (
            ("the very first fit, which compiles the solver", FORMULA, "lsq"),
            ("a new formula", "a*x/(b + x) + tanh(c*x)", "lsq"),
            ("a cached formula", FORMULA, "lsq"),
            ("the very first posterior", FORMULA, "posterior"),
            ("the posterior of a new formula", "a*log(1 + b*x)**c", "posterior"),
        ):
            command = [sys.executable, "-c", FIRST_CALL.format(formula, method)]
            before = sum(os.times()[2:4])
            subprocess.run(command, env=environment, check=True)
            seconds = sum(os.times()[2:4]) - before
            print(f"new process, {name:<46}{seconds:>5.1f} s")


if __name__ == "__main__":
    main()

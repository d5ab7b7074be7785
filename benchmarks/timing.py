"""What the benchmarks share: a clock, and the plain NumPy code that the tests also use."""

import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import plain_numpy

__all__ = ["best_time", "plain_numpy", "timed"]


def timed(function, *arguments, **options):
    """The seconds that one call takes, and its result."""
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result


def best_time(function, *arguments, repeats=5, **options):
    """The shortest of several calls, which leaves out compiling."""
    return min(timed(function, *arguments, **options)[0] for _ in range(repeats))

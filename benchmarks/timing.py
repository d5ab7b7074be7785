"""What the benchmarks share: a clock, and the plain NumPy code that the tests also use."""

import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import brute_force
import plain_numpy
from plain_numpy import table

__all__ = ["best_time", "brute_force", "cpu_timed", "plain_numpy", "table", "timed"]


def timed(function, *arguments, **options):
    """The seconds that one call takes, and its result."""
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result


def cpu_timed(function, *arguments, **options):
    """The same in CPU seconds of this process, which other work on the machine hardly changes."""
    began = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - began, result


def best_time(function, *arguments, repeats=5, **options):
    """The least CPU time of several calls, which leaves out compiling."""
    return min(cpu_timed(function, *arguments, **options)[0] for _ in range(repeats))

"""The ways in which qsteer compiles a function."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from numba import njit

from qsteer.cache import digest

P = ParamSpec("P")
R = TypeVar("R")

# The packages with compiled code. Each may call into those before it.
_PACKAGES = ("models", "solver", "envs", "agents")


@cache
def code_version(package: str) -> str:
    """Changes with any source that the package's compiled functions can reach."""
    folders = [
        Path(__file__).parents[1] / name for name in _PACKAGES[: _PACKAGES.index(package) + 1]
    ]
    return digest(
        *(path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    )


def _cached(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    compiled: Any = njit(cache=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    # Numba looks only at a function's own file, and would keep stale copies of what it calls.
    compiled._cache._cache_file._source_stamp = code_version(function.__module__.split(".")[1])
    return compiled


def outer(function: Callable[P, R]) -> Callable[P, R]:
    """For the loops over curves that Python calls, from any number of threads. Cached on disk."""
    return _cached(function, nogil=True)


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """For the steps of those loops, which allocate nothing.

    They are inlined and count no references to arrays: on short curves, either would cost more
    than the arithmetic.
    """
    compiled: Callable[P, R] = njit(
        fastmath={"contract"},
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
        forceinline=True,
    )(function)
    return compiled


def step(function: Callable[P, R]) -> Callable[P, R]:
    """For a step that allocates."""
    compiled: Callable[P, R] = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
    return compiled


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """For functions of numbers that must melt into a vectorised loop, in the order written."""
    return _cached(function, forceinline=True, fastmath={"contract"})

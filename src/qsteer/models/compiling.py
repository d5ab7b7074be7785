"""The ways in which qsteer compiles a function."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from numba import njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types.misc import unliteral

from qsteer.cache import digest
from qsteer.garbage import uncollected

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


class _Part(JITCodeLibrary):
    """Code that is only ever linked into its callers, which optimise it and make it machine code.

    Numba would do both for each function on its own too, and so again at every level of calls.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PartCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _Part(target.codegen(), "part"), *rest)
        # Numba wants a handle by which to know the function, though nothing can call it.
        self.state.targetctx.get_executable = lambda *_: object().__sizeof__


_PART: dict[str, Any] = {
    "pipeline_class": _PartCompiler,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


class _LoopCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        with uncollected():
            return super().compile_extra(function)


def _compiled(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    compiled: Any = njit(**options)(function)
    # Numba would compile it again for each constant that a caller passes.
    template = compiled.get_call_template
    compiled.get_call_template = lambda given, named: template([*map(unliteral, given)], named)
    return cast(Callable[P, R], compiled)


def _cached(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    compiled: Any = _compiled(
        function, cache=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    # Numba looks only at a function's own file, and would keep stale copies of what it calls.
    compiled._cache._cache_file._source_stamp = code_version(function.__module__.split(".")[1])
    return compiled


def outer(function: Callable[P, R]) -> Callable[P, R]:
    """For the loops over curves that Python calls, from any number of threads. Cached on disk."""
    return _cached(function, nogil=True, pipeline_class=_LoopCompiler)


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """For the steps of those loops, which allocate nothing.

    They are inlined and count no references to arrays: on short curves, either would cost more
    than the arithmetic.
    """
    return _compiled(
        function, fastmath={"contract"}, error_model="numpy", _nrt=False, forceinline=True, **_PART
    )


def step(function: Callable[P, R]) -> Callable[P, R]:
    """For a step that allocates."""
    return _compiled(function, **_PART)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """For functions of numbers that must melt into a vectorised loop, in the order written."""
    return _cached(function, forceinline=True, fastmath={"contract"})

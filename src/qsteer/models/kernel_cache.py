"""Compiles a model's kernels, once: their source and machine code are kept on disk."""

import importlib.util
import shutil
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
from filelock import FileLock

from qsteer.arrays import FloatArray
from qsteer.cache import cache_entry
from qsteer.formats.atomic import write_text
from qsteer.models.compiling import code_version
from qsteer.models.formula import parse

_CACHE_LINE = 64


def working_memory(size: int) -> FloatArray:
    """Zeros that start on a cache line."""
    memory = np.zeros(size + _CACHE_LINE // 8)
    return memory[-memory.__array_interface__["data"][0] % _CACHE_LINE // 8 :]


@cache
def kernel_module(
    formula: str, parameters: tuple[str, ...], predictors: tuple[str, ...], kind: str | int
) -> ModuleType:
    """The module of one kernel: "values", "jacobian", or the errors on a lattice of this width."""
    folder = cache_entry("kernels", formula, parameters, predictors, kind, code_version("models"))
    path = folder / "kernel.py"
    with FileLock(folder / "lock"):
        try:
            return _load(path)
        except Exception:  # Not built yet, or damaged in any way.
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        # Imported late because SymPy takes longer to load than a cached kernel does.
        from qsteer.models.lane_code import lane_source
        from qsteer.models.lattice_code import lattice_source

        named = parse(formula), parameters, predictors
        if isinstance(kind, int):
            write_text(path, lattice_source(*named, kind))
        else:
            write_text(path, lane_source(*named, kind == "jacobian"))
        return _load(path)


def _load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"qsteer_kernel_{path.parent.name}", path)
    assert spec and spec.loader
    # Numba finds a cached function's globals through sys.modules.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not hasattr(module, "kernel"):
        raise ImportError(f"{path} is cut short")
    return module

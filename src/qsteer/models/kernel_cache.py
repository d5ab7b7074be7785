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
from qsteer.models.kernel_call import Kernel

_CACHE_LINE = 64


def bind(module: ModuleType, x: FloatArray) -> Kernel:
    """The module's kernel with working memory for the predictors `x`, of shape (p, m)."""
    points = x.shape[1]
    memory = np.zeros(module.TABLES + module.ROWS * points + _CACHE_LINE // 8)
    work = memory[-memory.ctypes.data % _CACHE_LINE // 8 :]
    work[module.TABLES :][: x.size] = x.ravel()
    return Kernel(module.kernel.address, work, points, module.TABLES)


@cache
def kernel_module(
    formula: str, parameters: tuple[str, ...], predictors: tuple[str, ...], kind: str, width: int
) -> ModuleType:
    """The compiled module of one kernel; see `qsteer.models.codegen`."""
    folder = cache_entry(
        "kernels", formula, parameters, predictors, kind, width, code_version("models")
    )
    path = folder / "kernel.py"
    with FileLock(folder / "lock"):
        try:
            return _load(path)
        except Exception:  # Not built yet, or damaged in any way.
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        # Imported late because SymPy takes longer to load than a cached kernel does.
        from qsteer.models.codegen import kernel_source

        write_text(path, kernel_source(parse(formula), parameters, predictors, kind, width))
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

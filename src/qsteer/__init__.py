"""An experiment platform on Ray for searches in which every look costs something."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qsteer.errors import InputError

if TYPE_CHECKING:
    from qsteer.experiments.launch import Run, run
    from qsteer.fitting.fit import fit
    from qsteer.fitting.result import FitResult
    from qsteer.solver.status import Status

__all__ = [
    "FitResult",
    "InputError",
    "Run",
    "Status",
    "fit",
    "run",
]

# Loaded on first use, so that `import qsteer` costs nothing.
_HOMES = {
    "FitResult": "qsteer.fitting.result",
    "Run": "qsteer.experiments.launch",
    "Status": "qsteer.solver.status",
    "fit": "qsteer.fitting.fit",
    "run": "qsteer.experiments.launch",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("qsteer")
    if name not in _HOMES:
        raise AttributeError(f"module 'qsteer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

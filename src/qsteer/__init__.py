"""An experiment platform on Ray for searches in which every look costs something."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qsteer.errors import InputError, RunError

if TYPE_CHECKING:
    from qsteer.agents.probe.navigator import Navigator as Navigator
    from qsteer.agents.rotation.recognizer import Recognizer as Recognizer
    from qsteer.agents.tuning.roa import ROASearch as ROASearch
    from qsteer.agents.tuning.steer import SteerSearch as SteerSearch
    from qsteer.experiments.launch import Run as Run
    from qsteer.experiments.launch import run as run
    from qsteer.fitting.fit import fit as fit
    from qsteer.fitting.result import FitResult as FitResult
    from qsteer.platform.cluster import ray_session as ray_session
    from qsteer.solver.status import Status as Status
    from qsteer.tune_configs.scheduler import SteerScheduler as SteerScheduler
    from qsteer.tune_configs.searches import tune_config as tune_config

# Loaded on first use, so that `import qsteer` costs nothing.
_HOMES = {
    "FitResult": "qsteer.fitting.result",
    "Navigator": "qsteer.agents.probe.navigator",
    "ROASearch": "qsteer.agents.tuning.roa",
    "Recognizer": "qsteer.agents.rotation.recognizer",
    "Run": "qsteer.experiments.launch",
    "Status": "qsteer.solver.status",
    "SteerScheduler": "qsteer.tune_configs.scheduler",
    "SteerSearch": "qsteer.agents.tuning.steer",
    "fit": "qsteer.fitting.fit",
    "ray_session": "qsteer.platform.cluster",
    "run": "qsteer.experiments.launch",
    "tune_config": "qsteer.tune_configs.searches",
}
__all__ = ["InputError", "RunError"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("qsteer")
    if name not in _HOMES:
        raise AttributeError(f"module 'qsteer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

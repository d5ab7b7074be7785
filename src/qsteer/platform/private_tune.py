"""Keeps a `Tuner` from silently starting stock Ray, which is open to the network."""

import atexit
from contextlib import ExitStack
from importlib import import_module
from typing import Any

import ray
from ray.tune import TuneConfig

from qsteer.platform.cluster import checked_address, ray_session

_session = ExitStack()


class PrivateTuneConfig(TuneConfig):
    """Once one is made or restored, Tune starts Ray as `ray_session` does, until exit."""

    def __new__(cls, *_: Any, **__: Any) -> "PrivateTuneConfig":
        # Tune has no public hook between `fit()` and its own start of Ray.
        vars(import_module("ray.tune.tune"))["_ray_auto_init"] = _start_privately
        return super().__new__(cls)


def _start_privately(entrypoint: str) -> None:
    if not ray.is_initialized():
        _session.close()  # The caller may have shut the last one down.
        _session.enter_context(ray_session(checked_address(None)))
        atexit.register(_session.close)

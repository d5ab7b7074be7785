"""Runs a Ray Tune `Tuner` inside a run folder."""

import dataclasses
import json
import logging
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray import tune
from ray._private.ray_logging import global_worker_stdstream_dispatcher
from ray.exceptions import RayTaskError

from qsteer.platform.progress import progress
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers

_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even at verbose=0.
    "TUNE_GLOBAL_CHECKPOINT_S": "2",  # A kill loses at most so many seconds of results.
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
}

log = logging.getLogger(__name__)


def run_trials(
    name: str,
    trainable: Any,
    param_space: Mapping[str, Any],
    config: tune.TuneConfig,
    folder: RunFolder,
    workers: Workers,
    *,
    reports: int,
    tolerate_errors: bool = False,
    **run_options: Any,
) -> tune.ResultGrid:
    """Runs or resumes the trials in the folder's tune/`name`, on the workers' CPUs.

    `reports` is about how many results to expect, for the progress bar. `run_options`, such as
    `stop` and `checkpoint_config`, go to the `RunConfig`. Actors are reused, so a class trainable
    needs `reset_config`. A trial's error is raised once the others have ended, and that trial is
    tried again on resuming. With `tolerate_errors` this happens only if every trial failed.

    `tune.with_parameters` needs Ray, so call it inside `with workers.released():`.
    """
    path = folder / "tune" / name
    with workers.released(), _quiet(), progress(name, reports) as advance, _interruptible():
        if _is_restorable(path):
            tuner = tune.Tuner.restore(
                str(path),
                trainable,
                param_space=dict(param_space),
                resume_errored=not tolerate_errors,
            )
        else:
            shutil.rmtree(path, ignore_errors=True)
            tuner = tune.Tuner(
                trainable,
                param_space=dict(param_space),
                tune_config=dataclasses.replace(
                    config,
                    reuse_actors=True,
                    max_concurrent_trials=config.max_concurrent_trials or workers.size or None,
                    trial_dirname_creator=config.trial_dirname_creator or _folder_name,
                ),
                run_config=tune.RunConfig(
                    name=path.name,
                    storage_path=str(path.parent),
                    verbose=0,
                    callbacks=[_Progress(), *run_options.pop("callbacks", ())],
                    **run_options,
                ),
            )
        with patch.object(_Progress, "advance", staticmethod(advance)):
            results = tuner.fit()
    if results.errors and not (tolerate_errors and results.num_terminated):
        error = results.errors[0]
        raise (error.cause if isinstance(error, RayTaskError) else error) from None
    for error in results.errors:
        log.info("A trial of %s failed: %s", name, str(error).strip().splitlines()[-1])
    return results


def _is_restorable(path: Path) -> bool:
    """Tune's snapshots are not written whole or not at all, so a kill can leave half of one."""
    newest = max(path.glob("experiment_state-*.json"), default=None)
    try:
        return newest is not None and bool(json.loads(newest.read_bytes())["trial_data"])
    except ValueError:
        return False


def _folder_name(trial: Any) -> str:
    return f"trial_{trial.trial_id}"


class _Progress(tune.Callback):
    """Tune pickles its callbacks, so the bar of the moment is set on the class."""

    advance: Callable[[], None] = staticmethod(lambda: None)

    def on_trial_result(self, *_: Any, **__: Any) -> None:
        self.advance()


@contextmanager
def _quiet() -> Iterator[None]:
    """Trials' errors are raised or logged here, and what they print stays in Ray's own logs."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _ENVIRONMENT | dict(os.environ)))
        stack.enter_context(patch.object(global_worker_stdstream_dispatcher, "handlers", []))
        for logger in map(logging.getLogger, ("ray.tune", "ray.train")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C lets Tune save its state, and is then raised. Tune would return as if it were done."""
    interrupted = threading.Event()
    with ExitStack() as stack:
        stack.enter_context(
            patch.object(
                import_module("ray.tune.tune"), "_setup_signal_catching", lambda: interrupted
            )
        )
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
            stack.callback(signal.signal, signal.SIGINT, previous)
        yield
    if interrupted.is_set():
        raise KeyboardInterrupt

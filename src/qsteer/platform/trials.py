"""Runs a Ray Tune `Tuner` inside a run folder."""

import dataclasses
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from typing import Any
from unittest.mock import patch

import pandas as pd
from ray import tune

from qsteer.errors import InputError, RunError, one_line
from qsteer.formats.locations import S3Path, matching, remove_tree
from qsteer.platform.progress import progress
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.trial_names import folder_name, trial_name
from qsteer.platform.trial_recovery import Forgive, StartOver, StopWithoutGpus, control_next_search
from qsteer.platform.tune_snapshots import is_restorable
from qsteer.platform.workers import Workers

_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even at verbose=0.
    "TUNE_GLOBAL_CHECKPOINT_S": "2",  # A kill loses at most so many seconds of results.
    "TUNE_RESTORE_RETRY_NUM": "1",  # Makes Tune count the failures to load a checkpoint.
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
}
_RETRIES = 3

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
    needs `reset_config`. A trial that fails goes on from its last checkpoint. If it fails a few
    times without getting further, its error is raised once the others have ended, and it is tried
    again on resuming. With `tolerate_errors` this happens only if every trial failed.

    `tune.with_parameters` needs Ray, so call it inside `with workers.released():`.
    """
    if (workers.address or "").startswith("ray://"):
        raise InputError(
            "Through ray://, Ctrl-C could not stop this experiment's trials. "
            "Send it with ray job submit, or run it on one of the cluster's nodes."
        )
    path = folder / "tune" / name
    place, filesystem = (path.key, path.filesystem) if isinstance(path, S3Path) else (path, None)
    if isinstance(trainable, type):  # Ray's dashboard names an actor by its class.
        trainable = type(trainable.__name__, (trainable,), {"__qualname__": f"Trial of {name}"})
    with workers.released(), _quiet(), progress(name, reports) as advance, _interruptible():
        if is_restorable(path):
            tuner = tune.Tuner.restore(
                str(place),
                trainable,
                param_space=dict(param_space),
                resume_errored=not tolerate_errors,
                storage_filesystem=filesystem,
            )
        else:
            remove_tree(path)
            ours = _Progress(), StartOver(), Forgive(), StopWithoutGpus()
            tuner = tune.Tuner(
                trainable,
                param_space=dict(param_space),
                tune_config=dataclasses.replace(
                    config,
                    reuse_actors=True,
                    max_concurrent_trials=config.max_concurrent_trials or workers.size or None,
                    trial_name_creator=partial(trial_name, name),
                    trial_dirname_creator=folder_name,
                ),
                run_config=tune.RunConfig(
                    name=path.name,
                    storage_path=str(place.parent),
                    storage_filesystem=filesystem,
                    failure_config=tune.FailureConfig(max_failures=_RETRIES),
                    verbose=0,
                    callbacks=[*ours, *run_options.pop("callbacks", ())],
                    **run_options,
                ),
            )
        control_next_search()
        with patch.object(_Progress, "advance", staticmethod(advance)):
            results = tuner.fit()
    if results.errors and not (tolerate_errors and results.num_terminated):
        error = getattr(results.errors[0], "cause", results.errors[0])
        if isinstance(error, InputError | OSError):
            raise error from None
        raise RunError(
            f"{name}: {len(results.errors)} of {len(results)} trials failed, the first with "
            f"{one_line(error)}. Finished work is kept for the same command."
        ) from results.errors[0]
    for error in results.errors:
        log.warning("A trial of %s failed: %s", name, one_line(error))
        log.info("Its traceback", exc_info=error)
    return results


def reports_of(result: Any) -> pd.DataFrame:
    """One row for each of a trial's epochs. A damaged log lacks some, but never the last."""
    last = pd.json_normalize(result.metrics, sep="/")
    rows = pd.concat([result.metrics_dataframe, last], ignore_index=True)
    rows = rows.drop_duplicates("training_iteration", keep="last").sort_values("training_iteration")
    return rows[rows["training_iteration"] <= result.metrics["training_iteration"]]


def remove_checkpoints(name: str, folder: RunFolder) -> None:
    """For trials that have all ended."""
    for checkpoint in matching(folder / "tune" / name, "*/checkpoint_*"):
        remove_tree(checkpoint)


class _Progress(tune.Callback):
    """Tune pickles its callbacks, so the bar of the moment is set on the class."""

    advance: Callable[[], None] = staticmethod(lambda: None)

    def on_trial_result(self, *_: Any, **__: Any) -> None:
        self.advance()


@contextmanager
def _quiet() -> Iterator[None]:
    """Trials' errors are raised or logged here."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _ENVIRONMENT | dict(os.environ)))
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

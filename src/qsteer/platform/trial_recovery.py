"""Lets a search go on after the faults that Tune does not get over by itself."""

import json
import logging
import pickletools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.tune.execution.tune_controller import TuneController

from qsteer.formats.locations import Location, matching

log = logging.getLogger(__name__)


def is_restorable(path: Location) -> bool:
    """Tune's snapshots are not written whole or not at all, so a kill can leave half of one."""
    try:
        for file in matching(path, "*.pkl"):
            deque(pickletools.genops(file.read_bytes()), 0)
        snapshots = matching(path, "experiment_state-*.json")
        return bool(snapshots and json.loads(snapshots[-1].read_bytes())["trial_data"])
    except ValueError:
        return False


@contextmanager
def deaths_counted_once() -> Iterator[None]:
    """Tune hears twice of an actor that dies between two trials, and then gives up the second."""
    process, last = TuneController._process_trial_failure, dict[str, Any]()

    def process_once(controller: Any, trial: Any, exception: Any) -> None:
        controller._resetting_trials.discard(trial)  # Else it would wait for the dead actor.
        if exception is not last.get(trial.trial_id):
            last[trial.trial_id] = exception
            process(controller, trial, exception)

    with patch.object(TuneController, "_process_trial_failure", process_once):
        yield


class StartOver(tune.Callback):
    """Drops a checkpoint that cannot be loaded, which Tune would try for ever."""

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        if trial.temporary_state.num_restore_failures and _answers(trial.storage):
            log.info("The checkpoint of %s cannot be loaded, so that trial starts again", trial)
            trial.temporary_state.num_restore_failures = 0
            checkpoints = trial.run_metadata.checkpoint_manager
            checkpoints._latest_checkpoint_result, checkpoints._checkpoint_results = None, []

    on_trial_error = on_trial_recover


def _answers(storage: Any) -> bool:
    """While it does not, a checkpoint that fails to load may well be sound."""
    try:
        return (
            storage.storage_filesystem.get_file_info(storage.experiment_fs_path).type.name
            != "NotFound"
        )
    except OSError:
        return False

"""Lets a search go on after the faults that Tune does not get over by itself."""

import copy
import logging
import shutil
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.tune.execution.tune_controller import TuneController
from ray.tune.logger import LoggerCallback

from qsteer.errors import RunError
from qsteer.platform.tune_snapshots import SnapshotSyncer, roll_back, stored_at

log = logging.getLogger(__name__)


def control_next_search() -> None:
    """The next `Tuner.fit()` gets a `Controller`. Tune has no public way to choose one."""
    names = vars(import_module("ray.tune.tune"))

    def once(**options: Any) -> TuneController:
        names["TuneController"] = TuneController
        return Controller(**options)

    names["TuneController"] = once


class Controller(TuneController):
    _storage: Any

    def __init__(self, **options: Any) -> None:
        self._last_failures: dict[str, Exception] = {}
        super().__init__(**options)
        # Tune would begin again without the budget, and end after one trial as if all were well.
        if options.get("resume_config") and not self.resumed:
            raise RunError(
                f"{self.experiment_path} holds no snapshot that can be restored. "
                "Delete that folder to start the search again."
            )
        # Trials take the storage to their workers, so only a copy may have our syncer.
        self._checkpoint_manager._storage = storage = copy.copy(self._storage)
        storage.syncer = SnapshotSyncer(
            storage.storage_filesystem, self._session_str, storage.sync_config.sync_timeout
        )

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        del state["_last_failures"]
        return state

    def resume(self, resume_config: Any) -> None:
        if not roll_back(stored_at(self._storage.storage_filesystem, self.experiment_path)):
            raise ValueError("Every snapshot is cut short.")
        super().resume(resume_config)

    def _restore_trials(self, experiment_state: Any) -> Any:
        """On the same cluster, a killed driver's staging folder has files that it never stored."""
        trials = super()._restore_trials(experiment_state)
        shutil.rmtree(self._storage.experiment_driver_staging_path)
        for trial in trials:
            trial.init_local_path()
        return trials

    def _actor_started(self, *arguments: Any, **options: Any) -> None:
        """Tune would put the stored logs of a trial that was paused over its newer, staged ones."""
        fetch = LoggerCallback._restore_from_remote

        def fetch_if_absent(logger: Any, name: str, trial: Any) -> None:
            if not Path(trial.local_path, name).exists():
                fetch(logger, name, trial)

        with patch.object(LoggerCallback, "_restore_from_remote", fetch_if_absent):
            super()._actor_started(*arguments, **options)

    def _process_trial_failure(self, trial: Any, exception: Any) -> None:
        """Tune hears twice of an actor that dies between two trials, and gives up the second."""
        self._resetting_trials.discard(trial)  # Else it would wait for the dead actor.
        if exception is not self._last_failures.get(trial.trial_id):
            self._last_failures[trial.trial_id] = exception
            super()._process_trial_failure(trial, exception)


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

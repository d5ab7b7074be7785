"""Lets a search go on after the faults that Tune does not get over by itself."""

import copy
import logging
import secrets
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.air.execution._internal import RayActorManager
from ray.exceptions import RayActorError, RayTaskError
from ray.train._internal import checkpoint_manager
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.logger import LoggerCallback

from qsteer.errors import RunError, one_line
from qsteer.platform.cluster import processors
from qsteer.platform.tune_snapshots import SnapshotSyncer, roll_back, stored_at

_STEPS_BETWEEN_LOOKS = 20  # An idle step of Tune's takes 0.1 s.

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

    def __init__(self, resume_config: Any = None, **options: Any) -> None:
        self._last_failures: dict[str, Exception] = {}
        # Else two searches of one name that start in one second would share a staging folder.
        options["storage"]._timestamp += f"_{secrets.token_hex(4)}"
        super().__init__(**options)
        self._actor_manager = _ActorManager(self._actor_manager._resource_manager)
        if resume_config:
            self.resume(resume_config)
        # Trials take the storage to their workers, so only a copy may have our syncer.
        self._checkpoint_manager._storage = storage = copy.copy(self._storage)
        storage.syncer = self._syncer = SnapshotSyncer(
            storage.storage_filesystem, self._session_str, storage.sync_config.sync_timeout
        )

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        del state["_last_failures"], state["_syncer"]
        return state

    def resume(self, resume_config: Any) -> None:
        """Tune would log any error, begin again without the budget, and end after one trial."""
        if not roll_back(stored_at(self._storage.storage_filesystem, self.experiment_path)):
            raise RunError(
                f"{self.experiment_path} holds no snapshot that can be restored. "
                "Delete that folder to start the search again."
            )
        super().resume(resume_config)
        self._resumed = True

    def _restore_trials(self, experiment_state: Any) -> Any:
        """Tune would go back to the last driver's staging folder, which is ahead of the store."""
        with patch.object(self._storage, "_timestamp", self._storage._timestamp):
            return super()._restore_trials(experiment_state)

    def add_trial(self, trial: Any) -> None:
        """A restored searcher's new trials would go to where the folder was at the start."""
        for name in ("storage_filesystem", "storage_fs_path", "experiment_dir_name", "_timestamp"):
            setattr(trial.storage, name, getattr(self._storage, name))
        trial.invalidate_json_state()
        super().add_trial(trial)

    def cleanup(self) -> None:
        """Tune only logs a failure to store, and then reads results and errors from the store."""
        finished = self.is_finished()
        super().cleanup()
        if finished:
            self._syncer.catch_up()

    def _process_trial_save(self, *arguments: Any) -> None:
        """Tune would delete an older checkpoint while the stored snapshot still needs it."""
        with patch.object(
            checkpoint_manager, "_delete_fs_path", lambda fs, fs_path: self._syncer.retire(fs_path)
        ):
            super()._process_trial_save(*arguments)

    def _on_trial_reset(self, trial: Any, success: bool) -> None:
        """Tune would fail a trial because the actor's last one took over 2 s to end."""
        if success:
            super()._on_trial_reset(trial, success)
            return
        self._resetting_trials.remove(trial)
        del self._actor_to_trial[actor := self._trial_to_actor.pop(trial)]
        trial.set_ray_actor(None)
        self._remove_actor(actor)
        self._schedule_trial_actor(trial)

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
        if exception is self._last_failures.get(trial.trial_id):
            return
        self._last_failures[trial.trial_id] = exception
        # An actor that dies while it loads a checkpoint casts doubt on it only at the last try.
        if isinstance(exception, RayActorError) and trial.num_failures < trial.max_failures:
            trial.temporary_state.restoring_from = None
        super()._process_trial_failure(trial, exception)


class _ActorManager(RayActorManager):
    def _actor_task_failed(self, tracked_actor_task: Any, exception: Exception) -> None:
        """Tune would end the search if Ray kills a trial for its memory, or loses its result."""
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=one_line(exception))
        super()._actor_task_failed(tracked_actor_task, exception)


class Forgive(tune.Callback):
    """Failures count only until a trial gets further, so a long one outlives many nodes."""

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any
    ) -> None:
        furthest = trial.metric_analysis.get("training_iteration", {}).get("max", 0)
        if result["training_iteration"] > furthest:
            trial.run_metadata.num_failures = 0


class StopWithoutGpus(tune.Callback):
    """Tune would wait for ever for a GPU that the cluster has lost."""

    def on_step_end(self, iteration: int, trials: Any, **_: Any) -> None:
        if iteration % _STEPS_BETWEEN_LOOKS:
            return
        waiting = (each.placement_group_factory for each in trials if each.status == Trial.PENDING)
        if any(each.required_resources.get("GPU") for each in waiting) and not processors("GPU"):
            raise RunError(
                "The cluster has lost its last GPU. Finished work is kept for the same command, "
                "which goes on with CPUs if there is still none."
            )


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

"""The scheduler that carries out a search's decisions."""

import math
from typing import Any

import ray
from pyarrow.fs import FileSelector
from ray.tune import Trainable
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.trainable import FunctionTrainable

from qsteer.agents.tuning.budgeted import BudgetedSearch
from qsteer.agents.tuning.ledger import State
from qsteer.errors import InputError

_MOST_PENDING = 256


class SteerScheduler(FIFOScheduler):
    """Pauses, resumes and stops trials as the Tuner's `search_alg` decides.

    That is `SteerSearch` or any other of qsteer's searchers. The scheduler finds it by itself, so
    `search` may be left out.
    """

    _supports_buffered_results = False

    def __init__(self, search: BudgetedSearch | None = None) -> None:
        super().__init__()
        if search is not None and not isinstance(search, BudgetedSearch):
            raise _foreign(search)
        self._search: BudgetedSearch | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def set_search_properties(self, metric: str | None, mode: str | None, **spec: Any) -> bool:
        self._search = None
        return True

    def _attached(self, controller: Any) -> BudgetedSearch:
        if self._search is None:
            search = controller.search_alg
            while hasattr(search, "searcher"):
                search = search.searcher
            if not isinstance(search, BudgetedSearch):
                raise _foreign(search)
            self._search, search.slots = search, self
            self._trials: dict[str, Trial] = {}
            self._busy: dict[str, Trial] = {}  # those that hold a slot
            self._resuming: list[Trial] = []
            self._restored = list(search.entries)
            self._capacity = 1.0
            self._saves: bool | None = None  # of a class trainable, once it is known
        return self._search

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        search = self._attached(tune_controller)
        if trial.status != Trial.PENDING:
            return
        self._capacity = search.max_concurrent or _capacity(trial)
        _accommodate(tune_controller, trial, self._capacity)
        is_retry, self._trials[trial.trial_id] = trial.trial_id in self._trials, trial
        entry = search.entries.get(trial.trial_id) or search.adopt(trial.trial_id, trial.config)
        # Tuner.restore hands back every unfinished trial as pending, and would run them all.
        if not is_retry and entry.state is State.PAUSED and trial.has_checkpoint():
            trial.set_status(Trial.PAUSED)
        elif not is_retry and entry.state in (State.FINISHED, State.STOPPED):
            trial.set_status(Trial.TERMINATED)
            search.on_trial_complete(trial.trial_id)
        else:
            entry.closed = False
            search.move(entry, State.RUNNING)
            self._busy[trial.trial_id] = trial

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        search = self._attached(tune_controller)
        if issubclass(trial.get_trainable_cls(), FunctionTrainable):
            can_pause = bool(result.get("should_checkpoint"))  # This report has a checkpoint.
        else:
            goes_on = result["training_iteration"] < (search.max_epochs or math.inf)
            if self._saves is None and search.pauses and goes_on:
                self._saves = _saves_something(tune_controller, trial, result)
            can_pause = bool(self._saves)
        return search.decide(trial.trial_id, result, can_pause)

    def has_room(self) -> bool:
        assert self._search
        # A kill can fall between Tune's saving its trials and its saving the searcher.
        while self._restored:
            if (trial_id := self._restored.pop()) not in self._trials:
                self._search.on_trial_complete(trial_id)
        for trial in list(self._busy.values()):
            if trial.status not in (Trial.PENDING, Trial.RUNNING):
                del self._busy[trial.trial_id]
            # After a restore, Tune carries out any pause that was under way at the kill.
            runs = trial.trial_id in self._search.running
            if runs and trial.status == Trial.PAUSED and trial not in self._resuming:
                self._resuming.append(trial)
            if trial.is_finished():  # Tune ends some trials without telling the searcher.
                self._search.on_trial_complete(trial.trial_id, error=trial.status == Trial.ERROR)
        return len(self._busy) + len(self._resuming) < self._capacity

    def resume(self, trial_id: str) -> None:
        self._resuming.append(self._trials[trial_id])

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        search = self._attached(tune_controller)
        if tune_controller.search_alg.is_finished():  # Tune no longer asks the searcher.
            search.may_start = False
            search.fill_slot()
        for entry in search.given_up():
            if self._trials[entry.trial_id].status == Trial.PAUSED:
                tune_controller.stop_trial(self._trials[entry.trial_id])
        for trial in self._resuming:
            if trial.status != Trial.RUNNING:  # Else it is still saving its checkpoint.
                self._resuming.remove(trial)
                self._busy[trial.trial_id] = trial
                return trial if trial.status == Trial.PAUSED else None
        return next((each for each in self._busy.values() if each.status == Trial.PENDING), None)

    def debug_string(self) -> str:
        return "Using qsteer's scheduler."


def _foreign(search: object) -> InputError:
    return InputError(
        f"SteerScheduler cannot work with {type(search).__name__}. "
        "Give the TuneConfig search_alg=qsteer.SteerSearch(...), or use qsteer.tune_config."
    )


def _overrides(trial: Trial, method: str) -> bool:
    return getattr(trial.get_trainable_cls(), method) is not getattr(Trainable, method)


def _accommodate(controller: Any, trial: Any, capacity: float) -> None:
    """Changes those of Tune's settings that would fail this trainable, or start it slowly."""
    inner = controller._tune_controller
    inner.update_max_pending_trials(int(min(capacity, _MOST_PENDING)))
    if not _overrides(trial, "reset_config"):
        inner._reuse_actors = False
    if not _overrides(trial, "save_checkpoint"):
        trial.run_metadata.checkpoint_manager.checkpoint_config.checkpoint_at_end = False


def _saves_something(controller: Any, trial: Any, result: dict[str, Any]) -> bool | None:
    """Tries it out, since a class may have an empty `save_checkpoint` only to satisfy Tune."""
    if not (_overrides(trial, "save_checkpoint") and _overrides(trial, "load_checkpoint")):
        return False
    checkpoint = trial.checkpoint
    if not checkpoint and trial.checkpoint_freq != 1:  # Else Tune is about to save one itself.
        saved = controller._schedule_trial_save(trial, result).resolve()
        checkpoint = saved and saved.checkpoint
    if not checkpoint:
        return None
    return bool(checkpoint.filesystem.get_file_info(FileSelector(checkpoint.path, True)))


def _capacity(trial: Any) -> float:
    """How many such trials the cluster holds at once."""
    has, needs = ray.cluster_resources(), trial.placement_group_factory.required_resources
    fits = [(has.get(name, 0) + 1e-9) // amount for name, amount in needs.items() if amount]
    return max(min(fits, default=math.inf), 1)

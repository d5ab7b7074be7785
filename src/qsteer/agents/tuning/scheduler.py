"""The scheduler that carries out a search's decisions."""

import math
from typing import Any

import ray
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

from qsteer.agents.tuning.best_result import OnlyFullyTrained
from qsteer.agents.tuning.budgeted import BudgetedSearch
from qsteer.agents.tuning.ledger import State
from qsteer.agents.tuning.trainable import UsersTrainable
from qsteer.errors import InputError

_MOST_PENDING = 256


class SteerScheduler(FIFOScheduler):
    """Pauses, resumes and stops trials as the Tuner's `search_alg` decides.

    That is `SteerSearch` or any other of qsteer's searchers. The scheduler finds it by itself, so
    `search` may be left out.
    """

    _supports_buffered_results = False

    def __init__(self, search: BudgetedSearch | None = None, **others: Any) -> None:
        super().__init__()
        for name in others:
            raise InputError(f"SteerScheduler takes no {name}. Give it to the searcher.")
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
            self._trainable: UsersTrainable | None = None
        return self._search

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        search = self._attached(tune_controller)
        if trial.status != Trial.PENDING:
            return
        self._capacity = search.max_concurrent or _capacity(trial)
        self._prepare(tune_controller, trial)
        is_retry, self._trials[trial.trial_id] = trial.trial_id in self._trials, trial
        entry = search.entries.get(trial.trial_id) or search.adopt(trial.trial_id, trial.config)
        # After a fault, Tune would run a trial again that was paused or stopped, beyond the budget.
        # One that is fully trained does run again, since it has not saved its last checkpoint.
        if entry.state in (State.PAUSED, State.STOPPED):
            set_status = tune_controller._set_trial_status if is_retry else Trial.set_status
            set_status(trial, Trial.PAUSED if entry.state is State.PAUSED else Trial.TERMINATED)
            if trial.is_finished():
                search.on_trial_complete(trial.trial_id)
        else:
            entry.closed = False
            search.move(entry, State.RUNNING)
            self._busy[trial.trial_id] = trial

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        search = self._attached(tune_controller)
        goes_on = result["training_iteration"] < (search.max_epochs or math.inf)
        can_pause = search.pauses and goes_on and self._can_pause(trial, result)
        return search.decide(trial.trial_id, result, can_pause)

    def _prepare(self, tune_controller: Any, trial: Trial) -> None:
        """Sets Tune up for a trial. Its controller has no public way to do any of this."""
        controller = tune_controller._tune_controller
        if self._trainable is None:
            self._trainable = UsersTrainable(controller, trial)
            ranking = OnlyFullyTrained(self._attached(tune_controller), controller)
            controller._callbacks._callbacks = [*controller._callbacks._callbacks, ranking]
        self._trainable.accommodate(trial)
        # A restored trial would pause or stop after its next save, in place of one that was lost.
        controller._cached_trial_decisions.pop(trial.trial_id, None)
        controller.update_max_pending_trials(int(min(self._capacity, _MOST_PENDING)))

    def _can_pause(self, trial: Trial, result: dict[str, Any]) -> bool:
        assert self._trainable
        return self._trainable.can_pause(trial, result)

    def has_room(self) -> bool:
        assert self._search
        # In a snapshot without its archive, the searcher may be newer than the trials.
        while self._restored:
            if (trial_id := self._restored.pop()) not in self._trials:
                self._search.on_trial_complete(trial_id)
        for trial in list(self._busy.values()):
            if trial.status not in (Trial.PENDING, Trial.RUNNING):
                del self._busy[trial.trial_id]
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


def _capacity(trial: Any) -> float:
    """How many such trials the cluster holds at once."""
    has, needs = ray.cluster_resources(), trial.placement_group_factory.required_resources
    fits = [(has.get(name, 0) + 1e-9) // amount for name, amount in needs.items() if amount]
    return max(min(fits, default=math.inf), 1)

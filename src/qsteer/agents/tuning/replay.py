"""Runs a search on recorded curves, making the calls that Tune makes with one trial at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ray.tune.experiment import Trial

from qsteer.agents.tuning.budgeted import BudgetedSearch
from qsteer.agents.tuning.scheduler import SteerScheduler


@dataclass(eq=False)
class ReplayedTrial:
    """What a scheduler sees of Tune's `Trial`."""

    trial_id: str
    config: dict[str, Any]
    curve: Sequence[float]
    epoch: int = 0
    status: str = Trial.PENDING

    def is_finished(self) -> bool:
        return self.status in (Trial.TERMINATED, Trial.ERROR)


class _Scheduler(SteerScheduler):
    """The same decisions, with no trainable to look at."""

    def _prepare(self, tune_controller: Any, trial: Trial) -> None:
        pass

    def _can_pause(self, trial: Trial, result: dict[str, Any]) -> bool:
        return bool(result["should_checkpoint"])


class _Controller:
    """What a scheduler sees of Tune's controller and its search algorithm."""

    def __init__(self, search: BudgetedSearch) -> None:
        self.search_alg = self
        self.searcher, self.finished = search, False

    def is_finished(self) -> bool:
        return self.finished

    def stop_trial(self, trial: ReplayedTrial, result: Any = None) -> None:
        self.searcher.on_trial_complete(trial.trial_id, result)
        trial.status = Trial.TERMINATED


def replay(
    search: BudgetedSearch,
    param_space: Mapping[str, Any],
    curve_of: Callable[[dict[str, Any]], Sequence[float]],
    checkpoints: bool = True,
) -> Iterator[ReplayedTrial]:
    """Yields the trial that ran, after every epoch. `curve_of` gives the metric by epoch.

    A trial with an empty curve crashes at its start.
    """
    scheduler: Any = _Scheduler()
    controller = _Controller(search)
    search.set_max_concurrency(1)
    search.set_search_properties(None, None, dict(param_space))
    trial: Any
    while not controller.finished:
        trial_id = str(len(search.entries))
        config = search.suggest(trial_id)
        controller.finished = config == search.FINISHED
        if isinstance(config, dict):
            trial = ReplayedTrial(trial_id, config, curve_of(config))
            scheduler.on_trial_add(controller, trial)
        if (trial := scheduler.choose_trial_to_run(controller)) is None:
            continue
        trial.status = Trial.RUNNING if len(trial.curve) else Trial.ERROR
        result = {"should_checkpoint": checkpoints, "training_iteration": trial.epoch}
        while trial.status == Trial.RUNNING:
            decision = scheduler.STOP
            if trial.epoch < len(trial.curve):
                trial.epoch += 1
                result |= {search.metric: trial.curve[trial.epoch - 1]}
                result |= {"training_iteration": trial.epoch}
                decision = scheduler.on_trial_result(controller, trial, result)
                yield trial
            if decision == scheduler.STOP:
                controller.stop_trial(trial, result | {search.metric: trial.curve[trial.epoch - 1]})
            elif decision == scheduler.PAUSE:
                trial.status = Trial.PAUSED

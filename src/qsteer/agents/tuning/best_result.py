"""Makes Tune's `get_best_result()` choose among the fully trained trials."""

import math
from typing import Any

from ray.tune import Callback

from qsteer.agents.tuning.budgeted import BudgetedSearch
from qsteer.agents.tuning.ledger import Entry, State


class OnlyFullyTrained(Callback):
    """Where training overfits, a trial that was cut short can have the best last report.

    Tune ranks by its own summary of each trial's reports, and passes over a NaN there. The reports
    themselves stay as they are. Until some trial is fully trained, all of them count.
    """

    def __init__(self, search: BudgetedSearch, controller: Any) -> None:
        self._search, self._controller = search, controller
        self._has_winner = False
        self._changed: set[Any] = set()

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, *_: Any, **__: Any) -> None:
        self._changed.add(trial)

    on_trial_complete = on_trial_result

    def on_step_end(self, iteration: int, trials: Any, **_: Any) -> None:
        if self._changed and not self._has_winner:
            self._has_winner = any(map(_counts, self._search.entries.values()))
            if not self._has_winner:
                self._changed.clear()
                return
            self._changed.update(trials)
        while self._changed:
            trial = self._changed.pop()
            counts = _counts(self._search.entries.get(trial.trial_id))
            summaries = trial.run_metadata
            for metric, windows in summaries.metric_n_steps.items():
                last = next(iter(windows.values()))[-1]
                summaries.metric_analysis[metric]["last"] = last if counts else math.nan
            summaries.invalidate_cache()
            self._controller._mark_trial_to_checkpoint(trial)


def _counts(entry: Entry | None) -> bool:
    return entry is not None and entry.state is State.FINISHED and entry.loss < math.inf

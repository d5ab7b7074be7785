"""The scheduler that users get: the searches' own, with the platform's recovery from faults."""

from typing import Any

from qsteer.agents.tuning import scheduler
from qsteer.platform.trial_recovery import control_next_search


class SteerScheduler(scheduler.SteerScheduler):
    __doc__ = scheduler.SteerScheduler.__doc__

    def set_search_properties(self, metric: str | None, mode: str | None, **spec: Any) -> bool:
        control_next_search()
        return super().set_search_properties(metric, mode, **spec)

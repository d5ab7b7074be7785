"""The epochs that the steer search keeps back, so that it ends with the best trial finished."""

from qsteer.agents.tuning.budgeted import BudgetedSearch
from qsteer.agents.tuning.ledger import Entry

# A budget of so many full trainings can afford to keep two contenders' epochs in reserve.
_AMPLE_BUDGET = 5


class Reserve:
    """At one decision, with `free` epochs to give out. `best` is of the fully trained trials."""

    def __init__(
        self, search: BudgetedSearch, open_trials: list[Entry], best: Entry | None, free: float
    ) -> None:
        self._search, self._free = search, free
        ahead = [
            each
            for each in open_trials
            if (not best or each.loss < best.loss) and search.epochs_left(each) <= free
        ]
        ahead.sort(key=lambda each: (each.loss, -len(each.curve)))
        # The trials that lead the fully trained ones and can still be finished, best first.
        self.contenders = ahead if best else ahead[:1]

    def allows(self, entry: Entry | None, step: int) -> bool:
        """Whether the best trial can still be finished after a `step` of this one or a new one."""
        search, full = self._search, self._search.max_epochs or 1
        own = search.epochs_left(entry) if entry else full
        others = [search.epochs_left(each) for each in self.contenders if each is not entry]
        if self.contenders and entry is self.contenders[0]:
            return own <= self._free
        # A curve may turn upward and lose the lead, so where it can the budget covers both.
        if (search.budget_epochs or 0) >= _AMPLE_BUDGET * full:
            return own + sum(others[:2]) <= self._free
        return max(own, step + sum(others[:1])) <= self._free

"""The steer search: the action that is most likely, per epoch, to lead to a new best result."""

import math

import numpy as np
from ray.tune.schedulers import TrialScheduler
from scipy.special import ndtr, ndtri

from qsteer.agents.tuning import proposals
from qsteer.agents.tuning.budgeted import BudgetedSearch
from qsteer.agents.tuning.forecast import Described, Forecast
from qsteer.agents.tuning.history import Past
from qsteer.agents.tuning.ledger import Entry, State
from qsteer.agents.tuning.prior import FINAL, Prior
from qsteer.agents.tuning.reserve import Reserve
from qsteer.agents.tuning.standings import Standings
from qsteer.arrays import FloatArray, IntArray
from qsteer.blas import one_blas_thread

# Random trials before the model leads. With a history, two random trials put it to the test.
_RANDOM_STARTS, _TESTS_OF_HISTORY = 5, (3, 10)
# A full training is worth it for the best of as many first looks as so many trainings would buy.
_PATIENCE, _PATIENCE_WITH_HISTORY = 1.4, 0.2
# The best of many forecasts is too hopeful. It is at most so many times as likely as any trial.
_MOST_ADVANTAGE = 3.5
# Stopping cannot be undone, so a trial that cannot pause goes on unless it is so many times worse.
_LENIENCE = 2.0
# Once nothing new can start, a paused trial needs this chance of being the best.
_LEAST_CHANCE = 0.02
# Paused trials hold checkpoints and open files. The model's cost grows with the cube of its trials.
_MOST_PAUSED, _MOST_MODELLED = 50, 250
_PARENTS, _LARGEST_SCORED_POOL = 4, 4096
# At least one in so many trials goes on from a rung.
_ONE_IN = 5

Action = Entry | FloatArray | None


class SteerSearch(BudgetedSearch):
    """Starts a new configuration or continues a paused one, whichever is worth more now.

    An action's worth is its chance of leading to the best final result, over the epochs until the
    next look at it. Use it with `SteerScheduler`; alone it only proposes configurations. `history`
    is a prior, trusted as far as the trials bear it out. The arguments are `BudgetedSearch`'s.
    """

    pauses = True

    @property
    def trust(self) -> float:
        """How far the history is believed, from 0 to 1."""
        return self._forecast.trust

    def _begin(self) -> None:
        self._standings = Standings(self.max_epochs or 1)
        self._order: list[Entry] = []
        self._tried: set[bytes] = set()
        self._paused: dict[int, Entry] = {}
        self._dropped: list[Entry] = []
        self._judged: dict[int, int] = {}  # the rung at which each trial last had its turn
        self._best: Entry | None = None  # of those that are fully trained
        self._plan: tuple[int, Action] | None = None
        self._use(None)

    @one_blas_thread()
    def _remember(self, history: list[Past]) -> None:
        self._use(Prior(history, self.space, self.rng))

    def _use(self, prior: Prior | None) -> None:
        self._forecast, self._has_history = Forecast(self.space, prior), prior is not None
        self._trials = self._forecast.describe(np.zeros((1, len(self.space))))[np.arange(0)]
        self._described_pool: Described | None = None
        if self.pool and len(self.pool) <= _LARGEST_SCORED_POOL:
            self._described_pool = self._forecast.describe(self.pool.points)

    # The record of the trials

    def _started(self, entry: Entry) -> None:
        self._order.append(entry)
        self._tried.update(proposals.keys(entry.point[None]))
        self._trials += self._forecast.describe(entry.point[None])
        self._record(entry)

    def _record(self, entry: Entry) -> None:
        final = entry.state in (State.FINISHED, State.FAILED)
        curve = [math.inf] if entry.state is State.FAILED else entry.curve
        self._standings.record(entry.number, curve, final)

    def move(self, entry: Entry, state: State) -> None:
        super().move(entry, state)
        self._paused.pop(entry.number, None)
        if state is State.PAUSED:
            self._paused[entry.number] = entry
        elif state is State.FINISHED:
            if entry.loss < (self._best.loss if self._best else math.inf):
                self._best = entry
            if not self.max_epochs and len(entry.curve) > self._standings.rungs[-1]:
                self._standings, self._judged = Standings(len(entry.curve)), {}
                for each in self._order:
                    self._record(each)
        self._record(entry)

    def given_up(self) -> list[Entry]:
        for entry in list(self._paused.values()) if self.over else ():
            self._drop(entry)
        self._dropped = [entry for entry in self._dropped if not entry.closed]
        return self._dropped

    def _drop(self, entry: Entry) -> None:
        self.move(entry, State.STOPPED)
        self._dropped.append(entry)

    # Decisions

    def _judge(self, entry: Entry, can_pause: bool) -> str:
        self._record(entry)
        level, judged = self._standings.level[entry.number], self._judged.get(entry.number, -1)
        at_rung = len(entry.curve) in self._standings.rungs
        if level in (judged, self._standings.top) or not (can_pause or at_rung):
            return TrialScheduler.CONTINUE
        action = self._choose(entry, can_pause)
        if can_pause:  # Else it has its turn again at its next checkpoint.
            self._judged[entry.number] = level
        if action is entry:
            return TrialScheduler.CONTINUE
        self._plan = self.spent, action
        return TrialScheduler.PAUSE if can_pause else TrialScheduler.STOP

    def _next(self) -> Action:
        plan, self._plan = self._plan, None
        action = plan[1] if plan and plan[0] == self.spent and plan[1] is not None else None
        if action is None or (isinstance(action, Entry) and action.state is not State.PAUSED):
            action = self._choose()
        return self._first_point() if isinstance(action, np.ndarray) and self._waiting else action

    @one_blas_thread()
    def _choose(self, current: Entry | None = None, can_pause: bool = True) -> Action:
        """The best use of a slot, which `current` holds now."""
        open_trials = [*self._paused.values(), *([current] if current else [])]
        free = self.unpromised_epochs() + (self.epochs_left(current) if current else 0)
        reserve = Reserve(self, open_trials, self._best, free)
        contenders = reserve.contenders
        if current and not can_pause and current in contenders:
            rivals = () if self._best else self.running.values()
            if not any(each.loss < current.loss for each in rivals):
                return current
        may_start = self.may_start and reserve.allows(None, self._step(None))
        if may_start and can_pause and (opening := self._opening()) is not None:
            return opening
        if not (may_start or open_trials):
            return None

        chances, point, chance = self._chances(may_start, patient=may_start and can_pause)
        worth = {each: chances[each.number] / self._step(each) for each in open_trials}
        if current and not can_pause:
            worth[current] *= _LENIENCE
        ranked = sorted(open_trials, key=worth.__getitem__, reverse=True)
        for entry in ranked[_MOST_PAUSED:]:
            if entry is not current and entry not in contenders:
                self._drop(entry)
        overdue = self._overdue()
        for entry in ranked[:_MOST_PAUSED]:
            is_due = self._standings.level[entry.number] in overdue
            if point is not None and worth[entry] < chance / self._step(None) and not is_due:
                continue
            hopeless = point is None and chances[entry.number] < _LEAST_CHANCE
            if not hopeless and reserve.allows(entry, self._step(entry)):
                return entry
        if point is not None:
            return point
        return contenders[0] if contenders else None

    def _overdue(self) -> list[int]:
        """The early rungs from which too few trials have gone on to show what the rung is worth."""
        level = self._standings.level
        return [
            rung
            for rung in range(self._standings.top - 1)
            if (level >= rung).sum() >= _ONE_IN * ((level > rung).sum() + 1)
        ]

    def _opening(self) -> FloatArray | None:
        """A configuration for the start of the search, when there is nothing to weigh yet."""
        count, ranked = len(self._order), int((self._standings.level >= 0).sum())
        is_random = count in _TESTS_OF_HISTORY if self._has_history else count < _RANDOM_STARTS
        if not (self._waiting or is_random or not ranked):
            return None
        points, allowed = self._options(np.zeros((0, len(self.space))))
        if not len(allowed):
            return None
        if self._has_history and not is_random:
            # Trials that start side by side must not all be the history's favourite.
            allowed = self.rng.choice(
                allowed, max(len(allowed) // 4**count, min(len(allowed), 20)), False
            )
            expected = self._describe(points).expected[allowed, FINAL]
            return points[allowed[expected.argmax()]]
        return points[self.rng.choice(allowed)]

    def _chances(
        self, may_start: bool, patient: bool
    ) -> tuple[FloatArray, FloatArray | None, float]:
        """Each trial's chance of ending above the bar, then the best new configuration and its."""
        standings, count = self._standings, len(self._order)
        ranked = np.flatnonzero(standings.level >= 0)
        if not ranked.size:
            return np.zeros(count), None, 0.0
        # A trial without a result counts as middling, which keeps the next one away from it.
        scores, level = np.zeros(count), standings.level.clip(0)
        scores[ranked] = standings.scores(ranked)
        doubt = standings.doubt[level] + (standings.level < 0)
        earliness = standings.doubt[level] / (standings.doubt[0] or 1)
        rows = self._modelled(scores)
        means, deviations = self._forecast.update(
            self._trials[rows], scores[rows], doubt[rows], earliness[rows]
        )

        bar = scores[standings.level == standings.top].max(initial=-math.inf)
        if patient:
            patience = _PATIENCE + self._forecast.reliance * (_PATIENCE_WITH_HISTORY - _PATIENCE)
            looks = patience * standings.rungs[-1] / standings.rungs[0]
            bar = max(bar, -ndtri(0.5 / max(looks, 1)))
        elif not self._best:
            bar = means.max()
        chances = np.zeros(count)
        chances[rows] = ndtr((means - bar) / deviations)
        if not may_start:
            return chances, None, 0.0
        parents = [self._order[row].point for row in rows[np.argsort(-means)[:_PARENTS]]]
        points, allowed = self._options(np.nan_to_num(np.array(parents), nan=0.5))
        if not len(allowed):
            self.may_start = False
            return chances, None, 0.0
        row, margin = self._forecast.likeliest(self._describe(points), allowed, bar)
        return chances, points[row], min(float(ndtr(margin)), _MOST_ADVANTAGE / (count + 1))

    def _modelled(self, scores: FloatArray) -> IntArray:
        """The open trials, the best ones, and an even spread of the rest."""
        if len(scores) <= _MOST_MODELLED:
            return np.arange(len(scores))
        order, half = np.argsort(-scores), _MOST_MODELLED // 2
        rest = order[np.linspace(half, len(order) - 1, half, dtype=int)]
        running = [entry.number for entry in self.running.values()]
        return np.unique([*order[:half], *rest, *self._paused, *running])

    def _options(self, parents: FloatArray) -> tuple[FloatArray, IntArray]:
        """Configurations to choose from, anywhere and near `parents`, and which are untried."""
        if self.pool and self._described_pool:
            return self.pool.points, np.flatnonzero(self.untried)
        points, tried = (
            proposals.drawn(self.space, parents, self.rng),
            self._trials.embedded[..., 0],
        )
        return points, proposals.novel(self.space, points, self._tried, tried, self.rng)

    def _describe(self, points: FloatArray) -> Described:
        return self._described_pool or self._forecast.describe(points)

    def _step(self, entry: Entry | None) -> int:
        """The epochs until the next look at a trial, or at a new one."""
        done = len(entry.curve) if entry else 0
        return next((rung - done for rung in self._standings.rungs if rung > done), 1)

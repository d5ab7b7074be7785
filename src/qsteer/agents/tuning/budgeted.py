"""What all searches share: the space, a record of the trials, the budget, and saving."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from ray import cloudpickle
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import Searcher

from qsteer.agents.tuning import arguments
from qsteer.agents.tuning.arguments import Config
from qsteer.agents.tuning.candidates import Candidates
from qsteer.agents.tuning.dimensions import Choice
from qsteer.agents.tuning.history import Past, best_points, placed
from qsteer.agents.tuning.ledger import Entry, State, reported_loss
from qsteer.agents.tuning.space import Space
from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.search_history import read_history
from qsteer.formats.versions import check_version

FORMAT_VERSION = 1
# A search gives up once so many trials have failed and none has reported anything.
_MOST_FAILURES = 12

log = logging.getLogger(__name__)


class Slots(Protocol):
    """The scheduler, as the search sees it."""

    def has_room(self) -> bool: ...
    def resume(self, trial_id: str) -> None: ...


class BudgetedSearch(Searcher):
    """A Tune searcher that counts epochs. An epoch is one report of a trainable.

    A new method fills in `_propose`, and `_learn` if it learns. All state is kept here, since Tune
    saves a searcher and never a scheduler.

    Args:
        metric, mode: what to optimise, and "min" or "max"; by default those of the `TuneConfig`.
        max_epochs: the epochs after which a configuration is fully trained.
        budget_epochs: the epochs of all trials together. Without it, `num_samples` ends the search.
        points_to_evaluate: configurations to try first. Values that they leave out are drawn.
        history: earlier searches over the same space: Tune experiment folders, CSV or Parquet
            files, DataFrames or `ResultGrid`s. Most methods start from their best configurations.
        candidates: the only configurations that may be tried, each at most once.
        seed: all randomness follows from it.
    """

    blind = False  # It learns nothing from results.
    pauses = False

    def __init__(
        self,
        metric: str | None = None,
        mode: str | None = None,
        *,
        max_epochs: int | None = None,
        budget_epochs: int | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        history: Any = None,
        candidates: Sequence[Config] | Candidates | None = None,
        seed: int | None = 0,
        **others: Any,
    ) -> None:
        arguments.check_names(type(self), others)
        arguments.check_goal(metric, mode)
        arguments.check_budget(max_epochs, budget_epochs)
        if seed is not None:
            arguments.check_count("seed", seed, 0)
        if not isinstance(candidates, Candidates | None):
            candidates = arguments.listed_configs("candidates", candidates)
        super().__init__(metric, mode)
        self.max_epochs, self.budget_epochs, self.seed = max_epochs, budget_epochs, seed
        self._points = arguments.listed_configs("points_to_evaluate", points_to_evaluate)
        self._history = read_history(history, metric, mode) if metric and mode else history
        self._candidates = candidates
        self.max_concurrent: int | None = None
        self.slots: Slots | None = None
        self.entries: dict[str, Entry] = {}

    def _begin(self) -> None:
        """Sets the method up, once the space is known."""

    def _remember(self, history: list[Past]) -> None:
        """Takes note of the earlier searches, if there are any."""
        self._waiting += [self.space.values(point) for point in best_points(history)]

    def _propose(self) -> FloatArray | None:
        """The next configuration, or None if there is none left."""
        raise NotImplementedError

    def _started(self, entry: Entry) -> None:
        """Takes note of a new trial, whose point need not be the one that was proposed."""

    def _judge(self, entry: Entry, can_pause: bool) -> str:
        """Whether a trial that is not fully trained goes on, pauses or stops."""
        return TrialScheduler.CONTINUE

    def _learn(self, entry: Entry) -> None:
        """Takes note of a trial that has ended."""

    def _next(self) -> Entry | FloatArray | None:
        """What to do with a free slot: continue a trial, start a configuration, or nothing."""
        if self.may_start and self.unpromised_epochs() >= (self.max_epochs or 1):
            return self._first_point() if self._waiting else self._propose()
        return None

    def given_up(self) -> list[Entry]:
        """The paused trials that will never go on."""
        return []

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        arguments.check_goal(metric, mode)
        for name, ours, theirs in (("metric", self._metric, metric), ("mode", self._mode, mode)):
            if not (ours or theirs):
                raise InputError(f"The search has no {name}. Give {name}= to the TuneConfig.")
            if ours and theirs and ours != theirs:
                raise InputError(
                    f"The search has {name}={ours!r} and the TuneConfig {theirs!r}. Give only one."
                )
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if isinstance(stop := spec.get("stop"), dict) and "training_iteration" in stop:
            last = int(stop["training_iteration"])
            self.max_epochs = min(self.max_epochs or last, last)
        self.space = Space(config, self.blind)
        self.rng = np.random.default_rng(self.seed)
        self.entries, self.slots, self.spent = {}, None, 0
        self.running: dict[str, Entry] = {}
        self.may_start, self.over, self._idle = True, False, False
        self._waiting = [self.space.given(each, "points_to_evaluate") for each in self._points]
        self._given: dict[str, Any] = {}
        self.pool = Candidates.of(self.space, self._candidates)
        self.untried = np.ones(len(self.pool or ()), bool)
        self._begin()
        if searches := read_history(self._history, self.metric, self.mode):
            self._remember([placed(search, self.space) for search in searches])
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        """Keeps the limit here: Tune's own would count paused trials, and never start another."""
        self.max_concurrent = max_concurrent
        return True

    def unpromised_epochs(self) -> float:
        """What the budget would have left if every running trial were fully trained."""
        owed = sum(map(self.epochs_left, self.running.values()))
        return (self.budget_epochs or math.inf) - self.spent - owed

    def epochs_left(self, entry: Entry) -> int:
        return max((self.max_epochs or 1) - len(entry.curve), 0)

    def suggest(self, trial_id: str) -> Any:
        if not hasattr(self, "space"):
            raise InputError("The search has no space. Give the Tuner a param_space.")
        point = self.fill_slot()
        if point is None:
            return Searcher.FINISHED if self.over else None
        given, self._given = self._given, {}
        if self.pool is not None:
            row = self.pool.nearest(point, self.untried)
            point, given, self.untried[row] = self.pool.points[row], self.pool.values(row), False
            self.may_start = self.may_start and bool(self.untried.any())
        self._enter(trial_id, point)
        # A range keeps the exact number that was given, which a position would round.
        dimensions = self.space.dimensions
        exact = {
            name: value
            for name, value in given.items()
            if self.pool or not isinstance(dimensions[name], Choice)
        }
        return self.space.nested(self.space.values(point) | exact)

    def adopt(self, trial_id: str, config: Config) -> Entry:
        """Takes on a trial that it did not propose, such as a failed one that Tune restarts."""
        return self._enter(trial_id, self.space.point(self.space.flat(config)))

    def _enter(self, trial_id: str, point: FloatArray) -> Entry:
        entry = Entry(trial_id, len(self.entries), point)
        self.entries[trial_id] = self.running[trial_id] = entry
        self._started(entry)
        return entry

    def fill_slot(self) -> FloatArray | None:
        """Resumes a trial or returns a point to start, if a slot is free and either is worth it.

        Tune asks long before a slot is free. Waiting lets each decision use the latest results.
        """
        full = len(self.running) >= (self.max_concurrent or math.inf)
        if (self.slots and not self.slots.has_room()) or full or self._idle or self.over:
            return None
        action = self._next()
        if isinstance(action, Entry):
            assert self.slots
            self.move(action, State.RUNNING)
            self.slots.resume(action.trial_id)
            return None
        if action is None:
            self._idle, self.over = True, not self.running
        return action

    def _first_point(self) -> FloatArray:
        self._given = self._waiting.pop(0)
        drawn = self.space.snapped(self.rng.random((1, len(self.space))))[0]
        return np.where(
            [name in self._given for name in self.space.dimensions],
            self.space.point(self._given),
            drawn,
        )

    def move(self, entry: Entry, state: State) -> None:
        entry.state, self._idle = state, False
        if state is State.RUNNING:
            self.running[entry.trial_id] = entry
        else:
            self.running.pop(entry.trial_id, None)

    def decide(self, trial_id: str, result: Config, can_pause: bool) -> str:
        """The scheduler's answer to a result."""
        self.on_trial_result(trial_id, result)
        entry = self.entries[trial_id]
        if result["training_iteration"] < len(entry.curve):
            return TrialScheduler.CONTINUE  # It is making up for epochs that a fault took.
        if len(entry.curve) >= (self.max_epochs or math.inf):
            self.move(entry, State.FINISHED)
            return TrialScheduler.STOP
        decision = self._judge(entry, can_pause)
        if decision != TrialScheduler.CONTINUE:
            self.move(entry, State.STOPPED if decision == TrialScheduler.STOP else State.PAUSED)
        return decision

    def on_trial_result(self, trial_id: str, result: Config) -> None:
        curve = self.entries[trial_id].curve
        epoch = result.get("training_iteration", len(curve) + 1)
        loss = reported_loss(result, self.metric, self.mode)
        if epoch > len(curve):
            self.spent += epoch - len(curve)
            curve += [loss] * (epoch - len(curve))
            self._idle = False

    def on_trial_complete(
        self, trial_id: str, result: Config | None = None, error: bool = False
    ) -> None:
        entry = self.entries.get(trial_id)
        if entry is None or entry.closed:
            return
        if result and self._metric in result:
            self.on_trial_result(trial_id, {"training_iteration": len(entry.curve) or 1, **result})
        if entry.state is State.RUNNING and (error or not entry.curve):
            self.spent += self.epochs_left(entry) > 0  # the epoch in which it failed
            self.move(entry, State.FAILED)
        elif entry.state in (State.RUNNING, State.PAUSED):
            self.move(entry, State.FINISHED if result else State.STOPPED)
        entry.closed = True
        self._learn(entry)
        failures = len(self.entries) - len(self.running)
        if failures == _MOST_FAILURES and not any(each.curve for each in self.entries.values()):
            log.error("The search ends: its first %d trials failed before any report.", failures)
            self.may_start = False

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"slots": None}

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_bytes(cloudpickle.dumps((FORMAT_VERSION, self.__getstate__())))

    def restore(self, checkpoint_path: str) -> None:
        version, state = cloudpickle.loads(Path(checkpoint_path).read_bytes())
        check_version(Path(checkpoint_path), version, FORMAT_VERSION)
        self.__dict__.update(state)

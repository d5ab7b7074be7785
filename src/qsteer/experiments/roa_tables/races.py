"""Every method searches every task, until it has fully trained one of the best configurations."""

import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from qsteer.agents.tuning.replay import replay
from qsteer.errors import InputError, unknown
from qsteer.experiments.roa_tables.tasks import Source, Task, find_sources
from qsteer.formats.atomic import is_whole_json, write_json
from qsteer.formats.fingerprint import check_unchanged, fingerprint_of
from qsteer.formats.locations import Location
from qsteer.formats.search_history import PastSearch
from qsteer.formats.tensorboard_log import log_scalars
from qsteer.platform.experiment import RepeatedSettings, read_once
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Shared, Workers
from qsteer.settings import choices
from qsteer.tune_configs.searches import SEARCHES, make_search

Names = Annotated[
    tuple[str, ...],
    BeforeValidator(
        lambda names: [*map(str, names if isinstance(names, list | tuple) else [names])]
    ),
]
_HALVES = {"both": slice(None), "development": slice(0, None, 2), "held-out": slice(1, None, 2)}


class TablesSettings(RepeatedSettings):
    tables: str = ""
    """A folder of suites, each with a space.json and TASK.parquet files. Empty: a made-up suite."""
    suites: Names = ()
    """Which suites to search. Empty: all."""
    tasks: Names = ()
    """Which tasks to search. Empty: all. The others still supply the history."""
    half: Literal["both", "development", "held-out"] = "both"
    """development is a suite's 1st, 3rd, ... task by name, and held-out its 2nd, 4th, ..."""
    methods: Annotated[tuple[str, ...], choices("method", SEARCHES)] = tuple(
        name for name in SEARCHES if name != "bayes"
    )
    """Which searches to compare. There is also bayes, which takes longer than all others."""
    seeds: int = Field(10, ge=1, le=10_000)
    """Repeats of each search."""
    history: int = Field(0, ge=0)
    """Random finished configurations that a task gets from each other task of its suite."""
    misleading: Literal["no", "reversed", "decoy"] = "no"
    """reversed: the history's worst look best. decoy: it all points to a mediocre configuration."""
    budget: int = Field(200, ge=1)
    """When a search gives up, in full trainings. It then counts as having needed them all."""


@dataclass(frozen=True)
class Race:
    """One method on one task, with every seed."""

    settings: TablesSettings
    source: Source
    others: Sequence[Source]
    method: str
    path: Location
    logs: Location
    tasks: Shared[dict[Source, Task]]

    def __call__(self) -> None:
        races = [self._race(seed) for seed in self.settings.repeats()]
        if best := races[0][1]:
            log_scalars(self.logs, {spent: {"best_loss": loss} for spent, loss in best.items()})
        write_json(self.path, [row for row, _ in races])

    def _race(self, seed: int) -> tuple[dict[str, Any], dict[int, float]]:
        """Its row of results, and each new lowest loss by the epochs spent until then."""
        task, lowest, best = self.tasks.value[self.source], np.inf, {}
        # Tasks may share their configurations, and must not share their luck.
        rng = np.random.default_rng([seed, zlib.crc32(self.source.name.encode())])
        budget, spent, reached = self.settings.budget * task.epochs, 0, False
        search = make_search(
            self.method,
            metric="loss",
            mode="min",
            max_epochs=task.epochs,
            budget_epochs=budget,
            candidates=task.candidates,
            seed=int(rng.integers(2**63)),
            history=self._history(task, rng),
        )
        for trial in replay(search, task.param_space, task.curve_of):
            spent += 1
            if -np.inf < trial.curve[-1] < lowest:
                lowest = best[spent] = trial.curve[-1]
            if reached := bool(
                trial.epoch == task.epochs and -np.inf < trial.curve[-1] <= task.target
            ):
                break
        return {
            "suite": self.source.suite,
            "task": self.source.name,
            "method": self.method,
            "seed": seed,
            "epochs_to_target": spent if reached else budget,
            "reached": reached,
            "trials": len(search.entries),
        }, best

    def _history(self, task: Task, rng: np.random.Generator) -> list[PastSearch]:
        misleading, history = self.settings.misleading, []
        if misleading == "decoy":
            second_quarter = np.array_split(np.argsort(task.finals), min(len(task.finals), 4))[:2][
                -1
            ]
            decoy = task.candidates.features[rng.choice(second_quarter)]
        for other in (self.tasks.value[source] for source in self.others):
            pretended = -other.finals if misleading == "reversed" else None
            if misleading == "decoy":
                pretended = np.linalg.norm(other.candidates.features - decoy, axis=1)
            history.append(other.sample(self.settings.history, rng, pretended))
        return history


def _chosen(settings: TablesSettings) -> dict[Source, list[Source]]:
    """The tasks to search, each with those that supply its history."""
    suites = find_sources(settings.tables)
    for name in settings.suites:
        if name not in suites:
            raise unknown("suite", name, suites)
    chosen = {
        source: [other for other in suites[suite] if other != source and settings.history]
        for suite in settings.suites or suites
        for source in suites[suite][_HALVES[settings.half]]
    }
    names = [source.name for source in chosen]
    for name in settings.tasks:
        if name not in names:
            raise unknown("task", name, names)
    return {each: chosen[each] for each in chosen if each.name in (settings.tasks or names)}


@read_once
def _tasks(settings: TablesSettings) -> dict[Source, Task]:
    """Those that are searched or that supply a history."""
    used = {each: 0 for source, others in _chosen(settings).items() for each in (source, *others)}
    return {source: source.load() for source in used}


def check(settings: TablesSettings) -> int:
    if settings.misleading != "no" and not settings.history:
        raise InputError("The setting misleading needs a history. Add history=30.")
    if not (chosen := _chosen(settings)):
        raise InputError("No suite has a second task to hold out. Leave out the setting half.")
    for source, others in chosen.items():
        if settings.history and not others:
            raise InputError(
                f"The suite {source.suite} has one task, so no other can supply a history. "
                "Add a task, or set history=0."
            )
    for task in _tasks(settings).values():
        task.check()
    return 0


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)[:60]


def run(settings: TablesSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    tasks = workers.share(_tasks(settings))
    files = [source.path for source in tasks.value if source.path]
    files += sorted({path.with_name("space.json") for path in files})
    version = fingerprint_of(path.read_bytes() for path in files)
    check_unchanged(folder / "data.txt", settings.tables, version)
    names = "\n".join(f"{source.suite}/{source.name}" for source in tasks.value)
    check_unchanged(folder / "tasks.txt", settings.tables, names)
    races = [
        Race(
            settings,
            source,
            others,
            method,
            folder / f"searches/{i}-{method}.json",
            folder / f"tune/{i}-{_plain(source.name)}/{method}",
            tasks,
        )
        for i, (source, others) in enumerate(_chosen(settings).items())
        for method in settings.methods
    ]
    workers.run("Replaying searches", [[race] for race in races if not is_whole_json(race.path)])
    return pd.DataFrame([row for race in races for row in json.loads(race.path.read_bytes())])

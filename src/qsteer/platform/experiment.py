"""What an experiment gives the platform, and the steps that every run goes through."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import pandas as pd
from pydantic import Field

from qsteer.errors import InputError
from qsteer.formats.atomic import write_json
from qsteer.formats.table_writer import write_table
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.cluster import checked_address
from qsteer.platform.report import Report, write_report
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers
from qsteer.settings import Settings


class RunSettings(Settings):
    seed: int = Field(0, ge=0, lt=2**63)
    """All randomness follows from it."""
    workers: int = Field(0, ge=0, le=10_000)
    """Ray actors; 0 is one per CPU. The results do not depend on it."""


class RepeatedSettings(RunSettings):
    """For an experiment with a setting `seeds`, whose default and help are its own."""

    if TYPE_CHECKING:
        seeds: int

    def repeats(self) -> range:
        return range(self.seed, self.seed + self.seeds)


S = TypeVar("S", bound=RunSettings)
T = TypeVar("T")
# What each reader gave to the `check` of the run under way.
_kept: ContextVar[dict[object, Any]] = ContextVar("kept")


def read_once(read: Callable[[S], T]) -> Callable[[S], T]:
    """For a reader that `check` and `run` both call: `run` takes over what `check` has read."""

    @wraps(read)
    def reader(settings: S) -> T:
        kept = _kept.get({})
        return kept.pop(read) if read in kept else kept.setdefault(read, read(settings))

    return reader


@dataclass(frozen=True)
class Experiment(Generic[S]):
    name: str
    settings: type[S]
    # Raises InputError for what the settings' types cannot show. Returns the bytes of its samples.
    check: Callable[[S], int]
    # Does the work whose files are not in the folder yet. Returns the table for results.csv.
    run: Callable[[S, RunFolder, Workers], pd.DataFrame]
    report: Callable[[S, RunFolder, pd.DataFrame], Report]

    def config(self, settings: S) -> dict[str, Any]:
        return {"experiment": self.name} | settings.model_dump(mode="json")

    def execute(self, settings: S, folder: RunFolder, address: str | None, dashboard: bool) -> None:
        """Runs or resumes the experiment in `folder`. Wrong input is refused before Ray starts."""
        config, token = self.config(settings), _kept.set({})
        try:
            folder.check(config, self.check(settings))
            address = checked_address(address)
            with folder.claimed(config):
                with ActorPool(settings.workers, address, dashboard, folder.path) as workers:
                    results = self.run(settings, folder, workers)
                write_table(results, folder / "results.csv")
                self.write_report(settings, folder)
        finally:
            _kept.reset(token)

    def write_report(self, settings: S, folder: RunFolder) -> None:
        report = self.report(settings, folder, read_results(folder))
        write_json(folder / "summary.json", {"finding": report.finding} | report.headlines)
        write_report(report, folder / "report.html", self.config(settings))


def read_results(folder: RunFolder) -> pd.DataFrame:
    if not (folder / "results.csv").exists():
        raise InputError(
            f"The run in {folder.path} has no results yet. Finish it with: "
            f"qsteer run {folder / 'config.toml'} --out {folder.path}"
        )
    return folder.table("results.csv")

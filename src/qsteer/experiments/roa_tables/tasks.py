"""A table of recorded curves, as a task for a search."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from ray import tune

from qsteer.agents.tuning.candidates import Candidates
from qsteer.agents.tuning.space import Space
from qsteer.arrays import FloatArray
from qsteer.experiments.roa_tables import generated
from qsteer.formats.search_history import PastSearch
from qsteer.formats.tuning_tables import (
    Bounds,
    SpaceFile,
    TuningTable,
    Values,
    find_suites,
    read_space,
    read_task,
    task_files,
)

TARGET_SHARE = 0.01


@dataclass(frozen=True)
class Source:
    """Where a task's table is. A generated one has no path."""

    suite: str
    name: str
    path: Path | None = None

    def load(self) -> "Task":
        if self.path is None:
            return Task(self, generated.SPACE, generated.generate(self.name))
        space = read_space(self.path.parent)
        return Task(self, space, read_task(self.path, space))


def find_sources(tables: str) -> dict[str, list[Source]]:
    if not tables:
        return {generated.SUITE: [Source(generated.SUITE, name) for name in generated.TASKS]}
    return {
        suite: [Source(suite, name, path.absolute()) for name, path in task_files(folder).items()]
        for suite, folder in find_suites(Path(tables).expanduser()).items()
    }


class Task:
    def __init__(self, source: Source, space: SpaceFile, table: TuningTable) -> None:
        self.source, self.table, self.epochs = source, table, table.curves.shape[1]
        self.param_space = {name: _domain(each) for name, each in space.items()}
        finals = self.finals = np.where(
            np.isfinite(table.curves[:, -1]), table.curves[:, -1], np.inf
        )
        last_place = max(int(TARGET_SHARE * len(finals)), 1)
        # The highest final loss that is still in the best 1%.
        self.target = np.sort(finals)[min(last_place, np.isfinite(finals).sum()) - 1]

    def check(self) -> None:
        """Refuses rows outside the space. It keeps no candidates, which are large to send."""
        self._candidates()

    @cached_property
    def candidates(self) -> Candidates:
        return self._candidates()

    def _candidates(self) -> Candidates:
        return Candidates(Space(self.param_space), self.table.configs, str(self.source.path))

    @cached_property
    def _rows(self) -> dict[tuple[Any, ...], int]:
        columns = (self.table.configs[name].tolist() for name in self.param_space)
        return {values: row for row, values in enumerate(zip(*columns, strict=True))}

    def curve_of(self, config: dict[str, Any]) -> list[float]:
        row = self._rows[tuple(config[name] for name in self.param_space)]
        return self.table.curves[row].tolist()

    def sample(
        self, count: int, rng: np.random.Generator, pretended: FloatArray | None
    ) -> PastSearch:
        """Random finished configurations. They swap curves to rank as `pretended` losses would."""
        rows = rng.choice(len(self.finals), min(count, len(self.finals)), replace=False)
        curves = np.where(np.isfinite(self.table.curves[rows]), self.table.curves[rows], np.inf)
        if pretended is not None:
            curves[np.argsort(pretended[rows])] = curves[np.argsort(curves[:, -1])]
        configs = self.table.configs.iloc[rows].to_dict("records")
        return PastSearch(self.source.name, configs, curves.tolist())


def _domain(each: Bounds | Values) -> Any:
    if isinstance(each, Values):
        return tune.choice(each.values)
    if each.type == "int":
        return (tune.lograndint if each.log else tune.randint)(int(each.low), int(each.high) + 1)
    return (tune.loguniform if each.log else tune.uniform)(each.low, each.high)

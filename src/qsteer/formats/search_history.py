"""Earlier searches, from Tune's experiment folders or from tables. Nothing is unpickled."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qsteer.errors import InputError
from qsteer.formats import workbook
from qsteer.formats.parquet import read_parquet
from qsteer.formats.table_numbers import MISSING, decimal_mark, number
from qsteer.formats.table_rows import read_rows

_CONFIG = "config/"  # how ResultGrid.get_dataframe() marks hyperparameters
_EPOCH = "training_iteration"
_MOST_EPOCHS = 1_000_000
_PARQUET = (".parquet", ".pq")


@dataclass(frozen=True)
class PastSearch:
    """A configuration and a curve per trial. Curves are losses by epoch: lower is better."""

    name: str
    configs: list[Mapping[str, Any]]
    curves: list[list[float]]
    # A plain table's other columns may be anything, so they say nothing about its space.
    only_hyperparameters: bool = True


def as_loss(value: float, mode: str) -> float:
    """Lower is better, and a value that is not finite is the worst."""
    return (value if mode == "min" else -value) if math.isfinite(value) else math.inf


def respellings(found: Collection[str], wanted: Iterable[str]) -> dict[str, str]:
    """From found names to the wanted ones that are absent, where they differ only in case."""
    absent = {name.casefold(): name for name in wanted if name not in found}
    folded = Counter(name.casefold() for name in found)
    return {
        name: absent[name.casefold()]
        for name in found
        if name.casefold() in absent and folded[name.casefold()] == 1
    }


def read_history(history: Any, metric: str, mode: str) -> list[PastSearch]:
    """Reads one source or a list of them: paths, DataFrames or `ResultGrid`s."""
    sources = history if isinstance(history, list | tuple) else [] if history is None else [history]
    searches: list[PastSearch] = []
    for index, source in enumerate(sources):
        if isinstance(source, PastSearch):
            searches.append(source)
        elif isinstance(source, pd.DataFrame):
            searches.append(_from_table(f"history[{index}]", source, metric, mode))
        elif isinstance(path := getattr(source, "experiment_path", source), str | os.PathLike):
            searches += _from_path(Path(path).expanduser(), metric, mode)
        else:
            raise InputError(
                f"history[{index}] is a {type(source).__name__}. "
                "Give Tune experiment folders, CSV or Parquet files, or DataFrames."
            )
    return searches


def _from_path(path: Path, metric: str, mode: str) -> list[PastSearch]:
    if not path.exists():
        raise InputError(f"The history {path} does not exist. Check the path.")
    if not path.is_dir():
        frame = read_parquet(path) if path.suffix.lower() in _PARQUET else _text(path, metric)
        return [_from_table(str(path), frame, metric, mode)]
    # An experiment, a folder of experiments, or a qsteer run.
    for pattern in ("*/result.json", "*/*/result.json", "tune/*/*/result.json"):
        if logs := sorted(path.glob(pattern)):
            experiments = groupby(logs, key=lambda log: log.parents[1])
            return [_from_logs(str(folder), each, metric, mode) for folder, each in experiments]
    files = sorted(path.glob("[!.]*"))
    if tables := [each for each in files if each.suffix.lower() in (*_PARQUET, ".csv")]:
        return [search for table in tables for search in _from_path(table, metric, mode)]
    raise InputError(
        f"The history {path} holds no trials with a result.json, and no tables. "
        "Give the folder that a Tuner wrote, which is storage_path/name."
    )


def _from_logs(name: str, logs: Iterable[Path], metric: str, mode: str) -> PastSearch:
    trials: list[tuple[Mapping[str, Any], list[float]]] = []
    reported: dict[str, Any] = {}
    for log in logs:
        results = list(_results(log))
        reported |= results[-1] if results else {}
        if results := [result for result in results if metric in result]:
            losses = {_epoch(name, each): _loss(name, each[metric], mode) for each in results}
            trials.append((results[0]["config"], _curve(losses)))
    if not trials:
        raise _no_metric(name, metric, reported)
    return PastSearch(name, [each[0] for each in trials], [each[1] for each in trials])


def _results(log: Path) -> Iterable[dict[str, Any]]:
    for line in log.read_bytes().splitlines():
        try:
            result = json.loads(line)
        except ValueError:
            continue  # A kill cut the line short.
        if isinstance(result, dict) and isinstance(config := result.pop("config", None), dict):
            yield _flat(result) | {"config": config}


def _flat(result: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in result.items():
        flat |= (
            _flat(value, f"{prefix}{key}/") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _text(path: Path, metric: str) -> pd.DataFrame:
    is_workbook = path.suffix.lower() in workbook.SUFFIXES
    table = workbook.read_sheet(path, None) if is_workbook else read_rows(path)
    rows = [[cell.strip() for cell in row] for row in table.cells]
    wanted = {metric.casefold(), "loss"}
    top = next((i for i, row in enumerate(rows) if wanted & set(map(str.casefold, row))), None)
    if top is None:
        widest = max([[], *rows], key=len)
        raise _no_metric(str(path), metric, widest)
    header, body = rows[top], rows[top + 1 :]
    width = max(i for i, name in enumerate(header) if name) + 1
    for row, line in zip(body, table.lines[top + 1 :], strict=True):
        if len(row) < width or any(row[len(header) :]):
            raise InputError(
                f"{path}, line {line}: the row has {len(row)} cells, and the header {width}. "
                "Complete or remove the row, or start it with #."
            )
    body = [row[:width] for row in body if any(cell.lower() not in MISSING for cell in row)]
    cells = np.array(body, object).reshape(-1, width)
    decimal = decimal_mark(cells.ravel()) if body else "."

    @cache  # With a row per epoch, most cells are repeats.
    def parsed(cell: str) -> Any:
        value = number(cell, decimal)
        return cell if value is None or math.isnan(value) else value

    return pd.DataFrame(cells, columns=header[:width], dtype=object).map(parsed)


def _from_table(name: str, frame: pd.DataFrame, metric: str, mode: str) -> PastSearch:
    """A row per trial, or per trial and epoch. Without the metric, a column `loss` will do."""
    frame = frame.rename(columns=str)
    if twice := [each for each in frame.columns[frame.columns.duplicated()] if each]:
        raise InputError(f"The history {name} has two columns called {twice[0]!r}. Rename one.")
    frame = frame.rename(columns=respellings(frame.columns, [metric, "loss", _EPOCH, "trial_id"]))
    if metric not in frame:
        if "loss" not in frame:
            raise _no_metric(name, metric, frame.columns)
        metric, mode = "loss", "min"
    if frame.empty:
        raise InputError(f"The history {name} has no rows. Give one row per trial.")
    marked = [column for column in frame if column.lower().startswith(_CONFIG)]
    columns = marked or [column for column in frame if column not in (metric, "")]
    configs: dict[Any, Mapping[str, Any]] = {}
    losses: dict[Any, dict[int, float]] = {}
    for index, row in enumerate(frame.loc[:, frame.columns != ""].to_dict("records")):
        config = {column[len(_CONFIG) if marked else 0 :]: row[column] for column in columns}
        trial = row.get("trial_id", index) if _EPOCH in row else index
        configs[trial], cell = config, row[metric]
        if isinstance(cell, str) and cell.startswith("["):
            cell = re.findall(r"[^\s,\[\]]+", cell)
        listed = isinstance(cell, list | tuple | np.ndarray)
        by_epoch = enumerate(cell, 1) if listed else [(_epoch(name, row), cell)]
        losses.setdefault(trial, {}).update((at, _loss(name, each, mode)) for at, each in by_epoch)
    return PastSearch(
        name, list(configs.values()), list(map(_curve, losses.values())), bool(marked)
    )


def _epoch(name: str, result: Mapping[str, Any]) -> int:
    epoch = _number(name, result.get(_EPOCH, 1))
    if epoch > _MOST_EPOCHS:
        raise InputError(f"The history {name} has {_EPOCH}={epoch:g}. Count epochs, not steps.")
    return int(epoch) if epoch >= 1 else 1


def _loss(name: str, value: Any, mode: str) -> float:
    return as_loss(_number(name, value), mode)


def _number(name: str, value: Any) -> float:
    parsed = value if isinstance(value, float) else number(str(value))
    if parsed is None:
        raise InputError(f"The history {name} has the result {value!r:.40}. Give a plain number.")
    return parsed


def _curve(losses: Mapping[int, float]) -> list[float]:
    """An epoch that was not logged takes the next one's loss."""
    curve: list[float] = []
    for epoch in sorted(losses):
        curve += [losses[epoch]] * (epoch - len(curve))
    return curve or [math.inf]


def _no_metric(name: str, metric: str, found: Iterable[str]) -> InputError:
    return InputError(
        f"The history {name} has no {metric!r}. It has: {', '.join(found) or 'nothing':.200}."
    )

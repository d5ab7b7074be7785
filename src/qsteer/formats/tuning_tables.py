"""Recorded learning curves: a folder per suite, with its space.json and a Parquet file per task."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.parquet import read_parquet


class Bounds(BaseModel):
    """Both ends are included."""

    type: Literal["float", "int"]
    low: FiniteFloat
    high: FiniteFloat
    log: bool = False


class Values(BaseModel):
    type: Literal["ordinal", "category"]
    values: list[bool | int | float | str] = Field(min_length=1)


SpaceFile = dict[str, Annotated[Bounds | Values, Field(discriminator="type")]]


@dataclass(frozen=True)
class TuningTable:
    """`curves` is (configurations, epochs) of losses, NaN where training diverged."""

    configs: pd.DataFrame
    curves: FloatArray


def find_suites(folder: Path) -> dict[str, Path]:
    """The suites in `folder`, which may itself be one."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the suites.")
    places = [folder] if task_files(folder) else sorted(filter(Path.is_dir, folder.iterdir()))
    if suites := {place.resolve().name: place for place in places if task_files(place)}:
        return suites
    raise InputError(
        f"{folder} holds no tuning tables. A suite is a folder with a space.json and TASK.parquet."
    )


def task_files(suite: Path) -> dict[str, Path]:
    files = [path for path in suite.glob("*.parquet") if not path.name.startswith(".")]
    return {path.stem: path for path in sorted(files)}


def read_space(suite: Path) -> SpaceFile:
    path = suite / "space.json"
    try:
        space = TypeAdapter(SpaceFile).validate_python(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Every suite needs one.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the top"
        raise InputError(f"{path}, at {place}: {problem['msg']}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if not space:
        raise InputError(f"{path} names no hyperparameter. Describe each column that varies.")
    for name, each in space.items():
        if isinstance(each, Bounds) and (each.low > each.high or (each.log and each.low <= 0)):
            raise InputError(f"{path}: {name} needs low <= high, and low > 0 on a log scale.")
    return space


def read_task(path: Path, space: SpaceFile) -> TuningTable:
    frame = read_parquet(path)
    if missing := [name for name in (*space, "loss") if name not in frame]:
        raise InputError(
            f"{path} has no column {missing[0]!r}. It needs loss, and those in its space.json."
        )
    if frame.empty:
        raise InputError(f"{path} has no rows. Give one row per configuration.")
    configs = frame[list(space)].reset_index(drop=True)
    if (again := np.flatnonzero(configs.duplicated())).size:
        raise InputError(
            f"{path}, row {again[0] + 1}: this configuration is already in the table. "
            "Average the curves of its repeats."
        )
    return TuningTable(configs, _curves(path, frame["loss"].tolist()))


def _curves(path: Path, cells: list[Any]) -> FloatArray:
    lengths = [len(cell) if isinstance(cell, np.ndarray) else 1 for cell in cells]
    if min(lengths) < max(*lengths, 1):
        raise InputError(
            f"{path}, row {np.argmin(lengths) + 1}: loss has {min(lengths)} values, and the "
            f"longest has {max(lengths)}. Give every epoch's loss, and NaN after divergence."
        )
    try:
        curves = np.array(cells, float).reshape(len(cells), -1)
    except (TypeError, ValueError):
        raise InputError(f"{path}: loss is not numeric. Give a list of numbers per row.") from None
    if not np.isfinite(curves[:, -1]).any():
        raise InputError(f"{path}: every final loss is NaN, so there is nothing to find.")
    return curves

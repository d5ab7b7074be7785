"""Finds an experiment by name, and runs it or reports on it."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from qsteer.cache import digest
from qsteer.errors import InputError
from qsteer.formats.locations import Location, S3Path, location
from qsteer.platform.comparison import compare
from qsteer.platform.experiment import Experiment, RunSettings, read_results
from qsteer.platform.report import is_report, write_report
from qsteer.platform.run_folder import FREE_TO_CHANGE, RunFolder
from qsteer.settings import overridden
from qsteer.tune_configs.catalogue import read_preset

PathLike = str | os.PathLike[str] | S3Path


@dataclass(frozen=True)
class Run:
    path: Location  # a Path, unless the run is in S3
    results: pd.DataFrame
    summary: dict[str, Any]


def run(
    name: PathLike,
    /,
    out: PathLike | None = None,
    address: str | None = None,
    dashboard: bool = False,
    **overrides: Any,
) -> Run:
    """Runs a preset or a TOML file, with any settings overridden, and writes its folder.

    Running again with the same `out` resumes. The default is runs/NAME, followed by a code for the
    overrides if there are any; it may be s3://BUCKET/PREFIX. `address` joins a Ray cluster in
    place of an embedded Ray.
    """
    return launch(
        str(name) if isinstance(name, S3Path) else os.fspath(name),
        overrides,
        out,
        address,
        dashboard,
    )


def launch(
    name: str,
    overrides: Mapping[str, Any],
    out: PathLike | None,
    address: str | None,
    dashboard: bool,
) -> Run:
    experiment, settings = resolve(name, overrides)
    if out is None:
        given = {key: value for key, value in overrides.items() if key not in FREE_TO_CHANGE}
        code = digest(settings.model_dump(exclude=set(FREE_TO_CHANGE)))[:6]
        plain = not given and not name.lower().endswith(".toml")
        out = Path("runs", name if plain else f"{Path(name).stem}-{code}")
    folder = RunFolder(location(out))
    experiment.execute(settings, folder, address, dashboard)
    summary = json.loads((folder / "summary.json").read_bytes())
    return Run(folder.path, read_results(folder), summary)


def resolve(
    name: str | Location, overrides: Mapping[str, Any]
) -> tuple[Experiment[Any], RunSettings]:
    """The experiment of a preset or TOML file, and its checked settings."""
    values = read_preset(name)
    # The values that a file leaves out are those of the preset that it names.
    preset = read_preset(values.pop("experiment"))
    module = import_module(f"qsteer.experiments.{preset.pop('experiment').replace('-', '_')}")
    experiment: Experiment[Any] = module.EXPERIMENT
    return experiment, experiment.settings.checked(
        overridden(overridden(preset, values), overrides)
    )


def rebuild_report(paths: Sequence[str], comparison: Path) -> Location:
    """Writes each run's report again and, for several runs, a `comparison`. Returns the page."""
    folders = [RunFolder(location(path)) for path in paths]
    if len(folders) > 1 and comparison.exists() and not is_report(comparison):
        raise InputError(f"{comparison} exists and is no qsteer report. Choose another --out.")
    for folder in folders:
        folder.record()
        experiment, settings = resolve(folder / "config.toml", {})
        experiment.write_report(settings, folder)
    if len(folders) == 1:
        return folders[0] / "report.html"
    write_report(compare(folders), comparison)
    return comparison

"""Finds presets: the built-in ones by name, and users' own by path."""

from pathlib import Path
from typing import Any

from qsteer.errors import InputError, unknown
from qsteer.formats.locations import Location, location
from qsteer.platform.toml_values import read_toml

PRESETS = {
    path.stem: path
    for path in sorted(
        Path(__file__).with_name("presets").glob("*.toml"), key=lambda path: path.stem
    )
}


def describe_presets() -> dict[str, str]:
    return {name: read_toml(path)["description"] for name, path in PRESETS.items()}


def read_preset(name: str | Location) -> dict[str, Any]:
    """The values of a preset or a TOML file. Its `experiment` key names what it runs."""
    if isinstance(name, str) and name not in PRESETS and not name.lower().endswith(".toml"):
        raise unknown("experiment", name, PRESETS)
    values = read_toml(_file(name))
    values.pop("description", None)
    if not isinstance(values.get("experiment"), str):
        raise InputError(f'{name} does not say what to run. Add a line like: experiment = "dqmp"')
    if values["experiment"] not in PRESETS:
        raise unknown("experiment", values["experiment"], PRESETS)
    return values


def _file(name: str | Location) -> Location:
    if not isinstance(name, str):
        return name
    return PRESETS.get(name) or (location(name) if "://" in name else Path(name))

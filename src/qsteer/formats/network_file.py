"""A network on disk: one safetensors file with a JSON header. Reading the header needs no torch."""

import json
from collections.abc import Mapping
from typing import Any

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.array_file import is_whole, read_metadata, write_arrays
from qsteer.formats.locations import Location
from qsteer.formats.versions import check_version

FORMAT_VERSION = 1


def write_network(path: Location, arrays: dict[str, FloatArray], header: Mapping[str, Any]) -> None:
    write_arrays(path, arrays, {"qsteer": json.dumps({"format_version": FORMAT_VERSION, **header})})


def read_header(path: Location) -> dict[str, Any]:
    header: dict[str, Any] = json.loads(read_metadata(path)["qsteer"])
    check_version(path, header["format_version"], FORMAT_VERSION)
    return header


def read_history(path: Location) -> list[dict[str, float]]:
    """A row for each finished epoch; none where the file is missing or cut short."""
    return list(read_header(path)["history"]) if is_whole(path) else []


def present(path: Location, maker: str) -> Location:
    """The `path` of a stored model that must be there, in the folder of the run `maker`."""
    if not is_whole(path):
        raise InputError(f"{path} is missing or cut short. Give the --out folder of {maker}.")
    return path

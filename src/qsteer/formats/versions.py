"""Refuses files that a later release wrote."""

from pathlib import Path

from qsteer.errors import InputError


def check_version(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this qsteer reads up to {newest}. "
            "Upgrade qsteer."
        )

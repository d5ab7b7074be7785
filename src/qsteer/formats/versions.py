"""Refuses files that a later release wrote."""

from qsteer.errors import InputError
from qsteer.formats.locations import Location


def check_version(path: Location, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this qsteer reads up to {newest}. "
            "Upgrade qsteer."
        )

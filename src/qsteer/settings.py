"""Settings: frozen, typed, and checked once, where they come in."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)

from qsteer.errors import InputError, unknown


class Settings(BaseModel):
    """Each field's docstring is its line of help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """The settings with these values, or an `InputError` about the first that is wrong."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
        # A union adds the name of the type that it tried to the location.
        key = ".".join(
            part
            for part in problem["loc"]
            if isinstance(part, str) and not re.match(r"constrained-|.*\[", part)
        )
        cause = problem.get("ctx", {}).get("error")
        if isinstance(cause, InputError):
            raise InputError(f"In {key}: {cause}" if key else str(cause))
        if problem["type"] == "missing":
            raise InputError(f"The setting {key} is missing.")
        raise InputError(f"The setting {key} cannot be {problem['input']!r:.80}: {problem['msg']}.")

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, values: Any) -> Any:
        for name in values if isinstance(values, Mapping) else ():
            if name not in cls.model_fields:
                raise unknown("setting", name, [key for key, _ in cls.help_lines()])
        return values

    @classmethod
    def help_lines(cls, prefix: str = "") -> Iterator[tuple[str, str]]:
        """The dotted key and the description of every setting."""
        for name, field in cls.model_fields.items():
            kind = field.annotation
            if isinstance(kind, type) and issubclass(kind, Settings):
                yield from kind.help_lines(f"{prefix}{name}.")
            else:
                yield prefix + name, " ".join((field.description or "").split())


def _absolute(path: str) -> str:
    """So that the run's config.toml works from any folder."""
    return path and str(Path(path).expanduser().absolute())


File = Annotated[str, AfterValidator(_absolute)]


def choices(kind: str, known: Collection[str] | None = None) -> BeforeValidator:
    """For a setting that lists some of the `known` names. One bare name is a list of one."""

    def checked(value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        if not isinstance(names, list | tuple) or not names:
            raise InputError(f"Name at least one {kind}.")
        for name in names:
            if known is not None and str(name) not in known:
                raise unknown(kind, str(name), known)
        return tuple(dict.fromkeys(map(str, names)))

    return BeforeValidator(checked)


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with the overrides, whose keys may be dotted. Tables merge key by key."""
    merged = dict(values)
    for dotted, value in overrides.items():
        key, dot, rest = str(dotted).partition(".")
        value = {rest: value} if dot else value
        if isinstance(value, Mapping):
            old = merged.get(key)
            value = overridden(old if isinstance(old, Mapping) else {}, value)
        merged[key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return merged

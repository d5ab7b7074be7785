"""Settings as plain values: read from TOML or the command line, and compared."""

import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from qsteer.errors import InputError
from qsteer.formats.locations import Location


def read_toml(path: Location) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def parse_overrides(words: Iterable[str]) -> dict[str, Any]:
    """`key=value` words as a mapping. A value is TOML, and a bare word is a string."""
    overrides = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{word!r} is not a setting. Write it as key=value, with no spaces.")
        overrides[key.strip()] = _value(text.strip())
    return overrides


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        # A shell takes the quotes out of ["a","b"].
        if text.startswith("[") and text.endswith("]") and "[" not in text[1:]:
            return [_value(item.strip()) for item in text[1:-1].split(",")]
        return text


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def differing_keys(*settings: Mapping[str, Any]) -> list[str]:
    flat = [flattened(values) for values in settings]
    keys = dict.fromkeys(key for values in flat for key in values)
    return [key for key in keys if any(values.get(key) != flat[0].get(key) for values in flat)]

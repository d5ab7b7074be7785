"""Settings as plain values: read from TOML or the command line, and compared."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from qsteer.errors import InputError
from qsteer.formats.locations import Location

_BACKSLASH = "Write a path with / or in single quotes: between double ones, \\ starts an escape."
# What people type that TOML does not take, and the cure. The first that fits the line is given.
_SLIPS = {
    "[“”„‘’«»]": "Replace the curly quotes with straight ones.",
    r"[^\S \t]|[\u200b\ufeff]": "Type its spaces again: one is a no-break or other special space.",
    r'"[^"]*\\': _BACKSLASH,
    r"=\s*[+-]?\d+,\d+\s*(#|$)": "Write a decimal point, or a list in [ ].",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"""=\s*(?!true|false)[^\s"'\[{\d+#-]""": "Put text in quotes, and a digit before a point.",
    r"^[^=\[]*$": "Write key = value, and start a remark with #.",
}
# Valid TOML, in which "C:\temp" or "data\new.csv" holds a tab or a line break.
_GARBLED_PATH = re.compile(
    r"""^[\w. ]+=\s*"([A-Za-z]:\\[btnfr]|[^"\\]*[\w.]\\[btnfr][^"\s]*\.[A-Za-z]\w{1,7}")"""
)


def read_toml(path: Location) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    lines = text.split("\n")
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_advice(error, lines)}") from None
    for number, line in enumerate(lines, 1):
        if _GARBLED_PATH.match(line):
            raise InputError(f"{path}, line {number}, has {line.strip():.80}. {_BACKSLASH}")
    return values


def _advice(error: tomllib.TOMLDecodeError, lines: list[str]) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = lines[int(place[1]) - 1 if place else -1]
    cures = (cure for slip, cure in _SLIPS.items() if re.search(slip, line))
    return f" The line is {line[:80]!r}. {next(cures, 'Correct it.')}" if line else ""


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

"""The numbers that a table's cells hold."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray

MISSING = frozenset(
    ["", "-", "--", "–", "—", ".", "?", "nan", "na", "n/a", "n.a.", "<na>", "null", "none"]
) | {"#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!"}
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)")
_GROUPED = re.compile(r"\s*[+−-]?[1-9]\d{0,2},\d{3}\s*")


def number(cell: str, decimal: str = ".") -> float | None:
    """The cell's value: NaN if it is missing, None if it is text."""
    cell = cell.strip().lower()
    if cell in MISSING:
        return math.nan
    cell = _plain(cell, decimal)
    return float(cell) if _NUMBER.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    value = number(cell, "," if "," in cell else ".")
    return value is not None and not math.isnan(value) and not cell.endswith(",")


def last_digit(cell: str) -> float:
    """What one unit in the last written digit of a finite number is worth."""
    digits, _, power = _plain(cell.strip().lower(), "," if "," in cell else ".").partition("e")
    return float(10.0 ** min(float(power or 0) - len(digits.partition(".")[2]), 300))


def is_text(cell: str) -> bool:
    return number(cell, "," if "," in cell else ".") is None


def numbers(cells: Sequence[str], decimal: str) -> tuple[FloatArray, BoolArray]:
    """The cells' values, NaN where there is none, and which cells are text."""
    joined = "\0".join(cells)
    if "_" not in joined:  # Python would read the label 1_2 as twelve.
        with suppress(ValueError):
            plain = cells if (same := _plain(joined, decimal)) == joined else same.split("\0")
            plain = [cell or "nan" for cell in plain] if "" in plain else plain
            return np.fromiter(map(float, plain), float, len(cells)), np.zeros(len(cells), bool)
    distinct, which = numbered(cells)
    values = [number(cell, decimal) for cell in distinct]
    return np.array(values, float)[which], np.array([value is None for value in values])[which]


def numbered(cells: Sequence[str]) -> tuple[list[str], IntArray]:
    """The distinct cells in order of appearance, and which of them each cell is."""
    places = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
    return list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))


def decimal_mark(cells: np.ndarray) -> str:
    """A comma if most fractions in the flat `cells` have one, and not all could be thousands."""
    sample = "".join(filter(is_number, cells[np.linspace(0, cells.size - 1, 1000, dtype=int)]))
    if sample.count(".") > sample.count(","):
        return "."
    sure = any("," in cell and is_number(cell) and not _GROUPED.fullmatch(cell) for cell in cells)
    return "," if sure else "."


def _plain(text: str, decimal: str) -> str:
    if decimal == ",":  # Beside decimal commas a point may group thousands, so it must not parse.
        text = text.replace(".", "?").replace(",", ".")
    return text.replace("−", "-").replace("–", "-")

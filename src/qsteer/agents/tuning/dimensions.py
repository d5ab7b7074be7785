"""One hyperparameter, and its values as positions between 0 and 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from qsteer.arrays import FloatArray

# Values that went through a file or a float32 may lie this share outside their range.
_ROUNDING = 1e-6


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, both included; only multiples of `step` unless it is 0."""

    low: float
    high: float
    log: bool = False
    step: float = 0
    whole: bool = False

    @property
    def count(self) -> float:
        if self.step or self.low == self.high:
            return round((self.high - self.low) / (self.step or 1)) + 1
        return math.inf

    def _scale(self) -> tuple[float, float]:
        """Where position 0 lies and how far it is to 1. The end values get a whole step each."""
        low, high = self.low - self.step / 2, self.high + self.step / 2
        if self.log:
            low, high = math.log(low), math.log(high)
        return low, (high - low) or 1.0

    def _numbers(self, positions: Any) -> Any:
        origin, width = self._scale()
        numbers = np.exp(origin + width * positions) if self.log else origin + width * positions
        if self.step:
            numbers = np.round(numbers / self.step) * self.step
        return np.minimum(np.maximum(numbers, self.low), self.high)

    def _positions(self, numbers: Any) -> Any:
        origin, width = self._scale()
        return ((np.log(numbers) if self.log else numbers) - origin) / width

    def value(self, position: float) -> Any:
        number = float(self._numbers(position))
        return round(number) if self.whole else float(f"{number:.15g}") if self.step else number

    def position(self, value: Any) -> float:
        """NaN for a value outside the range."""
        low, high = self.low - _ROUNDING * abs(self.low), self.high + _ROUNDING * abs(self.high)
        if not (is_number(value) and low <= value <= high):
            return math.nan
        return min(max(float(self._positions(value)), 0.0), 1.0)

    def snapped(self, positions: FloatArray) -> FloatArray:
        """The positions of the nearest allowed values."""
        return positions if math.isinf(self.count) else self._positions(self._numbers(positions))

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class Bell:
    """Normally distributed numbers. A position is a quantile."""

    mean: float
    deviation: float
    step: float = 0
    count = math.inf

    def _numbers(self, positions: Any) -> Any:
        numbers = self.mean + self.deviation * ndtri(np.clip(positions, 1e-4, 1 - 1e-4))
        return np.round(numbers / self.step) * self.step if self.step else numbers

    def value(self, position: float) -> Any:
        return float(self._numbers(position))

    def position(self, value: Any) -> float:
        return float(ndtr((value - self.mean) / self.deviation)) if is_number(value) else math.nan

    def snapped(self, positions: FloatArray) -> FloatArray:
        return ndtr((self._numbers(positions) - self.mean) / self.deviation)

    def __str__(self) -> str:
        return "any number"


class Choice:
    """One of several values. Numbers are put in order, so that neighbours count as alike."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.ordered = all(map(is_number, values))
        self.values = sorted(set(values)) if self.ordered else list(values)
        self.count = len(self.values)

    def index(self, positions: Any) -> Any:
        return np.minimum(np.floor(positions * self.count), self.count - 1)

    def value(self, position: float) -> Any:
        return self.values[int(self.index(position))]

    def position(self, value: Any) -> float:
        """NaN for a value that is none of them. Files turn tuples into lists, and much to text."""
        for same in (_equal, _alike):
            for index, option in enumerate(self.values):
                if same(option, value):
                    return (index + 0.5) / self.count
        return math.nan

    def snapped(self, positions: FloatArray) -> FloatArray:
        return (self.index(positions) + 0.5) / self.count

    def __str__(self) -> str:
        return f"{self.values!r:.80}"


def _equal(option: Any, value: Any) -> bool:
    return type(option) is type(value) and bool(option == value)


def _alike(option: Any, value: Any) -> bool:
    if is_number(option) and is_number(value):
        return math.isclose(option, value, rel_tol=_ROUNDING)
    return _spelling(option) == _spelling(value)


def _spelling(value: Any) -> str:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if str(value) in ("", "nan"):  # how tables hold None
        return "none"
    text = f"{value:g}" if is_number(value) else str(value)
    return text.lower().translate(str.maketrans("()", "[]", " "))


Dimension = Range | Bell | Choice


def levels(dimension: Dimension, count: int) -> FloatArray:
    """The positions of up to `count` values, evenly spaced on the dimension's own scale.

    A choice between things that have no order keeps them all.
    """
    unordered = isinstance(dimension, Choice) and not dimension.ordered
    if unordered or dimension.count <= count:
        count = int(dimension.count)
        if isinstance(dimension, Range):
            values = dimension.low + dimension.step * np.arange(count)
            return np.array([dimension.position(value) for value in values])
    return np.unique(dimension.snapped((np.arange(count) + 0.5) / count))

"""Keeps a long fit's finished chunks, so that the same fit resumes after a kill."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qsteer.cache import digest
from qsteer.fitting.estimates import Estimates
from qsteer.fitting.problem import Problem
from qsteer.formats.array_file import is_whole, read_arrays, write_arrays
from qsteer.formats.locations import Location
from qsteer.formats.mapped import in_blocks, release

# A kill loses at most so much work, and a fit that ends sooner writes nothing.
SECONDS_BETWEEN_SAVES = 5.0
_BYTES_PER_FILE = 2**23


class Checkpoints:
    """Chunks in `folder` count only if their curves, model and `settings` were the same."""

    def __init__(self, folder: Location, problem: Problem, settings: Sequence[object]) -> None:
        self._folder, self._problem, self._settings = folder, problem, settings
        self._waiting: dict[int, Estimates] = {}  # views of the fit's results
        self._saved_at = time.monotonic()

    @cached_property
    def _key(self) -> str:
        from importlib.metadata import version

        problem, data = self._problem, hashlib.sha256()
        given = (problem.y, problem.sigma, problem.low, problem.high, problem.start, *problem.x)
        # Two Python functions can share a name, so the model counts by its values too.
        for array in (*(each for each in given if each is not None), problem.tried_values()[1]):
            data.update(repr((array.shape, array.dtype)).encode())
            for _, block in in_blocks(array):
                data.update(np.ascontiguousarray(block).data)
        model = problem.model.name, problem.model.parameters, problem.model.formula
        return digest(data.digest(), model, version("qsteer"), *self._settings)

    def finished(self) -> Iterator[tuple[int, Estimates]]:
        """Each stored chunk, with its first row."""
        for path in self._folder.glob("*.safetensors"):
            if path.name.startswith(self._key) and is_whole(path):
                arrays = read_arrays(path)
                for first in {name.partition(".")[0] for name in arrays}:
                    fields = (arrays[f"{first}.{name}"] for name in Estimates._fields)
                    yield int(first), Estimates._make(fields)

    def add(self, first: int, estimates: Estimates) -> None:
        self._waiting[first] = estimates
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        while self._waiting:
            arrays: dict[str, Any] = {}
            while self._waiting and sum(each.nbytes for each in arrays.values()) < _BYTES_PER_FILE:
                first, estimates = self._waiting.popitem()
                arrays |= {f"{first}.{name}": each for name, each in estimates._asdict().items()}
            write_arrays(self._folder / f"{self._key}-{first}.safetensors", arrays)
            for array in estimates:
                release(array)
        self._saved_at = time.monotonic()

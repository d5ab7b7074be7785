"""A fixed list of the configurations that a search may try."""

from typing import Any, Self

import numpy as np
import pandas as pd

from qsteer.agents.tuning.arguments import listed_configs
from qsteer.agents.tuning.space import Space
from qsteer.arrays import BoolArray, FloatArray
from qsteer.errors import InputError


class Candidates:
    """`frame` has a row per configuration and a column per hyperparameter."""

    def __init__(self, space: Space, frame: pd.DataFrame, source: str = "candidates") -> None:
        columns = []
        for name, each in space.dimensions.items():
            if name not in frame:
                raise InputError(f"{source} must give a value for {name}.")
            column = frame[name]
            keys = column.map(repr) if column.dtype == object else column  # A list has no hash.
            codes = pd.factorize(keys, use_na_sentinel=False)[0]
            values = column.iloc[np.unique(codes, return_index=True)[1]]
            positions = np.array([each.position(value) for value in values.tolist()])
            if (outside := np.flatnonzero(np.isnan(positions))).size:
                raise InputError(
                    f"{source} has {name}={values.tolist()[outside[0]]!r:.40}, and the space "
                    f"allows {each}. Change one of them."
                )
            columns.append(positions[codes])
        self._columns = {name: frame[name].tolist() for name in space.dimensions}
        self._space = space
        self.points = np.column_stack(columns)
        self.features = space.features(self.points)
        self._lengths = (self.features**2).sum(axis=1)

    @classmethod
    def of(cls, space: Space, configs: Any) -> Self | None:
        """From a list of dicts, nested or flat, in which repeats count once."""
        if configs is None or isinstance(configs, cls):
            return configs
        flat = map(space.flat, listed_configs("candidates", configs))
        distinct = {repr([each.get(name) for name in space.dimensions]): each for each in flat}
        return cls(space, pd.DataFrame(list(distinct.values()), dtype=object))

    def __len__(self) -> int:
        return len(self.points)

    def values(self, row: int) -> dict[str, Any]:
        return {name: column[row] for name, column in self._columns.items()}

    def nearest(self, point: FloatArray, allowed: BoolArray) -> int:
        distances = self._lengths - 2 * self.features @ self._space.features(point[None])[0]
        return int(np.argmin(np.where(allowed, distances, np.inf)))

"""A Q-network as one flat vector of weights, which NumPy evaluates and the learner updates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from qsteer.arrays import BoolArray, FloatArray
from qsteer.formats.array_file import read_arrays
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header, write_network


@dataclass(frozen=True, eq=False)
class QNetwork:
    """Dense layers of these `sizes`, input first, with a ReLU between them.

    `weights` holds each layer's matrix (outputs, inputs) and then its bias. A dueling network has
    one more output than actions: the state's value.
    """

    sizes: tuple[int, ...]
    weights: FloatArray
    dueling: bool = False

    @cached_property
    def layers(self) -> list[tuple[FloatArray, FloatArray]]:
        """Each layer's matrix and bias, as views of `weights`."""
        layers, rest = [], self.weights
        for inputs, outputs in pairwise(self.sizes):
            matrix, bias, rest = np.split(rest, [outputs * inputs, outputs * (inputs + 1)])
            layers.append((matrix.reshape(outputs, inputs), bias))
        return layers

    def values(self, observations: FloatArray, mask: BoolArray | None = None) -> FloatArray:
        """Q (..., actions) of observations (..., inputs); −∞ where `mask` forbids the action."""
        *hidden, (last, last_bias) = self.layers
        for matrix, bias in hidden:
            observations = np.maximum(observations @ matrix.T + bias, 0)
        q = observations @ last.T + last_bias
        if self.dueling:
            q = q[..., :-1] - q[..., :-1].mean(axis=-1, keepdims=True) + q[..., -1:]
        return q if mask is None else np.where(mask, q, -np.inf)

    def save(self, path: Location, header: Mapping[str, Any] | None = None) -> None:
        shape = {"sizes": self.sizes, "dueling": self.dueling}
        write_network(path, {"weights": self.weights}, {**(header or {}), **shape})

    @classmethod
    def load(cls, path: Location) -> Self:
        header = read_header(path)
        return cls(tuple(header["sizes"]), read_arrays(path)["weights"], header["dueling"])

"""Where the curves of an image lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from qsteer.arrays import BoolArray


@dataclass(frozen=True)
class Voxels:
    """The curves are the voxels that are `inside`, in the order in which the file stores them.

    Attributes:
        inside: A flat mask, or None for every voxel.
        header: The NIfTI header, if the image has one.
    """

    shape: tuple[int, ...]
    order: Literal["C", "F"]
    inside: BoolArray | None = None
    header: Any = None

    @cached_property
    def count(self) -> int:
        return math.prod(self.shape) if self.inside is None else int(self.inside.sum())

    def pick(self, image: np.ndarray) -> np.ndarray:
        """The values (n, ...) of an image (*shape, ...). Without a mask they are not copied."""
        flat = image.reshape(-1, *image.shape[len(self.shape) :], order=self.order)
        return flat if self.inside is None else flat[self.inside]

    def image(self, values: np.ndarray, outside: float = math.nan) -> np.ndarray:
        """The map of one value for each curve, as floats."""
        flat = values.astype(np.result_type(values, np.float32), copy=False)
        if self.inside is not None:
            flat = np.full(len(self.inside), outside, flat.dtype)
            flat[self.inside] = values
        return flat.reshape(self.shape, order=self.order)


class VoxelNames(Sequence[str]):
    """Each curve's index in the image, spelled out only when it is asked for."""

    def __init__(self, voxels: Voxels) -> None:
        self._voxels = voxels

    def __len__(self) -> int:
        return self._voxels.count

    def __getitem__(self, curve: Any) -> Any:
        voxels = self._voxels
        flat = range(len(self))[curve] if voxels.inside is None else self._inside[curve]
        index = ", ".join(map(str, np.unravel_index(flat, voxels.shape, voxels.order)))
        return f"voxel ({index})" if len(voxels.shape) > 1 else f"curve {index}"

    def places(self, curves: slice) -> np.ndarray:
        """Their flat indices in the image."""
        if self._voxels.inside is None:
            return np.arange(*curves.indices(len(self)))
        return self._inside[curves]

    @cached_property
    def _inside(self) -> np.ndarray:
        return np.flatnonzero(self._voxels.inside)  # type: ignore[arg-type]

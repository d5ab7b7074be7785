"""The new configurations from which the steer search chooses."""

from collections.abc import Collection

import numpy as np

from qsteer.agents.tuning.space import Space
from qsteer.arrays import FloatArray, IntArray

_DRAWS = 500
# A new configuration keeps up to this distance from the others, or it would teach little.
_RADIUS = 0.15


def drawn(space: Space, parents: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Points anywhere in the space. If there are `parents`, half of them lie near one."""
    points: FloatArray = rng.random((2 * _DRAWS, len(space)))
    if len(parents):
        near = parents[rng.integers(len(parents), size=_DRAWS)]
        steps = rng.normal(size=near.shape) * 10 ** rng.uniform(-2, -0.3, (_DRAWS, 1))
        moved = np.where(rng.random(near.shape) < 0.5, (near + steps).clip(0, 1), near)
        redrawn = rng.random(near.shape) < 0.7 / len(space)
        points[:_DRAWS] = np.where(redrawn, points[:_DRAWS], moved)
    return space.snapped(points)


def keys(points: FloatArray) -> list[bytes]:
    """The same for two points that differ only by rounding."""
    whole = np.round(np.nan_to_num(points, nan=-1) * 1e9).astype(np.int64)
    return [row.tobytes() for row in whole]


def novel(
    space: Space,
    points: FloatArray,
    tried_keys: Collection[bytes],
    tried_features: FloatArray,
    rng: np.random.Generator,
) -> IntArray:
    """The rows that lie apart from the trials, or else all untried ones. Features are centred."""
    untried = [key not in tried_keys for key in keys(points)]
    features = space.features(points) - 0.5
    distances = (tried_features**2).sum(axis=1) - 2 * features @ tried_features.T
    distances = distances.min(axis=1, initial=np.inf) + (features**2).sum(axis=1)
    apart = np.flatnonzero(untried & (distances > (_RADIUS * rng.random()) ** 2))
    return apart if apart.size else np.flatnonzero(untried)

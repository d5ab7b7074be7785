"""What the policies take from the training subjects."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from qsteer.agents.probe.search import Position
from qsteer.arrays import FloatArray
from qsteer.envs.chest import Chest
from qsteer.formats.grids import Grids


def chest_of(subjects: Grids) -> Chest:
    """The grid, open wherever any of the subjects was measured."""
    return Chest(subjects.x, subjects.y, np.isfinite(subjects.maps).sum(axis=0) > 0)


def filled(subjects: Grids) -> FloatArray:
    """The maps (subjects, y, x), in which a cell that was never measured copies the nearest."""
    maps = subjects.confidence.copy()
    for one in maps:
        if (holes := np.isnan(one)).any():
            nearest = distance_transform_edt(holes, return_distances=False, return_indices=True)
            one[:] = one[tuple(nearest)]
    return maps


def peak_of(values: FloatArray, chest: Chest) -> Position:
    """The position of the open cell with the highest value."""
    x, y = chest.positions[np.where(chest.open, values.ravel(), -np.inf).argmax()].tolist()
    return x, y


def best_on_average(subjects: Grids) -> Position:
    return peak_of(filled(subjects).mean(axis=0), chest_of(subjects))

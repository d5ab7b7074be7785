"""Which hyperparameters mattered in some searches."""

import numpy as np

from qsteer.agents.tuning.gaussian_process import embed
from qsteer.agents.tuning.history import Past
from qsteer.agents.tuning.prior import FINAL, Prior
from qsteer.agents.tuning.space import Space

_SETTINGS, _BACKGROUNDS = 12, 64


def importance(searches: list[Past], space: Space) -> dict[str, float]:
    """Each hyperparameter's share of the main effects, in a model fitted to all the trials.

    A main effect is the variance of the expected score along one hyperparameter, with the others
    averaged out.
    """
    rng = np.random.default_rng(0)
    model, backgrounds = Prior(searches, space, rng), rng.random((_BACKGROUNDS, len(space)))
    effects = np.zeros(len(space))
    for column in range(len(space)):
        points = np.tile(backgrounds, (_SETTINGS, 1))
        points[:, column] = np.repeat((np.arange(_SETTINGS) + 0.5) / _SETTINGS, _BACKGROUNDS)
        scores = model(embed(space.features(space.snapped(points))))[:, FINAL]
        effects[column] = scores.reshape(_SETTINGS, -1).mean(axis=1).var()
    return dict(zip(space.dimensions, (effects / (effects.sum() or 1)).tolist(), strict=True))

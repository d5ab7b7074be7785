"""Solves for the linear parameters at a trial point, before the step that led there is judged.

That straightens the valleys in which sizes trade against a shape, as variable projection does
(Golub and Pereyra, 1973).
"""

from functools import lru_cache

import numpy as np

from qsteer.arrays import IntArray
from qsteer.models.compiling import inner
from qsteer.models.lanes import LaneArray, Lanes, repeated, where
from qsteer.models.model import Model
from qsteer.solver.batch import Curves
from qsteer.solver.bounded_step import Descent, propose
from qsteer.solver.roles import roles_of

# In S0·(1 + f·exp(−x/T))/E + c, these are T, c, f, and S0 or else E.
_SHAPE, _SIZE, _SHARE, _FACTOR, _DIVISOR = range(5)


@lru_cache(256)
def kinds_of(model: Model) -> IntArray:
    """How each parameter is refitted. A Python function is spared the calls that find it out."""
    if not model.is_compiled:
        return np.full(len(model.parameters), _SHAPE)
    roles = roles_of(model)
    inside = roles.linear & (roles.y_power == 0) & roles.gain.any()
    cases = [inside, roles.linear, roles.gain & (roles.y_power > 0), roles.gain]
    return np.select(cases, [_SHARE, _SIZE, _FACTOR, _DIVISOR], _SHAPE)


@inner
def least_gain(curves: Curves, trial: LaneArray, kinds: IntArray, gram: LaneArray) -> Lanes:
    """What refitting the best single parameter would gain, which is far quicker to find."""
    gain = repeated(0.0)
    for j in range(len(kinds)):
        inside = (curves.low[j] < trial[j]) & (trial[j] < curves.high[j]) & (kinds[j] != _SHAPE)
        gain = max(gain, where(inside, gram[1 + j, 0] * gram[1 + j, 0] / gram[1 + j, 1 + j], 0.0))
    return gain


@inner
def refit(curves: Curves, descent: Descent, kinds: IntArray, aside: Descent) -> Lanes:
    """Sets `aside.trial`, from the trial's products in `aside.gram`. Returns what that gains."""
    for j in range(len(kinds)):
        aside.theta[j] = descent.trial[j]
        aside.scale[j] = where(kinds[j] == _SHAPE, 0.0, aside.gram[1 + j, 1 + j])
    promised, grown = propose(curves, aside, repeated(1e-15)), repeated(1.0)
    for j in range(len(kinds)):
        if kinds[j] == _FACTOR:
            grown = aside.trial[j] / aside.theta[j]
        elif kinds[j] == _DIVISOR:
            grown = 1.0 - aside.move[j] / aside.theta[j]
            aside.trial[j] = aside.theta[j] / grown
    for j in range(len(kinds)):
        if kinds[j] == _SHARE:  # The model is linear in its product with the common factor.
            aside.trial[j] = aside.theta[j] + aside.move[j] / grown
        # A leap could pass through infinity into another valley, which a start must not.
        old = descent.theta[j]
        promised = where(abs(aside.trial[j] - 2.1 * old) <= 1.9 * abs(old), promised, 0.0)
    return promised

"""What the sampler knows of a model before it sees a curve."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.lanes import WIDTH
from qsteer.models.model import Model
from qsteer.solver.linear_algebra import kronecker_strides
from qsteer.solver.ordering import interchangeable_terms
from qsteer.solver.roles import roles_of

_DRAWS = 8192


class Plan(NamedTuple):
    """The outer parameters are drawn first, and the inner ones then from their conditional fit."""

    order: IntArray  # the free parameters: the inner ones, then the outer
    inner: int  # how many there are
    curved: BoolArray  # (k,): the model is not linear in its unit coordinate
    rising: IntArray  # parameters of interchangeable terms, which the prior keeps in order
    freedom: float  # of the Student's t that proposes the outer ones
    peak: float  # the highest density of a standard one
    # (blocks, ·, 8): uniform numbers for the inner ones, a standard t for the outer, a uniform
    # number for the noise, and uniform ones for the outer. Together they cover their space evenly.
    draws: FloatArray


@lru_cache(32)
def plan_of(model: Model, free: bytes, logarithmic: bytes, seed: int) -> Plan:
    from scipy import special  # late, since least squares never needs SciPy

    roles, is_free = roles_of(model), np.frombuffer(free, bool)
    solved = roles.linear | roles.gain
    inner, outer = np.flatnonzero(is_free & solved), np.flatnonzero(is_free & ~solved)
    count, d = len(inner), len(outer)
    # Then the density has a whole power, and needs no logarithm.
    freedom = 4.0 + d % 2
    peak = math.gamma((freedom + d) / 2) / math.gamma(freedom / 2) / (freedom * math.pi) ** (d / 2)
    shifts = np.random.default_rng([seed, *b"posterior"]).random(count + d + 2)
    draws = (shifts + np.arange(_DRAWS)[:, None] * kronecker_strides(len(shifts))) % 1
    cover, radius = draws[:, count:-2], np.sqrt(freedom / special.chdtri(freedom, draws[:, -1:]))
    draws = np.c_[draws[:, :count], special.ndtri(cover) * radius, draws[:, -2], cover]
    blocks = draws.reshape(_DRAWS // WIDTH, WIDTH, -1).swapaxes(1, 2).copy()
    curved = ~roles.linear | np.frombuffer(logarithmic, bool)
    rising = interchangeable_terms(model)[:, -1].copy()
    return Plan(np.r_[inner, outer], count, curved, rising, freedom, peak, blocks)

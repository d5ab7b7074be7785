"""Finds out what each parameter of a model does, so that starts can be sought without bounds.

It probes the model's symmetries numerically, at made-up values, and never looks at data.
"""

import itertools
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.models.model import Model

_PROBES, _POINTS = 8, 96
_MOST_SIGNS_TRIED = 10


class Roles(NamedTuple):
    """One entry for each parameter."""

    linear: BoolArray  # the model is linear in all of these together
    amplitude: IntArray  # for the phase φ of a·cos(… + φ), which parameter a is; else −1
    y_power: FloatArray  # multiplying each by c**y_power multiplies the model by c; or all 0
    offset: float  # a constant that y_power leaves out, as the 1 of 1 + g(x)/N
    gain: BoolArray  # it is the only nonlinear one that does so, as S0 or 1/E0 in front
    x_power: FloatArray  # (p, k): its unit holds each predictor's to this power; NaN if unknown
    position: IntArray  # the predictor that it shifts with, as a peak's centre does; else −1
    unsigned: BoolArray  # any fit with it negative has a twin with it positive
    angle: BoolArray  # adding 2π changes nothing
    radians: FloatArray  # for a frequency or period of 1, the radians per unit of x; else 0
    oscillates: bool

    def solved(self) -> BoolArray:
        """Those whose best values follow from the others' without a search."""
        return self.linear | self.gain | (self.amplitude >= 0)

    def is_sum(self) -> bool:
        """Whether the model is nothing but a sum of terms with a linear parameter in front."""
        return bool((self.y_power == self.linear).all())


class _Probe:
    """The model at made-up parameters and predictors."""

    def __init__(self, model: Model, x_scale: float, scale: float) -> None:
        rng, self.model = np.random.default_rng(0), model
        self.x = x_scale * rng.uniform(0.3, 3.0, (len(model.predictors), model.points or _POINTS))
        self.x[0].sort()
        self.theta = scale * rng.uniform(0.2, 0.9, (_PROBES, len(model.parameters)))
        rows = self.rows(self.theta)
        self.values, self.jacobian = rows[:, 0], rows[:, 1:]
        self.liveliness = float(np.mean((np.abs(rows) > 1e-100) & (np.abs(rows) < 1e100)))

    def rows(self, theta: FloatArray, x: FloatArray | None = None) -> FloatArray:
        return self.model.evaluate("jacobian", (self.x if x is None else x).reshape(1, -1), theta)

    def moved(self, columns: Any, factor: float = 1.0, shift: float = 0.0) -> FloatArray:
        theta = self.theta.copy()
        theta[:, columns] = theta[:, columns] * factor + shift
        return self.rows(theta)

    def slope(self, predictor: int, along: FloatArray | float) -> FloatArray:
        nudge = 1e-6 * np.eye(len(self.x))[predictor, :, None] * along
        ahead, behind = (self.rows(self.theta, self.x + side)[:, 0] for side in (nudge, -nudge))
        return (ahead - behind) / 2e-6


@lru_cache(256)
def _probe_of(model: Model) -> _Probe:
    """At the first scale where the model is neither undefined nor flat."""
    best = _Probe(model, 1, 1)
    for x_scale, scale in itertools.product((1, 30, 1000, 0.01), (1, 30, 1000)):
        if best.liveliness < 0.3:
            best = max(best, _Probe(model, x_scale, scale), key=lambda probe: probe.liveliness)
    return best


@lru_cache(256)
def roles_of(model: Model) -> Roles:
    with np.errstate(all="ignore"):
        probe, k = _probe_of(model), len(model.parameters)
        by_scaling = probe.jacobian * probe.theta[..., None]
        linear, y_power, offset = _scaling(probe, by_scaling)
        scaling = (y_power != 0) & ~linear
        gain = scaling & (scaling.sum() == 1) & (np.abs(y_power) == 1)
        angle = np.array(
            [_same(probe.moved(j, shift=2 * np.pi)[:, 0], probe.values) for j in range(k)]
        )
        amplitude = _amplitudes(probe, linear, angle)
        # What is solved exactly may absorb any part of a symmetry.
        solved = linear | gain | (amplitude >= 0)
        free, axes = probe.jacobian[:, solved], range(len(probe.x))
        x_power = [_symmetry(by_scaling, -probe.slope(p, probe.x), free, solved) for p in axes]
        position = np.full(k, -1)
        for p in axes:
            position[_symmetry(probe.jacobian, -probe.slope(p, 1), free, solved) == 1] = p
        radians = _radians(probe, np.flatnonzero(~solved & ~angle & (position < 0)), x_power[0])
        x_power[0] = np.where(radians != 0, -np.sign(radians), x_power[0])
        unsigned = (radians != 0) & (amplitude >= 0).any()
        for group in sign_symmetries(model):
            unsigned[[j for j in group if not solved[j]][:1]] = True
    oscillates = bool(
        re.search(r"\b(sin|cos|tan) *\(", model.formula) or (angle | (radians != 0)).any()
    )
    powers = np.array(x_power)
    return Roles(
        linear,
        amplitude,
        y_power,
        offset,
        gain,
        powers,
        position,
        unsigned,
        angle,
        abs(radians),
        oscillates,
    )


class Term(NamedTuple):
    """A part of a model that has a linear parameter in front."""

    size: BoolArray  # its linear parameters, and their phases
    shape: BoolArray  # its other parameters


@lru_cache(256)
def terms_of(model: Model) -> list[Term]:
    probe, roles = _probe_of(model), roles_of(model)
    shaping = np.zeros((len(roles.linear),) * 2, bool)
    with np.errstate(all="ignore"):
        for j in np.flatnonzero(~roles.solved()):
            moved = probe.moved(j, 1.3)[:, 1:]
            for i in np.flatnonzero(roles.linear):
                shaping[i, j] = not _same(moved[:, i], probe.jacobian[:, i])
    terms = []
    for shape in np.unique(shaping[shaping.any(axis=1)], axis=0)[::-1]:
        size = (shaping == shape).all(axis=1)
        terms.append(Term(size | (roles.amplitude >= 0) & size[roles.amplitude], shape))
    return terms


def are_alike(first: Term, second: Term, roles: Roles) -> bool:
    """Whether two separate terms have parameters with the same roles, as two peaks do."""

    def kind(term: Term) -> list[bytes]:
        powers = roles.x_power[:, term.shape] + 0.0  # without the sign of a zero
        return [a.tobytes() for a in (roles.linear[term.size], roles.position[term.shape], powers)]

    return not (first.shape & second.shape).any() and kind(first) == kind(second)


def _same(a: FloatArray, b: FloatArray) -> bool:
    size = np.abs(b[np.isfinite(b)]).max(initial=0)
    return bool(size > 0) and np.allclose(a, b, rtol=1e-6, atol=1e-8 * size, equal_nan=True)


def _scaling(probe: _Probe, by_scaling: FloatArray) -> tuple[BoolArray, FloatArray, float]:
    """The roles `linear`, `y_power` and `offset`."""
    k, ones = by_scaling.shape[1], np.ones_like(by_scaling[:, :1])
    for columns in (by_scaling, np.concatenate([by_scaling, ones], axis=1)):
        unsolved = np.zeros(columns.shape[1], bool)
        y_power = np.nan_to_num(_symmetry(columns, probe.values, ones[:, :0], unsolved))[:k]
        # Parameters inside a common factor go first: the factor can be solved for all the same.
        linear = _linear(probe, np.argsort(y_power != 0, kind="stable"))
        if not np.isin(y_power[linear], (0, 1)).all() or not y_power.any():
            continue
        if columns is by_scaling:
            return linear, y_power, 0.0
        if y_power[~linear].any():
            return linear, y_power, float(np.nanmedian(probe.values - y_power @ by_scaling))
    return _linear(probe, np.arange(k)), np.zeros(k), 0.0


def _linear(probe: _Probe, order: IntArray) -> BoolArray:
    linear = np.zeros(len(order), bool)
    for j in order:
        linear[j] = True
        moved = probe.rows(np.where(linear, probe.theta - 3 * probe.theta[::-1], probe.theta))
        linear[j] = all(
            _same(moved[:, 1 + i], probe.jacobian[:, i]) for i in np.flatnonzero(linear)
        )
    return linear


def _amplitudes(probe: _Probe, linear: BoolArray, angle: BoolArray) -> IntArray:
    """a·g(φ) is a sinusoid in φ, and so a sum of two linear terms, if g'(φ) = g(φ + π/2)."""
    amplitude = np.full(len(linear), -1)
    for j in np.flatnonzero(angle):
        turned = probe.moved(j, shift=np.pi / 2)[:, 1:] * probe.theta[..., None]
        for i in np.flatnonzero(linear):
            if i not in amplitude and _same(turned[:, i], probe.jacobian[:, j]):
                amplitude[j] = i
    return amplitude


def _symmetry(
    columns: FloatArray, target: FloatArray, free: FloatArray, solved: BoolArray
) -> FloatArray:
    """The c with Σ c_j·columns_j = target at every probe, up to `free` rows; else NaN."""
    blocks = []
    for probe in np.concatenate([free, columns[:, ~solved], target[:, None]], axis=1):
        usable = probe[:, np.isfinite(probe).all(axis=0)].T
        basis, rest = np.split(usable / np.abs(usable).max(initial=1e-300), [solved.sum()], axis=1)
        blocks.append(rest - basis @ np.linalg.lstsq(basis, rest, rcond=1e-9)[0])
    system = np.concatenate(blocks)
    system[np.abs(system) < 1e-10] = 0.0
    found = np.linalg.lstsq(system[:, :-1], system[:, -1], rcond=1e-7)[0]
    misfit = np.abs(system[:, :-1] @ found - system[:, -1])
    powers = np.zeros(len(solved))
    powers[~solved] = found.round(2) if len(misfit) and misfit.max() < 1e-5 else np.nan
    return powers


def _radians(probe: _Probe, candidates: IntArray, x_power: FloatArray) -> FloatArray:
    """Counts the swings of each derivative at a high frequency. Negative for a period."""
    radians, x = np.zeros(len(x_power)), probe.x.copy()
    if not probe.model.points:
        x = np.repeat(x[:, :1], 8192, axis=1)
    x[0] = np.linspace(probe.x[0, 0], probe.x[0, -1], x.shape[1])
    fast = x.shape[1] / 40 / np.ptp(x[0])
    for j, power in itertools.product(candidates, (-1, 1)):
        if x_power[j] == power or np.isnan(x_power[j]):
            theta = probe.theta[0].copy()
            theta[j] = fast**-power
            row = probe.rows(theta, x)[1 + j]
            swings = np.flatnonzero(row[1:] * row[:-1] < 0)
            if len(swings) > 4:
                rate = np.pi * (len(swings) - 1) / (x[0, swings[-1]] - x[0, swings[0]]) / fast
                radians[j] = radians[j] or -power * rate * (np.ptp(swings) / len(row) > 0.8)
    return radians


@lru_cache(256)
def sign_symmetries(model: Model) -> list[list[int]]:
    """Small groups of parameters whose signs can all be changed without changing the curve."""
    probe, k, groups = _probe_of(model), len(model.parameters), list[list[int]]()
    for size in range(1, 4 if k <= _MOST_SIGNS_TRIED else 2):
        for group in map(list, itertools.combinations(range(k), size)):
            fresh = not any(set(group) & set(other) for other in groups)
            if fresh and _same(probe.moved(group, -1)[:, 0], probe.values):
                groups.append(group)
    return groups

"""Posterior means by brute force, in plain NumPy, with none of qsteer's code and no adaptation.

Each model is written as coefficients times basis curves that depend on some nonlinear parameters.
Those get a dense Sobol grid. On it the coefficients are exactly Gaussian, and are drawn.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from plain_numpy import MODELS


class Case(NamedTuple):
    model: str
    x: np.ndarray
    bounds: dict
    sigma: float
    nonlinear: str
    basis: Callable  # of x and the nonlinear parameters
    # From the coefficients: the other parameters by name, and the prior's density of coefficients.
    convert: Callable


def _plain(*names):
    return lambda *coefficients: (dict(zip(names, coefficients, strict=True)), 1)


def _polar(*c):
    a, b = np.hypot(c[::2], c[1::2]), np.arctan2(c[1::2], c[::2])
    named = {f"{letter}{n + 1}": v[n] for letter, v in (("a", a), ("b", b)) for n in range(3)}
    return named, 1 / a.prod(axis=0)


def _exponentials(name, sign):
    bounds = {"a0": (1, 10), "a1": (0.2, 3), "b1": (1, 5), "a2": (1, 8), "b2": (5, 20)}

    def basis(x, b1, b2):
        return 1, sign * np.exp(-x / b1), sign * np.exp(-x / b2)

    return Case(
        name, np.linspace(2, 50, 200), bounds, 0.08, "b1 b2", basis, _plain("a0", "a1", "a2")
    )


def _kvfd(name, sigma, convert):
    bounds = {"E0": (1000, 10000), "alpha": (0.05, 0.8), "tau": (10, 100)}

    def basis(x, alpha, tau):
        return [MODELS[name](x, 1, alpha, tau)]

    return Case(name, np.linspace(0, 5, 200), bounds, sigma, "alpha tau", basis, convert)


B_VALUES = np.array([0, 5, 10, 20, 30, 50, 75, 100, 150, 250, 350, 400, 550, 700, 850, 1000.0])
CASES = {
    "fourier": Case(
        "fourier",
        np.linspace(0, 2, 200),
        {f"{p}{n}": ends for n in "123" for p, ends in (("a", (1, 20)), ("b", (0, np.pi)))},
        0.25,
        "",
        lambda x: [f(2 * np.pi * n * x) for n in (1, 2, 3) for f in (np.cos, lambda u: -np.sin(u))],
        _polar,
    ),
    "exp-decay": _exponentials("exp-decay", 1),
    "exp-rise": _exponentials("exp-rise", -1),
    "kvfd-relaxation": _kvfd("kvfd-relaxation", 0.5, _plain("E0")),
    "kvfd-creep": _kvfd("kvfd-creep", 3e-10, lambda c: ({"E0": 1 / c}, c**-2)),
    "harmonic": Case(
        "harmonic",
        np.linspace(0, 1, 200),
        {"a1": (1e5, 5e5), "a2": (0.1, 0.9), "a3": (2e4, 2e5)},
        7000,
        "a2",
        lambda x, a2: (MODELS["harmonic"](x, 1, a2, 0), MODELS["harmonic"](x, 0, a2, 1)),
        _plain("a1", "a3"),
    ),
    "ivim": Case(
        "ivim",
        B_VALUES,
        {"S0": (0.7, 1.3), "f": (0, 1), "Dp": (0.005, 0.2), "D": (0, 0.005)},
        1 / 30,
        "Dp D",
        lambda x, fast, slow: (np.exp(-x * fast), np.exp(-x * slow)),
        lambda u, v: ({"S0": u + v, "f": u / (u + v)}, 1 / np.abs(u + v)),
    ),
    "stretched": Case(
        "a*exp(-(x/T)**b)",
        np.linspace(0, 3, 16),
        {"a": (0.5, 1.5), "T": (0.5, 10), "b": (0.3, 1)},
        1 / 30,
        "T b",
        lambda x, T, b: [np.exp(-((x / T) ** b))],
        _plain("a"),
    ),
    "weak line": Case(
        "c + h/(1 + ((x - m)/w)**2)",
        np.linspace(0, 10, 32),
        {"c": (-1, 1), "h": (0.2, 2), "m": (0, 10), "w": (0.1, 2)},
        0.3,
        "m w",
        lambda x, m, w: (1, 1 / (1 + ((x - m) / w) ** 2)),
        _plain("c", "h"),
    ),
    "weak ringing": Case(
        "a*exp(-k*x)*cos(w*x)",
        np.linspace(0, 5, 24),
        {"a": (0.3, 2), "k": (0.1, 1.5), "w": (0.5, 12)},
        0.3,
        "k w",
        lambda x, k, w: [np.exp(-k * x) * np.cos(w * x)],
        _plain("a"),
    ),
}


def posterior_draws(case, curves, seed, grid=2**15, count=20_000):
    """For each curve: parameters (count, k) in the bounds' order, and weights that sum to 1."""
    rng, names = np.random.default_rng(seed), case.nonlinear.split()
    low, high = np.transpose(list(case.bounds.values()))
    shares = qmc.Sobol(len(names), rng=rng).random(grid).T if names else []
    nodes = {n: np.interp(u, [0, 1], case.bounds[n]) for n, u in zip(names, shares, strict=True)}
    basis = case.basis(case.x, *(values[:, None] for values in nodes.values()))
    basis = np.stack(np.broadcast_arrays(*basis, case.x[None])[:-1], axis=2) / case.sigma
    q, r = np.linalg.qr(basis)
    inverse, volume = np.linalg.inv(r), -np.log(np.abs(np.linalg.det(r)))
    q = q.swapaxes(1, 2).reshape(-1, len(case.x))
    for first in range(0, len(curves), 50):
        for overlap in (curves[first : first + 50] / case.sigma @ q.T).reshape(-1, *r.shape[:2]):
            evidence = volume + 0.5 * np.einsum("ij,ij->i", overlap, overlap)
            chance = np.cumsum(np.exp(evidence - evidence.max()))
            picked = np.searchsorted(chance, (np.arange(count) + rng.random()) * chance[-1] / count)
            standard = overlap[picked] + rng.standard_normal((count, r.shape[1]))
            named, density = case.convert(*np.einsum("nij,nj->in", inverse[picked], standard))
            named |= {name: values[picked] for name, values in nodes.items()}
            theta = np.stack([named[name] for name in case.bounds], axis=1)
            weight = density * ((low <= theta) & (theta <= high)).all(axis=1)
            yield theta, weight / (weight.sum() or np.nan)


def posterior_moments(case, curves, seed, **sizes):
    """The means and the standard deviations, each (n, k)."""
    draws = posterior_draws(case, curves, seed, **sizes)
    found = [(w @ theta, np.sqrt(w @ (theta - w @ theta) ** 2)) for theta, w in draws]
    return np.swapaxes(found, 0, 1)


def simulate(case, count, seed):
    """Truths (n, k) from the uniform prior, and their noisy curves."""
    from qsteer.models.model import Model

    rng = np.random.default_rng(seed)
    truth = rng.uniform(*np.transpose(list(case.bounds.values())), (count, len(case.bounds)))
    clean = Model.of(case.model).values(case.x, truth)
    return truth, clean + rng.normal(0, case.sigma, clean.shape)

"""Empirical Bayes: the mixture of Gaussians under which a batch of curves is most likely."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from qsteer.arrays import FloatArray
from qsteer.blas import one_blas_thread
from qsteer.solver.posterior.prior import UNIT_PRECISION, Prior

_ROUNDS, _STEPS = 3, 15
_CURVES_PER_GAUSSIAN, _MOST_GAUSSIANS = 60, 12
# However alike the curves are, a rare one that differs must still be believed.
_LEAST_UNIFORM, _LEAST_SPREAD = 0.03, 0.015
# Each Gaussian counts this many made-up curves of this spread, which tames it when it has few.
_MADE_UP, _MADE_UP_SPREAD = 2.0, 0.15


@one_blas_thread()
def learn_prior(
    prior: Prior, draw: Callable[[Prior], FloatArray], rng: np.random.Generator
) -> Prior:
    """Improves `prior` by expectation–maximisation.

    `draw` gives r draws (n, r, k) in unit coordinates from each curve's posterior under a prior.
    """
    for _ in range(_ROUNDS):
        draws = draw(prior)
        n, r, k = draws.shape
        points = draws.reshape(-1, k)
        # Products of pairs of coordinates make both steps one matrix product.
        lifted = np.vstack([points.T, np.ones(len(points))]).astype(np.float32, order="C")
        moments = (lifted[:, None] * lifted).reshape(-1, len(points))
        per_density = 1 / (prior.uniform + _parts(prior, moments).sum(axis=0))
        if not len(prior.peaks):
            count = min(max(n // _CURVES_PER_GAUSSIAN, 1), _MOST_GAUSSIANS)
            prior = _fitted(prior, (moments @ _clusters(points, count, rng)).T / r, n)
        for _ in range(_STEPS):
            parts = _parts(prior, moments)
            evidence = ((prior.uniform + parts.sum(axis=0)) * per_density).reshape(n, r).sum(axis=1)
            parts *= per_density / evidence.repeat(r)
            prior = _fitted(prior, (parts @ moments.T).astype(float), n)
    return prior


def _clusters(points: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Which of `count` centres, chosen as k-means++ does, is nearest to each point; one-hot."""
    distances = [np.ones(len(points))]
    for _ in range(count):
        nearest = np.min(distances, axis=0) + 1e-12
        centre = rng.choice(points, p=nearest / nearest.sum())
        distances.append(((points - centre) ** 2).sum(axis=1))
    return np.eye(count)[np.argmin(distances[1:], axis=0)]


def _parts(prior: Prior, moments: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each Gaussian's part (g, points) of the density."""
    lifted = np.concatenate([prior.roots, -prior.roots @ prior.means[..., None]], axis=2)
    forms = (lifted.swapaxes(1, 2) @ lifted).reshape(len(lifted), len(moments))
    forms[:, -1] -= 2 * np.log(prior.peaks)  # The last moment is 1.
    parts: NDArray[np.float32] = (-0.5 * forms).astype(np.float32) @ moments
    # Smaller numbers would count for nothing, and be slow.
    np.exp(np.maximum(parts, -40, out=parts), out=parts)
    return parts


def _fitted(prior: Prior, sums: FloatArray, n: int) -> Prior:
    """The mixture for each Gaussian's weighted sums of moments, out of n curves."""
    k = len(prior.logarithmic)
    sums = sums.reshape(len(sums), k + 1, k + 1)
    counts = sums[:, k, k] + 1e-9
    means = sums[:, k, :k] / counts[:, None]
    scatter = sums[:, :k, :k] - sums[:, :k, k:] * means[:, None]
    scatter += _MADE_UP * _MADE_UP_SPREAD**2 * np.eye(k)
    variances, axes = np.linalg.eigh(scatter / (counts + _MADE_UP)[:, None, None])
    covariances = axes * np.maximum(variances, _LEAST_SPREAD**2)[:, None] @ axes.swapaxes(1, 2)
    uniform = max(1 - counts.sum() / (n + _MADE_UP), _LEAST_UNIFORM)
    shares = counts / counts.sum()
    roots = np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(covariances)))
    peaks = (1 - uniform) * shares * np.linalg.det(roots) / (2 * np.pi) ** (k / 2)
    offsets = means - shares @ means
    whole = np.tensordot(shares, covariances + offsets[:, None] * offsets[..., None], 1)
    precision = np.linalg.inv(2 * whole + uniform * np.eye(k) / UNIT_PRECISION)
    return Prior(prior.logarithmic, float(uniform), peaks, means, roots, precision)

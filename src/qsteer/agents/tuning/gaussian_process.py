"""A Gaussian process over configurations, made to learn from a few dozen noisy scores."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from qsteer.arrays import FloatArray, IntArray

# Prior variances: each hyperparameter's own effect, their joint effect, and what is unexplained.
_VARIANCES = (0.8, 0.4, 0.1)
_RELEVANCE_SPREAD = 1.4  # of its logarithm
_SHARPNESS = 12.0
_SHAPES = 4
_JITTER = 1e-3


def embed(features: FloatArray) -> FloatArray:
    """(n, f, 5): each feature, and the line, bowl and two waves that make up its own effect."""
    centred = (2 * features - 1).astype(np.float32)
    shapes = [
        centred / 2,
        1.2 * centred,
        1.8 * (centred**2 - 1 / 3),
        0.35 * np.sin(4.5 * centred),
        0.25 * np.cos(4.5 * centred),
    ]
    return np.stack(shapes, axis=-1)


def inverse(covariance: FloatArray) -> FloatArray:
    lower = dpotri(dpotrf(covariance, lower=True)[0], lower=True)[0]
    return lower + np.tril(lower, -1).T


class Kernel:
    """A sum of one smooth effect per hyperparameter, plus a Gaussian bump over all of them.

    `owners` gives each feature's hyperparameter. `logs` holds the logarithms of every
    hyperparameter's relevance and of the three variances, and `expected` those of their prior.
    """

    def __init__(self, owners: IntArray) -> None:
        self._owners, self.size = owners, int(owners.max()) + 1
        self.expected = np.append(np.zeros(self.size), np.log(_VARIANCES))
        self.logs = self.expected.copy()

    @property
    def unexplained(self) -> float:
        return float(np.exp(self.logs[-1])) + _JITTER

    def _weights(self) -> tuple[FloatArray, FloatArray, float]:
        relevance = (np.exp(self.logs[self._owners]) / self.size).astype(np.float32)
        own, joint = np.exp(self.logs[-3:-1]).tolist()
        return own * relevance, np.sqrt(_SHARPNESS * relevance), joint

    def _parts(self, left: FloatArray, right: FloatArray) -> tuple[FloatArray, FloatArray]:
        own, stretch, joint = self._weights()
        weighted = right * own[:, None]
        weighted[..., 0] = 0
        near, far = left[..., 0] * stretch, right[..., 0] * stretch
        bump = near @ far.T
        bump -= 0.5 * (near**2).sum(axis=1)[:, None]
        bump -= 0.5 * (far**2).sum(axis=1) - np.float32(np.log(joint))
        return left.reshape(len(left), -1) @ weighted.reshape(len(right), -1).T, np.exp(
            bump, out=bump
        )

    def __call__(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """The covariances between two sets of embedded configurations."""
        own, bump = self._parts(left, right)
        own += bump
        return own

    def diagonal(self, embedded: FloatArray) -> FloatArray:
        own, _, joint = self._weights()
        return (embedded[..., 1:] ** 2).sum(axis=2) @ own + joint

    def fit(self, embedded: FloatArray, scores: FloatArray, rest: FloatArray, steps: int) -> None:
        """Climbs the posterior of `logs`. `rest` is the covariance from other sources."""
        count = len(scores)
        spread = np.append(np.full(self.size, _RELEVANCE_SPREAD), np.ones(3))
        shapes = embedded[..., 1:].reshape(count, -1)
        for _ in range(steps):
            own, bump = self._parts(embedded, embedded)
            precision = inverse(own + bump + rest + self.unexplained * np.eye(count))
            pull = precision @ scores
            surprise = np.outer(pull, pull) - precision
            weights, stretch, _ = self._weights()
            by_bump, near = surprise * bump, embedded[..., 0] * stretch
            by_feature = ((by_bump @ near) * near).sum(axis=0) - by_bump.sum(axis=1) @ near**2
            by_feature += weights * ((surprise @ shapes) * shapes).sum(0).reshape(-1, _SHAPES).sum(
                1
            )
            by_variance = (surprise * own).sum(), by_bump.sum(), surprise.trace() * self.unexplained
            slope = 0.5 * np.append(np.bincount(self._owners, by_feature), by_variance)
            slope -= (self.logs - self.expected) / spread**2
            self.logs += np.clip(0.6 * slope / (1 + count / 25), -0.5, 0.5)

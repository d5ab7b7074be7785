"""Temperature scaling: one number that makes a classifier as sure as it is right."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from qsteer.arrays import FloatArray, IntArray

# Where every held-out view is right, the likelihood alone would sharpen without end.
_TEMPERATURES = (0.25, 50)
_MOST_VIEWS = 5000


def fitted_temperature(logits: FloatArray, truth: IntArray) -> float:
    """The divisor of the logits (views, objects) under which the true labels are most likely."""
    every = -(-len(truth) // _MOST_VIEWS)
    logits, truth = logits[::every], truth[::every]

    def loss(log_temperature: float) -> float:
        return -log_beliefs(logits, np.exp(log_temperature))[np.arange(len(truth)), truth].mean()

    best = minimize_scalar(loss, bounds=np.log(_TEMPERATURES), options={"xatol": 0.01})
    return float(np.exp(best.x))


def log_beliefs(logits: FloatArray, temperature: float = 1) -> FloatArray:
    beliefs: FloatArray = log_softmax(logits / np.float32(temperature), axis=-1)
    return beliefs.astype(np.float32, copy=False)

"""Linearised standard errors, which are infinite for parameters that the data cannot separate."""

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner
from qsteer.solver.linear_algebra import back_substitute, orthonormalise

# A derivative that the others reproduce this closely tells nothing of its own.
_DEPENDENT = 1e-9
# Its stand-ins are the parameters that make up more than this share of it.
_INVOLVED = 1e-6


@inner
def unit_errors(
    jacobian: FloatArray, triangle: FloatArray, vector: FloatArray, errors: FloatArray
) -> int:
    """Fills `errors` (k,) for noise of variance 1 and returns the rank of `jacobian` (k, m).

    It overwrites `jacobian`, and the scratch arrays `triangle` (k, k) and `vector` (k,).
    """
    k, rank = len(errors), 0
    orthonormalise(jacobian, triangle, _DEPENDENT)
    for j in range(k):
        errors[j] = 0.0
    for j in range(k):
        if triangle[j, j] > 0.0:
            rank += 1
            for i in range(j + 1):
                vector[i] = 1.0 if i == j else 0.0
            back_substitute(triangle, vector, j + 1)
            for i in range(j + 1):
                errors[i] += vector[i] ** 2
        else:
            for i in range(j):
                vector[i] = triangle[i, j]
            back_substitute(triangle, vector, j)
            errors[j] = np.inf
            for i in range(j):
                if abs(vector[i]) * _length(triangle, i) > _INVOLVED * _length(triangle, j):
                    errors[i] = np.inf
    for j in range(k):
        errors[j] **= 0.5
    return rank


@inner
def _length(triangle: FloatArray, j: int) -> float:
    total = 0.0
    for i in range(j + 1):
        total += triangle[i, j] ** 2
    return float(total**0.5)

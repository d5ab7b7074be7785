"""Small dense linear algebra for compiled loops, where a call to LAPACK would cost more."""

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner


@inner
def dot(a: FloatArray, b: FloatArray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner
def copy(source: FloatArray, target: FloatArray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner
def orthonormalise(rows: FloatArray, triangle: FloatArray, tolerance: float) -> None:
    """Modified Gram–Schmidt in place, so that the old rows are triangle.T @ rows.

    A row that the earlier ones explain to within `tolerance` of its length becomes zero, and so
    does its diagonal entry.
    """
    for j in range(len(rows)):
        row = rows[j]
        squared = dot(row, row)
        for earlier in range(j):
            overlap = triangle[earlier, j] = dot(rows[earlier], row)
            for i in range(len(row)):
                row[i] -= overlap * rows[earlier, i]
        left = dot(row, row)
        independent = left > tolerance**2 * squared and left > 1e-290
        triangle[j, j] = left**0.5 if independent else 0.0
        factor = 1.0 / triangle[j, j] if independent else 0.0
        for i in range(len(row)):
            row[i] *= factor


@inner
def back_substitute(triangle: FloatArray, vector: FloatArray, size: int) -> None:
    """Solves the first `size` equations of triangle @ v = vector in place; 0 where singular."""
    for j in range(size - 1, -1, -1):
        total = vector[j]
        for later in range(j + 1, size):
            total -= triangle[j, later] * vector[later]
        vector[j] = total / triangle[j, j] if triangle[j, j] != 0.0 else 0.0

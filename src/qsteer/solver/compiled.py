"""How the solver's inner functions are compiled, and the vector operations that they share."""

from collections.abc import Callable
from typing import Any

from numba import njit

from qsteer.arrays import FloatArray

# For functions that only compiled code calls and that allocate nothing. Without Numba's runtime
# they count no references to arrays, which would cost more than the arithmetic on short curves.
inner: Callable[[Callable[..., Any]], Callable[..., Any]] = njit(
    cache=True,
    fastmath={"contract", "reassoc", "nsz"},
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    _nrt=False,
)

# For the loops over curves that Python calls, from any number of threads.
outer: Callable[[Callable[..., Any]], Callable[..., Any]] = njit(
    cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True
)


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

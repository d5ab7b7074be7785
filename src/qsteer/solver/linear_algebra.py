"""Small dense linear algebra, with one problem in each lane."""

import math

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner
from qsteer.models.lanes import WIDTH, LaneArray, Lanes, at, repeated, where

TILE = 3


def kronecker_strides(dimensions: int) -> FloatArray:
    """Steps whose multiples, modulo 1, cover a unit cube evenly: powers of its golden ratio."""
    golden = 2.0
    for _ in range(40):
        golden = (1 + golden) ** (1 / (max(dimensions, 1) + 1))
    return golden ** -np.arange(1.0, dimensions + 1)


@inner
def lane_sum(v: Lanes) -> float:
    first, second = (at(v, 0) + at(v, 4)) + (at(v, 2) + at(v, 6)), at(v, 1) + at(v, 5)
    return float(first + (second + (at(v, 3) + at(v, 7))))


@inner
def pooled(sums: Lanes, folded: bool) -> Lanes:
    """Sums over a curve's points, given those over each lane's, which may hold only a piece."""
    return repeated(lane_sum(sums)) if folded else sums


@inner
def lane_maximum(values: Lanes) -> float:
    largest = -np.inf
    for lane in range(WIDTH):
        largest = max(largest, at(values, lane))
    return largest


@inner
def copy(source: FloatArray, target: FloatArray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner
def dot(a: LaneArray, b: LaneArray) -> Lanes:
    half = len(a) // 2
    first, second = repeated(0.0), a[-1] * b[len(a) - 1] * (len(a) % 2)
    for i in range(half):  # Two sums, so that neither waits for the other.
        first += a[i] * b[i]
        second += a[half + i] * b[half + i]
    return first + second


@inner
def take_products(rows: LaneArray, gram: LaneArray, folded: bool) -> None:
    """The lower triangle of rows @ rows.T, for a multiple of TILE rows."""
    for top in range(0, len(rows), TILE):
        for left in range(0, top + 1, TILE):
            a0, a1, a2 = rows[top], rows[top + 1], rows[top + 2]
            b0, b1, b2 = rows[left], rows[left + 1], rows[left + 2]
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = repeated(0.0)
            for i in range(len(a0)):
                s00, s01, s02 = s00 + a0[i] * b0[i], s01 + a0[i] * b1[i], s02 + a0[i] * b2[i]
                s10, s11, s12 = s10 + a1[i] * b0[i], s11 + a1[i] * b1[i], s12 + a1[i] * b2[i]
                s20, s21, s22 = s20 + a2[i] * b0[i], s21 + a2[i] * b1[i], s22 + a2[i] * b2[i]
            first, second, third = gram[top, left:], gram[top + 1, left:], gram[top + 2, left:]
            first[0], first[1], first[2] = s00, s01, s02
            second[0], second[1], second[2] = s10, s11, s12
            third[0], third[1], third[2] = s20, s21, s22
    for j in range(len(rows) if folded else 0):
        for i in range(j + 1):
            gram[j, i] = lane_sum(gram[j, i])


@inner
def orthonormalise(
    rows: LaneArray, triangle: LaneArray, lengths: LaneArray, tolerance: float, folded: bool
) -> None:
    """Modified Gram–Schmidt in place, so that the old rows are triangle.T @ rows.

    The triangle's diagonal is stored as its reciprocal. That is 0, and so is the row, where the
    earlier rows explain it to within `tolerance` of its length.
    """
    for j in range(len(lengths)):
        row, removed = rows[j], repeated(0.0)
        for earlier in range(j):
            unit = rows[earlier]
            overlap = triangle[earlier, j] = pooled(dot(unit, row), folded)
            removed += overlap * overlap
            for i in range(len(row)):
                row[i] -= overlap * unit[i]
        left = pooled(dot(row, row), folded)
        lengths[j] = math.sqrt(left + removed)
        independent = (left > tolerance * tolerance * removed) & (left > 1e-290)
        factor = triangle[j, j] = where(independent, 1.0 / math.sqrt(left), 0.0)
        for i in range(len(row)):
            row[i] *= factor


@inner
def back_substitute(triangle: LaneArray, vector: LaneArray, size: int) -> None:
    """Solves the first `size` equations of triangle @ v = vector in place; 0 where singular."""
    for j in range(size - 1, -1, -1):
        total = vector[j]
        for later in range(j + 1, size):
            total -= triangle[j, later] * vector[later]
        vector[j] = total * triangle[j, j]


@inner
def cholesky(matrix: LaneArray, size: int) -> None:
    """Factorises the lower triangle of `size` rows in place, with reciprocals on the diagonal.

    The next row is a vector v, and becomes the solution of L @ w = v.
    """
    for j in range(size + 1):
        for i in range(min(j + 1, size)):
            entry = matrix[j, i]
            for earlier in range(i):
                entry -= matrix[j, earlier] * matrix[i, earlier]
            if i < j:
                matrix[j, i] = entry * matrix[i, i]
            else:
                matrix[j, j] = 1.0 / math.sqrt(max(entry, 1e-15 * matrix[j, j]))

"""The non-zero entries of a matrix, and a sparse root of a positive definite one."""

import math
from typing import NamedTuple, Self

import numpy as np

from bayescorr.numerics.compiled import ZERO, allocating_inner_kernel, inner_kernel, kernel
from bayescorr.numerics.lapack import cholesky_in_place

# Elimination turns to LAPACK once every variable has more neighbours than this, and than an eighth.
DENSE_DEGREE = 12


@kernel
def count_nonzero(matrix: np.ndarray) -> int:
    """``np.count_nonzero``, which NumPy does not vectorise for floats."""
    count = 0
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            count += matrix[row, column] != 0
    return count


@kernel
def nonzero_entries(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and values, several times as fast as ``np.nonzero`` gives them."""
    count = count_nonzero(matrix)
    rows, columns, values = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count)
    count = 0
    for i, row in enumerate(matrix):
        for j, entry in enumerate(row):
            if entry != 0:
                rows[count], columns[count], values[count] = i, j, entry
                count += 1
    return rows, columns, values


class Elimination(NamedTuple):
    """Work space for :func:`sparse_root`, which may be used again and again."""

    remainder: np.ndarray  # the Schur complement of the variables that are still to go
    linked: np.ndarray  # where that may be non-zero
    neighbours: np.ndarray  # the same as lists, which may still hold eliminated variables
    root_rows: np.ndarray
    root_columns: np.ndarray
    root_values: np.ndarray

    @classmethod
    def empty(cls, p: int) -> Self:
        """A sparse matrix touches little of it."""
        squares = np.zeros((p, p)), np.zeros((p, p), np.bool_), np.zeros((p, p), np.int32)
        room = p * (p + 1) // 2
        return cls(*squares, np.zeros(room, np.int32), np.zeros(room, np.int32), np.zeros(room))


@kernel
def sparse_root(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, work: Elimination
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The entries of L with L L' = W, from those of W's lower triangle; others are ignored.

    It is Cholesky's method, taking next the variable with the fewest neighbours. The result has
    the columns in that order, each with its diagonal entry first. SciPy's sparse solver costs ten
    times as much for one small matrix, and there are thousands.
    """
    remainder, linked, neighbours, root_rows, root_columns, root_values = work
    p, used = len(remainder), ZERO
    listed, degree, members = np.zeros(p, np.int64), np.zeros(p, np.int64), np.empty(p, np.int64)
    for at in range(len(values)):
        if rows[at] >= columns[at]:
            _add(work, listed, degree, rows[at], columns[at], values[at])
    for left in range(p, 0, -1):
        least = p * p
        for variable in range(p):
            least = min(least, degree[variable] * p + variable)
        if least // p > max(left // 8, DENSE_DEGREE):
            used = _finish_densely(work, np.flatnonzero(degree < p), used)
            break
        j, count = least % p, 1
        members[0], degree[j], pivot = j, p, math.sqrt(remainder[j, j])
        for other in neighbours[j, : listed[j]]:
            if degree[other] < p:
                members[count] = other
                count += 1
        for a in range(count):
            high, low = max(j, members[a]), min(j, members[a])
            root_rows[used + a], root_columns[used + a] = members[a], j
            root_values[used + a] = remainder[high, low] / pivot
            remainder[high, low], linked[high, low] = 0.0, False
            degree[members[a]] -= a > 0
        for a in range(1, count):
            for b in range(1, a + 1):
                change = -root_values[used + a] * root_values[used + b]
                _add(work, listed, degree, members[a], members[b], change)
        used += count
    return root_rows[:used].copy(), root_columns[:used].copy(), root_values[:used].copy()


@allocating_inner_kernel
def _finish_densely(work: Elimination, rest: np.ndarray, used: int) -> int:
    """Append the root of what remains, which has filled in enough to be worth LAPACK."""
    block = np.empty((len(rest), len(rest)))
    for a in range(len(rest)):
        for b in range(a + 1):
            block[a, b] = work.remainder[rest[a], rest[b]]
            work.remainder[rest[a], rest[b]], work.linked[rest[a], rest[b]] = 0.0, False
    cholesky_in_place(block, len(rest))
    for b in range(len(rest)):
        for a in range(b, len(rest)):
            work.root_rows[used], work.root_columns[used] = rest[a], rest[b]
            work.root_values[used], used = block[a, b], used + 1
    return used


@inner_kernel
def _add(
    work: Elimination, listed: np.ndarray, degree: np.ndarray, a: int, b: int, change: float
) -> None:
    high, low = max(a, b), min(a, b)
    work.remainder[high, low] += change
    if high != low and not work.linked[high, low]:
        work.linked[high, low] = True
        work.neighbours[a, listed[a]], work.neighbours[b, listed[b]] = b, a
        for end in (a, b):
            listed[end] += 1
            degree[end] += 1


@kernel
def solve_with_root(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, noise: np.ndarray
) -> None:
    """Solve L' x = noise in place, for each of its rows and an L from :func:`sparse_root`."""
    for vector in noise:
        for at in range(len(values) - 1, -1, -1):
            if rows[at] == columns[at]:
                vector[columns[at]] /= values[at]
            else:
                vector[columns[at]] -= values[at] * vector[rows[at]]

"""Algebra on the leading blocks of scratch arrays, for matrices too small to be worth LAPACK."""

import math

import numpy as np

from bayescorr.numerics.compiled import inner_kernel

SINGULAR = 1e-14
# exp(x) below this counts as zero. It may be set against tiny prior odds, and so is near underflow.
NEGLIGIBLE = -650.0


@inner_kernel
def eliminate(block: np.ndarray, size: int) -> None:
    """Factor the lower triangle in place as U D U', with D on the diagonal of unit-triangular U.

    The last row then holds the regression on the others, ready for :func:`back_substitute`, and
    its residual variance. A singular block gives NaN, which no acceptance test passes.
    """
    for row in range(size):
        for column in range(row):
            total = block[row, column]
            for at in range(column):
                total -= block[row, at] * block[column, at]
            block[row, column] = total
        pivot = block[row, row]
        for column in range(row):
            ratio = block[row, column] / block[column, column]
            pivot -= ratio * block[row, column]
            block[row, column] = ratio
        block[row, row] = pivot if pivot > SINGULAR * block[row, row] else np.nan


@inner_kernel
def log_determinant(block: np.ndarray, size: int) -> float:
    """The log determinant of an eliminated block."""
    total, product = 0.0, 1.0
    for at in range(size):
        product *= block[at, at]
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@inner_kernel
def back_substitute(block: np.ndarray, size: int, vector: np.ndarray) -> None:
    """Solve U' x = vector in place."""
    for row in range(size - 1, 0, -1):
        for column in range(row):
            vector[column] -= block[row, column] * vector[row]


@inner_kernel
def gather(
    matrix: np.ndarray, members: np.ndarray, count: int, last: int, block: np.ndarray
) -> None:
    """The lower triangle of ``matrix`` on the members and one more variable."""
    for row in range(count + 1):
        variable = members[row] if row < count else last
        for column in range(row):
            block[row, column] = matrix[variable, members[column]]
        block[row, row] = matrix[variable, variable]


@inner_kernel
def quadratic_form(block: np.ndarray, size: int, vector: np.ndarray) -> float:
    """v' A v from the lower triangle of A."""
    total = 0.0
    for row in range(size):
        total += block[row, row] * vector[row] ** 2
        for column in range(row):
            total += 2 * block[row, column] * vector[row] * vector[column]
    return total


@inner_kernel
def log_ball_volume(dimension: int, eta: float) -> float:
    """The integral of (1 - |u|^2)^(eta - 1) over the unit ball: one column's share of V(J)."""
    return dimension / 2 * math.log(math.pi) + math.lgamma(eta) - math.lgamma(dimension / 2 + eta)


@inner_kernel
def random_index(rng: np.random.Generator, count: int) -> int:
    """A uniform draw from ``range(count)``."""
    return int(rng.random() * count)


@inner_kernel
def weighted_index(weights: np.ndarray, amount: float) -> int:
    """The place at which the positive weights first add up to more than ``amount``.

    It is -1 if they never do, as with NaN. Every search by a random amount goes through here, so
    that none can run past the end or stop at a weight of zero.
    """
    for at in range(len(weights)):
        if weights[at] > 0:
            amount -= weights[at]
            if amount < 0:
                return at
    return -1


@inner_kernel
def accepts(rng: np.random.Generator, log_ratio: float) -> bool:
    """The Metropolis-Hastings test. NaN fails."""
    return log_ratio >= 0 or (log_ratio > -40 and rng.random() < math.exp(log_ratio))


@inner_kernel
def quick_exp(x: float) -> float:
    """exp(x) for x <= 0, as exp(x / 1024)^1024, which vectorises.

    It has ten digits down to x = -45, and two at ``NEGLIGIBLE``.
    """
    y = x / 1024
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    y = y if x > NEGLIGIBLE else 0.0
    for _ in range(10):
        y *= y
    return y

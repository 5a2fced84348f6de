"""Moves that change the factors' scores and loadings together, and leave their product alone.

Scores and loadings pin each other, so that alternate draws of them would hardly change the factors'
strengths and correlations. These are Liu and Sabatti's generalised Gibbs draws.
"""

import math

import numpy as np

from bayescorr.numerics.compiled import inner_kernel, kernel


@kernel
def expansion(
    rng: np.random.Generator,
    scores: np.ndarray,
    loadings: np.ndarray,
    variances: np.ndarray,
    shape: float,
    scale: float,
) -> np.ndarray:
    """The matrix by which to multiply the loadings, given F'F and Lambda W Lambda'.

    Adding t F_b to F_a takes t Lambda_a from Lambda_b, and t is normal. Then F_a is multiplied by
    c, Lambda_a is divided by c and g_a by c^2, and c^2 is gamma with this ``shape``. ``scale`` is
    that of the prior of the ``variances`` g. All three arrays are changed in place.
    """
    change = np.eye(len(variances))
    for a in range(len(variances)):
        for b in range(len(variances)):
            if a != b:
                precision = scores[b, b] + loadings[a, a] / variances[b]
                mean = (loadings[a, b] / variances[b] - scores[a, b]) / precision
                t = mean + rng.standard_normal() / math.sqrt(precision)
                _add_row_and_column(scores, a, t, b)
                _add_row_and_column(loadings, b, -t, a)
                _add_row(change, b, -t, a)
        c = math.sqrt(rng.standard_gamma(shape) / (scores[a, a] / 2 + scale / variances[a]))
        variances[a] /= c**2
        _add_row_and_column(scores, a, c - 1, a)
        _add_row_and_column(loadings, a, 1 / c - 1, a)
        _add_row(change, a, 1 / c - 1, a)
    return change


@inner_kernel
def _add_row(matrix: np.ndarray, to: int, weight: float, other: int) -> None:
    for at in range(len(matrix)):
        matrix[to, at] += weight * matrix[other, at]


@inner_kernel
def _add_row_and_column(matrix: np.ndarray, to: int, weight: float, other: int) -> None:
    _add_row(matrix, to, weight, other)
    for at in range(len(matrix)):
        matrix[at, to] += weight * matrix[at, other]

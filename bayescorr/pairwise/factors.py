"""Hidden factors taken out of the standardised columns, for the hierarchy."""

from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import svds

from bayescorr.pairwise.scores import Scores

ROUNDS = 12
LEAST_UNIQUENESS = 0.02
# Among more variables than this, or than the samples, no one pair can bend a factor much.
MOST_NARROW, NARROW_ROUNDS = 500, 60
# A residual correlation is a pair's own if it is beyond both this and so many standard errors.
OWN_CORRELATION, OWN_ERRORS = 0.15, 3.5


def without_factors(scores: Scores, count: int) -> tuple[Scores, np.ndarray]:
    """What the factors leave, and their loadings as factor x variable.

    The factors are the first singular vectors of the columns, each over its residual sd, as in
    maximum-likelihood factor analysis. To project them out would take U U' from the correlations
    of the noise, where U holds those vectors. So their singular values are not set to 0 but to 1,
    which is that of the noise, and which puts U U' back.
    """
    seen = np.ones(scores.columns.shape, bool) if scores.present is None else scores.present > 0
    columns = scores.columns * np.sqrt(seen.mean(axis=1, keepdims=True))
    sd = np.ones((scores.size, 1))
    for _ in range(ROUNDS):
        left, singular, right = _leading(columns / sd, count)
        fitted = sd * (left * (singular - 1 / np.maximum(singular, 1))) @ right
        rest = (columns - sd * (left * (singular - 1)) @ right) * seen
        columns = np.where(seen, columns, fitted)
        squares = (rest**2).sum(axis=1, keepdims=True) / seen.mean(axis=1, keepdims=True)
        sd = np.sqrt(np.maximum(squares, LEAST_UNIQUENESS))
    loadings = (sd * left * np.sqrt(np.maximum(singular**2 - 1, 0))).T
    dof = columns.shape[1] - scores.lost - 1
    if scores.size < min(dof, MOST_NARROW):
        loadings = _resistant_loadings(columns @ columns.T, count, dof)
        rest = _less(columns, loadings)
    rest = Scores.from_values(np.where(seen, rest, np.nan).T, scores.lost + count)
    return replace(rest, wanted=scores.wanted), loadings


def _resistant_loadings(matrix: np.ndarray, count: int, dof: int) -> np.ndarray:
    """Principal factors that are not fitted to the pairs which stand out from them.

    In a narrow table, a factor would otherwise bend to take up such a pair's own correlation.
    """
    common, cut = matrix, max(OWN_CORRELATION, OWN_ERRORS / np.sqrt(dof))
    for turn in range(NARROW_ROUNDS):
        spectrum, axes = linalg.eigh(common, subset_by_index=(len(matrix) - count, len(matrix) - 1))
        loadings = (axes * np.sqrt(np.maximum(spectrum, 0))).T
        rest = matrix - loadings.T @ loadings
        sd = np.sqrt(np.maximum(np.diag(rest), LEAST_UNIQUENESS))
        own = (np.abs(rest) > cut * np.outer(sd, sd)) & (turn >= NARROW_ROUNDS // 6)
        common = matrix - np.where(own, rest, 0)
        np.fill_diagonal(common, np.diag(matrix) - sd**2)
    return loadings


def _less(columns: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Columns whose products are S - Lambda' Lambda, where S has those of the given ones.

    With the scores B = Lambda S^-1 X and M = B B', they are X - Lambda' (I + (I - M)^1/2)^-1 B.
    """
    scores = np.linalg.lstsq(columns, loadings.T)[0].T
    spectrum, axes = np.linalg.eigh(scores @ scores.T)
    shares = 1 / np.maximum(1 + np.sqrt(np.maximum(1 - spectrum, 0)), spectrum)
    return columns - loadings.T @ (axes * shares) @ axes.T @ scores


def factors_beyond_noise(scores: Scores, most: int) -> int:
    """How many factors to remove so that no eigenvalue of the rest stands clear of those of noise.

    Marchenko and Pastur's upper end is (1 + sqrt(p / n))^2. The margin is three times the scale of
    Tracy and Widom's law, which noise passes about once in 500 tables. An eigenvector that lies
    mostly on two variables is a pair, and not a factor.
    """
    count, rest = 0, scores
    while count < most:
        p, dof = rest.size, rest.columns.shape[1] - rest.lost - 1
        roots = np.sqrt(dof) + np.sqrt(p)
        edge = (roots**2 + 3 * roots * (dof**-0.5 + p**-0.5) ** (1 / 3)) / dof
        left, singular, _ = _leading(rest.columns, most - count)
        spread = np.sort(left**2, axis=0)[-2:].sum(axis=0) < 2 / 3
        more = int((spread & (singular**2 > edge)).sum())
        if not more:
            break
        count += more
        rest = without_factors(scores, count)[0]
    return count


def _leading(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    left, singular, right = svds(matrix, count, rng=0)
    order = np.argsort(-singular)
    return left[:, order], singular[order], right[order]

"""From entry-wise posterior means to one well-conditioned correlation matrix."""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from bayescorr.data.covariates import standardized
from bayescorr.data.table import Table
from bayescorr.messages import require_memory
from bayescorr.numerics.matrices import unit_diagonal
from bayescorr.pairwise.blocks import BLOCK
from bayescorr.pairwise.kernels.cells import row_products
from bayescorr.pairwise.scores import Scores
from bayescorr.posteriors.hierarchy.pair_function import PairFunction

FOLDS = 20
LEAST_EIGENVALUE = 1e-6
LEAST_COUNT_EIGENVALUE = 0.01
# Beyond this many variables, and twice the samples, no eigendecomposition of the matrix is made.
DECOMPOSED_VARIABLES = 2000
BYTES_TO_DECOMPOSE = 70
PROBED_PAIRS = 200_000


def one_matrix(function: PairFunction, columns: np.ndarray) -> np.ndarray:
    """Average the posterior means with a cross-validated eigenvalue shrinkage of r.

    The means know which entries are zero; the eigenvalues know that all pairs share a few samples.
    The average's spectrum is then raised to the least variance seen in held-out samples.
    """
    table, p = function.table.level_rows, len(columns)
    if p < 2:
        return np.eye(p)
    scores = function.scores.subset(columns)
    low_rank = p > max(DECOMPOSED_VARIABLES, 2 * len(table.samples)) and scores.rows_correlate
    if not low_rank:
        what = f"A matrix of {p:,} variables"
        require_memory(BYTES_TO_DECOMPOSE * p**2, what, "Choose some with variables=[...].")
    if table.marginals == "copula" and scores.lost < len(table.terms):  # No factors were removed.
        scores = _with_mild_values(scores, table.columns(columns))
    if low_rank:
        source, target = np.random.default_rng(0).integers(p, size=(2, PROBED_PAIRS))
        source, target = source[source != target], target[source != target]
        r, dof = scores.pairs(source, target)
    else:
        r, dof = scores.tile(slice(None), slice(None))
        np.fill_diagonal(r, 0)
    means, x = function.summarize(r, np.asarray(dof), None)[0], scores.columns
    if not scores.rows_correlate:  # Their spectrum is much that of noise.
        np.fill_diagonal(means, 1)
        return raised_spectrum(means, LEAST_COUNT_EIGENVALUE)
    loadings, floor = shrunk_loadings(x.T, table.design)
    products, shrunk = (
        row_products(a, a, source, target) if low_rank else a @ a.T for a in (x, loadings)
    )
    # Ties and missing cells make the products of the values a fraction of r.
    fraction = np.clip(np.vdot(products, r) / max(np.vdot(r, r), 1e-300), 0.05, 1)
    average = (means + r + (shrunk - products) / fraction) / 2
    floor = max(1 - (1 - floor) / fraction, floor * fraction**2 / 4)
    if low_rank:
        return _from_powers(x, loadings, *_power_weights(average, products, shrunk, floor))
    np.fill_diagonal(average, 1)
    return raised_spectrum(average, floor)


def _with_mild_values(scores: Scores, table: Table) -> Scores:
    """The values themselves for columns so nearly normal that the samples hardly show it.

    Ranks lose the gaps between values, which in few samples of bimodal genes are most of the
    information. The bias of using the values is below the sampling error, and falls as that does.
    """
    values = np.nan_to_num(standardized(table.values, table.design)).T
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-150)
    mild = 1 - np.vecdot(values, scores.columns) ** 2 < 2 / np.sqrt(len(table.samples))
    mild &= (np.diff(np.sort(table.values, axis=0), axis=0) == 0).mean(axis=0) < 0.25
    return replace(scores, columns=np.where(mild[:, None], values, scores.columns))


def _power_weights(
    wanted: np.ndarray, products: np.ndarray, shrunk: np.ndarray, floor: float
) -> tuple[np.ndarray, float]:
    """The nearest sum of the shrunk matrix and of entrywise powers 0 to 7 of the sample's.

    Each is positive semi-definite by Schur's theorem, and no weight is negative. What the weights
    leave of the diagonal keeps the sum positive definite.
    """
    terms = np.column_stack([np.vander(products, 8, increasing=True), shrunk, 0 * shrunk])
    firm = np.sqrt(len(terms)) * 1e3  # A last row makes the weights sum to what they may.
    rows = np.vstack([terms, np.full(terms.shape[1], firm)])
    weights = optimize.nnls(rows, np.append(wanted, firm * (1 - floor / 4)))[0]
    return weights[:-2], weights[-2]


def _from_powers(
    x: np.ndarray, loadings: np.ndarray, weights: np.ndarray, shrunk_weight: float
) -> np.ndarray:
    matrix = np.empty((len(x), len(x)))
    for rows in (slice(at, at + BLOCK) for at in range(0, len(x), BLOCK)):
        for others in (slice(at, at + BLOCK) for at in range(rows.start, len(x), BLOCK)):
            tile = np.polyval(np.trim_zeros(weights[::-1], "f"), x[rows] @ x[others].T)
            tile += shrunk_weight * (loadings[rows] @ loadings[others].T)
            matrix[rows, others], matrix[others, rows] = tile, tile.T
    np.fill_diagonal(matrix, 1)
    return matrix


def raised_spectrum(matrix: np.ndarray, floor: float) -> np.ndarray:
    """The correlation matrix that is left once the eigenvalues are raised to the floor.

    That lifts the diagonal, and to scale it back would weaken every correlation. So up to half of
    the floor is first taken off it again, which leaves the matrix positive definite.
    """
    spectrum, vectors = np.linalg.eigh(matrix)
    raised = (vectors * np.maximum(spectrum, floor)) @ vectors.T
    raised -= np.diag(np.minimum(np.diag(raised) - 1, floor / 2))
    correlation = unit_diagonal((raised + raised.T) / 2)
    np.fill_diagonal(correlation, 1)
    return correlation


def shrunk_loadings(residuals: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, float]:
    """The sample's eigenvectors with their variance in held-out samples, and the least of those.

    Off its diagonal the shrunk correlation matrix is ``loadings @ loadings.T``.
    """
    left, singular, vectors = np.linalg.svd(_independent_rows(residuals, design), False)
    values, n, p = left * singular, len(left), residuals.shape[1]
    folds, rank = min(n, FOLDS), min(n, p)
    held_out, total = np.zeros(rank), (values**2).sum()
    for fold in range(folds):
        test = np.arange(n) % folds == fold
        along = ((values[test] @ _axes(values[~test])) ** 2).sum(axis=0)
        beyond = max((values[test] ** 2).sum() - along.sum(), 0) / max(p - len(along), 1)
        held_out += np.append(along, np.full(rank - len(along), beyond))
    others = max(total - held_out.sum(), 0) / max(p - rank, 1)
    spectrum, weights = np.append(held_out, others), np.append(np.ones(rank), max(p - rank, 1e-12))
    spectrum = (
        optimize.isotonic_regression(spectrum, weights=weights, increasing=False).x * p / total
    )
    floor = max(spectrum[-1] if p > rank else spectrum[-2], LEAST_EIGENVALUE)
    loadings = np.ascontiguousarray(vectors.T * np.sqrt(np.maximum(spectrum[:rank] - floor, 0)))
    return loadings / np.sqrt((loadings**2).sum(axis=1, keepdims=True) + floor), floor


def _independent_rows(residuals: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Theil's BLUS residuals: as many fewer rows as the design has columns, and none that the
    others determine.
    """
    terms, basis = design.shape[1], np.linalg.svd(design, full_matrices=False)[0]
    first = linalg.qr(basis.T, mode="r", pivoting=True)[1][:terms]
    left, singular, right = np.linalg.svd(basis[first])
    spill = (right.T / (1 + singular)) @ left.T @ residuals[first]
    return np.delete(residuals - basis @ spill, first, axis=0)


def _axes(values: np.ndarray) -> np.ndarray:
    return np.linalg.svd(values, full_matrices=False)[2].T

"""The normal sample that weighted or polychoric correlations are worth, as a pseudo-likelihood.

Its size is not that of the study. It is the one at which a normal sample's correlations would vary
as much as these do when respondents are left out, and so allows for the design effect.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from bayescorr.data.design import MIN_SAMPLES
from bayescorr.data.summaries import SummaryTable, synthetic_rows
from bayescorr.data.table import Table
from bayescorr.messages import listing
from bayescorr.numerics.matrices import unit_diagonal

MAX_VARIABLES = 500
JACKKNIFE_GROUPS = 100
HERMITE_TERMS, NEWTON_STEPS = 12, 8
STRONGEST = 0.995
# A variable whose pairs vary more than most sets the size for all, if it is among this share.
LEAST_PRECISE = 0.75
SPEARMAN_EFFICIENCY = 0.9
# A matrix does not show its items' thresholds, so these skewed ones are assumed.
ASSUMED_CUTS = {"polychoric": [0.0, 0.8, 1.5], "tetrachoric": [0.8]}


def weighted_matrix(table: Table, weights: np.ndarray) -> SummaryTable:
    """Synthetic rows with the weighted correlations, given the covariates."""
    table, weights = table.rows(weights > 0), weights[weights > 0]
    p, kish = len(table.variables), weights.sum() ** 2 / max(weights @ weights, 1e-300)
    if p > MAX_VARIABLES or kish < p + len(table.terms) + MIN_SAMPLES:
        raise ValueError(
            f"weights= needs more samples than variables, and at most {MAX_VARIABLES} of those. "
            f"These weights are worth {kish:.0f} samples, for {p:,} variables. Choose fewer "
            "variables, or leave out weights= and put what they depend on in covariates=."
        )
    sums, series = _sums_by_fold(table, weights)
    total = sums.sum(axis=0)
    shared = (sums[:, 0] > 0).sum(axis=0) >= MIN_SAMPLES
    shared[:p, :p] &= np.isfinite(_variances(total)[:p, :p])
    unshared = np.argwhere(~shared)
    if len(unshared):
        a, b = unshared[0]
        names = table.variables.append(table.terms[1:])[[a, b]].unique()
        raise ValueError(
            "With weights=, every pair must share samples in which both vary, unlike "
            f"{listing(names)}."
        )
    matrix, *others = (_correlations(x, series, p) for x in (total, *(total - sums)))
    if not np.linalg.eigvalsh([matrix, *others]).min() > 0:
        raise ValueError(
            "The weighted correlations do not make a positive definite matrix, as with collinear "
            "columns, rare answers or many missing cells. Look first at "
            f"{listing(table.variables[np.argsort(-np.abs(np.linalg.eigh(matrix)[1][:, 0]))[:3]])}."
        )
    n = min(_equivalent_size(np.array(others)), len(weights) - len(table.terms) + 1)
    ranked = table.marginals == "copula"
    sd = 1.0 if ranked else np.sqrt(np.diag(_given_the_rest(_covariances(total), p)))
    summary = SummaryTable.of(synthetic_rows(matrix, max(n, p + 2)) * sd, table.variables)
    return replace(
        summary,
        coding=table.coding,
        respondents=len(weights),
        ranked=ranked,
        causes=table.causes,
        left_out=table.left_out,
        left_out_samples=table.left_out_samples,
        source=f"what {table} are worth under their survey weights",
    )


def discounted(rows: pd.DataFrame, kind: str) -> tuple[pd.DataFrame, str]:
    """From rows that have a matrix of this kind, as few as it is worth; and its kind in words."""
    matrix, (n, p) = np.corrcoef(rows.T), rows.shape
    if kind == "spearman":
        matrix, size = 2 * np.sin(np.pi * matrix / 6), round(SPEARMAN_EFFICIENCY * n)
    else:
        items = np.digitize(rows / rows.std(), ASSUMED_CUTS[kind]).astype(float)
        table = replace(SummaryTable.of(items, rows.columns), marginals="copula")
        sums, series = _sums_by_fold(table, np.ones(n))
        total = sums.sum(axis=0)
        centre, *others = (_correlations(x, series, p) for x in (total, *(total - sums)))
        replicates = matrix + (np.array(others) - centre)
        size = _equivalent_size(replicates) if np.linalg.eigvalsh(replicates).min() > 0 else 0
    if size < p + MIN_SAMPLES or not np.linalg.eigvalsh(matrix)[0] > 0:
        raise ValueError(
            f"A {kind} matrix of {n:,} samples says too little of {p:,} variables, or is too "
            "nearly singular, to be fitted alone. Pass the items themselves."
        )
    return pd.DataFrame(
        synthetic_rows(matrix, min(size, n)), columns=rows.columns
    ), f"{kind} correlations"


def _sums_by_fold(table: Table, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scores, series = _scores(table, weights)
    fold = np.random.default_rng(0).permutation(len(weights)) % JACKKNIFE_GROUPS
    sums = [_sums(scores[fold == k], weights[fold == k]) for k in range(fold.max() + 1)]
    return np.array(sums), series


def _scores(table: Table, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variables and then the covariates, and each one's Hermite series in its latent variable.

    Under the copula a cell's score is the mean of the normal interval that its weighted rank spans.
    """
    scores = np.column_stack([table.values - np.nanmean(table.values, axis=0), table.design[:, 1:]])
    series = np.eye(1, HERMITE_TERMS).repeat(scores.shape[1], axis=0)
    for j in np.flatnonzero(~table.is_cause & (table.marginals == "copula")):
        seen = ~np.isnan(scores[:, j])
        level = np.unique(table.values[seen, j], return_inverse=True)[1]
        shares = np.bincount(level, weights[seen]) / weights[seen].sum()
        cuts = special.ndtri(np.cumsum(shares[:-1]).clip(1e-15, 1 - 1e-15))
        density = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
        means = -np.diff(density, prepend=0, append=0) / shares
        scores[seen, j], k = means[level], np.arange(HERMITE_TERMS)
        terms = special.eval_hermitenorm(k[:, None], cuts) @ (np.diff(means) * density)
        series[j] = terms / np.sqrt(special.factorial(k + 1) * (shares @ means**2))
    return scores, series


def _sums(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each pair, over its shared rows: the weights, and the sums of x, x^2 and x y."""
    seen, x = 1.0 * ~np.isnan(scores), np.nan_to_num(scores)
    return np.array(
        [(a.T * weights) @ b for a, b in ((seen, seen), (x, seen), (x**2, seen), (x, x))]
    )


def _variances(sums: np.ndarray) -> np.ndarray:
    """Of each variable in the rows that it shares with each other; infinity in place of zero."""
    mean, square = sums[1:3] / np.maximum(sums[0], 1e-300)
    return np.where(square - mean**2 > 1e-12 * square, square - mean**2, np.inf)


def _covariances(sums: np.ndarray) -> np.ndarray:
    return sums[3] / sums[0] - sums[1] * sums[1].T / sums[0] ** 2


def _correlations(sums: np.ndarray, series: np.ndarray, p: int) -> np.ndarray:
    """Those of the first p latent variables, given the others."""
    variances = _variances(sums)
    matrix = observed = _covariances(sums) / np.sqrt(variances * variances.T)
    if series[:, 1:].any():
        terms = np.pad(series.T[:, None] * series.T[..., None], ((1, 0), (0, 0), (0, 0)))
        polynomial = np.polynomial.polynomial
        for _ in range(NEWTON_STEPS):
            value, slope = (
                polynomial.polyval(matrix, x, False) for x in (terms, polynomial.polyder(terms))
            )
            matrix = np.clip(
                matrix - (value - observed) / np.maximum(slope, 0.05), -STRONGEST, STRONGEST
            )
    np.fill_diagonal(matrix, 1)
    return unit_diagonal(_given_the_rest(matrix, p))


def _given_the_rest(matrix: np.ndarray, p: int) -> np.ndarray:
    return matrix[:p, :p] - matrix[:p, p:] @ np.linalg.pinv(matrix[p:, p:]) @ matrix[p:, :p]


def _equivalent_size(replicates: np.ndarray) -> int:
    """The n at which a normal sample's z, marginal and partial, vary as the jackknife says."""
    count, p = replicates.shape[:2]
    sizes = []
    for matrices, lost in ((replicates, 3), (unit_diagonal(np.linalg.inv(replicates)), p + 1)):
        variances = (count - 1) * np.arctanh(matrices * (1 - np.eye(p))).var(axis=0)
        sizes.append(lost + 1 / np.quantile(variances.sum(axis=1) / (p - 1), LEAST_PRECISE))
    return round(min(sizes))

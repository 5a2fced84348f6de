"""Whether a binary column is a thresholded normal variable, or a cause that acts as it is."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescorr.data.labels import positions
from bayescorr.data.table import Table
from bayescorr.messages import listing
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.scores import Scores

MOST_EFFECTS = 12
SAMPLES_FOR_EACH_EFFECT = 8
LARGEST_SHARE_EXPLAINED = 0.99


def with_causes(table: Table, causes: Any) -> Table:
    """The table with its binary causes marked: those named, or else those that the data show."""
    low, high = np.fmin.reduce(table.values), np.fmax.reduce(table.values)
    binary = ~((table.values > low) & (table.values < high)).any(axis=0)
    if causes is not None:
        chosen = positions(causes, table.variables)
        others = chosen[~binary[chosen]]
        if len(others):
            raise ValueError(f"causes must be binary, unlike {listing(table.variables[others])}.")
    if table.marginals != "copula" or not binary.any():
        return table
    if causes is None:
        scores = Scores.of(table)
        chosen = np.array(
            [j for j in np.flatnonzero(binary).tolist() if _is_cause(scores, j, ~binary)], int
        )
    return replace(table, causes=tuple(table.variables[chosen]))


def _is_cause(scores: Scores, column: int, eligible: np.ndarray) -> bool:
    """Whether its strongest neighbours need fewer edges given it than given a variable behind it.

    A cause explains the correlations among its effects. The latent variable would correlate with
    them more strongly, explain too much, and leave negative edges. Each reading is scored by BIC.
    """
    assert scores.ties is not None
    n, others = scores.columns.shape[1], np.flatnonzero(eligible)
    strength = np.abs(scores.pairs(np.full(len(others), column), others)[0])
    effects = others[np.argsort(-strength)[: min(MOST_EFFECTS, n // SAMPLES_FOR_EACH_EFFECT)]]
    if len(effects) < 2:
        return False
    matrix = scores.subset(np.append(effects, column)).tile(slice(None), slice(None))[0]
    np.fill_diagonal(matrix, 1)
    among, latent = matrix[:-1, :-1], matrix[-1, :-1]
    if np.linalg.eigvalsh(among)[0] <= 0:
        return False

    def cost(loadings: np.ndarray) -> float:
        explained = max(loadings @ np.linalg.solve(among, loadings) / LARGEST_SHARE_EXPLAINED, 1)
        precision = np.linalg.inv(among - np.outer(loadings, loadings) / explained)
        partial = precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
        return np.minimum(n * np.triu(fisher_z(partial), 1) ** 2, 2 * np.log(n)).sum()

    # The column's first Hermite coefficient is its correlation with the variable behind it.
    return bool(cost(latent * scores.ties.series[column, 0]) + np.log(n) < cost(latent))

"""From a network's correlations to covariances on the variables' own scales."""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayescorr.data.covariates import residuals, standardized
from bayescorr.data.levels import LevelTable
from bayescorr.data.margins import hermite_coefficients
from bayescorr.data.table import Table
from bayescorr.pairwise.kernels.series import apply_series
from bayescorr.rows.margins import FittedMargins


def covariance(
    table: Table, matrix: np.ndarray, columns: np.ndarray, whole: Callable[[], np.ndarray] | None
) -> np.ndarray:
    """:meth:`RowModel.covariance`."""
    variances = moderated_variances(table.values, table.design) * table.variance_shares
    sd = np.sqrt(variances[columns])
    if whole and not table.complete and not isinstance(table, LevelTable):
        sd *= FittedMargins.of(table, whole()).widening[columns]
    if table.marginals == "copula":
        series = hermite_coefficients(standardized(table.values[:, columns], table.design))
        series[table.is_cause[columns]] = np.eye(1, series.shape[1])  # A cause enters as it is.
        # Each term is a Schur product of positive definite matrices, so the sum is one too.
        apply_series(matrix, np.ascontiguousarray(series.T))
        np.fill_diagonal(matrix, 1)
    matrix *= sd
    matrix *= sd[:, None]
    return matrix


def moderated_variances(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Residual variances, their logs shrunk together as far as they look alike (James-Stein)."""
    half_dof = np.maximum((~np.isnan(values)).sum(axis=0) - design.shape[1], 1) / 2
    variances = np.nansum(residuals(values, design) ** 2, axis=0) / (2 * half_dof)
    logs = np.log(variances) - special.digamma(half_dof) + np.log(half_dof)
    noise = special.polygamma(1, half_dof)
    spread = ((logs - logs.mean()) ** 2).sum() / max(len(logs) - 3, 1e-9) - noise.mean()
    kept = max(spread, 0) / (max(spread, 0) + noise)
    return np.exp(logs.mean() + kept * (logs - logs.mean()) + kept * noise / 2 * (1 - kept))

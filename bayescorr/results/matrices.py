"""One correlation or covariance matrix from a fit."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from bayescorr.data.covariates import residuals, standardized
from bayescorr.data.margins import hermite_coefficients
from bayescorr.keywords import Names
from bayescorr.messages import require_memory
from bayescorr.pairwise.kernels.series import apply_series
from bayescorr.posteriors.base import HasGraph, Posterior
from bayescorr.posteriors.query import chosen_columns
from bayescorr.registry import posterior_of
from bayescorr.results.margins import FittedMargins

BYTES_PER_ENTRY = 20


def correlation_matrix(
    fit: xr.DataTree, *, variables: Names | None = None, var_name: str | None = None
) -> pd.DataFrame:
    """One positive definite correlation matrix.

    For selection it is the posterior mean. The hierarchy's posterior means need not make a positive
    definite matrix, so they are averaged with the sample matrix under a cross-validated shrinkage
    of its eigenvalues.

    Parameters
    ----------
    fit : DataTree
        From either model.
    variables : names, optional
        A subset, in the order wanted.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        Variables by variables.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.correlation_matrix(fit, variables=["x1", "x2"]).shape
    (2, 2)
    """
    posterior = posterior_of(fit, var_name)
    columns = chosen_columns(posterior, variables)
    names = posterior.table.variables[columns]
    return pd.DataFrame(_correlation(posterior, columns), names, names, copy=False)


def covariance_matrix(
    fit: xr.DataTree, *, variables: Names | None = None, var_name: str | None = None
) -> pd.DataFrame:
    """:func:`correlation_matrix` scaled by the variables' moderated standard deviations.

    For a copula fit, the latent correlations are first taken back to the columns' own margins.

    Parameters
    ----------
    fit, variables
        As in :func:`correlation_matrix`.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        Variables by variables.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.covariance_matrix(fit, variables=["x1", "x2"]).shape
    (2, 2)
    """
    posterior = posterior_of(fit, var_name)
    posterior.require_measurements("A covariance")
    posterior.table.require_own_margins("A covariance")
    columns, table = chosen_columns(posterior, variables), posterior.table
    sd = np.sqrt(moderated_variances(table.values, table.design) * table.variance_shares)[columns]
    matrix, names = _correlation(posterior, columns), table.variables[columns]
    if isinstance(posterior, HasGraph) and not (table.complete or table.level_title):
        whole = posterior.correlation(np.arange(len(table.variables)))
        sd *= FittedMargins.of(table, whole).widening[columns]
    if table.marginals == "copula":
        # Each term is a Schur product of positive definite matrices, so the sum is one too.
        terms = hermite_coefficients(standardized(table.values[:, columns], table.design))
        apply_series(matrix, np.ascontiguousarray(terms.T))
        np.fill_diagonal(matrix, 1)
    matrix *= sd
    matrix *= sd[:, None]
    return pd.DataFrame(matrix, names, names, copy=False)


def moderated_variances(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Residual variances, their logs shrunk together as far as they look alike (James-Stein)."""
    half_dof = np.maximum((~np.isnan(values)).sum(axis=0) - design.shape[1], 1) / 2
    variances = np.nansum(residuals(values, design) ** 2, axis=0) / (2 * half_dof)
    logs = np.log(variances) - special.digamma(half_dof) + np.log(half_dof)
    noise = special.polygamma(1, half_dof)
    spread = ((logs - logs.mean()) ** 2).sum() / max(len(logs) - 3, 1e-9) - noise.mean()
    kept = max(spread, 0) / (max(spread, 0) + noise)
    return np.exp(logs.mean() + kept * (logs - logs.mean()) + kept * noise / 2 * (1 - kept))


def _correlation(posterior: Posterior, columns: np.ndarray) -> np.ndarray:
    what = f"A matrix of {len(columns):,} variables"
    require_memory(BYTES_PER_ENTRY * len(columns) ** 2, what, "Choose some with variables=[...].")
    return np.ascontiguousarray(posterior.correlation(columns))

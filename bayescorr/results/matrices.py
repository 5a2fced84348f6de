"""One correlation or covariance matrix from a fit."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.keywords import Names
from bayescorr.messages import require_memory
from bayescorr.posteriors.base import HasGraph, Posterior
from bayescorr.posteriors.query import chosen_columns
from bayescorr.registry import posterior_of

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
    names = posterior.variables[columns]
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
    posterior.rows.require("covariance_matrix")
    columns = chosen_columns(posterior, variables)
    whole = None
    if isinstance(posterior, HasGraph):
        whole = partial(posterior.correlation, np.arange(len(posterior.variables)))
    matrix = posterior.rows.covariance(_correlation(posterior, columns), columns, whole)
    names = posterior.variables[columns]
    return pd.DataFrame(matrix, names, names, copy=False)


def _correlation(posterior: Posterior, columns: np.ndarray) -> np.ndarray:
    what = f"A matrix of {len(columns):,} variables"
    require_memory(BYTES_PER_ENTRY * len(columns) ** 2, what, "Choose some with variables=[...].")
    return np.ascontiguousarray(posterior.correlation(columns))

"""Two plain models to compare against: no links at all, and every link."""

from dataclasses import fields
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from bayescorr.convergence import verdict_of, warn_if_unconverged
from bayescorr.data.checking import check_table
from bayescorr.data.guards.collinearity import refuse_collinear
from bayescorr.data.table import Table
from bayescorr.fitting.sampling import Sampling
from bayescorr.fitting.selection import sample_selection
from bayescorr.keywords import Data
from bayescorr.models.selection import MAX_VARIABLES
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.selection.posterior import LkjPosterior
from bayescorr.posteriors.selection.traces import scale_free
from bayescorr.storage import stamp

MAX_LKJ_VARIABLES = 50


def fit_independence(data: Data, **keywords: Any) -> xr.DataTree:
    r"""The baseline in which nothing is correlated: the selection model with ``psi=0``.

    Parameters
    ----------
    data
        As in :func:`fit_selection`.
    **keywords
        Those of :func:`fit_selection` that describe the data, and those for sampling.

    Returns
    -------
    DataTree
        A fit for :func:`compare`, with exact draws. It takes up to 5,000 variables.

    Notes
    -----
    Each column is a normal regression on the covariates, with flat priors on its coefficients and
    on :math:`\log \sigma`. So :math:`\sigma^2` is its residual sum of squares over a chi-square.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 60, 5, 0)[0]
    >>> bc.edges(bc.fit_independence(data)).empty
    True
    """
    table, sampling = _table_and_sampling(data, keywords)
    if len(table.variables) > MAX_VARIABLES:
        raise ValueError(f"The limit is {MAX_VARIABLES:,} variables, not {len(table.variables):,}.")
    prior: dict[str, Any] = {"zeros": "W", "named": [], "psi": 0.0, "eta": 1.0}
    return sample_selection(table, Sampling(**sampling), order=None, scale="estimated", **prior)


def fit_lkj(data: Data, *, eta: float = 1.0, **keywords: Any) -> xr.DataTree:
    r"""The dense baseline: PyMC's ``LKJCorr`` with NUTS, for complete tables of up to 50 variables.

    The means and scales have the priors of :func:`fit_selection`. The copula is fitted to the
    normal scores.

    Parameters
    ----------
    data
        As in :func:`fit_selection`.
    eta : float
        The LKJ concentration; 1 is uniform over correlation matrices.
    **keywords
        Those of :func:`fit_selection` that describe the data, and those for sampling.

    Returns
    -------
    DataTree
        A fit in which no partial correlation is exactly zero.

    Notes
    -----
    The correlation matrix R has a prior density proportional to :math:`\det(R)^{\eta - 1}`.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 60, 5, 0)[0]
    >>> len(bc.pairs(bc.fit_lkj(data, draws=100, tune=100, chains=2)))
    10
    """
    table, sampling = _table_and_sampling(data, keywords)
    if len(table.variables) > MAX_LKJ_VARIABLES or not table.complete or not eta > 0:
        raise ValueError(
            f"The LKJ baseline needs eta > 0, no missing cells and at most {MAX_LKJ_VARIABLES} "
            f"variables; the table has {table}."
        )
    refuse_collinear(table)
    fit = sample_lkj(table, Sampling(**sampling), eta=float(eta))
    warn_if_unconverged(verdict_of(Query(LkjPosterior(fit))))
    return fit


def _table_and_sampling(data: Any, keywords: dict[str, Any]) -> tuple[Table, dict[str, Any]]:
    sampling = {x.name: keywords.pop(x.name) for x in fields(Sampling) if x.name in keywords}
    return check_table(data, **keywords), sampling


def sample_lkj(table: Table, sampling: Sampling, *, eta: float) -> xr.DataTree:
    """Fit a checked table, with the means integrated out and drawn afterwards."""
    values, (n, terms), p = table.normal_values(), table.design.shape, len(table.variables)
    basis, triangle = np.linalg.qr(table.design)
    rest = values - basis @ (basis.T @ values)
    scale = rest.std(axis=0)
    root = np.linalg.qr(rest / scale, mode="r").T
    with pm.Model() as model:
        lower = pt.exp(pm.Flat("log_sigma", shape=p))[:, None] * pm.LKJCorr("root", n=p, eta=eta)
        whitened = pt.linalg.solve_triangular(lower, pt.as_tensor(root), lower=True)
        pm.Potential("x", -(n - terms) * pt.log(pt.diag(lower)).sum() - 0.5 * (whitened**2).sum())
    trace = sampling.run(model, nuts_sampler="pymc")  # even where nutpie is installed

    draws = trace["posterior"].to_dataset()
    lowers, sigma = draws["root"].values, np.exp(draws["log_sigma"].values) * scale
    noise = np.random.default_rng(sampling.random_seed).normal(size=(*sigma.shape[:2], terms, p))
    mu = np.linalg.solve(triangle, basis.T @ values + noise @ lowers.mT * sigma[:, :, None])
    variables = {
        "mu": (("chain", "draw", "term", "feature"), mu),
        "sigma": (("chain", "draw", "feature"), sigma),
    }
    coords = {dim: draws[dim] for dim in ("chain", "draw")} | {
        x: table.coords[x] for x in ("term", "feature")
    }
    trace["posterior"] = xr.Dataset(variables, coords)
    trace["matrix"] = scale_free(np.triu(np.linalg.inv(lowers).mT), "L")[0]
    return LkjPosterior(stamp(trace, table, model="lkj", eta=eta, own_priors=False)).finished()

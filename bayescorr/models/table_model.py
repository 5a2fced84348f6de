"""The selection model of a checked table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assign_step, register_prior
from bayescorr.distributions.correlated_normal import CorrelatedNormal
from bayescorr.distributions.inverse_correlation import SparseInverseCorrelation, uniform_for_step
from bayescorr.distributions.loadings import loadings
from bayescorr.distributions.sparse_precision import SparsePrecision
from bayescorr.models.selection_prior import SelectionPrior

ROWS = ("observation", "feature")


def table_model(table: Table, prior: SelectionPrior) -> pm.Model:
    """The selection model of a checked table."""
    if prior.normal_scores:
        table = replace(table, values=table.normal_values(), marginals="normal")
    coords, p, scale = table.coords, len(table.variables), prior.scale
    with pm.Model(coords=coords | {"other": coords["feature"]}) as model:
        matrix = prior_matrix(prior, p, dims=("other", "feature"))
        exact = table.complete and table.marginals == "normal"
        name, observed = ("x", table.values) if exact else ("latent", None)
        mean = np.zeros(p) if scale == "unit" else _mean(model, table)
        if prior.factors:
            assign_step("selection", hidden := model["loadings"], role="loadings", table=table)
            covariance = pt.linalg.inv(matrix) + hidden.T @ hidden
            rows = pm.MvNormal(name, mean, covariance, observed=observed, dims=ROWS)
        elif prior.zeros == "W":
            rows = pm.MvNormal(name, mean, tau=matrix, observed=observed, dims=ROWS)
        else:
            sd = 1.0 if scale == "unit" or table.marginals == "copula" else _scales(table)
            rows = CorrelatedNormal(name, matrix, mean, sd, observed=observed, dims=ROWS)
        assign_step("selection", rows, role="rows", table=table)
        if not exact:
            seen = pm.Potential("seen", pt.switch(_agrees(rows, table), 0.0, -np.inf))
            assign_step("selection", seen, role="constraint", table=table)
    return model


def prior_matrix(
    prior: SelectionPrior, p: int, proper: bool = False, **keywords: Any
) -> pt.TensorVariable:
    """The variable ``W`` or ``L`` in the present model, with the variables that go with it.

    The scales of W have a flat prior. To draw from the prior they need a ``proper`` one, and any
    will do, because they are divided out.
    """
    keywords["prior_edges"], psi = np.reshape(prior.named, (-1, 3)), prior.psi
    if isinstance(psi, pt.TensorVariable):
        psi = register_prior(pm.modelcontext(None), psi, "psi")
    if prior.zeros == "W":
        keywords["scale_spread"] = 1.0 if proper else np.inf
        matrix = SparsePrecision("W", p, psi, prior.eta or "learned", psi_name="psi", **keywords)
        if count := int(prior.factors):
            pm.modelcontext(None).add_coord("factor", range(1, count + 1))
            loadings("loadings", matrix, count, dims=("factor", "feature"))
        return matrix
    averaged = prior.order == "average"
    keys = uniform_for_step("order", "order", shape=p, dims="feature") if averaged else "given"
    psi = uniform_for_step("psi", "psi") if psi is None else psi
    return SparseInverseCorrelation("L", p, psi, prior.eta, order=keys, **keywords)


def _mean(model: pm.Model, table: Table) -> Any:
    """Flat priors on the coefficients. Ranks say nothing of the intercept."""
    if table.marginals == "normal":
        design, coefficients = table.design, pm.Flat("mu", dims=("term", "feature"))
    elif len(table.terms) == 1:
        return np.zeros(len(table.variables))
    else:
        model.add_coord("covariate", table.coords["term"][1:])
        design, coefficients = table.design[:, 1:], pm.Flat("slopes", dims=("covariate", "feature"))
    assign_step("selection", coefficients, role="coefficients", table=table)
    return pt.dot(design, coefficients)


def _scales(table: Table) -> Any:
    log_sigma = pm.Flat("log_sigma", dims="feature")
    assign_step("selection", log_sigma, role="scales", table=table)
    return pm.Deterministic("sigma", pt.exp(log_sigma), dims="feature")


def _agrees(latent: Any, table: Table) -> Any:
    """Whether the latent table has the observed values, or for the copula their order."""
    missing = np.isnan(table.values)
    if table.marginals == "normal":
        return pt.all(pt.eq(latent, np.nan_to_num(table.values)) | missing)
    by_latent = pt.argsort(pt.switch(missing, np.inf, latent), axis=0)
    values = pt.take_along_axis(pt.as_tensor(np.where(missing, np.inf, table.values)), by_latent, 0)
    ordered = pt.take_along_axis(latent, by_latent, 0)
    tied = pt.eq(values[1:], values[:-1]) & ~pt.isinf(values[1:])
    # A cause keeps its two values, up to a change of their origin and unit.
    spread = tied & table.variables.isin(table.causes) & (ordered[1:] - ordered[:-1] > 1e-9)
    return pt.all(values[1:] >= values[:-1]) & ~pt.any(spread)

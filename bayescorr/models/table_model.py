"""The selection model of a checked table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescorr.data.levels import LevelTable
from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assign_step
from bayescorr.distributions.correlated_normal import CorrelatedNormal
from bayescorr.models.levels_model import levels_model
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.models.terms import ROWS, mean_term, normal_rows, prior_matrix, seen_term


def table_model(table: Table, prior: SelectionPrior) -> pm.Model:
    """The selection model of a checked table."""
    if isinstance(table, LevelTable):
        return levels_model(table, prior)
    if prior.normal_scores:
        table = replace(table, values=table.normal_values(), marginals="normal")
    coords, p, scale = table.coords, len(table.variables), prior.scale
    with pm.Model(coords=coords | {"other": coords["feature"]}) as model:
        matrix = prior_matrix(prior, p, dims=("other", "feature"))
        exact = table.complete and table.marginals == "normal"
        name, observed = ("x", table.values) if exact else ("latent", None)
        mean = np.zeros(p) if scale == "unit" else mean_term(model, table)
        hidden = model["loadings"] if prior.factors else None
        if hidden is not None:
            assign_step("selection", hidden, role="loadings", table=table)
        if prior.zeros == "W":
            rows = normal_rows(matrix, hidden, mean, name, observed=observed, dims=ROWS)
        else:
            sd = 1.0 if scale == "unit" or table.marginals == "copula" else _scales(table)
            rows = CorrelatedNormal(name, matrix, mean, sd, observed=observed, dims=ROWS)
        assign_step("selection", rows, role="rows", table=table)
        if not exact:
            assign_step("selection", seen_term(rows, table), role="constraint", table=table)
    return model


def _scales(table: Table) -> Any:
    log_sigma = pm.Flat("log_sigma", dims="feature")
    assign_step("selection", log_sigma, role="scales", table=table)
    return pm.Deterministic("sigma", pt.exp(log_sigma), dims="feature")

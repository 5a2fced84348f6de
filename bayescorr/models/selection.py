"""The whole selection model for a table."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from bayescorr.data.design import Design
from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assign_step, register_prior
from bayescorr.distributions.correlated_normal import CorrelatedNormal
from bayescorr.distributions.inverse_correlation import SparseInverseCorrelation, uniform_for_step
from bayescorr.distributions.records import record_table
from bayescorr.distributions.sparse_precision import SparsePrecision
from bayescorr.keywords import (
    BySample,
    Data,
    Level,
    Marginals,
    Names,
    Order,
    Prior,
    PriorEdges,
    Scale,
    Zeros,
)
from bayescorr.models.selection_prior import SelectionPrior

ROWS = ("observation", "feature")


def selection_model(
    data: Data,
    *,
    zeros: Zeros | None = None,
    order: Order | None = None,
    scale: Scale = "estimated",
    prior_edges: PriorEdges | None = None,
    psi: float | Prior | None = None,
    eta: float = 1.0,
    marginals: Marginals = "auto",
    covariates: BySample | None = None,
    n: int | None = None,
    groups: BySample | None = None,
    level: Level = "between",
    time: BySample | None = None,
    independent: bool = False,
    missing: ArrayLike | None = None,
    layer: str | None = None,
    causes: Names | None = None,
) -> pm.Model:
    """Build the model of :func:`bayescorr.fit_selection`, on which a bare ``pm.sample()`` works.

    Such a trace holds the whole matrix at every draw; :func:`bayescorr.fit_selection` keeps only
    its non-zero entries.

    Parameters
    ----------
    data, zeros, order, scale, prior_edges, psi, eta
        As in :func:`bayescorr.fit_selection`.
    marginals, covariates, n, groups, level, time, independent, missing, layer, causes
        As in :func:`bayescorr.fit_selection`.

    Returns
    -------
    pymc.Model
        Its trace works wherever a fit does.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 60, 5, 0)[0]
    >>> "W" in bc.models.selection_model(data).named_vars
    True
    """
    table, prior = SelectionPrior.of(locals()).with_table(data, Design.of(locals()), prior_edges)
    with table_model(table, prior) as model:
        record_table(model[prior.zeros], table, **prior.settings())
    return model


def table_model(table: Table, prior: SelectionPrior) -> pm.Model:
    """The selection model of a checked table."""
    coords, p, scale = table.coords, len(table.variables), prior.scale
    with pm.Model(coords=coords | {"other": coords["feature"]}) as model:
        matrix = prior_matrix(prior, p, dims=("other", "feature"))
        exact = table.complete and table.marginals == "normal"
        name, observed = ("x", table.values) if exact else ("latent", None)
        mean = np.zeros(p) if scale == "unit" else _mean(model, table)
        if prior.zeros == "W":
            rows = pm.MvNormal(name, mean, tau=matrix, observed=observed, dims=ROWS)
        else:
            sd = 1.0 if scale == "unit" or table.marginals == "copula" else _scales(table)
            rows = CorrelatedNormal(name, matrix, mean, sd, observed=observed, dims=ROWS)
        assign_step("selection", rows, role="rows", table=table)
        if not exact:
            seen = pm.Potential("seen", pt.switch(_agrees(rows, table), 0.0, -np.inf))
            assign_step("selection", seen, role="constraint", table=table)
    return model


def prior_matrix(prior: SelectionPrior, p: int, **keywords: Any) -> pt.TensorVariable:
    """The variable ``W`` or ``L`` in the present model, with its ``psi`` and its ``order``."""
    keywords["prior_edges"], psi = np.reshape(prior.named, (-1, 3)), prior.psi
    if isinstance(psi, pt.TensorVariable):
        psi = register_prior(pm.modelcontext(None), psi, "psi")
    if prior.zeros == "W":
        keywords.setdefault("scale_spread", np.inf)
        return SparsePrecision("W", p, psi, prior.eta, psi_name="psi", **keywords)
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

"""The terms from which the selection models of a table are built."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assign_step, register_prior
from bayescorr.distributions.inverse_correlation import SparseInverseCorrelation, uniform_for_step
from bayescorr.distributions.listed_edges import listed_links
from bayescorr.distributions.loadings import loadings
from bayescorr.distributions.sparse_precision import SparsePrecision
from bayescorr.models.selection_prior import SelectionPrior

ROWS = ("observation", "feature")


def prior_matrix(
    prior: SelectionPrior, p: int, prefix: str = "", dims: Any = None, **scales: Any
) -> pt.TensorVariable:
    """The variable ``W`` or ``L`` in the present model, with the variables that go with it.

    The scales of W have a flat prior, unless ``scales`` gives them another. A second level's names
    have a ``prefix``, and it is read from a trace together with the first.
    """
    model, psi = pm.modelcontext(None), prior.psi
    keywords: dict[str, Any] = {"prior_edges": np.reshape(prior.named, (-1, 3))}
    if isinstance(psi, pt.TensorVariable):
        psi = register_prior(model, psi, "psi")
    if prior.zeros == "L":
        averaged = prior.order == "average"
        keys = uniform_for_step("order", "order", shape=p, dims="feature") if averaged else "given"
        psi = uniform_for_step("psi", "psi") if psi is None else psi
        return SparseInverseCorrelation("L", p, psi, prior.eta, order=keys, dims=dims, **keywords)
    keywords |= {"eta": prior.eta or "learned", "scale_spread": np.inf} | scales
    if prior.listed:
        psi = uniform_for_step(f"{prefix}psi", "psi") if psi is None else psi
        keywords["prior_edges"] = listed_links(prior.listed, psi, prefix)
    names = {"psi_name": f"{prefix}psi", "recorded": not prefix}
    matrix = SparsePrecision(f"{prefix}W", p, psi, dims=dims, **names, **keywords)  # type: ignore[arg-type]
    count = int(prior.factors)
    if count:
        model.add_coord(f"{prefix}factor", range(1, count + 1))
        loadings(f"{prefix}loadings", matrix, count, dims=(f"{prefix}factor", "feature"))
    return matrix


def normal_rows(matrix: Any, hidden: Any, mean: Any, *name: str, **keywords: Any) -> Any:
    """Rows under a precision matrix and the loadings of any hidden factors; unnamed by default."""
    make = pm.MvNormal if name else pm.MvNormal.dist
    if hidden is None:
        return make(*name, mean, tau=matrix, **keywords)
    return make(*name, mean, pt.linalg.inv(matrix) + hidden.T @ hidden, **keywords)


def mean_term(model: pm.Model, table: Table) -> Any:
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


def seen_term(latent: Any, table: Table, name: str = "seen") -> Any:
    """The constraint that the latent table agrees with what was seen."""
    return pm.Potential(name, pt.switch(_agrees(latent, table), 0.0, -np.inf))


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
    spread = tied & table.is_cause & (ordered[1:] - ordered[:-1] > 1e-9)
    return pt.all(values[1:] >= values[:-1]) & ~pt.any(spread)

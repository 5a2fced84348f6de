"""The whole selection model for a table."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescorr.data.checking import check_table
from bayescorr.data.guards.collinearity import refuse_collinear
from bayescorr.data.prior_edges import check_prior_edges
from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assign_step, register_prior
from bayescorr.distributions.correlated_normal import CorrelatedNormal
from bayescorr.distributions.inverse_correlation import SparseInverseCorrelation, uniform_for_step
from bayescorr.distributions.links import require_valid
from bayescorr.distributions.records import record_table
from bayescorr.distributions.sparse_precision import SparsePrecision
from bayescorr.keywords import Data, Order, Prior, PriorEdges, Scale, Zeros
from bayescorr.messages import listing, require_choice, require_memory, warn
from bayescorr.pairwise.causes import with_causes
from bayescorr.samplers.selection.update import MAX_GENERAL_VARIABLES

MAX_VARIABLES = 5_000
# W holds the inverse squares of the data's units, which must stay within double precision.
WIDEST_SPREAD = 1e100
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
    **table_keywords: Any,
) -> pm.Model:
    r"""Build the selection model, on which a bare ``pm.sample()`` works.

    Such a trace holds the whole matrix at every draw; :func:`bayescorr.fit_selection` keeps only
    its non-zero entries.

    Parameters
    ----------
    data, zeros, order, scale, prior_edges, psi, eta
        As in :func:`bayescorr.fit_selection`.
    **table_keywords
        ``marginals``, ``covariates`` and the design, as in :func:`bayescorr.fit_selection`.

    Returns
    -------
    pymc.Model
        Its trace works wherever a fit does.

    Notes
    -----
    The rows are :math:`N(X \mu, D R D)`, with flat priors on :math:`\mu` and on the logs of the
    standard deviations in D. The prior is on :math:`W = R^{-1}`, whose zeros are the conditional
    independences. Each pair is linked with probability :math:`\psi`: see
    :class:`~bayescorr.models.SparsePrecision` for zeros in W, and
    :class:`~bayescorr.models.SparseInverseCorrelation` for zeros in L. With the copula the rows
    are latent, and only their order within each column is observed.

    References
    ----------
    Mukhopadhyay, N. D. and Dass, S. C. (2009). Efficient sampling of inverse correlation matrices.
    A talk at the Biopharmaceutical Applied Statistics Symposium.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 60, 5, 0)[0]
    >>> "W" in bc.models.selection_model(data).named_vars
    True
    """
    prior: dict[str, Any] = {"prior_edges": prior_edges, "psi": psi, "eta": eta}
    table, settings = selection_problem(data, zeros, order, scale, **prior, **table_keywords)
    with table_model(table, **settings) as model:
        record_table(model[settings["zeros"]], table, **storable(settings))
    return model


def selection_problem(
    data: Any,
    zeros: str | None = None,
    order: str | None = None,
    scale: str = "estimated",
    *,
    prior_edges: Any = None,
    psi: Any = None,
    eta: float = 1.0,
    causes: Any = None,
    **table_keywords: Any,
) -> tuple[Table, dict[str, Any]]:
    """The checked table, and the keywords of :func:`table_model`."""
    require_choice("zeros", zeros, None, "W", "L")
    require_choice("order", order, None, "average", "given")
    require_choice("scale", scale, "estimated", "unit")
    about_factor = order is not None or scale == "unit"
    if zeros == "W" and about_factor:
        raise ValueError('order= and scale="unit" belong to zeros="L". With zeros="W", drop them.')
    zeros = zeros or ("L" if about_factor else "W")
    table = with_causes(_selection_table(data, scale, **table_keywords), causes)
    named = check_prior_edges(prior_edges, table.variables, table.left_out).tolist()
    order = order or ("average" if zeros == "L" else None)
    settings = {"zeros": zeros, "order": order, "scale": scale}
    return table, settings | {"named": named, "psi": psi, "eta": eta}


def storable(settings: dict[str, Any]) -> dict[str, Any]:
    """The keywords of :func:`table_model` as a fit holds them, which is without a random psi."""
    own_priors = isinstance(psi := settings["psi"], pt.TensorVariable)
    psi = None if own_priors or psi is None else float(psi)
    return settings | {"psi": psi, "eta": float(settings["eta"]), "own_priors": own_priors}


def table_model(
    table: Table, *, zeros: str, order: str | None, scale: str, named: Any, psi: Any, eta: float
) -> pm.Model:
    """The selection model of a checked table."""
    require_valid(psi, eta=eta if eta < np.inf else np.nan)
    coords, p, named = table.coords, len(table.variables), np.reshape(named, (-1, 3))
    if order == "average" and scale == "estimated":
        _check_required_links(table, named, psi)
    with pm.Model(coords=coords | {"other": coords["feature"]}) as model:
        psi = register_prior(model, psi, "psi") if isinstance(psi, pt.TensorVariable) else psi
        matrix = prior_matrix(zeros, p, psi, eta, order, named, dims=("other", "feature"))
        exact = table.complete and table.marginals == "normal"
        name, observed = ("x", table.values) if exact else ("latent", None)
        mean = np.zeros(p) if scale == "unit" else _mean(model, table)
        if zeros == "W":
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
    zeros: str, p: int, psi: Any, eta: float, order: str | None, named: Any, **keywords: Any
) -> pt.TensorVariable:
    """The variable ``W`` or ``L`` in the present model, with its ``psi`` and its ``order``."""
    keywords["prior_edges"] = np.reshape(named, (-1, 3))
    if zeros == "W":
        keywords.setdefault("scale_spread", np.inf)
        return SparsePrecision("W", p, psi, eta, psi_name="psi", **keywords)
    averaged = order == "average"
    keys = uniform_for_step("order", "order", shape=p, dims="feature") if averaged else order
    psi = uniform_for_step("psi", "psi") if psi is None else psi
    return SparseInverseCorrelation("L", p, psi, eta, order=keys, **keywords)


def _selection_table(data: Any, scale: str, marginals: str = "auto", **keywords: Any) -> Table:
    if scale == "unit":
        if keywords.get("covariates") is not None or marginals == "copula":
            raise ValueError('scale="unit" takes the data as they are: no covariates, no copula.')
        marginals = "normal" if marginals == "auto" else marginals
    table = check_table(data, marginals=marginals, **keywords)
    n, p = table.values.shape
    instead = "Use fit_hierarchy, which takes a whole genome, or choose fewer variables."
    memory = 300 * p**2 + 300 * n * p
    require_memory(memory, f"The selection model of {p:,} variables", instead)
    if p > MAX_VARIABLES:
        raise ValueError(
            f"The selection model takes up to {MAX_VARIABLES:,} variables; {p:,} would need about "
            f"{memory / 1e9:,.0f} GB. {instead}"
        )
    spread = np.nanmax(table.values, axis=0) - np.nanmin(table.values, axis=0)
    if (extreme := np.abs(np.log(spread)) > np.log(WIDEST_SPREAD)).any():
        raise ValueError(
            f"The values of {listing(table.variables[extreme])} spread over more than "
            f"{WIDEST_SPREAD:g} or less than its inverse. Change their units."
        )
    if scale == "unit":
        _check_unit_scale(table)
    refuse_collinear(table)
    return table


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


def _check_required_links(table: Table, named: np.ndarray, psi: Any) -> None:
    """A variable with more parents than the data can fit leaves its place only by shedding some."""
    p, most = len(table.variables), len(table.samples) - len(table.terms) - 2
    required = np.bincount(named[named[:, 2] == 1, :2].astype(int).ravel(), minlength=p)
    if isinstance(psi, int | float) and psi == 1:
        required += p - 1 - np.bincount(named[:, :2].astype(int).ravel(), minlength=p)
    if required.max() > most:
        raise ValueError(
            f"{table.variables[required.argmax()]!r} has {required.max()} links of probability 1, "
            f"but with so few samples the orders can be averaged over for at most {most}. Lower "
            'their probability, or use order="given".'
        )


def _check_unit_scale(table: Table) -> None:
    if len(table.variables) > MAX_GENERAL_VARIABLES:
        raise ValueError(
            f'scale="unit" takes up to {MAX_GENERAL_VARIABLES} variables, not '
            f'{len(table.variables):,}. Use scale="estimated".'
        )
    counts = (~np.isnan(table.values)).sum(axis=0)
    off = np.abs(np.log(np.nanmean(table.values**2, axis=0))) > 6 * np.sqrt(2 / counts)
    if off.any():
        warn(
            f'scale="unit" takes each variable to have mean 0 and variance 1, which '
            f'{listing(table.variables[off])} plainly do not. Use scale="estimated".'
        )

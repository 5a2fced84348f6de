"""Draws of a selection prior, in the form of a fit."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.distributions.shape_utils import change_dist_size
from pymc.model.fgraph import ModelObservedRV, fgraph_from_model, model_from_fgraph

from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.models.terms import prior_matrix
from bayescorr.posteriors.base import require_priors
from bayescorr.posteriors.selection.assembly import DIMS, levels_of, matrix_fit, scale_free
from bayescorr.storage.groups import settings_of, table_of

MAX_PRIOR_VARIABLES, THINNING = 200, 10


def sampled_prior(model: pm.Model, count: int, rng: np.random.Generator) -> xr.DataTree:
    """One thinned chain of a model without its observed variables."""
    graph = fgraph_from_model(model)[0]
    for at in reversed(range(len(graph.outputs))):
        if isinstance(graph.outputs[at].owner.op, ModelObservedRV):
            graph.remove_output(at)
    unobserved = model_from_fgraph(graph, mutate_fgraph=True)
    quiet: dict[str, Any] = {"quiet": True, "compute_convergence_checks": False}
    trace = pm.sample(
        THINNING * count, tune=500, chains=1, cores=1, random_seed=rng, model=unobserved, **quiet
    )
    return trace.isel(draw=slice(None, None, THINNING))


def prior_fit(
    fit: xr.DataTree, count: int, rng: np.random.Generator, priors: dict[str, Any]
) -> xr.DataTree:
    """The fit with draws of the prior in place of those of the posterior."""
    table, settings = table_of(fit), settings_of(fit)
    if "zeros" not in settings or len(table.variables) > MAX_PRIOR_VARIABLES:
        raise ValueError(f"Prior draws are for selection on up to {MAX_PRIOR_VARIABLES} variables.")
    if levels_of(fit):
        raise ValueError("Prior draws are for selection without groups= and time=.")
    flat = [name for name in ("mu", "sigma") if name in fit["posterior"]]
    require_priors(priors, [*flat, "psi"] if settings["own_priors"] else flat)
    prior = SelectionPrior.of(settings | {x: priors[x] for x in ["psi"] if x in priors})
    with pm.Model(coords=table.coords) as model:
        # Any proper prior will do for the scales of W, because they are divided out.
        prior_matrix(prior, len(table.variables), scale_spread=1.0)
        for name in flat:
            dims = DIMS[name]
            sizes = [len(table.coords[dim]) for dim in dims]
            model.register_rv(change_dist_size(priors[name], sizes), name, dims=dims)
    if prior.zeros == "W" and ("psi" in priors or prior.listed):
        draws = sampled_prior(model, count, rng)["posterior"].to_dataset()
    else:
        draws = pm.sample_prior_predictive(count, model, random_seed=rng)["prior"].to_dataset()
    loadings = draws["loadings"].values if prior.factors else None
    matrices = scale_free(draws[settings["zeros"]].values, settings["zeros"], loadings)[0]
    kept = draws.drop_vars([settings["zeros"], "loadings", "list_worth"], errors="ignore")
    return matrix_fit(table, settings, kept, {}, matrices)

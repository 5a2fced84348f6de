"""Prior and posterior predictive groups, in ArviZ's conventions.

The hierarchy predicts ``z`` for up to 5,000 of its pairs; the other models predict the table ``x``.
"""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayescorr.keywords import Seed
from bayescorr.messages import require_count
from bayescorr.posteriors.base import Simulates
from bayescorr.posteriors.selection.prior import sampled_prior
from bayescorr.registry import as_fit, posterior_of


def posterior_predictive(
    fit: xr.DataTree, draws: int = 50, *, random_seed: Seed = None
) -> xr.DataTree:
    """A copy of the fit with ``posterior_predictive`` and the matching ``observed_data``.

    Parameters
    ----------
    fit : DataTree
        From either model.
    draws : int
        How many draws of each chain, evenly spaced, to replicate the data from.
    random_seed : int, optional
        Seeds the replicates.

    Returns
    -------
    DataTree
        For ArviZ. The hierarchy predicts ``z`` for up to 5,000 pairs, and the other models the
        table ``x``.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.diagnostics.posterior_predictive(fit, 20)["posterior_predictive"]["z"].shape[1:]
    (20, 10)
    """
    require_count(1, draws=draws)
    fit = as_fit(fit)
    chosen = np.unique(np.linspace(0, fit["posterior"].sizes["draw"] - 1, draws).astype(int))
    groups = _predictive(
        "posterior_predictive", fit.isel(draw=chosen), np.random.default_rng(random_seed)
    )
    return _with_groups(fit, groups)


def prior_predictive(
    fit: xr.DataTree | pm.Model, draws: int = 200, *, random_seed: Seed = None, **priors: Any
) -> xr.DataTree:
    """A copy of the fit with ``prior``, ``prior_predictive`` and the matching ``observed_data``.

    Parameters
    ----------
    fit : DataTree or pymc.Model
        From the hierarchy, or from selection on up to 200 variables. Draws of a sparse W are
        positive definite, and so are sparser than psi alone would make them. A model of your own is
        sampled without its data, which shows what that does to a random psi or eta too.
    draws : int
        The number of draws.
    random_seed : int, optional
        Seeds them.
    **priors : unnamed PyMC distributions
        Nothing can be drawn from a flat prior, so proper ones must stand in: ``alpha`` and ``beta``
        for the normal parent, ``mu`` and ``sigma`` for selection with estimated scales, and any
        prior of your own again.

    Returns
    -------
    DataTree
        For ArviZ. The hierarchy predicts ``z`` for up to 5,000 pairs, and the other models the
        table ``x``.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.diagnostics.prior_predictive(fit, 20)["prior_predictive"]["z"].shape[1:]
    (20, 10)
    """
    require_count(1, draws=draws)
    rng = np.random.default_rng(random_seed)
    if isinstance(fit, pm.Model):
        return _prior_of_model(fit, draws, rng)
    fit = as_fit(fit)
    drawn = _simulator(fit).prior_fit(draws, rng, priors)
    groups = _predictive("prior_predictive", drawn, rng)
    return _with_groups(fit, groups | {"prior": drawn["posterior"].to_dataset()})


def _with_groups(fit: xr.DataTree, groups: dict[str, xr.Dataset]) -> xr.DataTree:
    return fit.assign({name: xr.DataTree(group) for name, group in groups.items()})


def _prior_of_model(model: pm.Model, draws: int, rng: np.random.Generator) -> xr.DataTree:
    prior = sampled_prior(model, draws, rng)
    found = pm.sample_posterior_predictive(prior, model, random_seed=rng, progressbar=False)
    groups = {"prior": prior["posterior"], "prior_predictive": found.get("posterior_predictive")}
    groups["observed_data"] = found.get("observed_data")
    return xr.DataTree.from_dict(
        {name: x.to_dataset() for name, x in groups.items() if x is not None}
    )


def _simulator(fit: xr.DataTree) -> Simulates:
    posterior = posterior_of(fit)
    if not isinstance(posterior, Simulates):
        raise ValueError(
            "For a model of your own, use pm.sample_prior_predictive and "
            "pm.sample_posterior_predictive."
        )
    return posterior


def _predictive(group: str, fit: xr.DataTree, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    observed, replicates = _simulator(fit).replicates(rng)
    coords = {dim: np.asarray(fit["posterior"][dim]) for dim in ("chain", "draw")}
    values = replicates.reshape(*map(len, coords.values()), *observed.shape)
    dims = (*coords, *observed.dims)
    predicted = xr.DataArray(values, coords | dict(observed.coords), dims, name=observed.name)
    return {"observed_data": observed.to_dataset(), group: predicted.to_dataset()}

"""What the selection priors say of a pair before its own data are seen, and their draws."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.distributions.shape_utils import change_dist_size
from scipy import special

from bayescorr.distributions.matrices import partial_correlation
from bayescorr.distributions.prior_draws import draw_factor
from bayescorr.models.selection import prior_matrix
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.posteriors.base import require_priors
from bayescorr.posteriors.selection.assembly import DIMS, matrix_fit, scale_free
from bayescorr.storage.groups import settings_of, table_of

MAX_PRIOR_VARIABLES = 200
SIMULATED_VARIABLES = 40
SIMULATED_PAIRS = 400_000


def psi_without_pair(draws: np.ndarray, p_link: np.ndarray) -> np.ndarray:
    """The mean of psi given all pairs but one, from its draws given all and that pair's p_link.

    The pair's Bayes factor B multiplies the density of psi by psi B + 1 - psi. That is divided out
    again, at the B for which the posterior odds are B times those of the mean.
    """
    psi = np.clip([x.mean() for x in np.array_split(np.sort(draws), min(len(draws), 200))], 0, 1)
    if np.ptp(psi) == 0:
        return np.full(len(p_link), psi[0])
    log_factors = np.linspace(-40, 40, 801)
    weights = 1 / (psi * np.exp(log_factors)[:, None] + 1 - psi)
    means = weights @ psi / weights.sum(axis=1)
    return np.interp(p_link, special.expit(log_factors + special.logit(means)), means)


def slab_tail(eta: float, min_strength: float | None) -> float:
    """P(rho > ``min_strength``) for a Beta(eta, eta) on (-1, 1), or P(rho is not 0) for None."""
    return 1.0 if min_strength is None else special.betainc(eta, eta, (1 - min_strength) / 2)


def factor_tails(p: int, psi: float, eta: float, min_strength: float | None) -> np.ndarray:
    """The same under the prior on L, by simulation: for a linked pair, and for one that is not.

    Large tables are stood in for by a smaller one with as many links for each variable.
    """
    size, rng = min(p, SIMULATED_VARIABLES), np.random.default_rng(0)
    denser, lower = np.clip(psi * (p - 1) / (size - 1), 0.01, 0.99), np.tril_indices(size, -1)
    beyond, counts = np.zeros((2, 2))
    for _ in range(min(SIMULATED_PAIRS // len(lower[0]), 4000)):
        linked = np.tril(rng.random((size, size)) < denser, -1)
        noise = rng.standard_normal((size, size)), rng.chisquare(2 * eta, size)
        factor = draw_factor(*noise, linked, np.arange(size - 1, -1, -1))
        strong = np.abs(partial_correlation(factor)[lower]) > (min_strength or 0)
        beyond += np.bincount(~linked[lower], strong, 2)
        counts += np.bincount(~linked[lower], minlength=2)
    return beyond / np.maximum(counts, 1) * [1, psi / denser] / (1 if min_strength is None else 2)


def prior_fit(
    fit: xr.DataTree, count: int, rng: np.random.Generator, priors: dict[str, Any]
) -> xr.DataTree:
    """The fit with draws of the prior in place of those of the posterior."""
    table, settings = table_of(fit), settings_of(fit)
    if "zeros" not in settings or len(table.variables) > MAX_PRIOR_VARIABLES:
        raise ValueError(f"Prior draws are for selection on up to {MAX_PRIOR_VARIABLES} variables.")
    flat = [name for name in ("mu", "sigma") if name in fit["posterior"]]
    require_priors(priors, flat + ["psi"] * settings["own_priors"])
    prior = SelectionPrior.of(settings | {x: priors[x] for x in ["psi"] if x in priors})
    with pm.Model(coords=table.coords) as model:
        # Any proper prior will do for the scales of W, which are divided out.
        proper: dict[str, Any] = {"scale_spread": 1.0} if prior.zeros == "W" else {}
        prior_matrix(prior, len(table.variables), **proper)
        for name in flat:
            dims = DIMS[name]
            sizes = [len(table.coords[dim]) for dim in dims]
            model.register_rv(change_dist_size(priors[name], sizes), name, dims=dims)
    draws = pm.sample_prior_predictive(count, model, random_seed=rng)["prior"].to_dataset()
    matrices = scale_free(draws[settings["zeros"]].values, settings["zeros"])[0]
    return matrix_fit(table, settings, draws.drop_vars(settings["zeros"]), {}, matrices)

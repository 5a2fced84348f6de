"""``fit_selection``, and more draws for one of its fits."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from pytensor.tensor import TensorVariable

from bayescorr.data.prior_edges import check_prior_edges
from bayescorr.data.table import Table
from bayescorr.diagnostics.convergence import check, warn_if_unconverged
from bayescorr.fitting.chains import effort_of, run_chains, with_factors
from bayescorr.fitting.sampling import Sampling
from bayescorr.fitting.stages import RESTART_TUNE, settle
from bayescorr.models.selection import selection_table, table_model
from bayescorr.posteriors.factors import FactorDraws
from bayescorr.storage import refit_settings, settings_of, table_of

DRAWS = 500


def fit_selection(
    data: Any,
    *,
    order: str = "average",
    scale: str = "estimated",
    prior_edges: Any = None,
    psi: Any = None,
    eta: float = 1.0,
    marginals: str = "auto",
    covariates: Any = None,
    draws: int = DRAWS,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: Any = True,
) -> xr.DataTree:
    """Which pairs depend on each other directly? Fit the sparse inverse-correlation model.

    Parameters
    ----------
    data : DataFrame, 2-D array, DataArray or AnnData
        Samples in rows and up to 5,000 variables in columns. Cells may be missing.
    order : {"average", "given"}
        Average over the orders of the variables, or regress each column on later ones only.
    scale : {"estimated", "unit"}
        ``"unit"`` takes the data as given to have mean 0 and variance 1, as Mukhopadhyay and Dass
        do. It is for up to 100 variables.
    prior_edges : DataFrame, optional
        Columns ``source``, ``target`` and ``probability``: the prior probability of those links.
    psi : float or unnamed PyMC distribution, optional
        The prior probability of any other link; Uniform(0, 1) by default.
    eta : float
        Larger values favour weaker links.
    marginals : {"auto", "normal", "copula"}
        ``"copula"`` uses only the ranks. ``"auto"`` takes it unless the columns look normal.
    covariates : DataFrame, Series, array or names of columns of ``data``, optional
        Numeric or categorical effects to remove, aligned by sample label.
    draws, tune, chains, cores, random_seed, progressbar
        As in ``pymc.sample``. Unless you set ``tune`` or fewer draws, a run that leaves edges
        unsettled counts as warm-up, and the chains carry on with more work in each draw.

    Returns
    -------
    DataTree
        Draws of psi, the means, the scales and the non-zero entries of L, and the table.
    """
    sampling = Sampling(draws, tune, chains, cores, random_seed, progressbar)
    table = selection_table(data, scale, marginals, covariates)
    named = check_prior_edges(prior_edges, table).tolist()
    settings = {"order": order, "scale": scale, "named": named, "psi": psi, "eta": eta}
    fit = sample_selection(table, sampling, **settings)
    if tune is None and draws >= DRAWS:
        fit, verdict = settle(fit, sampling, partial(sample_selection, table, **settings))
    else:
        verdict = check(fit)
    warn_if_unconverged(verdict)
    return fit


def extend(
    fit: xr.DataTree,
    draws: int | None = None,
    *,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: Any = True,
) -> xr.DataTree:
    """A selection fit with more draws, each chain carrying on from where it stopped.

    Parameters
    ----------
    fit : DataTree
        From :func:`fit_selection`; it may have been saved. It is left as it is.
    draws : int, optional
        The number to add to each chain; by default as many as it has.
    cores, random_seed, progressbar
        As in ``pymc.sample``.
    """
    settings, table = refit_settings(fit), table_of(fit)
    if settings.pop("model") != "selection":
        raise ValueError("Only a selection fit can be extended. Fit again with more draws.")
    old = FactorDraws(fit["factor"].to_dataset(), len(table.variables))
    chains, length = old.shape
    draws = length if draws is None else draws
    sampling = Sampling(draws, RESTART_TUNE, chains, cores, random_seed, progressbar)
    effort = effort_of(fit)
    trace, factors = run_chains(
        table_model(table, **settings), sampling.reseeded(length), effort, fit
    )
    if len(factors) < chains:
        raise ValueError("Sampling stopped before every chain had new draws. The fit is unchanged.")
    for group in ("posterior", "sample_stats"):
        both = xr.concat([fit[group].to_dataset(), trace[group].to_dataset()], "draw")
        trace[group] = both.assign_coords(draw=np.arange(both.sizes["draw"]))
    earlier = list(old)
    factors = [earlier[k * length : (k + 1) * length] + new for k, new in enumerate(factors)]
    extended = with_factors(trace, factors, table, **settings_of(fit))
    warn_if_unconverged(check(extended))
    return extended


def sample_selection(
    table: Table,
    sampling: Sampling,
    effort: np.ndarray | None = None,
    earlier: xr.DataTree | None = None,
    **settings: Any,
) -> xr.DataTree:
    """One run on a checked table, with the keywords of ``table_model``."""
    effort = np.ones(len(table.variables)) if effort is None else effort
    trace, factors = run_chains(table_model(table, **settings), sampling, effort, earlier)
    own_priors = isinstance(settings["psi"], TensorVariable)
    settings |= {"psi": None if own_priors or settings["psi"] is None else float(settings["psi"])}
    settings |= {"eta": float(settings["eta"]), "own_priors": own_priors}
    return with_factors(trace, factors, table, model="selection", **settings)

"""``fit_selection``, and more draws for one of its fits."""

from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pymc as pm
import xarray as xr
from pymc.blocking import PointType, StatsType
from pytensor.tensor import TensorVariable
from scipy import sparse

from bayescorr.data.prior_edges import check_prior_edges
from bayescorr.data.table import Table
from bayescorr.diagnostics.convergence import warn_if_unconverged
from bayescorr.fitting.sampling import Sampling
from bayescorr.models.claims import claim_of
from bayescorr.models.selection import selection_table, table_model
from bayescorr.posteriors.factors import FactorDraws, stored_factors
from bayescorr.posteriors.rows import log_likelihood
from bayescorr.samplers import SelectionStep
from bayescorr.storage import refit_settings, settings_of, stamp, table_of

# Beyond this many operations, the pointwise log likelihood would cost more than the fit.
MAX_LOG_LIKELIHOOD_WORK = 2e9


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
    draws: int = 500,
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
        As in ``pymc.sample``. The work in one draw grows with the size and density of the network.

    Returns
    -------
    DataTree
        Draws of psi, the means, the scales and the non-zero entries of L, and the table.
    """
    sampling = Sampling(draws, tune, chains, cores, random_seed, progressbar)
    table = selection_table(data, scale, marginals, covariates)
    named = check_prior_edges(prior_edges, table).tolist()
    fit = sample_selection(table, sampling, order=order, scale=scale, named=named, psi=psi, eta=eta)
    warn_if_unconverged(fit)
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
    # The same seed as the first time must not repeat its random numbers.
    seed = [int(np.random.default_rng(random_seed).integers(2**32)), length]
    sampling = Sampling(length if draws is None else draws, 100, chains, cores, seed, progressbar)
    model = table_model(table, **settings)
    starts = [
        _last_point(fit, old[(chain + 1) * length - 1], chain, model) for chain in range(chains)
    ]
    trace, factors = _sample(model, sampling, starts)
    if len(factors) < chains:
        raise ValueError("Sampling stopped before every chain had new draws. The fit is unchanged.")
    for group in ("posterior", "sample_stats"):
        both = xr.concat([fit[group].to_dataset(), trace[group].to_dataset()], "draw")
        trace[group] = both.assign_coords(draw=np.arange(both.sizes["draw"]))
    earlier = list(old)
    factors = [earlier[k * length : (k + 1) * length] + new for k, new in enumerate(factors)]
    extended = with_factors(trace, factors, table, **settings_of(fit))
    warn_if_unconverged(extended)
    return extended


def sample_selection(table: Table, sampling: Sampling, **settings: Any) -> xr.DataTree:
    """Fit a checked table, with the keywords of ``table_model``."""
    trace, factors = _sample(table_model(table, **settings), sampling)
    own_priors = isinstance(settings["psi"], TensorVariable)
    settings |= {"psi": None if own_priors or settings["psi"] is None else float(settings["psi"])}
    settings |= {"eta": float(settings["eta"]), "own_priors": own_priors}
    return with_factors(trace, factors, table, model="selection", **settings)


def with_factors(
    trace: xr.DataTree, factors: list[list[sparse.coo_array]], table: Table, **settings: Any
) -> xr.DataTree:
    """Make a fit of a trace and its draws of L."""
    trace["factor"] = stored_factors(factors)
    gaps, p = np.isnan(table.values).sum(axis=1), len(table.variables)
    work = table.values.size + ((gaps**3 + gaps * p).sum() + gaps.any() * p**3 / 10) / 20
    if (
        table.marginals == "normal"
        and work * trace["factor"]["entries"].size < MAX_LOG_LIKELIHOOD_WORK
    ):
        trace["log_likelihood"] = log_likelihood(trace, table)
    return stamp(trace, table, **settings)


@dataclass
class _Recorded:
    factor: sparse.coo_array


class _RecordingStep(SelectionStep):
    """Passes L out as a sparse sampler statistic, which unlike a variable may vary in size."""

    stats_dtypes_shapes: dict = SelectionStep.stats_dtypes_shapes | {"factor": (object, [])}

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        point, (stats,) = super().step(point)
        if self.tune:
            return point, [stats | {"factor": None}]
        rows, columns = np.divmod(np.flatnonzero(point["L"] != 0), len(point["L"]))
        places = rows.astype(np.int32), columns.astype(np.int32)
        factor = sparse.coo_array((point["L"][places], places), point["L"].shape)
        return point, [stats | {"factor": _Recorded(factor)}]


def _sample(
    model: pm.Model, sampling: Sampling, starts: list[PointType] | None = None
) -> tuple[xr.DataTree, list[list[sparse.coo_array]]]:
    step = _RecordingStep([rv for rv in model.free_RVs if claim_of(rv)], model=model)
    kept = [name for name in ("psi", "mu", "sigma") if name in model.named_vars]
    # PyMC needs something to trace even where the model has nothing but L.
    with model:
        pm.Deterministic("first_entry", model["L"][0, 0])
    slow = step.sites[0].size * sampling.draws > 10_000 or "latent" in model.named_vars
    trace = sampling.run(
        model, slow=slow, step=step, var_names=[*kept, "first_entry"], initvals=starts
    )
    stats = trace["sample_stats"].to_dataset()
    factors = [[draw.factor for draw in chain.ravel()] for chain in stats["factor"].values]
    trace["posterior"] = (
        trace["posterior"].to_dataset().drop_vars("first_entry").assign(links=stats["links"])
    )
    trace["sample_stats"] = stats.drop_vars(
        ["factor", "factor_dim_0", "lp"], errors="ignore"
    ).rename(log_density="lp")
    return trace, factors


def _last_point(
    fit: xr.DataTree, factor: sparse.coo_array, chain: int, model: pm.Model
) -> PointType:
    last = fit["posterior"].to_dataset().isel(chain=chain, draw=-1)
    point = {name: last[name].values for name in ("psi", "mu") if name in last}
    if "sigma" in last:
        point["log_sigma"] = np.log(last["sigma"].values)
    if "order" in model.named_vars:
        links = nx.from_scipy_sparse_array(factor, create_using=nx.DiGraph)
        links.remove_edges_from(list(nx.selfloop_edges(links)))
        point["order"] = 1 - (np.argsort(list(nx.topological_sort(links))) + 0.5) / len(links)
    return point | {"L": factor.toarray()}

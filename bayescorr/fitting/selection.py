"""``fit_selection``, and more draws for one of its fits."""

import networkx as nx
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from pymc.blocking import PointType
from scipy import special

from bayescorr.convergence import verdict_of, warn_if_unconverged
from bayescorr.data.design import Design
from bayescorr.data.latent_levels import has_between_network, with_subjects_as_covariates
from bayescorr.data.levels import LevelTable
from bayescorr.data.table import Table
from bayescorr.fitting.chains import RESTART_TUNE, Chains
from bayescorr.fitting.independence import independent_fit
from bayescorr.fitting.sampling import Sampling
from bayescorr.fitting.settling import settle
from bayescorr.keywords import (
    BySample,
    Correlation,
    Data,
    Factors,
    Level,
    Marginals,
    Names,
    Order,
    Prior,
    PriorEdges,
    Scale,
    Seed,
    Zeros,
)
from bayescorr.models.factor_count import with_factor_count
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.selection.assembly import joined, levels_of, with_level
from bayescorr.posteriors.selection.posterior import SelectionPosterior
from bayescorr.storage.groups import refit_settings
from bayescorr.storage.opening import current

DRAWS = 500


def fit_selection(
    data: Data,
    *,
    zeros: Zeros | None = None,
    order: Order | None = None,
    scale: Scale = "estimated",
    prior_edges: PriorEdges | None = None,
    psi: float | Prior | None = None,
    eta: float | None = None,
    factors: Factors = "auto",
    marginals: Marginals = "auto",
    covariates: BySample | None = None,
    n: int | None = None,
    correlation: Correlation = "pearson",
    groups: BySample | None = None,
    level: Level = "between",
    time: BySample | None = None,
    weights: BySample | None = None,
    linear: Names | None = None,
    independent: bool = False,
    missing: ArrayLike | None = None,
    layer: str | None = None,
    causes: Names | None = None,
    draws: int = DRAWS,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> xr.DataTree:
    r"""Which pairs depend on each other directly? Fit a sparse inverse correlation matrix.

    Parameters
    ----------
    data : DataFrame, 2-D array, DataArray or AnnData
        Samples in rows and up to 5,000 variables in columns. Cells may be missing.
    zeros : {None, "W", "L"}
        Where the prior puts its zeros: in the inverse W itself, or as Mukhopadhyay and Dass do in
        its triangular factor L. None is ``"W"``, unless ``order`` or ``scale="unit"`` is given.
    order : {None, "average", "given"}
        For ``"L"``: average over the orders of the variables, which is the default, or regress each
        column on later ones only.
    scale : {"estimated", "unit"}
        For ``"L"``: ``"unit"`` takes the data as given to have mean 0 and variance 1, as
        Mukhopadhyay and Dass do. It is for up to 100 variables.
    prior_edges : DataFrame, optional
        Columns ``source``, ``target`` and ``probability``: the prior probability of those links.
        Without probabilities, and with or without a ``score``, it is a list from a database, whose
        worth is learned. Pairs of variables that the table lacks are left out.
    psi : float or unnamed PyMC distribution, optional
        The prior probability of any other link; Uniform(0, 1) by default.
    eta : float, optional
        By default the slab, which is the prior of a link's partial correlation, is learned from
        the table. A number makes it Beta(eta, eta): 1 is uniform, and larger values favour weaker
        links. For ``"L"`` the default is 1.
    factors : "auto" or int
        The number of hidden factors beside the graph; ``"auto"`` finds it, and may find none. They
        are a better prior for the same partial correlations. ``p_link`` and ``prior_edges`` are
        about the graph beyond them, which ``var_name="residual"`` shows.
    marginals : {"auto", "normal", "copula"}
        ``"copula"`` uses only the ranks. ``"auto"`` takes it unless the columns look normal.
    covariates : DataFrame, Series, array or names of columns of ``data``, optional
        Numeric or categorical effects to remove, aligned by sample label.
    n : int, optional
        Says that ``data`` is a correlation or covariance matrix, from this many samples.
    correlation : {"pearson", "spearman", "polychoric", "tetrachoric"}
        With ``n``, the matrix's kind. The last two say less, and are taken to come from skewed
        items of four and of two levels. The items themselves would say more.
    groups : labels or name of a column, optional
        The subject or the source of each sample, for repeated measures and replicates.
    level : {"between", "within"}
        With ``groups`` the fit holds a network between them and one within them, and ``var_name``
        chooses. This is the one that is shown by default, and that ``prior_edges`` is about.
    time : numbers, dates, names of columns or True, optional
        The time of each sample, within ``groups`` if given; True is the order of the rows. Of
        several columns, such as ``["day", "prompt"]``, lags run along the last. The default network
        is then the contemporaneous one, and :func:`lagged` gives the directed one.
    weights : numbers or name of a column, optional
        Survey weights. The fit is then a pseudo-posterior, as wide as their design effect requires.
    linear : names, optional
        Covariates to take as straight lines, although they are whole numbers that could number
        groups. The type ``category`` does the opposite.
    independent : bool
        Vouches for samples that look dependent, and for columns that look like identifiers.
    missing : numbers, optional
        Codes that stand for a missing value, such as ``[99]``. ``[]`` says that there are none.
    layer : str, optional
        The layer of an AnnData. Its ``obs`` can name ``covariates``, ``groups`` and ``time``.
    causes : names, optional
        Binary columns, such as a treatment, that the copula is to take as they are rather than as
        thresholded normal variables. By default the data decide; ``[]`` says that there are none.
    draws, tune, chains, cores, random_seed, progressbar
        As in ``pymc.sample``. Unless you set ``tune`` or fewer draws, the chains carry on
        until the edges are settled, and are thinned to ``draws``.

    Returns
    -------
    DataTree
        Draws of psi, the means, the scales, the non-zero entries of W or L and the loadings.

    Notes
    -----
    The rows are :math:`N(X \mu, W^{-1} + \Lambda' \Lambda)`, with flat priors on :math:`\mu` and on
    the logs of the scales. :math:`\Lambda` holds the loadings of the hidden factors, if there are
    any. Each pair is linked in W with probability :math:`\psi`: see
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
    >>> fit = bc.fit_selection(bc.simulate("ar1", 200, 4, 0)[0])
    >>> len(bc.edges(fit))
    3
    """
    sampling = Sampling.of(locals())
    design = Design.of(locals())
    table, prior = SelectionPrior.of(locals()).with_table(data, design, prior_edges)
    runs = Chains(
        table, with_factor_count(table, prior.with_normal_scores(table, design)), sampling
    )
    if tune is None and draws >= DRAWS:
        posterior, verdict = settle(runs)
    else:
        posterior = SelectionPosterior(runs.run())
        verdict = verdict_of(Query(posterior))
    warn_if_unconverged(verdict)
    runs.chains.clear()  # Their matrices are the larger part of the memory.
    return _marked(posterior.with_summaries(), runs.interrupted)


def extend(
    fit: xr.DataTree,
    draws: int | None = None,
    *,
    cores: int | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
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

    Returns
    -------
    DataTree
        A new fit, with the old draws and then the new ones.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 200, 4, 0)[0], draws=100)
    >>> bc.extend(fit, 50).posterior.sizes["draw"]
    150
    """
    fit = current(fit)
    settings = refit_settings(fit)
    if settings["model"] != "selection":
        raise ValueError("Only a selection fit can be extended. Fit again with more draws.")
    old, prior = SelectionPosterior(fit), SelectionPrior.of(settings)
    (count, length), interrupted = old.graph.shape, fit.attrs.get("interrupted", 0)
    draws = length if draws is None else draws
    sampling = Sampling(draws, 5 * RESTART_TUNE, count, cores, random_seed, progressbar)
    if not prior.independent or levels_of(fit):
        starts = [_last_point(old, chain) for chain in range(count)]
        for level in levels_of(fit)[1:]:
            other = SelectionPosterior(with_level(fit, level))
            for chain, start in enumerate(starts):
                start |= {f"{level}_{k}": x for k, x in _last_point(other, chain).items()}
        runs = Chains(old.table, prior, sampling, starts, salt=length)
        runs.learn_edge_groups(old.graph.links)
        later, interrupted = runs.run(effort_of(fit)), interrupted or runs.interrupted
    else:
        later = independent_fit(old.table, prior, sampling, salt=length)
    if later["posterior"].sizes["chain"] < count:
        raise ValueError("Sampling stopped before every chain had new draws. The fit is unchanged.")
    posterior = SelectionPosterior(joined(fit, later))
    warn_if_unconverged(verdict_of(Query(posterior)))
    extended = _marked(posterior.with_summaries(), interrupted)
    extended.attrs |= {"network": fit.attrs["network"]} if "network" in fit.attrs else {}
    return extended


def sample_selection(
    table: Table, prior: SelectionPrior, sampling: Sampling, effort: float = 1.0
) -> xr.DataTree:
    """One run of a set length on a checked table, or on some of its rows."""
    if isinstance(table, LevelTable) and not has_between_network(table):
        table = with_subjects_as_covariates(table)
    prior = with_factor_count(table, prior)
    if prior.independent and not isinstance(table, LevelTable):
        return SelectionPosterior(independent_fit(table, prior, sampling)).with_summaries()
    runs = Chains(table, prior, sampling)
    fit = runs.run(effort)
    if runs.interrupted:
        raise KeyboardInterrupt
    return SelectionPosterior(fit).with_summaries()


def effort_of(fit: xr.DataTree) -> float:
    """How many times the usual work went into each draw of a fit."""
    return float(fit["tuning/effort"].mean())


def _marked(fit: xr.DataTree, interrupted: bool) -> xr.DataTree:
    fit.attrs = fit.attrs | {"interrupted": int(interrupted)}
    return fit


def _last_point(posterior: SelectionPosterior, chain: int) -> PointType:
    last = posterior.fit["posterior"].to_dataset().isel(chain=chain, draw=-1)
    matrix = posterior.graph[(chain + 1) * posterior.graph.shape[1] - 1]
    sd = last["sigma"].values if "sigma" in last else np.ones(matrix.shape[0])
    point = {name: last[name].values for name in ("psi", "mu") if name in last}
    if "list_psi" in last:
        sign = [1.0 if last["enrichment"] != 1 else -1.0] if "enrichment" in last else []
        line = special.logit(last["list_psi"].item()), last["list_slope"].item()
        point["list_worth"] = np.array([*line, *sign])
    if "loadings" in posterior.fit["matrix"]:
        loadings = posterior.fit["matrix"].to_dataset()["loadings"].values[chain, -1].astype(float)
        sd = sd / np.sqrt(1 + (loadings**2).sum(axis=0))
        point["loadings"] = loadings * sd
    if posterior.settings["zeros"] == "W":
        return point | {"W": matrix.toarray() / np.outer(sd, sd)}
    links = nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph)
    links.remove_edges_from(list(nx.selfloop_edges(links)))
    order = 1 - (np.argsort(list(nx.topological_sort(links))) + 0.5) / len(links)
    return point | {"L": matrix.toarray(), "log_sigma": np.log(sd), "order": order}

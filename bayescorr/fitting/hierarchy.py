"""``fit_hierarchy``."""

from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bayescorr.convergence import verdict_of, warn_if_unconverged
from bayescorr.data.design import Design
from bayescorr.data.table import Table
from bayescorr.fitting.sampling import Sampling
from bayescorr.keywords import (
    BySample,
    Cluster,
    Correlation,
    Data,
    Factors,
    Level,
    Marginals,
    Measure,
    Names,
    ParentFamily,
    Prior,
    Seed,
)
from bayescorr.messages import warn
from bayescorr.models.hierarchy import HierarchyPrior, parent_model
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.hierarchy.pair_function import parent_groups
from bayescorr.posteriors.hierarchy.posterior import HierarchyPosterior
from bayescorr.posteriors.query import Query
from bayescorr.samplers.base import INTERPRETED
from bayescorr.storage.groups import assemble


def fit_hierarchy(
    data: Data,
    *,
    parent: ParentFamily = "mixture",
    measure: Measure = "marginal",
    given: Names | None = None,
    factors: Factors = 0,
    against: Data | BySample | None = None,
    marginals: Marginals | Literal["counts"] = "auto",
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
    depth: BySample | None = None,
    alpha: Prior | None = None,
    beta: Prior | None = None,
    draws: int = 500,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    client: Cluster = None,
) -> xr.DataTree:
    r"""Which pairs are correlated? Fit the exchangeable hierarchy, up to a whole genome.

    Parameters
    ----------
    data : DataFrame, 2-D array, DataArray or AnnData
        Samples in rows and variables in columns. Cells may be missing.
    parent : {"mixture", "normal"}
        The distribution from which the atanh-correlations come. ``"normal"`` is Zhu and Hero's
        model exactly; it erases strong correlations where they are rare.
    measure : {"marginal", "partial"}
        ``"partial"`` calls edges on the correlation given all other variables, or given ``given``.
    given : names, optional
        The variables to hold fixed for limited-order partial correlations.
    factors : int or "auto"
        Correlate what is left once so many hidden factors, such as batches, are removed. ``"auto"``
        removes all that stand out from noise, which includes any large module.
    against : DataFrame, Series, array or AnnData, optional
        A second table of the same samples, matched by label. Only the pairs between the two are
        fitted, with a parent and an FDR of their own. Categorical columns become indicators.
    marginals : {"auto", "normal", "copula", "counts"}
        ``"copula"`` uses only the ranks. ``"auto"`` takes it unless the columns look normal.
        ``"counts"`` correlates the levels behind the raw counts of single cells, dense or sparse.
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
        With ``groups``, correlate the groups' own levels, or the samples' deviations from them.
    time : numbers, dates, names of columns or True, optional
        The time of each sample, within ``groups`` if given; True is the order of the rows. Of
        several columns, such as ``["day", "prompt"]``, lags run along the last. What the past does
        not predict is correlated, and ``level`` has no effect.
    weights : numbers or name of a column, optional
        Survey weights. The fit is then a pseudo-posterior, as wide as their design effect requires.
    linear : names, optional
        Covariates to take as straight lines, although they are whole numbers that could number
        groups. The type ``category`` does the opposite.
    independent : bool
        Vouches for samples that look dependent, for gaps that seem to follow other variables, and
        for columns that look like identifiers.
    missing : numbers, optional
        Codes that stand for a missing value, such as ``[99]``. ``[]`` says that there are none.
    layer : str, optional
        The layer of an AnnData. Its ``obs`` can name ``covariates``, ``groups`` and ``time``.
    depth : numbers or name of a column, optional
        With ``marginals="counts"``, each cell's depth as measured on many more genes than these.
        By default it is the row total, and most pairs of each gene are taken to be uncorrelated.
    alpha, beta : unnamed PyMC distributions, optional
        Priors for the mean (normal) and the sd (any) of the normal parent; flat by default.
    draws, tune, chains, cores, random_seed, progressbar
        As in ``pymc.sample``. ``cores`` bounds the threads of the pass over all pairs.
    client : distributed.Client, optional
        Runs the pass over all pairs on a Dask cluster.

    Returns
    -------
    DataTree
        Draws of the parent, the table and a histogram of all pairs, but no draws of pairs.

    Notes
    -----
    A pair's true correlation is :math:`\tanh \Gamma`, and :math:`z = \operatorname{atanh} r` is its
    estimate from N samples. Zhu and Hero's model is

    .. math:: z \sim N(\Gamma, 1 / (N - 3)), \qquad \Gamma \sim N(\alpha, \beta^2).

    The default replaces the normal parent by a mixture :math:`\sum_k w_k N(m_k, s_k^2)` with fixed
    components and learned weights, and gives z its exact density.

    References
    ----------
    Zhu, D. and Hero, A. O. (2007). Bayesian hierarchical model for large-scale covariance matrix
    estimation.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> len(bc.edges(fit))
    10
    """
    sampling = Sampling.of(locals())
    table, prior = HierarchyPrior.of(locals()).with_table(data, Design.of(locals()))
    fit = sample_hierarchy(table, prior, sampling, Workers(client, cores, bool(progressbar)))
    # The edges follow from the parent, and to watch them would cost a pass over all pairs.
    warn_if_unconverged(verdict_of(Query(HierarchyPosterior(fit)), watched=0))
    return fit


def sample_hierarchy(
    table: Table, prior: HierarchyPrior, sampling: Sampling, workers: Workers | None = None
) -> xr.DataTree:
    """Fit a checked table."""
    prior = prior.with_factor_count(table)
    summaries = prior.summaries(table, workers or Workers(cores=sampling.cores))
    groups: dict[str, xr.Dataset] = {}
    for prefix, summary in zip(("", "marginal_"), summaries, strict=False):
        model = parent_model(summary, prior.parent, prior.alpha, prior.beta)
        trace = sampling.run(model, compile_kwargs={"mode": INTERPRETED})
        if not summary.histogram[1:].any():
            warn("No pair has data: too few genes vary enough beyond Poisson noise.")
        found = {name: node.to_dataset() for name, node in trace.children.items()}
        found |= parent_groups(
            found["posterior"], summary, np.random.default_rng(sampling.seeds(salt=1))
        )
        groups |= {prefix + name: group for name, group in found.items()}
    return assemble(
        groups, table, model="hierarchy", own_priors=prior.own_priors, **prior.settings()
    )

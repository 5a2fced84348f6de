"""Modules of variables that vary together."""

from collections.abc import Iterator
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.keywords import Modules, Seed
from bayescorr.messages import require_count, require_share
from bayescorr.pairwise.clustering import NONE, Clustering
from bayescorr.pairwise.columns import eigengene
from bayescorr.posteriors.query import DEFAULT_STRENGTHS, Query
from bayescorr.registry import posterior_of

MAX_VARIABLES = 100_000
GRAPH_EDGES = 50_000
LOUVAIN_STARTS = 10
RESAMPLED_ROUNDS = 2
RESAMPLED_SAMPLES = 2000


def modules(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    signed: bool = True,
    min_size: int | None = None,
    merge_above: float = 0.8,
    repeats: int = 20,
    random_seed: Seed = 0,
    var_name: str | None = None,
) -> pd.DataFrame:
    """Groups of variables that vary together. Variables that follow none are left out.

    A network of correlations is clustered around eigengenes, and so is one with hidden factors.
    Other networks of partial correlations are sparse, and are divided by the Louvain method on the
    sizes of their edges. Either way, modules that measure the same thing merge.

    Parameters
    ----------
    fit : DataTree
        From either model.
    min_strength : float, optional
        For partial correlations, as in :func:`edges`. For correlations, a variable whose
        membership is beyond the root of this needs to stand out no further from the background.
    fdr : float
        For partial correlations, as in :func:`edges`.
    signed : bool
        For correlations, keep variables that move in opposite directions in different modules.
    min_size : int, optional
        By default 2 for partial correlations, and otherwise from 3 to 20 as the variables grow.
    merge_above : float
        Modules merge if their correlation, corrected for attenuation, is beyond this.
    repeats : int
        The number of bootstrap samples, or of drawn networks, that measure the stability.
    random_seed : int
        Seeds those, and the Louvain method. Modules of correlations do not depend on it.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        By variable: ``module``, from 1 for the largest; ``membership``, its correlation with the
        module's eigengene; and ``stability``, the mean overlap (Jaccard's) of its module with the
        one that it has in a repeat. That falls if the variable strays, or if the module splits or
        merges.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 60, 80, 0)[0], progressbar=False)
    >>> bc.modules(fit)["module"].nunique()
    5
    """
    query = Query(posterior_of(fit, var_name), min_strength, fdr=fdr)
    return modules_of(query, signed, min_size, merge_above, repeats, random_seed)


def modules_of(
    query: Query,
    signed: bool = True,
    min_size: int | None = None,
    merge_above: float = 0.8,
    repeats: int = 20,
    random_seed: Seed = 0,
) -> pd.DataFrame:
    """:func:`modules` for a query."""
    require_count(0, repeats=repeats)
    require_count(2, min_size=2 if min_size is None else min_size)
    require_share("merge_above", merge_above, "both")
    posterior, rng = query.posterior, np.random.default_rng(random_seed)
    names, columns = posterior.variables, None
    if len(names) > MAX_VARIABLES:
        raise ValueError(f"modules takes up to {MAX_VARIABLES:,} variables, not {len(names):,}.")
    labellings = _communities(query, min_size or 2, rng)
    if posterior.rows.supports("modules"):
        columns = posterior.rows.correlation_columns()
        size = min_size or int(np.clip(np.sqrt(len(names)) / 3, 3, 20))
        marginal = posterior.strength == "correlation"
        least = query.strength if marginal else DEFAULT_STRENGTHS["correlation"]
        rules = Clustering(columns, size, merge_above, np.sqrt(least), signed and marginal)
        if query.dense_network:
            labellings = _clusters(rules, rng)
        elif posterior.of_measurements and posterior.has_all_pairs:
            labellings = (rules.merged(x, by_noise=False) for x in labellings)
    labels = next(labellings)
    overlaps = [_overlap(labels, next(labellings)) for _ in range(repeats)]
    numbers, membership = np.zeros(len(names), int), np.full(len(names), np.nan)
    groups = [np.flatnonzero(labels == k) for k in np.unique(labels[labels != NONE])]
    for number, members in enumerate(sorted(groups, key=lambda x: (-len(x), x[0])), start=1):
        numbers[members] = number
        if columns is not None:
            own = columns.samples[members]
            membership[members] = own @ eigengene(own)
    stability = np.mean(overlaps, axis=0) if repeats else np.nan
    found = {"module": numbers, "membership": membership, "stability": stability}
    table = pd.DataFrame(found, names.rename("variable"))[numbers > 0]
    return table.sort_values(["module", "membership"], ascending=[True, False], key=abs)


def modules_or_default(query: Query, given: Modules | None = None, repeats: int = 0) -> Modules:
    """The user's modules, or else the default ones. A table past their limit has none."""
    if given is not None:
        return given
    if len(query.posterior.variables) > MAX_VARIABLES:
        return pd.DataFrame(columns=["module", "membership", "stability"]).rename_axis("variable")
    return modules_of(query, repeats=repeats)


def _clusters(rules: Clustering, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The modules, and then those to which each bootstrap sample leads from them."""
    labels = rules.refined(rules.cores())
    yield labels
    n = rules.columns.samples.shape[1]
    while True:
        columns = rules.columns.of_samples(rng.integers(n, size=min(n, RESAMPLED_SAMPLES)))
        yield replace(rules, columns=columns).refined(labels, RESAMPLED_ROUNDS)


def _communities(query: Query, min_size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Those of the edges, and then of networks in which each pair is drawn with its probability."""
    plausible = max(query.edge_classes, int((query.ranking.probability > 0.05).sum()))
    source, target = query.thinned(query.ranking.batches(plausible), GRAPH_EDGES)
    table = query.frame(source, target)
    probability, sizes = table["probability"].to_numpy(), table[query.posterior.strength].abs()
    edges = query.is_edge(probability)
    starts = int(np.clip(GRAPH_EDGES // max(edges.sum(), 1), 1, LOUVAIN_STARTS))
    while True:
        graph, labels = nx.Graph(), np.full(len(query.posterior.variables), NONE)
        graph.add_weighted_edges_from(zip(source[edges], target[edges], sizes[edges], strict=True))
        seeds = rng.integers(2**31, size=starts).tolist()
        tries = [nx.community.louvain_communities(graph, seed=seed) for seed in seeds]
        found = max(tries, key=lambda x: nx.community.modularity(graph, x) if x else 0)
        for number, members in enumerate(found):
            labels[list(members)] = number if len(members) >= min_size else NONE
        yield labels
        edges, starts = rng.random(len(table)) < probability, 1


def _overlap(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each variable, Jaccard's index of its modules in two labellings."""

    def sizes(keys: np.ndarray) -> np.ndarray:
        _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return counts[which]

    both = sizes(labels * (others.max() + 2) + others)
    return np.where(others == NONE, 0, both / (sizes(labels) + sizes(others) - both))

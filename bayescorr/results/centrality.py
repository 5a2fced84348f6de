"""Which variables are central in the network, and how surely."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.keywords import Modules, Seed
from bayescorr.messages import require_choice, require_count, require_share
from bayescorr.posteriors.base import CENTRALITIES, Posterior, interval_columns
from bayescorr.posteriors.pair_draws import summary
from bayescorr.posteriors.query import Query
from bayescorr.registry import posterior_of
from bayescorr.results.gene_sets import memberships, partition
from bayescorr.results.modules import modules_of


def hubs(
    fit: xr.DataTree,
    *,
    strengths: float | Sequence[float] | None = None,
    fdr: float = 0.05,
    top: int = 10,
    ci_prob: float = 0.95,
    by: Literal["degree", "average_rank"] = "degree",
    modules: Modules | None = None,
    var_name: str | None = None,
) -> pd.DataFrame:
    """The most connected variables, in the whole network or within their modules.

    Parameters
    ----------
    fit : DataTree
        From either model.
    strengths : float or sequence of float, optional
        The ``min_strength`` of several networks: by default the model's own, and four steps of 0.1
        up. Degrees are those at the lowest.
    fdr : float
        As in :func:`edges`.
    top : int
        The k of ``p_top``.
    ci_prob : float
        The mass of the interval of the degree.
    by : {"degree", "average_rank"}
        Order by the expected degree, or as Zhu and Hero do by the average rank of the degree over
        all the networks.
    modules : DataFrame, Series or dict, optional
        As in :func:`eigengenes`. The table then has each module's members in turn, by their
        ``module_degree``, which counts the edges within the module.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        By variable, best first: ``degree``, ``expected_degree`` and ``average_rank``. Selection,
        which has joint draws, adds ``degree_low``, ``degree_high`` and ``p_top``, the probability
        of being among the ``top`` by degree.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 60, 80, 0)[0], progressbar=False)
    >>> bc.hubs(fit, modules=bc.modules(fit))["module_degree"].max().item()
    9
    """
    require_choice("by", by, "degree", "average_rank")
    require_count(1, top=top)
    posterior = posterior_of(fit, var_name)
    if strengths is None:
        strengths = [round(Query(posterior).strength + 0.1 * step, 1) for step in range(5)]
    if not np.size(strengths):
        raise ValueError("hubs needs at least one strength.")
    query, *others = (Query(posterior, x, ci_prob, fdr) for x in sorted(np.ravel(strengths)))
    table = hubs_of(query, top)
    degrees = pd.DataFrame([table["degree"].to_numpy(), *(x.degrees() for x in others)])
    table.insert(2, "average_rank", degrees.rank(axis=1, ascending=False).mean().to_numpy())
    table = table.sort_values(["expected_degree", "degree"], ascending=False)
    table = table if by == "degree" else table.sort_values(by, kind="stable")
    if modules is None:
        return table
    within = within_modules(query, modules)
    table = within.iloc[np.argsort(table.index.get_indexer(within.index), kind="stable")].join(
        table
    )
    return table.sort_values(["module", "module_degree"], ascending=[True, False], kind="stable")


def hubs_of(query: Query, top: int = 10) -> pd.DataFrame:
    """The degrees of :func:`hubs` in one network, in the order of the table."""
    columns = {"degree": query.degrees(), "expected_degree": query.ranking.expected_degrees()}
    draws = query.ranking.degree_draws()
    if draws is not None:
        _, low, high = summary(draws.T, query.ci_prob).astype(int)
        # The edges are the sure part of a degree, so that its interval begins no higher.
        low, high = np.minimum(low, columns["degree"]), np.maximum(high, columns["degree"])
        columns |= {"degree_low": low, "degree_high": high, "p_top": _in_top(draws, top)}
    return pd.DataFrame(columns, index=query.posterior.variables.rename("variable"))


def within_modules(query: Query, modules: Modules) -> pd.DataFrame:
    """The ``module`` and the ``module_degree`` of each variable, once for each of its modules."""
    names = query.posterior.variables
    labels = memberships(modules, names)
    degrees = np.zeros(len(labels), int)
    waiting = list(labels.groupby(labels, observed=True).indices.values())
    while waiting:  # Each pass over the edges serves modules that do not overlap.
        numbers = -1 - np.arange(len(names))
        served: list[np.ndarray] = []
        overlapping = []
        for rows in waiting:
            members = labels.index[rows]
            if (numbers[members] < 0).all():
                numbers[members] = len(served)
                served.append(rows)
            else:
                overlapping.append(rows)
        rows, waiting = np.concatenate(served), overlapping
        degrees[rows] = query.ranking.degrees(query.edge_classes, numbers)[labels.index[rows]]
    found = {"module": labels.to_numpy(), "module_degree": degrees}
    return pd.DataFrame(found, names[labels.index].rename("variable"))


def centrality(
    fit: xr.DataTree,
    *,
    communities: Modules | None = None,
    ci_prob: float = 0.95,
    random_seed: Seed = 0,
    var_name: str | None = None,
) -> pd.DataFrame:
    """The centralities of network psychometrics, each with an interval from the draws.

    Parameters
    ----------
    fit : DataTree
        From selection, or from the hierarchy on up to 2,000 variables. An edge's weight is the
        strength on which the fit calls edges: a partial correlation, or a correlation.
    communities : DataFrame, Series or dict, optional
        As ``modules`` in :func:`eigengenes`; by default :func:`modules`. A variable that has none
        is a community of its own.
    ci_prob : float
        The mass of the equal-tailed intervals.
    random_seed : int
        Seeds the hierarchy's draws, and the default communities.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        By variable, strongest first, each with ``_low`` and ``_high``: ``strength``, the sum of
        the sizes of its weights; ``expected_influence``, their sum; ``bridge_strength``, the
        strength towards other communities; and ``predictability``, the share of its variance (the
        latent one, for the copula) that all other variables explain.

    Notes
    -----
    Without exact zeros, no data can tell many tiny weights from none, and their sizes would add up.
    There a strength sums the sizes of the posterior means. Its interval runs from the draws of the
    pairs that are surely not zero to those of all pairs.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 200, 3, 0)[0], progressbar=False)
    >>> bc.centrality(fit).index[0]
    'x2'
    """
    require_share("ci_prob", ci_prob, "neither")
    posterior = posterior_of(fit, var_name)
    if communities is None:
        communities = modules_of(Query(posterior), repeats=0, random_seed=random_seed)
    return centrality_of(posterior, communities, ci_prob, random_seed)


def centrality_of(
    posterior: Posterior, communities: Modules, ci_prob: float = 0.95, random_seed: Seed = 0
) -> pd.DataFrame:
    """:func:`centrality` for a posterior."""
    names = posterior.variables
    numbers = _numbered(partition(communities, names), len(names))
    columns: dict[str, np.ndarray] = {}
    rng = np.random.default_rng(random_seed)
    for name, found in posterior.centralities(numbers, ci_prob, rng).items():
        columns |= interval_columns(name, found.summary)
    return pd.DataFrame(columns, names.rename("variable")).sort_values("strength", ascending=False)


def centrality_differences(
    fit: xr.DataTree,
    *,
    by: Literal["strength", "expected_influence", "bridge_strength", "predictability"] = "strength",
    communities: Modules | None = None,
    ci_prob: float = 0.95,
    random_seed: Seed = 0,
    var_name: str | None = None,
) -> pd.DataFrame:
    """For each two variables, how much more central one is than the other.

    Intervals that overlap do not show that two centralities are alike, for they err together.

    Parameters
    ----------
    fit, communities, ci_prob, random_seed, var_name
        As in :func:`centrality`.
    by : {"strength", "expected_influence", "bridge_strength", "predictability"}
        The centrality. The hierarchy has no joint draws of the last.

    Returns
    -------
    DataFrame
        Most probable first: the more central ``source``, the ``target``, their ``difference``
        (source less target) with ``_low`` and ``_high``, and the ``probability`` that the source is
        truly the more central.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 200, 3, 0)[0], progressbar=False)
    >>> bc.centrality_differences(fit)["source"][0]
    'x2'
    """
    require_choice("by", by, *CENTRALITIES, "predictability")
    require_share("ci_prob", ci_prob, "neither")
    posterior = posterior_of(fit, var_name)
    names = posterior.variables
    if communities is None and by == "bridge_strength":
        communities = modules_of(Query(posterior), repeats=0, random_seed=random_seed)
    numbers = _numbered(partition({} if communities is None else communities, names), len(names))
    found = posterior.centralities(numbers, ci_prob, np.random.default_rng(random_seed)).get(by)
    if found is None or found.draws is None:
        raise ValueError(f"This fit has no joint draws of {by}. Use fit_selection.")
    order = np.argsort(-found.summary[0], kind="stable")
    estimates, draws = found.summary[0][order], found.draws[order]
    tables = []
    for at in range(len(names) - 1):
        gaps = draws[at] - draws[at + 1 :]
        difference = estimates[at] - estimates[at + 1 :]
        _, low, high = summary(gaps, ci_prob)
        interval = np.array([difference, np.minimum(low, difference), np.maximum(high, difference)])
        columns = {"source": names[order[at]], "target": names[order[at + 1 :]]}
        columns |= interval_columns("difference", interval)
        tables.append(pd.DataFrame(columns | {"probability": (gaps > 0).mean(axis=1)}))
    table = pd.concat(tables)
    return table.sort_values(["probability", "difference"], ascending=False, ignore_index=True)


def _numbered(labels: pd.Series, size: int) -> np.ndarray:
    """A number for each variable, which only the members of one module share."""
    numbers = -1 - np.arange(size)
    numbers[labels.index] = pd.factorize(labels)[0]
    return numbers


def _in_top(draws: np.ndarray, top: int) -> np.ndarray:
    """Tied variables share the last places."""
    top = min(top, draws.shape[1])
    last = np.partition(draws, -top, axis=1)[:, [-top]]
    above, tied = draws > last, draws == last
    places = (top - above.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    return (above + tied * places).mean(axis=0)

"""The table of pairs, and the edges among them."""

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.data.labels import positions
from bayescorr.keywords import Cluster, Names, Rule
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.query import Query, all_pairs
from bayescorr.registry import posterior_of


def pairs(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    ci_prob: float = 0.95,
    variables: Names | None = None,
    var_name: str | None = None,
) -> pd.DataFrame:
    """The posterior of every pair.

    Parameters
    ----------
    fit : DataTree
        From either model.
    min_strength : float, optional
        The weakest edge of interest: a correlation of 0.3 for the hierarchy, and a partial
        correlation of 0.1 for selection and ``measure="partial"``.
    ci_prob : float
        The mass of the equal-tailed intervals.
    variables : names, optional
        List only the pairs among these. The q-values remain those of all pairs.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        ``source``, ``target``; ``correlation`` with ``_low`` and ``_high``; the same for
        ``partial`` where the model has it; ``p_link`` for selection; ``probability``, the larger of
        P(strength > ``min_strength``) and P(strength < -``min_strength``); ``q_value``, the
        expected share of false edges among the pairs at least that probable; ``q_among``, the
        number of pairs that this refers to, whichever are listed; and ``n``, the pair's number of
        samples. A pair with fewer than four has a ``probability`` of 0. For selection, ``settled``
        is false where a second fit might well call the pair otherwise, at the default FDR.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> len(bc.pairs(fit))
    10
    """
    query = Query(posterior_of(fit, var_name), min_strength, ci_prob)
    batches = all_pairs(query.posterior, variables)
    return query.posterior.titled(pd.concat([query.frame(*x) for x in batches], ignore_index=True))


def edges(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    rule: Rule = "fdr",
    ci_prob: float = 0.95,
    variables: Names | None = None,
    client: Cluster = None,
    var_name: str | None = None,
) -> pd.DataFrame:
    """The network: the rows of :func:`pairs` that are edges, most probable first.

    Parameters
    ----------
    fit, min_strength, ci_prob, variables
        As in :func:`pairs`.
    fdr : float
        The expected share of false edges.
    rule : {"fdr", "interval"}
        ``"fdr"`` needs ``q_value <= fdr`` and ``probability > 0.5``. ``"interval"`` is Zhu and
        Hero's: the interval lies wholly beyond ``min_strength``.
    client : distributed.Client, optional
        Runs the hierarchy's pass over all pairs on a Dask cluster.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        The columns of :func:`pairs`. The FDR is that of all edges, among ``q_among`` pairs. A
        subset of the rows, such as those of one variable, has no guarantee of its own.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 200, 4, 0)[0])
    >>> sorted(bc.edges(fit)["source"])
    ['x1', 'x2', 'x3']
    """
    posterior = posterior_of(fit, var_name, workers=Workers(client))
    return posterior.titled(Query(posterior, min_strength, ci_prob, fdr, rule).edges(variables))


def neighbors(
    fit: xr.DataTree,
    seed: str,
    *,
    min_strength: float | None = None,
    ci_prob: float = 0.95,
    var_name: str | None = None,
) -> pd.DataFrame:
    """Zhu and Hero's seeded clustering: the pairs of one variable, strongest first.

    Parameters
    ----------
    fit, min_strength, ci_prob
        As in :func:`pairs`.
    seed : str
        The variable, which is the ``source`` of every row.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        The columns of :func:`pairs`, with a row for each other variable.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.neighbors(fit, "x1")["target"][0]
    'x2'
    """
    query = Query(posterior_of(fit, var_name), min_strength, ci_prob)
    names = query.posterior.variables
    (at,) = positions([seed], names)
    source, target = np.full(len(names) - 1, at), np.delete(np.arange(len(names)), at)
    known = query.posterior.observed.contains(source, target)
    frame = query.frame(source[known], target[known])
    strength = query.posterior.strength
    return frame.sort_values(strength, key=abs, ascending=False, kind="stable", ignore_index=True)

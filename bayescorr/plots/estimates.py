"""Figures of the estimates: the shrinkage, and the intervals around a seed."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayescorr.messages import require_count
from bayescorr.plots.style import (
    CORRELATION_AXES,
    LITERAL,
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    STRENGTH_NAMES,
    axes_or_new,
    draw_intervals,
    name_ticks,
    shortened,
)
from bayescorr.posteriors.query import Query
from bayescorr.registry import as_fit, posterior_of
from bayescorr.results.network import strength_of
from bayescorr.results.tables import neighbors

MAX_POINTS = 20_000


def shrinkage_table(fit: xr.DataTree, *, var_name: str | None = None) -> pd.DataFrame:
    """The pairs of :func:`shrinkage` with their ``raw`` correlation.

    Of more than 20,000 pairs, it has a random 20,000 and the 500 most probable edges.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.pairs`.

    Returns
    -------
    DataFrame
        The columns of :func:`bayescorr.pairs`, the ``raw`` correlation, and whether the pair is
        an ``edge``.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> len(bc.plots.shrinkage_table(fit))
    10
    """
    posterior = posterior_of(fit, var_name)
    query = Query(posterior)
    source, target = np.unique(
        np.hstack([posterior.observed.some_pairs(MAX_POINTS), query.top(500)]), axis=1
    )
    table = query.frame(source, target)
    raw = posterior.observed.marginal(source, target)[0]
    return table.assign(raw=raw, edge=query.is_edge(table["probability"].to_numpy()))


def shrinkage(fit: xr.DataTree, *, ax: Axes | None = None, var_name: str | None = None) -> Axes:
    """Draw each pair's posterior mean correlation against that of the sample.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.pairs`.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        One point for each pair. Those off the diagonal have been shrunk.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> ax = bc.plots.shrinkage(fit)
    """
    fit = as_fit(fit, var_name)
    table, ax = shrinkage_table(fit), axes_or_new(ax, (4.8, 4.5))
    ax.axline((0, 0), slope=1, color=NEUTRAL, lw=0.8, ls="--", label="no shrinkage")
    size = np.clip(2000 / len(table), 4, 25)
    for edge, colour, marker, label in (
        (False, NEGATIVE, "o", "other pairs"),
        (True, POSITIVE, "^", "edges"),
    ):
        part = table[table["edge"] == edge]
        ax.scatter(
            part["raw"],
            part["correlation"],
            size,
            colour,
            marker=marker,
            lw=0,
            label=label,
            rasterized=True,
        )
    ax.set(**CORRELATION_AXES, xlabel="sample correlation", ylabel="posterior mean")
    ax.legend(frameon=False, loc="upper left", markerscale=np.sqrt(25 / size))
    return ax


def intervals_table(
    fit: xr.DataTree,
    seed: str,
    *,
    top: int = 20,
    ci_prob: float = 0.95,
    var_name: str | None = None,
) -> pd.DataFrame:
    """The ``top`` rows of :func:`bayescorr.neighbors`.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.pairs`.
    seed : str
        The variable at the centre.
    top : int
        How many of its neighbours to take.
    ci_prob : float
        The mass of the intervals.

    Returns
    -------
    DataFrame
        The columns of :func:`bayescorr.pairs`.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> len(bc.plots.intervals_table(fit, "x1"))
    4
    """
    fit = as_fit(fit, var_name)
    require_count(1, top=top)
    return neighbors(fit, seed, ci_prob=ci_prob).head(top)


def intervals(
    fit: xr.DataTree,
    seed: str,
    *,
    top: int = 20,
    ci_prob: float = 0.95,
    ax: Axes | None = None,
    var_name: str | None = None,
) -> Axes:
    """Draw the intervals of the ``top`` strongest neighbours of ``seed``.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.pairs`.
    seed : str
        The variable at the centre.
    top : int
        How many of its neighbours to take.
    ci_prob : float
        The mass of the intervals.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        One row for each neighbour, the strongest on top.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> ax = bc.plots.intervals(fit, "x1")
    """
    fit = as_fit(fit, var_name)
    table = intervals_table(fit, seed, top=top, ci_prob=ci_prob)
    ax = axes_or_new(ax, (5.5, 1.2 + 0.2 * len(table)))
    mean = strength_of(table)
    draw_intervals(ax, table, str(mean.name))
    name_ticks(ax.yaxis, table["target"], len(table))
    ax.set_xlim(-1, 1)
    label = (
        f"{STRENGTH_NAMES[str(mean.name)]} with {shortened(str(seed))}, and {ci_prob:.0%} interval"
    )
    ax.set_xlabel(label, **LITERAL)
    return ax

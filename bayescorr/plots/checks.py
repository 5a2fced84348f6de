"""Figures that show misfit, and the ranks of a calibration."""

from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy import stats

from bayescorr.keywords import Seed
from bayescorr.pairwise.density import draw_z, fisher_z
from bayescorr.plots.style import (
    COLOURS,
    CORRELATION_AXES,
    LITERAL,
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    axes_or_new,
)
from bayescorr.posteriors.base import Posterior
from bayescorr.registry import as_fit, posterior_of

REPLICATES = 200
HISTOGRAM_PAIRS = 20_000
REPLICATED_PAIRS = 300


def parent_table(
    fit: xr.DataTree, *, random_seed: Seed = 0, var_name: str | None = None
) -> pd.DataFrame:
    """The numbers behind :func:`parent`.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.pairs`.
    random_seed : int
        Seeds the replicates.

    Returns
    -------
    DataFrame
        For each bin of z, from ``left`` to ``right``: the ``observed`` count of up to 20,000
        pairs, and the ``expected``, ``low`` and ``high`` counts of replicates.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> len(bc.plots.parent_table(fit))
    6
    """
    return histogram_of_z(posterior_of(fit, var_name), random_seed)


def histogram_of_z(posterior: Posterior, random_seed: Seed = 0) -> pd.DataFrame:
    """:func:`parent_table` for a posterior."""
    pairs = posterior.observed.some_pairs(HISTOGRAM_PAIRS)
    z = fisher_z(posterior.observed.pairs(*pairs)[0])
    replicates = posterior.replicated_z(*pairs, np.random.default_rng(random_seed), REPLICATES)
    both = np.append(z, np.quantile(replicates, [0.001, 0.999]))
    edges = np.histogram_bin_edges(both, int(np.clip(np.sqrt(len(z)), 6, 50)))
    counts = np.array([np.histogram(row, edges)[0] for row in replicates])
    low, high = np.quantile(counts, [0.025, 0.975], axis=0)
    found = {
        "observed": np.histogram(z, edges)[0],
        "expected": counts.mean(axis=0),
        "low": low,
        "high": high,
    }
    return pd.DataFrame({"left": edges[:-1], "right": edges[1:]} | found)


def parent(
    fit: xr.DataTree, *, random_seed: Seed = 0, ax: Axes | None = None, var_name: str | None = None
) -> Axes:
    """Draw the histogram of z against what the fitted model predicts, on a log scale.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.pairs`.
    random_seed : int
        Seeds the replicates.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        The observed counts as points, in a band that holds 95% of the replicated ones.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> ax = bc.plots.parent(fit)
    """
    return draw_parent(
        parent_table(fit, random_seed=random_seed, var_name=var_name), axes_or_new(ax)
    )


def draw_parent(table: pd.DataFrame, ax: Axes) -> Axes:
    """:func:`parent` for its table."""
    edges = [*table["left"], table["right"].max()]
    middle = (table["left"] + table["right"]) / 2
    ax.stairs(
        table["high"],
        edges,
        baseline=table["low"],
        fill=True,
        color=NEGATIVE,
        alpha=0.25,
        label="95% of replicates",
    )
    ax.plot(middle, table["expected"], color=NEGATIVE, label="fitted")
    ax.plot(middle, table["observed"], "o", color=POSITIVE, ms=4, label="observed", clip_on=False)
    ax.set_yscale("symlog", linthresh=1, linscale=0.4)
    ax.set(
        xlabel="z = atanh(r)", ylabel="pairs", ylim=(0, 6 * table[["observed", "high"]].max().max())
    )
    ax.legend(frameon=False, fontsize="small", loc="upper right")
    return ax


def replicated_table(
    fit: xr.DataTree, *, random_seed: Seed = 0, var_name: str | None = None
) -> pd.DataFrame:
    """The numbers behind :func:`replicated`.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.pairs`.
    random_seed : int
        Seeds the replicates.

    Returns
    -------
    DataFrame
        For up to 300 pairs across the range of r: the ``observed`` correlation, its
        ``replicated`` median, and the ``low`` and ``high`` ends of a 95% interval.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> len(bc.plots.replicated_table(fit))
    10
    """
    posterior, rng = posterior_of(fit, var_name), np.random.default_rng(random_seed)
    source, target = posterior.observed.some_pairs(HISTOGRAM_PAIRS)
    r, dof = posterior.observed.marginal(source, target)
    order = np.argsort(r)
    if len(r) > REPLICATED_PAIRS:
        wanted = np.linspace(r.min(), r.max(), REPLICATED_PAIRS)
        order = order[np.unique(np.minimum(np.searchsorted(r[order], wanted), len(r) - 1))]
    rho = posterior.draws(source[order], target[order], rng)["correlation"].reshape(-1, len(order))
    low, middle, high = np.tanh(
        np.quantile(draw_z(rng, fisher_z(rho), dof[order] + 3), [0.025, 0.5, 0.975], axis=0)
    )
    names = posterior.variables
    ends = {"source": names[source[order]], "target": names[target[order]]}
    return pd.DataFrame(
        ends | {"observed": r[order], "replicated": middle, "low": low, "high": high}
    )


def replicated(
    fit: xr.DataTree, *, random_seed: Seed = 0, ax: Axes | None = None, var_name: str | None = None
) -> Axes:
    """Draw pairs' correlations in replicated studies against the observed ones.

    The most extreme of many pairs are partly luck, and should replicate smaller. Misfit shows as
    a run of missed intervals where :func:`parent` also has too many pairs.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.pairs`.
    random_seed : int
        Seeds the replicates.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        One point and one 95% interval for each of up to 300 pairs.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> ax = bc.plots.replicated(fit)
    """
    fit = as_fit(fit, var_name)
    table, ax = replicated_table(fit, random_seed=random_seed), axes_or_new(ax, (4.8, 4.5))
    missed = ~table["observed"].between(table["low"], table["high"])
    ax.axline((0, 0), slope=1, color=NEUTRAL, lw=0.8, ls="--")
    for part, colour, marker, label in (
        (~missed, NEGATIVE, "o", "inside"),
        (missed, POSITIVE, "^", "outside"),
    ):
        rows = table[part]
        ax.vlines(rows["observed"], rows["low"], rows["high"], colour, lw=0.6, alpha=0.4)
        ax.scatter(
            rows["observed"],
            rows["replicated"],
            10,
            colour,
            marker=marker,
            label=f"{label} its 95% interval",
        )
    ax.set(**CORRELATION_AXES, xlabel="observed correlation", ylabel="replicated correlation")
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    return ax


def calibration_ranks(ranks: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the ranks of ``simulation_based_calibration``: their ECDF less the uniform one.

    Parameters
    ----------
    ranks : DataFrame
        From :func:`bayescorr.diagnostics.simulation_based_calibration`.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        A line for each quantity. Those of a right sampler stay in the band.

    Examples
    --------
    >>> import bayescorr as bc
    >>> experiment = bc.diagnostics.hierarchy_experiment()
    >>> ranks = bc.diagnostics.simulation_based_calibration(experiment, 3)
    >>> ax = bc.plots.calibration_ranks(ranks)
    """
    ax, grid = axes_or_new(ax), np.linspace(0, 1, 201)
    band = stats.kstwo.isf(0.05 / ranks.shape[1], len(ranks))
    ax.axhspan(-band, band, color=NEUTRAL, alpha=0.12, lw=0, label="95% band for all lines")
    styles = zip(cycle(["-", "--", "-.", ":"]), cycle(COLOURS))
    for (name, column), (dashes, colour) in zip(ranks.items(), styles, strict=False):
        ax.plot(grid, stats.ecdf(column).cdf.evaluate(grid) - grid, dashes, c=colour, label=name)
    ax.set(xlabel="rank of the truth among the draws", ylabel="ECDF - uniform", xlim=(0, 1))
    ax.margins(y=0.3)
    for text in ax.legend(frameon=False, fontsize="small", ncols=3, loc="upper center").get_texts():
        text.update(LITERAL)
    return ax

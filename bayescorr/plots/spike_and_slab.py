"""Mukhopadhyay and Dass's grid of the posteriors of a matrix's entries."""

from itertools import combinations
from typing import Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.keywords import Names
from bayescorr.messages import require_choice
from bayescorr.plots.style import LITERAL, NEGATIVE, POSITIVE, shortened
from bayescorr.posteriors.query import Query, chosen_columns
from bayescorr.registry import as_fit, posterior_of
from bayescorr.results.draws import pair_draws

MEASURES = {"R": "correlation", "partial": "partial", "W": "W", "L": "L"}
MAX_VARIABLES = 12
BINS = 40


def posteriors_table(
    fit: xr.DataTree,
    matrix: Literal["R", "partial", "W", "L"] = "R",
    *,
    variables: Names | None = None,
    var_name: str | None = None,
) -> pd.DataFrame:
    """The numbers behind :func:`posteriors`.

    Parameters
    ----------
    fit, matrix, variables, var_name
        As in :func:`posteriors`.

    Returns
    -------
    DataFrame
        For each pair and each of 40 bins from ``left`` to ``right``: the probability ``mass``
        there, and the probability ``spike`` of exactly zero.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> len(bc.plots.posteriors_table(fit))
    400
    """
    fit = as_fit(fit, var_name)
    require_choice("matrix", matrix, *MEASURES)
    posterior = posterior_of(fit)
    columns = chosen_columns(posterior, variables)
    if variables is None and len(columns) > MAX_VARIABLES:
        ends = np.transpose(Query(posterior).top(100)).ravel()
        columns = np.sort(pd.unique(np.append(ends, columns))[:10])
    if not 2 <= len(columns) <= MAX_VARIABLES:
        raise ValueError(f"The grid takes 2 to {MAX_VARIABLES} variables, not {len(columns)}.")
    pairs = list(combinations(posterior.variables[columns], 2))
    found = pair_draws(fit, pairs)["posterior"].to_dataset()
    if MEASURES[matrix] not in found:
        raise ValueError(
            f'This fit has no draws of {matrix}. A selection fit has W, and with zeros="L" also L.'
        )
    draws = found[MEASURES[matrix]].values.reshape(-1, len(pairs))
    edges = np.linspace(-1, 1, BINS + 1) * max(np.quantile(np.abs(draws), 0.995, axis=0).max(), 0.1)
    parts = [
        pd.DataFrame(
            {
                "source": source,
                "target": target,
                "left": edges[:-1],
                "right": edges[1:],
                "mass": np.histogram(values[values != 0], edges)[0] / len(values),
                "spike": np.mean(values == 0),
            }
        )
        for (source, target), values in zip(pairs, draws.T, strict=True)
    ]
    return pd.concat(parts, ignore_index=True)


def posteriors(
    fit: xr.DataTree,
    matrix: Literal["R", "partial", "W", "L"] = "R",
    *,
    variables: Names | None = None,
    axes: np.ndarray | None = None,
    var_name: str | None = None,
) -> np.ndarray:
    """Draw each entry's posterior: a bar for the probability of zero, and the shape of the rest.

    Parameters
    ----------
    fit : DataTree
        From either model; the hierarchy has only ``"R"``, without spikes.
    matrix : {"R", "partial", "W", "L"}
        Which matrix.
    variables : names, optional
        Up to 12. Of a larger table, by default 10 from the most probable edges.
    axes : array of Axes, optional
        A square grid with one row and column fewer than there are variables.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    array of Axes
        A panel for each pair, in the lower triangle.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 200, 4, 0)[0])
    >>> bc.plots.posteriors(fit, "partial").shape
    (3, 3)
    """
    fit = as_fit(fit, var_name)
    table = posteriors_table(fit, matrix, variables=variables)
    names = list(pd.unique(table[["source", "target"]].to_numpy().ravel()))
    side = len(names) - 1
    if axes is None:
        size = min(1.5 + 1.1 * side, 10)
        figure, axes = plt.subplots(
            side, side, figsize=(size, 0.8 * size), squeeze=False, layout="constrained"
        )
        figure.suptitle(f"Entries of {matrix}. Blue bar: P(exactly zero)", fontsize="medium")
    for ax in axes[np.triu_indices(side, 1)]:
        ax.set_axis_off()
    for (source, target), bins in table.groupby(["source", "target"], sort=False):
        row, column = names.index(target) - 1, names.index(source)
        ax, spike, edges = (
            axes[row, column],
            bins["spike"].iloc[0],
            [*bins["left"], bins["right"].max()],
        )
        slab = bins["mass"] * (1 - spike) / max(bins["mass"].max(), 1e-12)
        ax.stairs(slab, edges, fill=True, color=POSITIVE)
        ax.vlines(0, 0, spike, NEGATIVE, lw=3)
        if spike >= 0.005:
            side_free = "left" if slab.argmax() >= BINS // 2 else "right"
            x = 0.03 if side_free == "left" else 0.97
            ax.text(
                x, 0.8, f"{spike:.2f}", ha=side_free, size=7, c=NEGATIVE, transform=ax.transAxes
            )
        ax.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.05), yticks=[])
        ax.tick_params(labelsize=7, labelbottom=row == side - 1)
        if row == side - 1:
            ax.set_xlabel(shortened(source, 12), size=8, **LITERAL)
        if column == 0:
            ax.set_ylabel(shortened(target, 12), size=8, **LITERAL)
    return axes

"""Figures of a second study: what held in it, and what a planned one would find.

Their numbers are the tables of the functions of the same names in ``bayescorr``.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from bayescorr.keywords import Data, Modules
from bayescorr.plots.style import (
    COLOURS,
    CORRELATION_AXES,
    NEUTRAL,
    STRENGTH_NAMES,
    axes_or_new,
    name_ticks,
)
from bayescorr.results.planning import plan as plan_table
from bayescorr.results.preservation import preservation as preservation_table
from bayescorr.results.replication import replication as replication_table

MOST_POINTS, MOST_MODULES = 5000, 40
HELD, FAILED = COLOURS[2], COLOURS[3]


def replication(
    fit: xr.DataTree, other: xr.DataTree | Data, *, ax: Axes | None = None, **keywords: Any
) -> Axes:
    """Draw each edge's strength in a second study against that in the first.

    Parameters
    ----------
    fit, other, **keywords
        As in :func:`bayescorr.replication`. Of more than 5,000 edges, a random 5,000 are drawn.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Its title has the number that replicate, and the number that should have.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 120, 5, 0)[0]
    >>> ax = bc.plots.replication(bc.fit_hierarchy(data[:60]), data[60:])
    """
    return draw_replication(replication_table(fit, other, **keywords), axes_or_new(ax, (5.5, 5.5)))


def draw_replication(table: pd.DataFrame, ax: Axes) -> Axes:
    """:func:`replication` for its table."""
    name, counts, shown = (
        table.columns[2],
        table.attrs,
        table.sample(min(len(table), MOST_POINTS), random_state=0),
    )
    size = float(np.clip(3000 / max(len(shown), 1), 3, 24))
    for replicated, colour, label in (
        (True, HELD, "replicated"),
        (False, FAILED, "not shown again"),
    ):
        part = shown[shown["replicated"] == replicated]
        ax.scatter(part[name], part["other"], size, colour, linewidths=0, alpha=0.7, label=label)
    ax.axline((0, 0), slope=1, color=NEUTRAL, lw=0.8)
    ax.axhline(0, color="0.85", lw=0.8, zorder=0)
    measure = STRENGTH_NAMES[name]
    ax.set(xlabel=f"{measure} in the first study (posterior mean)", ylabel="in the second study")
    ax.set(**CORRELATION_AXES, aspect="equal")
    ax.legend(frameon=False, loc="upper left", markerscale=(24 / size) ** 0.5)
    ax.set_title(
        f"{counts['replicated']:,} of {counts['edges']:,} edges replicate\n"
        f"{counts['expected_low']:,} to {counts['expected_high']:,} should, if nothing differs",
        fontsize="medium",
    )
    return ax


def preservation(
    fit: xr.DataTree,
    other: xr.DataTree | Data,
    modules: Modules | None = None,
    *,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """Draw how tightly each module holds together in both studies, beside random sets.

    Parameters
    ----------
    fit, other, modules, **keywords
        As in :func:`bayescorr.preservation`. The 40 largest modules are drawn.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        A row for each module, with its size.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("modules", 120, 40, 0)[0]
    >>> ax = bc.plots.preservation(bc.fit_hierarchy(data[:60]), data[60:])
    """
    table = preservation_table(fit, other, modules, **keywords)
    return draw_preservation(table, axes_or_new(ax, preservation_size(table)))


def preservation_size(table: pd.DataFrame) -> tuple[float, float]:
    """Inches enough for a row for each module."""
    return 6.5, 1.9 + 0.22 * min(len(table), MOST_MODULES)


def draw_preservation(table: pd.DataFrame, ax: Axes) -> Axes:
    """:func:`preservation` for its table."""
    shown = table.nlargest(MOST_MODULES, "size") if len(table) > MOST_MODULES else table
    rows, kept = np.arange(len(shown)), shown["preserved"].to_numpy(bool)
    ax.hlines(rows, shown["density"], shown["density_other"], "0.8", zorder=1)
    ax.scatter(shown["density"], rows, 24, "white", edgecolors=NEUTRAL, label="first study")
    for chosen, colour, label in (
        (kept, HELD, "second: preserved"),
        (~kept, FAILED, "second: not"),
    ):
        ax.scatter(shown["density_other"][chosen], rows[chosen], 28, colour, label=label)
    ax.scatter(shown["density_chance"], rows, 50, NEUTRAL, marker="|", label="random sets")
    name_ticks(ax.yaxis, [f"{k} ({x:,})" for k, x in shown["size"].items()], MOST_MODULES)
    ax.set(
        ylim=(len(shown) - 0.4, -0.6),
        ylabel="module (size)",
        xlabel="mean correlation of its members",
    )
    look = {"bbox_to_anchor": (0.5, 1), "ncols": 4, "frameon": False, "fontsize": "small"}
    ax.legend(loc="lower center", handletextpad=0.1, columnspacing=0.8, **look)
    ax.set_title(
        f"{table['preserved'].sum()} of {len(table)} modules are preserved",
        fontsize="medium",
        pad=24,
    )
    return ax


def plan(
    fit: xr.DataTree, n: int | Sequence[int], *, axes: Sequence[Axes] | None = None, **keywords: Any
) -> np.ndarray:
    """Draw the edges and the power that a new study would have, by its size.

    Parameters
    ----------
    fit, n, **keywords
        As in :func:`bayescorr.plan`.
    axes : two Axes, optional
        Where to draw.

    Returns
    -------
    array of Axes
        The edges and the power, with their intervals. Open points are those that the pilot is too
        small to tell.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 30, 40, 0)[0])
    >>> axes = bc.plots.plan(fit, n=[40, 80, 160])
    """
    table = plan_table(fit, n, **keywords)
    if axes is None:
        axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")[1]
    return draw_plan(table, np.ravel(np.array(axes)))


def draw_plan(table: pd.DataFrame, axes: np.ndarray) -> np.ndarray:
    """:func:`plan` for its table."""
    labels = {"edges": "edges listed", "power": "share of the true edges listed"}
    for ax, (name, label) in zip(axes, labels.items(), strict=False):
        ax.vlines(
            table.index, table[f"{name}_low"], table[f"{name}_high"], COLOURS[1], alpha=0.35, lw=5
        )
        ax.plot(table.index, table[name], color=COLOURS[1])
        fills = np.where(table["informative"], COLOURS[1], "white")
        ax.scatter(table.index, table[name], 30, fills, edgecolors=COLOURS[1], zorder=3)
        ax.set(
            xscale="log",
            xlabel="samples in the new study",
            ylabel=label,
            ylim=(0, 1 if name == "power" else None),
        )
        ax.set_xticks(table.index, [f"{x:,}" for x in table.index])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:,.10g}"))
    return axes

"""Figures of modules against traits, of centralities, and of the differences between groups.

Their numbers are the tables of the functions of the same names in ``bayescorr``.
"""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayescorr.keywords import BySample, Modules, Names
from bayescorr.messages import require_count, require_share
from bayescorr.plots.style import LITERAL, axes_or_new, draw_intervals, name_ticks, shortened
from bayescorr.posteriors.query import passes_fdr
from bayescorr.results.centrality import centrality as centrality_table
from bayescorr.results.differences import Fits
from bayescorr.results.differences import differences as differences_table
from bayescorr.results.eigengenes import module_traits as module_traits_table

MOST_MODULES, MOST_TRAITS, FEWEST_CHANGES = 30, 20, 5


def module_traits(
    fit: xr.DataTree,
    modules: Modules,
    traits: BySample,
    *,
    fdr: float = 0.05,
    ax: Axes | None = None,
    var_name: str | None = None,
) -> Axes:
    """Draw how each module's eigengene correlates with each trait.

    Parameters
    ----------
    fit, modules, traits, var_name
        As in :func:`bayescorr.module_traits`. Of more than 30 modules or 20 traits, those with the
        strongest correlations are drawn.
    fdr : float
        The pairs that pass this have their posterior mean and interval written in.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Modules in rows, and traits in columns.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("modules", 60, 30, 0)[0]
    >>> fit = bc.fit_hierarchy(data)
    >>> ax = bc.plots.module_traits(fit, bc.modules(fit), data["x1"].rename("dose"))
    """
    require_share("fdr", fdr, "both")
    table = module_traits_table(fit, modules, traits, var_name=var_name)
    return draw_module_traits(table, fdr, axes_or_new(ax, module_traits_size(table)))


def module_traits_size(table: pd.DataFrame) -> tuple[float, float]:
    """Inches enough for the text in each cell."""
    traits, modules = table["target"].nunique(), table["source"].nunique()
    return 3.2 + 0.72 * min(traits, MOST_TRAITS), 2 + 0.3 * min(modules, MOST_MODULES)


def draw_module_traits(table: pd.DataFrame, fdr: float, ax: Axes, kind: str = "module") -> Axes:
    """:func:`module_traits` for its table."""
    grid = table.pivot(index="source", columns="target", values="correlation")
    rows = grid.abs().max(axis=1).nlargest(MOST_MODULES).index
    columns = grid.abs().max().nlargest(MOST_TRAITS).index
    some = f"; the {len(rows)} strongest of {len(grid)}" if len(rows) < len(grid) else ""
    grid = grid.loc[grid.index.isin(rows), grid.columns.isin(columns)]
    image = ax.imshow(grid, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=f"correlation with the {kind}'s score", shrink=0.8)
    name_ticks(ax.xaxis, grid.columns)
    name_ticks(ax.yaxis, grid.index)
    found = table[passes_fdr(table["probability"], table["q_value"], fdr)]
    for pair in found[found["source"].isin(rows) & found["target"].isin(columns)].itertuples():
        place = grid.columns.get_loc(pair.target), grid.index.get_loc(pair.source)
        text = f"{pair.correlation:.2f}\n({pair.correlation_low:.2f}, {pair.correlation_high:.2f})"
        colour = "white" if abs(pair.correlation) > 0.6 else "black"
        ax.text(*place, text, color=colour, size=6.5, ha="center", va="center")
    ax.set_ylabel(f"{kind}{some}")
    ax.set_title(f"Written in at an FDR of {fdr:g}, with 95% intervals", fontsize="small")
    return ax


def centrality(
    fit: xr.DataTree,
    *,
    communities: Modules | None = None,
    top: int = 30,
    ci_prob: float = 0.95,
    axes: Sequence[Axes] | None = None,
    var_name: str | None = None,
) -> np.ndarray:
    """Draw the centralities with their intervals, in a panel each.

    Parameters
    ----------
    fit, communities, ci_prob, var_name
        As in :func:`bayescorr.centrality`.
    top : int
        How many variables to draw, the strongest first.
    axes : sequence of Axes, optional
        Where to draw the four panels; with fewer, the first ones are drawn.

    Returns
    -------
    array of Axes
        Strength, expected influence, bridge strength and predictability.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 60, 30, 0)[0])
    >>> len(bc.plots.centrality(fit))
    4
    """
    require_count(1, top=top)
    table = centrality_table(fit, communities=communities, ci_prob=ci_prob, var_name=var_name)
    if axes is None:
        size = 9, 1.2 + 0.2 * min(top, len(table))
        axes = plt.subplots(1, table.shape[1] // 3, figsize=size, layout="constrained")[1]
    return draw_centrality(table.head(top), np.ravel(np.array(axes)))


def draw_centrality(table: pd.DataFrame, axes: np.ndarray) -> np.ndarray:
    """:func:`centrality` for its table."""
    measures = [name.removesuffix("_low") for name in table if name.endswith("_low")]
    for ax, measure in zip(axes, measures, strict=False):
        draw_intervals(ax, table, measure)
        name_ticks(ax.yaxis, table.index, len(table))
        ax.tick_params(labelleft=ax is axes[0])
        ax.set_xlabel(measure.replace("_", " "))
    return axes


def differences(
    fit_a: Fits,
    fit_b: xr.DataTree | None = None,
    *more: xr.DataTree,
    paired: bool | None = None,
    min_change: float = 0.1,
    fdr: float = 0.05,
    top: int = 20,
    variables: Names | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the pairs that most probably change from one group to another.

    Parameters
    ----------
    fit_a, fit_b, *more, paired, min_change, variables
        As in :func:`bayescorr.differences`. A dict of fits gives the groups their names.
    fdr : float
        The pairs that pass this are drawn. If they are under five, the next are added in grey.
    top : int
        The most pairs to draw.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Each change with its 95% interval, and on the right the raw strength in either group.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 120, 5, 0)[0]
    >>> a, b = bc.fit_hierarchy(data[:60]), bc.fit_hierarchy(data[60:])
    >>> ax = bc.plots.differences(a, b)
    """
    require_count(1, top=top)
    require_share("fdr", fdr, "both")
    chosen = {"paired": paired, "min_change": min_change, "variables": variables}
    table = differences_table(fit_a, fit_b, *more, fdr=None, **chosen)  # type: ignore[arg-type]
    return draw_differences(table, fdr, top, axes_or_new(ax, differences_size(table, fdr, top)))


def _shown_changes(table: pd.DataFrame, fdr: float, top: int) -> tuple[pd.DataFrame, int]:
    count = int(passes_fdr(table["probability"], table["q_value"], fdr).sum())
    return table.head(min(max(count, FEWEST_CHANGES), top)), count


def differences_size(table: pd.DataFrame, fdr: float, top: int) -> tuple[float, float]:
    """Inches enough for a row for each pair."""
    return 7.5, 1.5 + 0.22 * len(_shown_changes(table, fdr, top)[0])


def draw_differences(table: pd.DataFrame, fdr: float, top: int, ax: Axes) -> Axes:
    """:func:`differences` for the table of all pairs."""
    shown, count = _shown_changes(table, fdr, top)
    draw_intervals(ax, shown, "change", sure=count)
    pairs = shown[["source", "target"]].map(shortened, most=20).itertuples(index=False)
    ax.set_yticks(range(len(shown)), list(map(" ~ ".join, pairs)), size=8, **LITERAL)
    raw = [f"{a:z.2f} → {b:z.2f}" for a, b in shown[["raw_a", "raw_b"]].to_numpy()]
    ends = shown.reindex(columns=["group_a", "group_b"]).astype(object)
    ends = ends.fillna({"group_a": "the first group", "group_b": "the second"}).astype(str)
    between = "from {} to {}".format(*ends.iloc[0].map(shortened))
    if "group_a" in table and table.groupby(list(ends), observed=True).ngroups > 1:
        raw, between = (
            [" → ".join(x) for x in ends.map(shortened, most=10).to_numpy()],
            "between groups",
        )
    name_ticks(ax.secondary_yaxis("right").yaxis, raw, len(shown))
    ax.set_xlabel(f"change {between}, and 95% interval", **LITERAL)
    title = f"A change in {count:,} of {len(table):,} pairs, at an FDR of {fdr:g}"
    if count < len(shown):
        title += "; the grey ones come next"
    ax.set_title(title, fontsize="medium")
    return ax

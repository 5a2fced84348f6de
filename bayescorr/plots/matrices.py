"""Figures with a cell for each pair: the correlations, and the evidence."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap, to_rgba_array
from matplotlib.patches import Patch
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from bayescorr.diagnostics import support
from bayescorr.keywords import Modules, Names
from bayescorr.plots.style import (
    ABSENT,
    LITERAL,
    NEUTRAL,
    PRESENT,
    axes_or_new,
    group_colours,
    name_ticks,
    shortened,
)
from bayescorr.posteriors.query import Query, chosen_columns
from bayescorr.registry import as_fit, posterior_of
from bayescorr.results.gene_sets import module_labels
from bayescorr.results.modules import modules_or_default

MAX_HEATMAP_VARIABLES, SAMPLED_VARIABLES = 5000, 600
OPTIMALLY_ORDERED = 300
EVIDENCE_VARIABLES, MAX_EVIDENCE_VARIABLES = 40, 500


def heatmap(
    fit: xr.DataTree,
    *,
    variables: Names | None = None,
    groups: Modules | None = None,
    ax: Axes | None = None,
    var_name: str | None = None,
) -> Axes:
    """Draw the correlation matrix, with its average-linkage dendrogram and a bar of modules.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.correlation_matrix`.
    variables : names, optional
        Up to 5,000. Of a larger table, by default 600 are taken evenly from the modules' members.
    groups, ax
        As in :func:`network`.

    Returns
    -------
    Axes
        Those of the matrix. The bar and the dendrogram are its ``child_axes``.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 60, 30, 0)[0])
    >>> len(bc.plots.heatmap(fit).child_axes)
    2
    """
    query = Query(posterior_of(fit, var_name))
    groups = modules_or_default(query, groups)
    return draw_heatmap(query, groups, variables, axes_or_new(ax, (7.2, 7.2)))


def heatmap_table(
    fit: xr.DataTree,
    *,
    variables: Names | None = None,
    groups: Modules | None = None,
    var_name: str | None = None,
) -> pd.DataFrame:
    """The matrix that :func:`heatmap` draws.

    Parameters
    ----------
    fit, variables, groups, var_name
        As in :func:`heatmap`.

    Returns
    -------
    DataFrame
        The correlations, in the order of the dendrogram.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 60, 30, 0)[0])
    >>> bc.plots.heatmap_table(fit).shape
    (30, 30)
    """
    return _clustered(Query(posterior_of(fit, var_name)), groups, variables)[0]


def draw_heatmap(query: Query, groups: Modules, variables: Names | None, ax: Axes) -> Axes:
    """:func:`heatmap` for a query."""
    names, (table, tree) = query.posterior.variables, _clustered(query, groups, variables)
    image = ax.imshow(table, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="correlation", shrink=0.6)
    name_ticks(ax.xaxis, table.index)
    step = name_ticks(ax.yaxis, table.index)
    some = f" of {len(names):,}" if len(table) < len(names) else ""
    if step > 1 or some:
        named = f", one in {step} named" if step > 1 else ""
        ax.set_xlabel(f"{len(table):,}{some} variables{named}")
    labels = module_labels(groups, names).astype(object)
    bar, top = (ax.inset_axes((0, y, 1, height)) for y, height in ((1.01, 0.035), (1.05, 0.14)))
    _draw_bar(bar, labels.set_axis(names[labels.index]).reindex(table.index))
    _draw_dendrogram(top, tree)
    for part in (bar, top):
        part.set_xlim(ax.get_xlim())
        part.set_axis_off()
    return ax


def sampled_variables(query: Query, groups: Modules) -> pd.Index:
    """Members of the modules, each in proportion to its size; or without modules any variables."""
    names = query.posterior.variables
    members = module_labels(groups, names).index
    pool = names[members] if len(members) > 1 else names
    return pool[np.unique(np.linspace(0, len(pool) - 1, SAMPLED_VARIABLES).astype(int))]


def _clustered(
    query: Query, groups: Modules | None, variables: Names | None
) -> tuple[pd.DataFrame, np.ndarray]:
    names = query.posterior.variables
    if variables is None and len(names) > MAX_HEATMAP_VARIABLES:
        variables = sampled_variables(query, modules_or_default(query, groups))
    columns = chosen_columns(query.posterior, variables)
    if not 2 <= len(columns) <= MAX_HEATMAP_VARIABLES:
        raise ValueError(
            f"A heat map takes 2 to {MAX_HEATMAP_VARIABLES:,} variables, not {len(columns):,}."
        )
    matrix = pd.DataFrame(query.posterior.correlation(columns), names[columns], names[columns])
    distances = squareform(1 - matrix.to_numpy(), checks=False)
    tree = hierarchy.linkage(
        distances, "average", optimal_ordering=len(matrix) <= OPTIMALLY_ORDERED
    )
    order = hierarchy.leaves_list(tree)
    return matrix.iloc[order, order], tree


def _draw_bar(ax: Axes, labels: pd.Series) -> None:
    """Each group is named on its longest run, if there is room."""
    colours = group_colours(labels)
    cells = to_rgba_array([colours.get(label, "white") for label in labels])
    ax.imshow(cells[None], aspect="auto", interpolation="nearest")
    runs = pd.DataFrame({"label": labels.to_numpy(), "at": np.arange(len(labels))})
    runs = runs.groupby(["label", (runs["label"] != runs["label"].shift()).cumsum().rename("run")])
    longest = runs["at"].agg(["size", "mean"]).sort_values("size").groupby("label").last()
    for label, (size, middle) in longest.iterrows():
        name = shortened(str(label))
        if size / len(labels) > 0.013 * len(name) + 0.005:
            ax.text(middle, 0, name, size=7, ha="center", va="center", **LITERAL)


def _draw_dendrogram(ax: Axes, tree: np.ndarray) -> None:
    """SciPy's own is recursive, and fails on the long chains that noise makes."""
    x, height, links = list(np.argsort(hierarchy.leaves_list(tree))), [0.0] * (len(tree) + 1), []
    for (a, b), top in zip(tree[:, :2].astype(int), tree[:, 2], strict=True):
        links += [(x[a], height[a]), (x[a], top), (x[b], top), (x[b], height[b]), (np.nan, np.nan)]
        x.append((x[a] + x[b]) / 2)
        height.append(top)
    ax.plot(*np.transpose(links), color=NEUTRAL, lw=np.clip(60 / len(tree), 0.25, 0.9))
    ax.margins(y=0.02)


def evidence(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    threshold: float = 10,
    variables: Names | None = None,
    ax: Axes | None = None,
    var_name: str | None = None,
) -> Axes:
    """Draw which edges the data show to be present, which absent, and which they leave open.

    Parameters
    ----------
    fit, min_strength, threshold, var_name
        As in :func:`bayescorr.evidence`.
    variables : names, optional
        Up to 500. By default all of them, or of more than 40 the most connected.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        A triangle of pairs. An undecided pair is tinted towards the side that its factor favours.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 60, 30, 0)[0])
    >>> ax = bc.plots.evidence(fit)
    """
    fit = as_fit(fit, var_name)
    table = evidence_table(fit, min_strength=min_strength, threshold=threshold, variables=variables)
    ax = draw_evidence(table, threshold, axes_or_new(ax, (7.5, 7.5)))
    count = len(posterior_of(fit).variables)
    if variables is None and count > EVIDENCE_VARIABLES:
        ax.set_xlabel(f"the {EVIDENCE_VARIABLES} most connected of {count:,} variables")
    return ax


def evidence_table(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    threshold: float = 10,
    variables: Names | None = None,
    var_name: str | None = None,
) -> pd.DataFrame:
    """The pairs that :func:`evidence` draws.

    Parameters
    ----------
    fit, min_strength, threshold, variables, var_name
        As in :func:`evidence`.

    Returns
    -------
    DataFrame
        The columns of :func:`bayescorr.evidence`.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 60, 30, 0)[0])
    >>> len(bc.plots.evidence_table(fit))
    435
    """
    posterior = posterior_of(fit, var_name)
    columns = chosen_columns(posterior, variables)
    if variables is None and len(columns) > EVIDENCE_VARIABLES:
        degrees = Query(posterior, min_strength).ranking.expected_degrees()
        columns = np.argsort(-degrees, kind="stable")[:EVIDENCE_VARIABLES]
    if not 2 <= len(columns) <= MAX_EVIDENCE_VARIABLES:
        raise ValueError(f"Name 2 to {MAX_EVIDENCE_VARIABLES} variables, not {len(columns):,}.")
    names = posterior.variables[columns]
    return support.evidence(
        posterior.fit, min_strength=min_strength, threshold=threshold, variables=names
    )


def draw_evidence(table: pd.DataFrame, threshold: float, ax: Axes) -> Axes:
    """:func:`evidence` for its table."""
    calls, factor = table["evidence"], table["bayes_factor"]
    kinds = [calls == "absent", calls == "present", factor < 1, factor >= 1]
    cells = table.assign(kind=np.select(kinds, [0, 3, 1, 2], np.nan))
    grid = cells.pivot(index="target", columns="source", values="kind")
    grid = grid.loc[table["target"].unique(), table["source"].unique()]
    colours = ListedColormap([ABSENT, "#E7D4E8", "#D9F0D3", PRESENT])
    ax.imshow(
        grid, colours, BoundaryNorm(np.arange(5) - 0.5, 4), aspect="auto", interpolation="nearest"
    )
    name_ticks(ax.xaxis, grid.columns)
    name_ticks(ax.yaxis, grid.index)
    ax.spines[:].set_visible(False)
    names = ["absent", "undecided, leans absent", "undecided, leans present", "present"]
    counts = cells["kind"].value_counts()
    keys = [
        Patch(color=colours(k), label=f"{x} ({counts.get(k, 0):,})") for k, x in enumerate(names)
    ]
    ax.legend(handles=keys[::-1], loc="upper right", frameon=False, fontsize="small")
    tested = ", ".join(table["hypothesis"].unique()).replace("!=", "≠")
    ax.set_title(f"Evidence that {tested}, at a Bayes factor of {threshold:g}", fontsize="medium")
    return ax

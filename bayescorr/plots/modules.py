"""A panel for each module: the network of its most central members, and its eigengene by group."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayescorr.data.covariates import aligned
from bayescorr.data.labels import level_names
from bayescorr.keywords import BySample, Modules
from bayescorr.messages import counted, require_count
from bayescorr.plots.edge_marks import draw_lines
from bayescorr.plots.scene import Scene, module_names
from bayescorr.plots.style import LITERAL, NEUTRAL, group_colours, shortened
from bayescorr.posteriors.query import Query
from bayescorr.registry import posterior_of
from bayescorr.results.eigengenes import eigengenes_of
from bayescorr.results.gene_sets import memberships
from bayescorr.results.modules import modules_or_default

MEMBERS, MOST_GROUPS, SHOWN_MODULES = 8, 12, 12


def modules(
    fit: xr.DataTree,
    modules: Modules | None = None,
    *,
    by: BySample | None = None,
    top: int = SHOWN_MODULES,
    axes: Sequence[Axes] | None = None,
    var_name: str | None = None,
) -> np.ndarray:
    """Draw the edges among each module's eight most central members, and its eigengene by group.

    Parameters
    ----------
    fit, var_name
        As in :func:`bayescorr.edges`.
    modules : DataFrame, Series or dict, optional
        As in :func:`bayescorr.eigengenes`; by default those of :func:`bayescorr.modules`.
    by : Series, optional
        Each sample's group, of up to twelve.
    top : int
        How many modules to draw, the largest first.
    axes : sequence of Axes, optional
        Where to draw: one for each module, or with ``by`` two.

    Returns
    -------
    array of Axes
        In rows of four.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("modules", 60, 30, 0)[0]
    >>> bc.plots.modules(bc.fit_hierarchy(data), by=data["x1"] > 0, top=2).shape
    (1, 4)
    """
    require_count(1, top=top)
    query = Query(posterior_of(fit, var_name))
    found = modules_or_default(query, modules)
    if axes is None:
        count = min(memberships(found, query.posterior.variables).nunique(), top)
        axes = plt.subplots(**modules_layout(count, by is not None), layout="constrained")[1]
    return draw_modules(query, found, by, top, np.array(axes))


def modules_layout(count: int, by_group: bool) -> dict:
    """The keywords of ``subplots`` for this many modules."""
    rows = max(-(-count * (1 + by_group) // 4), 1)
    return {
        "nrows": rows,
        "ncols": 4,
        "squeeze": False,
        "figsize": (10, (2.3 + 0.3 * by_group) * rows),
    }


def draw_modules(
    query: Query, modules: Modules, by: BySample | None, top: int, axes: np.ndarray
) -> np.ndarray:
    """:func:`modules` for a query."""
    variables = query.posterior.variables
    labels = memberships(modules, variables).astype(object)
    names, colours = module_names(labels, variables), group_colours(labels)
    panels = iter(axes.ravel())
    if by is not None:
        scores = eigengenes_of(query.posterior, modules)
        groups = aligned(by, scores.index, partial=True).iloc[:, 0].dropna()
        if groups.nunique() > MOST_GROUPS:
            raise ValueError(f"by= takes up to {MOST_GROUPS} groups, not {groups.nunique():,}.")
    for (label, size), ax in zip(labels.value_counts().head(top).items(), panels, strict=False):
        members = variables[labels.index[labels == label][:MEMBERS]]
        _draw_members(ax, query, members, colours[label])
        title = f"{shortened(names[label], 30)}\n{counted(size, 'variable')}"
        ax.set_title(title, size="small", **LITERAL)
        if by is not None:
            _draw_scores(next(panels), scores[label], groups, colours[label])
    for ax in axes.ravel():
        ax.set_visible(ax.has_data())
    return axes


def _draw_members(ax: Axes, query: Query, members: pd.Index, colour: str) -> None:
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(members)) / len(members)
    nodes = pd.DataFrame({"x": np.cos(angles), "y": np.sin(angles)}, members)
    scene = Scene.of_pairs(query, query.edges(members), {}, "")
    draw_lines(ax, Scene(nodes, scene.edges, scene.weights / 3, False, ""), nodes)
    ax.scatter(nodes["x"], nodes["y"], 70, colour, edgecolors=NEUTRAL, linewidths=0.5, zorder=2)
    for name, (x, y) in nodes.iterrows():
        side: dict = {
            "ha": ("right", "center", "left")[int(np.sign(round(x, 2))) + 1],
            "va": "center",
        }
        ax.text(
            1.2 * x, 1.28 * y, shortened(str(name).split(" (")[0], 10), size=7, **side, **LITERAL
        )
    ax.set(xlim=(-2.3, 2.3), ylim=(-1.6, 1.6), aspect="equal")
    ax.set_axis_off()


def _draw_scores(ax: Axes, scores: pd.Series, groups: pd.Series, colour: str) -> None:
    number, levels = pd.factorize(groups, sort=True)
    values, jitter = scores[groups.index], np.random.default_rng(0).uniform(-0.2, 0.2, len(groups))
    ax.scatter(number + jitter, values, 8, colour, alpha=min(1, max(150 / len(groups), 0.1)), lw=0)
    places = np.arange(len(levels))
    ax.hlines(values.groupby(number).median(), places - 0.32, places + 0.32, "black", lw=1.2)
    texts = [shortened(x, 10) for x in level_names(levels)]
    ax.set_xticks(places, texts, rotation=60 * (len("".join(texts)) > 24), **LITERAL)
    ax.tick_params(labelsize=7)
    ax.set_ylabel("eigengene", size=8)
    ax.set_xlabel(shortened(str(groups.name)), size=8, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)

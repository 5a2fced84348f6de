"""The picture of the network."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayescorr.data.labels import as_labels
from bayescorr.keywords import Modules, Names
from bayescorr.messages import require_count
from bayescorr.plots.edge_marks import CALLS, draw_arrows, draw_lines
from bayescorr.plots.node_names import name_beside, name_inside
from bayescorr.plots.placement import Positions, packed_layout
from bayescorr.plots.scene import ALL_DRAWN, Nodes, Scene
from bayescorr.plots.style import (
    LITERAL,
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    STRENGTH_NAMES,
    axes_or_new,
    group_colours,
    shortened,
)
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.selection.assembly import levels_of
from bayescorr.posteriors.selection.lagged import LAGGED
from bayescorr.registry import as_fit, posterior_of
from bayescorr.results.lagged import lagged as lagged_effects
from bayescorr.results.modules import modules_or_default

MAX_EDGES = 3000
NAMED_OF_MANY = 20
# Names of up to so many characters fit inside the nodes of a small network.
SHORT_NAME = 4
GROUPS_IN_LEGEND = 18

type Labels = int | Mapping[Hashable, str] | pd.Series | None


def network(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    groups: Modules | None = None,
    pos: Positions | None = None,
    labels: Labels = None,
    variables: Names | None = None,
    nodes: Nodes = "auto",
    max_edges: int = MAX_EDGES,
    ax: Axes | None = None,
    var_name: str | None = None,
) -> Axes:
    """Draw the network. An edge's colour is its sign, and its width its strength.

    Parameters
    ----------
    fit, min_strength, fdr, variables, var_name
        As in :func:`bayescorr.edges`.
    groups : DataFrame, Series or dict, optional
        What colours the nodes: a label for each variable, or the variables of each label. By
        default they are the fit's modules.
    pos : DataFrame or dict, optional
        Each node's ``x`` and ``y``, as from :func:`layout` or the ``pos`` of an earlier picture.
    labels : int, dict or Series, optional
        The names to show in place of the variables' own, or how many of the most connected to
        name. By default all are named up to 50, and otherwise 20.
    nodes : {"auto", "variables", "modules"}
        ``"auto"`` draws the groups themselves if more than ``max_edges`` edges join over 300
        variables. Each group then keeps its three strongest ties: the share of the pairs between
        two groups that are positive edges, less the share that are negative.
    max_edges : int
        Of more edges than this, each variable's most probable few are drawn.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Its attribute ``pos`` holds the positions.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 60, 30, 0)[0])
    >>> bc.plots.network(fit, labels={"x1": "GAL1"}).pos.shape
    (30, 2)
    """
    query = Query(posterior_of(fit, var_name), min_strength, fdr=fdr)
    scene = Scene.of(query, modules_or_default(query, groups), variables, nodes, max_edges)
    pos = pos_or_shared(pos, query, scene)
    return draw_network(query, scene, axes_or_new(ax, (8, 7)), pos, labels)


def lagged(
    fit: xr.DataTree,
    *,
    fdr: float = 0.05,
    min_strength: float = 0,
    groups: Modules | None = None,
    pos: Positions | None = None,
    labels: Labels = None,
    max_edges: int = MAX_EDGES,
    ax: Axes | None = None,
) -> Axes:
    """Draw the lagged network. An arrow runs from the earlier variable to the one it predicts.

    Parameters
    ----------
    fit, fdr, min_strength
        As in :func:`bayescorr.lagged`.
    groups, pos, labels, max_edges, ax
        As in :func:`network`. By default all networks of one fit have the same positions.

    Returns
    -------
    Axes
        Its attribute ``pos`` holds the positions.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 100, 3, 0)[0], time=True)
    >>> bc.plots.lagged(fit).pos.shape
    (3, 2)
    """
    effects = lagged_effects(fit, fdr=fdr, min_strength=min_strength)
    query = Query(posterior_of(fit), fdr=fdr)
    names = query.posterior.variables
    scene = Scene.of_lags(effects, names, modules_or_default(query, groups), max_edges)
    rule = f"|effect| > {min_strength:g} at an FDR of {fdr:g}"
    return draw_scene(
        scene, rule, axes_or_new(ax, (8, 7)), pos_or_shared(pos, query, scene), labels
    )


def network_table(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    groups: Modules | None = None,
    pos: Positions | None = None,
    variables: Names | None = None,
    nodes: Nodes = "auto",
    max_edges: int = MAX_EDGES,
    var_name: str | None = None,
) -> pd.DataFrame:
    """The edges that :func:`network` draws.

    Parameters
    ----------
    fit, min_strength, fdr, groups, pos, variables, nodes, max_edges, var_name
        As in :func:`network`.

    Returns
    -------
    DataFrame
        The columns of :func:`bayescorr.edges`, or between modules their ``net_share``, and the
        ``x`` and ``y`` of both ends.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.plots.network_table(fit).columns[-2:].tolist()
    ['target_x', 'target_y']
    """
    query = Query(posterior_of(fit, var_name), min_strength, fdr=fdr)
    scene = Scene.of(query, modules_or_default(query, groups), variables, nodes, max_edges)
    table, places = scene.edges, scene.places(pos_or_shared(pos, query, scene))
    for end in ("source", "target"):
        table = table.join(places.add_prefix(f"{end}_"), on=end)
    return table


def layout(
    *fits: xr.DataTree,
    min_strength: float | None = None,
    fdr: float = 0.05,
    variables: Names | None = None,
) -> pd.DataFrame:
    """One layout for the networks of several fits, so that their pictures can be compared.

    Parameters
    ----------
    *fits : DataTree
        Such as the fits of two groups. All the networks that each holds count.
    min_strength, fdr, variables
        As in :func:`bayescorr.edges`.

    Returns
    -------
    DataFrame
        The ``x`` and ``y`` of each variable, for ``pos=`` in :func:`network`.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 120, 5, 0)[0]
    >>> a, b = bc.fit_hierarchy(data[:60]), bc.fit_hierarchy(data[60:])
    >>> ax = bc.plots.network(a, pos=bc.plots.layout(a, b))
    """
    if not fits:
        raise ValueError("layout needs at least one fit.")
    scenes = []
    for fit in map(as_fit, fits):
        for level in [*sorted(levels_of(fit))] if levels_of(fit) else (None,):
            query = Query(posterior_of(fit, level), min_strength, fdr=fdr)
            scenes.append(Scene.of(query, {}, variables, "variables", MAX_EDGES))
        if f"{LAGGED}matrix" in fit.children and variables is None:
            names = query.posterior.variables
            scenes.append(Scene.of_lags(lagged_effects(fit, fdr=fdr), names, {}, MAX_EDGES))
    edges = pd.concat(x.edges[["source", "target"]].assign(size=np.abs(x.weights)) for x in scenes)
    mean = edges.query("source != target").groupby(["source", "target"], as_index=False).sum()
    nodes = pd.concat(scene.nodes for scene in scenes).index.unique()
    return packed_layout(mean, mean["size"] / len(fits), nodes)


def pos_or_shared(pos: Positions | None, query: Query, scene: Scene) -> Positions | None:
    """The networks of one fit share their layout, as far as it has their variables."""
    fit = query.posterior.fit
    if (
        pos is not None
        or scene.of_modules
        or not (levels_of(fit)[1:] or f"{LAGGED}matrix" in fit.children)
    ):
        return pos
    places = layout(fit)
    return places if scene.nodes.index.isin(places.index).all() else None


def draw_network(
    query: Query, scene: Scene, ax: Axes, pos: Positions | None = None, labels: Labels = None
) -> Axes:
    """:func:`network` for a query and its scene."""
    measure = STRENGTH_NAMES[query.posterior.strength]
    rule = f"|{measure}| > {query.strength:g} at an FDR of {query.fdr:g}"
    return draw_scene(scene, rule, ax, pos, labels)


def draw_scene(scene: Scene, rule: str, ax: Axes, pos: Positions | None, labels: Labels) -> Axes:
    ax.set_axis_off()
    ax.pos = places = scene.places(pos)  # type: ignore[attr-defined]
    if scene.edges.empty and not (scene.of_modules and len(scene.nodes)):
        said = "No modules." if scene.of_modules else f"No edges with\n{rule}."
        ax.text(0.5, 0.5, said, ha="center", va="center", transform=ax.transAxes)
        return ax
    ax.set_title(f"{scene.caption}\n{rule}", fontsize="medium", pad=14)
    nodes = scene.nodes.join(places, how="inner")
    names = _names(nodes, labels)
    colours = group_colours(nodes["group"])
    ax.update_datalim(places)
    ax.set_aspect("equal", "datalim")
    ax.margins(0.07)
    largest = nodes["group"].value_counts().index[: GROUPS_IN_LEGEND * (not scene.of_modules)]
    _legend(ax, {k: x for k, x in colours.items() if k in largest}, scene.of_evidence)

    room = min(ax.bbox.size) * 72 / ax.figure.dpi / np.sqrt(len(nodes))  # in points, for each node
    relative = nodes["size"] / max(nodes["size"].max(), 1)
    inside = len(nodes) <= ALL_DRAWN and (names.str.len() <= SHORT_NAME).all() and len(names) > 0
    if scene.of_modules:
        diameters = np.maximum(min(0.6 * room, 70) * np.sqrt(relative), 13)
    elif inside:
        diameters = np.full(len(nodes), np.clip(0.34 * room, 14, 30))
    else:
        diameters = min(0.3 * room, 18) * np.sqrt(0.35 + 0.65 * relative)
    nodes = nodes.assign(diameter=diameters)
    (draw_arrows if scene.directed else draw_lines)(ax, scene, nodes)
    fills = [colours.get(group, "#E6E6E6") for group in nodes["group"]]
    rim = {"edgecolors": NEUTRAL, "linewidths": min(room / 80, 0.7), "zorder": 2}
    ax.scatter(nodes["x"], nodes["y"], np.square(diameters), fills, clip_on=False, **rim)
    (name_inside if inside else name_beside)(ax, nodes, names)
    return ax


def _names(nodes: pd.DataFrame, labels: Labels) -> pd.Series:
    """What to write at the nodes that are named, the most connected first."""
    nodes = nodes.sort_values("size", ascending=False, kind="stable")
    names = nodes.get("name", nodes.index.to_series())
    count = len(nodes) if len(nodes) <= ALL_DRAWN else NAMED_OF_MANY
    if isinstance(labels, Mapping | pd.Series):
        given = pd.Series(labels).dropna()
        shown = dict(zip(as_labels(given.index), as_labels(given), strict=True))
        names = pd.Series({node: shown.get(node, name) for node, name in names.items()})
    elif labels is not None:
        require_count(0, labels=labels)
        count = labels
    return names.head(count).map(shortened).astype(str)


def _legend(ax: Axes, colours: dict[Hashable, str], of_evidence: bool) -> None:
    keys = [Line2D([], [], color=colour, lw=2.5) for colour in (POSITIVE, NEGATIVE)]
    names = ["positive", "negative"]
    if of_evidence:
        keys = [Line2D([], [], color=colour, lw=lw, ls=ls) for colour, lw, ls in CALLS.values()]
        names = list(CALLS)
    for group, colour in colours.items():
        keys.append(Line2D([], [], ls="", marker="o", ms=8, mfc=colour, mec=NEUTRAL, mew=0.5))
        names.append(shortened(group) if isinstance(group, str) else f"module {group}")
    look = {"bbox_to_anchor": (0.5, 0), "ncols": 5, "frameon": False, "fontsize": "small"}
    look |= {"columnspacing": 0.8, "handletextpad": 0.4, "handlelength": 1.4}
    for text in ax.legend(keys, names, loc="upper center", **look).get_texts():
        text.update(LITERAL)

"""The networks that are usual for questionnaires, which ask only whether a link is there."""

from dataclasses import replace

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayescorr.diagnostics.support import evidence
from bayescorr.keywords import Modules
from bayescorr.messages import counted
from bayescorr.plots.graph import Labels, draw_scene
from bayescorr.plots.placement import Positions
from bayescorr.plots.scene import Scene
from bayescorr.plots.style import STRENGTH_NAMES, axes_or_new
from bayescorr.posteriors.base import HasGraph
from bayescorr.posteriors.query import Query
from bayescorr.registry import posterior_of
from bayescorr.results.modules import modules_or_default
from bayescorr.results.tables import pairs

MAX_VARIABLES = 200


def median_network(
    fit: xr.DataTree,
    *,
    groups: Modules | None = None,
    pos: Positions | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
    var_name: str | None = None,
) -> Axes:
    """Draw the median-probability network: every link that is more probable than not, however weak.

    Where no pair is exactly zero, as under hidden factors, it has those that are more probably than
    not beyond the default strength.

    Parameters
    ----------
    fit, groups, pos, labels, ax, var_name
        As in :func:`network`, for up to 200 variables.

    Returns
    -------
    Axes
        Its attribute ``pos`` holds the positions.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.plots.median_network(fit).pos.shape
    (5, 2)
    """
    scene, rule = _median_scene(Query(posterior_of(fit, var_name)), groups)
    return draw_scene(scene, rule, axes_or_new(ax, (8, 7)), pos, labels)


def evidence_network(
    fit: xr.DataTree,
    *,
    threshold: float = 10,
    groups: Modules | None = None,
    pos: Positions | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
    var_name: str | None = None,
) -> Axes:
    """Draw the pairs that are present as lines, and the undecided ones dashed. The rest are absent.

    Parameters
    ----------
    fit, groups, pos, labels, ax, var_name
        As in :func:`median_network`, whose layout it has.
    threshold : float
        As in :func:`bayescorr.evidence`.

    Returns
    -------
    Axes
        Its attribute ``pos`` holds the positions.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.plots.evidence_network(fit).pos.shape
    (5, 2)
    """
    query = Query(posterior_of(fit, var_name))
    scene = _median_scene(query, groups)[0]
    least = None if _has_zeros(query) else query.strength
    table = evidence(query.posterior.fit, min_strength=least, threshold=threshold)
    calls, shown = table["evidence"].value_counts(), table[table["evidence"] != "absent"]
    caption = ", ".join(f"{calls.get(x, 0):,} {x}" for x in ("present", "undecided", "absent"))
    tested = table["hypothesis"].iloc[0].replace("!=", "≠")
    rule = f"evidence that {tested}, at a Bayes factor of {threshold:g}"
    drawn = replace(scene, edges=shown, caption=f"Pairs: {caption}", of_evidence=True)
    places = scene.places(None) if pos is None else pos
    return draw_scene(drawn, rule, axes_or_new(ax, (8, 7)), places, labels)


def _has_zeros(query: Query) -> bool:
    return isinstance(query.posterior, HasGraph) and not query.dense_network


def _median_scene(query: Query, groups: Modules | None) -> tuple[Scene, str]:
    count = len(query.posterior.variables)
    if count > MAX_VARIABLES:
        raise ValueError(f"This figure takes up to {MAX_VARIABLES} variables, not {count:,}.")
    table: pd.DataFrame = pairs(query.posterior.fit)
    rule = f"|{STRENGTH_NAMES[query.posterior.strength]}| > {query.strength:g}"
    if _has_zeros(query):
        table, rule = table.assign(probability=table["p_link"]), "a link"
    table = table[table["probability"] > 0.5]
    caption = f"The median-probability network, of {counted(len(table), 'edge')}"
    scene = Scene.of_pairs(query, table, modules_or_default(query, groups), caption)
    return scene, f"{rule} more probable than not"

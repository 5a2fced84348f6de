"""The figures of a study, as PNG files in memory."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from bayescorr import plots
from bayescorr.cli.study import Study
from bayescorr.plots.analyses import (
    differences_size,
    draw_centrality,
    draw_differences,
    draw_module_traits,
    module_traits_size,
)
from bayescorr.plots.checks import draw_parent, histogram_of_z
from bayescorr.plots.factors import draw_factors, factors_layout
from bayescorr.plots.graph import MAX_EDGES, draw_network, pos_or_shared
from bayescorr.plots.matrices import (
    EVIDENCE_VARIABLES,
    SAMPLED_VARIABLES,
    draw_heatmap,
    sampled_variables,
)
from bayescorr.plots.modules import SHOWN_MODULES, draw_modules, modules_layout
from bayescorr.plots.scene import ALL_DRAWN, Scene
from bayescorr.plots.studies import (
    draw_plan,
    draw_preservation,
    draw_replication,
    preservation_size,
)
from bayescorr.posteriors.base import CENTRALITIES, HasGraph
from bayescorr.posteriors.observed import NoPairsError

SHOWN_ROWS = 25
DPI = 130


class Picture(NamedTuple):
    """A PNG file, and its width in inches."""

    png: bytes
    width: float


def pictures(study: Study) -> dict[str, Picture]:
    """The figures that have a meaning for this study, by name."""
    found = {}
    for name, figure in _figures(study):
        file = BytesIO()
        figure.savefig(file, format="png", dpi=DPI)
        found[name] = Picture(file.getvalue(), figure.get_figwidth())
    return found


def _figures(study: Study) -> Iterator[tuple[str, Figure]]:
    query, modules, posterior = study.query, study.modules, study.query.posterior
    size, has_graph = len(posterior.variables), isinstance(posterior, HasGraph)
    scene = Scene.of(query, modules, None, "auto", MAX_EDGES)
    fit, other = query.posterior.fit, study.other_level
    pos = pos_or_shared(None, query, scene)
    figure = _blank(9, 8)
    places = draw_network(query, scene, figure.subplots(), pos).pos  # type: ignore[attr-defined]
    yield "network", figure
    shared: dict[str, Any] = {"fdr": query.fdr, "groups": modules}
    if other:
        shown: dict[str, Any] = {
            "min_strength": other.min_strength,
            "var_name": other.posterior.network,
        }
        figure = _blank(9, 8)
        plots.network(fit, **shared, **shown, ax=figure.subplots())
        yield "other level", figure
    if study.lagged is not None:
        figure = _blank(9, 8)
        plots.lagged(fit, **shared, ax=figure.subplots())
        yield "lagged", figure
    with suppress(NoPairsError):
        figure = _blank(6, 3.6)
        draw_parent(histogram_of_z(query.posterior), figure.subplots())
        yield "parent", figure
    if posterior.has_all_pairs:
        many = size > SAMPLED_VARIABLES
        chosen = sampled_variables(query, modules) if many else None
        figure = _blank(7.5, 7.3)
        draw_heatmap(query, modules, chosen, figure.subplots())
        yield "heatmap", figure
    if size <= EVIDENCE_VARIABLES and not has_graph:
        least = query.strength if query.dense_network else None
        figure = _blank(7.5, 7)
        plots.evidence(query.posterior.fit, min_strength=least, ax=figure.subplots())
        yield "evidence", figure
    if size <= ALL_DRAWN and has_graph:
        for name, draw in (
            ("median", plots.median_network),
            ("evidence network", plots.evidence_network),
        ):
            figure = _blank(8, 7)
            draw(fit, groups=modules, pos=places, ax=figure.subplots())
            yield name, figure
    count = min(modules["module"].nunique(), SHOWN_MODULES)
    if count and size > ALL_DRAWN:
        by_sample = posterior.rows.supports("eigengenes") and not posterior.rows.level
        by = study.grouping if by_sample else None
        layout = modules_layout(count, by is not None)
        figure = _blank(*layout.pop("figsize"))
        axes = figure.subplots(**layout)
        draw_modules(query, modules, by, count, axes)
        yield "modules", figure
    if study.verdict.factors:
        layout = factors_layout(study.factors, study.factor_traits)
        figure = _blank(*layout.pop("figsize"))
        axes = figure.subplots(**layout)
        draw_factors(study.factors, study.factor_traits, query.fdr, np.ravel(axes))
        yield "factors", figure
    if "strength" in study.nodes:
        central = study.nodes.filter(regex=f"^({'|'.join(CENTRALITIES)}|predictability)(_|$)")
        central = central.nlargest(SHOWN_ROWS, "strength")
        figure = _blank(9, 1.2 + 0.2 * len(central))
        draw_centrality(central, figure.subplots(1, 4))
        yield "centrality", figure
    traits = study.module_traits
    if traits is not None:
        figure = _blank(*module_traits_size(traits))
        draw_module_traits(traits, query.fdr, figure.subplots())
        yield "traits", figure
    if study.comparison:
        figure = _blank(*differences_size(study.comparison.pairs, query.fdr, SHOWN_ROWS))
        draw_differences(study.comparison.pairs, query.fdr, SHOWN_ROWS, figure.subplots())
        yield "differences", figure
    if study.replication is not None:
        figure = _blank(5.5, 5.5)
        draw_replication(study.replication, figure.subplots())
        yield "replication", figure
    if study.preservation is not None:
        figure = _blank(*preservation_size(study.preservation))
        draw_preservation(study.preservation, figure.subplots())
        yield "preservation", figure
    if study.plan is not None:
        figure = _blank(8, 3.2)
        draw_plan(study.plan, figure.subplots(1, 2))
        yield "plan", figure


def _blank(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")

"""All that is known of the released formats before the present one, as a step from each."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from bayescorr.data.table import Table
from bayescorr.distributions.records import recorded_table
from bayescorr.pairwise.summary import scored_tables
from bayescorr.storage.groups import TABLES, settings_of, stored_scores, table_of
from bayescorr.storage.older_formats.ranks import Format1Scores, format_1_scores

SCORES = (Format1Scores,)
NO_FACTORS: dict[str, Any] = {"factors": 0}


def built_from(trace: xr.DataTree, name: str) -> tuple[Table, dict[str, Any]] | None:
    """The table and the settings that a model builder of any version left in a bare trace."""
    found = recorded_table(trace, name)
    if found is None:
        return None
    stored = _with_kind(found[0])
    return TABLES[stored.attrs["kind"]].from_dataset(stored), NO_FACTORS | found[1]


def _from_format_2(fit: xr.DataTree) -> xr.DataTree:
    """No model had hidden factors, and the hierarchy's scores were computed at each reading."""
    settings = NO_FACTORS | settings_of(fit)
    ranks_of_format_1 = fit["table"].attrs.get("kind") == "format 1"
    fit.attrs = fit.attrs | {"settings": json.dumps(settings)}
    fit["table"] = _with_kind(fit["table"].to_dataset())
    if settings["model"] != "hierarchy":
        return fit
    table, scoring = table_of(fit), format_1_scores if ranks_of_format_1 else scored_tables
    networks = scoring(table, settings["measure"], settings["given"]).values()
    for prefix, (scored, scores) in zip(("", "marginal_"), networks, strict=False):
        fit[f"{prefix}scores"] = stored_scores(scores, scored.variables)
        if ranks_of_format_1 and (scores.tied or len(scored.terms) > 1):
            settings["no_refit"] = "version 0.1 scored its ranks by an older method. Fit it afresh"
    if ranks_of_format_1 and len(table.terms) > 1:
        settings["cautions"] = [
            "Version 0.1 made this fit, and left covariates behind in ties. Fit again."
        ]
    fit.attrs = fit.attrs | {"settings": json.dumps(settings)}
    return fit


def _with_kind(table: xr.Dataset) -> xr.Dataset:
    """Before format 3, flags told the kinds of table apart."""
    attrs = {"rows_are": "samples"} | table.attrs
    if attrs.get("kind") not in TABLES:
        plain = "counts" if attrs["marginals"] == "counts" else "values"
        attrs["kind"] = "summary" if attrs.pop("stand_ins", 0) else plain
    first = attrs.pop("first_block", 0)
    if first:
        attrs["first"] = first
    return table.drop_attrs(deep=False).assign_attrs(attrs)


def _from_format_1(fit: xr.DataTree) -> xr.DataTree:
    """Draws of L were stored end to end, and the shared errors stood among the parameters."""
    settings = settings_of(fit)
    if "factor" in fit.children:
        fit["matrix"] = _by_draw(fit["factor"].to_dataset(), fit["posterior"].to_dataset())
        del fit["factor"]
        settings |= {"zeros": "L"} if settings["model"] == "selection" else {}
    for prefix in ("", "marginal_"):
        if f"{prefix}posterior" in fit.children and "shift" in fit[f"{prefix}posterior"]:
            draws, names = fit[f"{prefix}posterior"].to_dataset(), ["shift", "log_stretch"]
            fit[f"{prefix}posterior"] = draws.drop_vars(names)
            fit[f"{prefix}shared_error"] = draws[names]
    if settings["model"] == "hierarchy" and fit.attrs["marginals"] == "copula":
        fit["table"] = fit["table"].to_dataset().assign_attrs(kind="format 1")
    fit.attrs = fit.attrs | {"settings": json.dumps(settings)}
    return fit


def _by_draw(stored: xr.Dataset, draws: xr.Dataset) -> xr.Dataset:
    """The entries of the draws that remain, for ``fit.sel`` has cut ``entries`` but not them."""
    rows, columns = stored["i"].values, stored["j"].values
    stops = np.flatnonzero((rows == rows.max()) & (columns == rows.max())) + 1
    sizes, chain, draw = np.diff(stops, prepend=0), draws["chain"].values, draws["draw"].values
    for length in range(draw.max() + 1, len(stops) // (chain.max() + 1) + 1):
        flat = chain[:, None] * length + draw
        if len(stops) % length == 0 and np.array_equal(
            sizes[flat].ravel(), stored["entries"].values.ravel()
        ):
            places = np.arange(sizes.max())
            real = places < sizes[flat][..., None]
            at = np.where(real, (stops - sizes)[flat][..., None] + places, 0)
            dims = ("chain", "draw", "entry")
            arrays = {x: (dims, stored[x].values[at] * real) for x in ("i", "j", "value")}
            return xr.Dataset(arrays, {"chain": chain, "draw": draw})
    raise ValueError("The draws of this fit no longer match its entries of L. Open it again.")


MIGRATIONS: dict[int, Callable[[xr.DataTree], xr.DataTree]] = {1: _from_format_1, 2: _from_format_2}

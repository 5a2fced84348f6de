"""What makes a DataTree a fit: its format version, its settings and its table."""

import json
from importlib.metadata import version
from typing import Any

import xarray as xr

from bayescorr.data.counts.table import CountTable
from bayescorr.data.format_1 import Format1Table
from bayescorr.data.table import Table
from bayescorr.migrations import MIGRATIONS

FORMAT = 2


def stamp(fit: xr.DataTree, table: Table, **settings: Any) -> xr.DataTree:
    """Add to a trace what every later function needs."""
    fit["table"] = table.to_dataset()
    fit.attrs |= {
        "bayescorr_format": FORMAT,
        "bayescorr_version": version("bayescorr"),
        "marginals": table.marginals,
        "settings": json.dumps(settings),
    }
    return fit


def with_groups(fit: xr.DataTree, **groups: xr.Dataset) -> xr.DataTree:
    """A copy of a fit with these groups added or replaced."""
    return fit.assign({name: xr.DataTree(group) for name, group in groups.items()})


def is_fit(fit: object) -> bool:
    """Whether this was made by one of our fitting functions, rather than by ``pm.sample``."""
    return isinstance(fit, xr.DataTree) and "bayescorr_format" in fit.attrs


def current(fit: xr.DataTree) -> xr.DataTree:
    """A fit in the present format, with the chain and draw dims that a selection may drop."""
    if not is_fit(fit):
        raise ValueError(
            "Expected a fit from fit_hierarchy or fit_selection, or the whole trace of a model "
            f"that holds one of bayescorr's priors; got a {type(fit).__name__} that is neither."
        )
    if fit.attrs["bayescorr_format"] > FORMAT:
        raise ValueError(
            f"This fit was saved by bayescorr {fit.attrs['bayescorr_version']} in a newer format. "
            "Upgrade bayescorr to open it."
        )
    fit = with_sample_dims(fit)
    for old in range(fit.attrs["bayescorr_format"], FORMAT):
        fit = MIGRATIONS[old](fit.copy())
        fit.attrs = fit.attrs | {"bayescorr_format": old + 1}
    return fit


def with_sample_dims(trace: xr.DataTree) -> xr.DataTree:
    """Undo the loss of a dim in ``trace.sel(chain=0)`` or ``trace.isel(draw=-1)``."""
    groups = {}
    for name, node in trace.children.items():
        if lost := [
            dim for dim in ("chain", "draw") if dim in node.coords and dim not in node.dims
        ]:
            groups[name] = node.to_dataset().expand_dims(lost).transpose("chain", "draw", ...)
    return with_groups(trace, **groups) if groups else trace


def settings_of(fit: xr.DataTree) -> dict[str, Any]:
    """The model and the keywords that made a fit."""
    return json.loads(fit.attrs["settings"])


def table_of(fit: xr.DataTree) -> Table:
    """The checked table that a fit was made from."""
    stored = fit["table"].to_dataset()
    if stored.attrs["marginals"] == "counts":
        return CountTable.from_dataset(stored)
    return (Format1Table if stored.attrs.get("kind") == "format 1" else Table).from_dataset(stored)


def refit_settings(fit: xr.DataTree) -> dict[str, Any]:
    """The settings with which the same model can be fitted again."""
    settings = settings_of(fit)
    if settings.pop("own_priors"):
        raise ValueError(
            "This needs to fit the model again, but a fit cannot hold your own priors or model."
        )
    return settings

"""What makes a DataTree a fit: its format version, its settings and its table."""

import json
from importlib.metadata import version
from typing import Any

import xarray as xr

from bayescorr.data.table import Table

FORMAT = 1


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


def settings_of(fit: xr.DataTree) -> dict[str, Any]:
    """The model and the keywords that made a fit."""
    if not isinstance(fit, xr.DataTree) or "bayescorr_format" not in fit.attrs:
        raise ValueError(
            "Expected a fit from fit_hierarchy or fit_selection, or one that was saved and then "
            f"opened with arviz.from_netcdf; got a {type(fit).__name__} that is neither."
        )
    if fit.attrs["bayescorr_format"] > FORMAT:
        raise ValueError(
            f"This fit was saved by bayescorr {fit.attrs['bayescorr_version']} in a newer format. "
            "Upgrade bayescorr to open it."
        )
    return json.loads(fit.attrs["settings"])


def table_of(fit: xr.DataTree) -> Table:
    """The checked table that a fit was made from."""
    settings_of(fit)
    return Table.from_dataset(fit["table"].to_dataset())


def refit_settings(fit: xr.DataTree) -> dict[str, Any]:
    """The settings with which the same model can be fitted again."""
    settings = settings_of(fit)
    if settings.pop("own_priors"):
        raise ValueError(
            "This needs to fit the model again, but a fit cannot hold your own priors."
        )
    return settings

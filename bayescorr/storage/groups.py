"""A fit's settings, its table and its scores, each to and from its part of a DataTree."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.data.counts.table import CountTable
from bayescorr.data.levels import LevelTable
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.pairwise.scores import Scores

FORMAT = 3
# Ranks and dependent rows have no likelihood by sample, and that of a large table would cost more
# than the fit. ArviZ quotes these names in its error, which so says what to do.
NO_LOG_LIKELIHOOD = ("this fit has none by sample", "use bayescorr.compare")
TABLES = {x.kind: x for x in (Table, SummaryTable, CountTable, LevelTable)}


def assemble(groups: dict[str, xr.Dataset], table: Table, **settings: Any) -> xr.DataTree:
    """A fit from a model's groups, the table that it was fitted to, and its settings."""
    none = {"log_likelihood": xr.Dataset(dict.fromkeys(NO_LOG_LIKELIHOOD, np.nan))}
    fit = xr.DataTree.from_dict(none | groups | {"table": table.to_dataset()})
    fit.attrs = {
        "bayescorr_format": FORMAT,
        "bayescorr_version": version("bayescorr"),
        "marginals": table.marginals,
        "settings": json.dumps(settings),
    }
    return fit


def with_groups(fit: xr.DataTree, **groups: xr.Dataset) -> xr.DataTree:
    """A copy of a fit with these groups added or replaced."""
    return fit.assign({name: xr.DataTree(group) for name, group in groups.items()})


def has_log_likelihood(fit: xr.DataTree) -> bool:
    """Whether the fit holds a log likelihood by sample."""
    return "x" in fit.children.get("log_likelihood", ())


def settings_of(fit: xr.DataTree) -> dict[str, Any]:
    """The model and the keywords that made a fit."""
    return json.loads(fit.attrs["settings"])


def refit_settings(fit: xr.DataTree) -> dict[str, Any]:
    """The settings with which the same model can be fitted again, or the reason why it cannot."""
    settings = settings_of(fit)
    own = "a fit cannot hold your own priors or model" if settings["own_priors"] else None
    reason = settings.get("no_refit", own)
    if reason:
        raise ValueError(f"This needs to fit the model again, but {reason}.")
    return settings


def table_of(fit: xr.DataTree) -> Table:
    """The checked table that a fit was made from."""
    return TABLES[fit["table"].attrs["kind"]].from_dataset(fit["table"].to_dataset())


def stored_scores(scores: Scores, variables: pd.Index) -> xr.Dataset:
    """The group that holds the scores of these variables."""
    arrays = {
        name: ([f"{name}_axis_{k}" for k in range(np.ndim(array))], array)
        for name, array in scores.arrays().items()
    }
    return xr.Dataset(arrays, {"feature": variables.to_numpy(dtype=object)}, {"kind": scores.kind})

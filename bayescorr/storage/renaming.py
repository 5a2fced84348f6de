"""A stored fit under other names of its variables."""

import json
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
import xarray as xr

from bayescorr.data.coding import Coding
from bayescorr.data.labels import as_labels
from bayescorr.storage.groups import settings_of


def stored_variables(fit: xr.DataTree) -> pd.Index:
    """The names of all variables in a fit's table."""
    return as_labels(fit["table"].to_dataset()["feature"].values)


def with_names(fit: xr.DataTree, new: Mapping[str, str]) -> xr.DataTree:
    """A copy in which every group and setting has the new names."""
    fit = fit.copy()

    def renamed(label: str) -> str:
        return new.get(label) or " ~ ".join(new.get(x, x) for x in label.split(" ~ "))

    for node in fit.subtree:
        group = node.to_dataset(inherit=False)
        for dim in (x for x in ("feature", "pair", "causes") if x in group.coords):
            group[dim] = as_labels(map(renamed, map(str, group[dim].values))).to_numpy(object)
        if "coding" in group.attrs:
            coding = Coding.from_text(group.attrs["coding"])
            categories = {renamed(name): x for name, x in coding.categories.items()}
            coding = replace(coding, categories=categories, numbered=(coding.numbered[0], False))
            group = group.assign_attrs(coding=coding.text())
        node.dataset = group
    settings = settings_of(fit)
    if settings.get("given"):
        settings["given"] = [renamed(name) for name in settings["given"]]
    fit.attrs = fit.attrs | {"settings": json.dumps(settings)}
    return fit

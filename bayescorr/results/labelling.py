"""A fit under the names that its readers know."""

from collections.abc import Hashable, Mapping

import pandas as pd
import xarray as xr

from bayescorr.data.labels import as_labels, kept_apart
from bayescorr.registry import as_fit
from bayescorr.results.network import checked_annotations
from bayescorr.storage.renaming import stored_variables, with_names


def relabel(fit: xr.DataTree, labels: pd.Series | Mapping[Hashable, str]) -> xr.DataTree:
    """A copy of a fit whose tables and figures show other names, such as gene symbols.

    Parameters
    ----------
    fit : DataTree
        From either model.
    labels : Series or dict
        By variable. One without a label keeps its name, and those that share a label get their
        names after it, as in ``TP53 (1939_at)``.

    Returns
    -------
    DataTree
        A fit that knows its variables by the new names alone.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 3, 0)[0])
    >>> bc.pairs(bc.relabel(fit, {"x1": "GAL1", "x2": "GAL1"}))["source"].tolist()
    ['GAL1 (x1)', 'GAL1 (x1)', 'GAL1 (x2)']
    """
    fit = as_fit(fit)
    return with_names(fit, shown_names(labels, stored_variables(fit)).to_dict())


def shown_names(labels: pd.Series | Mapping[Hashable, str], variables: pd.Index) -> pd.Series:
    """The name that :func:`relabel` gives each variable."""
    given = checked_annotations(pd.DataFrame({"label": pd.Series(labels)}), variables)["label"]
    own = variables.to_series()
    given = given.astype("string").str.strip().replace("", pd.NA).fillna(own)
    given = given.mask(given.duplicated(keep=False) & (given != own), given + " (" + own + ")")
    return pd.Series(kept_apart(as_labels(given)), variables)

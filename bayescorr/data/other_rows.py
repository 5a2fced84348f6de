"""The one way by which other rows go through a fit's own codes, covariates and margins."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescorr.data.checking import check_table
from bayescorr.data.covariates import aligned
from bayescorr.data.design import Design
from bayescorr.data.frames import sample_annotations, without_codes
from bayescorr.data.labels import positions
from bayescorr.data.table import Table
from bayescorr.messages import listing


def coded_rows(table: Table, data: Any, covariates: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The values and the design of other rows, with NaN for whatever they do not say.

    Rows of the table itself, known by their labels and their cells, keep their covariates.
    """
    frame = table.coding.frame(data)
    if not frame.columns.isin(table.variables).any():
        positions(frame.columns, table.variables)  # Names the first that is unknown.
    values = table.coding.values(frame, table.variables)
    design = table.coding.design(_covariates(table, data, frame, covariates))
    if design.shape[1] != len(table.terms):
        if covariates is not None:
            raise ValueError(
                "This fit cannot take covariates of new rows: it also holds groups or given "
                "variables fixed, or it is of an older format. Leave out covariates=, or fit it "
                "again."
            )
        design = np.where(np.arange(len(table.terms)), np.nan, design[:, :1])
    at = table.samples.get_indexer(frame.index)
    own = (at >= 0) & ((values == table.values[at]) | np.isnan(values)).all(axis=1)
    own &= np.isnan(values).all(axis=1) <= np.isnan(table.values[at]).all(axis=1)
    return values, np.where(np.isnan(design) & own[:, None], table.design[at], design)


def second_study(table: Table, data: Any, covariates: Any = None) -> Table:
    """Another study's table of the same variables. Its margins and coefficients are its own."""
    frame, names = table.coding.frame(data), table.covariates
    adjusted_for = without_codes(
        _covariates(table, data, frame, covariates), table.coding.missing
    ).dropna(axis=1, how="all")
    absent = names.difference(adjusted_for.columns)
    if len(absent):
        raise ValueError(
            f"The fit is adjusted for {listing(absent)}, and so the second study must be. Give "
            "them as its columns, or as covariates=."
        )
    common = table.variables.intersection(frame.columns, sort=False)
    if len(common) < 2:
        raise ValueError(
            f"The second study has too few of the variables {listing(table.variables)}."
        )
    values = pd.DataFrame(table.coding.values(frame, common), frame.index, common)
    ranks = table.marginals == "copula"
    overrides: dict[str, Any] = {"missing": [] if table.coding.missing else None}
    design = Design(
        **overrides | dict(table.coding.overrides),
        covariates=adjusted_for[names] if len(names) else None,
        linear=[x for x in names if x in table.terms and adjusted_for[x].dtype.kind in "iuf"],
    )
    try:
        other = check_table(values, design)
    except ValueError as error:
        raise ValueError(
            f"In the second study: {error} To give it keywords, fit it first and pass that fit."
        ) from None
    return replace(other, marginals="copula") if ranks else other


def _covariates(table: Table, data: Any, frame: pd.DataFrame, given: Any) -> pd.DataFrame:
    """Those that are given apart, and then those among the rows' own columns."""
    names = list(table.covariates)
    apart = aligned({} if given is None else given, frame.index)
    unknown = apart.columns.difference(names)
    if len(unknown):
        if apart.shape[1] != len(names) or not unknown.str.startswith("covariate ").all():
            raise ValueError(
                f"The fit has no covariate {unknown[0]!r}, only {listing(names) or 'none'}."
            )
        apart.columns = names
    sources = apart, sample_annotations(data), frame
    found = {x: next((y[x].array for y in sources if x in y), np.nan) for x in names}
    return pd.DataFrame(found, frame.index)

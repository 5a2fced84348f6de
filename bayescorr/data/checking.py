"""From whatever a user holds to a checked table, or to an error that says what to do."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescorr.data import margins
from bayescorr.data.covariates import design_matrix, standardized, with_ties_apart
from bayescorr.data.format_1 import Format1Table
from bayescorr.data.frames import as_frame, as_numbers
from bayescorr.data.guards import codes, dependence, sequencing
from bayescorr.data.labels import kept_apart, positions
from bayescorr.data.reductions import independent_rows
from bayescorr.data.samples import names_columns, split_off
from bayescorr.data.summaries import rows_of_matrix
from bayescorr.data.table import MIN_SAMPLES, Table
from bayescorr.data.two_blocks import second_block
from bayescorr.messages import require_choice, require_count

MAX_SAMPLES = 1_000_000


def check_table(
    data: Any,
    *,
    marginals: str = "auto",
    covariates: Any = None,
    n: int | None = None,
    groups: Any = None,
    level: str = "between",
    time: Any = None,
    independent: bool = False,
    missing: Any = None,
    layer: str | None = None,
    against: Any = None,
    min_variables: int = 2,
) -> Table:
    """Check a user's data, settle the margins, and reduce the design to independent rows."""
    if isinstance(data, Table):
        return data
    if marginals == "counts":
        raise ValueError(
            'Only fit_hierarchy has marginals="counts". For this model, start from '
            "normalize_counts(data)."
        )
    require_choice("marginals", marginals, "auto", "normal", "copula")
    require_choice("level", level, "between", "within")
    if level == "within" and groups is None:
        raise ValueError('level="within" needs groups=, which says whose each sample is.')
    frame = as_frame(data, layer)
    if n is not None:
        if marginals == "copula" or any(x is not None for x in (groups, time, against)):
            raise ValueError("A matrix has no samples. With n=, drop ranks, groups, time, against.")
        return _table_of_matrix(frame, n, covariates, min_variables)
    annotations, second = getattr(data, "obs", None), pd.Index([])
    if against is not None:
        block, min_variables = second_block(against, frame, annotations), 2
        frame, second = pd.concat([frame, block], axis=1), block.columns
    gaps = [] if missing is None else list(np.atleast_1d(missing))
    frame, samples = split_off(frame, annotations, covariates, groups, time, gaps)
    identifiers = () if independent else codes.identifiers(frame, grouped=groups is not None)
    frame = frame.drop(columns=list(identifiers))
    values = as_numbers(frame)
    values[np.isin(values, gaps)] = np.nan
    _check_shape(values, min_variables)
    if missing is None:
        codes.refuse_missing_codes(frame.columns, values)
        codes.refuse_missing_codes(*samples.numeric_covariates())
    design = design_matrix(samples.covariates, frame.index, values)
    table = Table(values, kept_apart(frame.index), frame.columns, *design, marginals, identifiers)
    first = int((~frame.columns.isin(second)).sum()) if len(second) else 0
    table = replace(table, left_out_samples=samples.left_out, first_block=first)
    table = table.varying_part(min_variables)
    if len(second) and not 0 < table.first_block < len(table.variables):
        raise ValueError("With against=, each of the two tables needs a variable that varies.")
    if marginals == "auto":
        blocks = np.split(table.values, [table.first_block], axis=1)
        needs = [sequencing.required_marginals(x, table.design) for x in blocks if x.size]
        marginals = next(filter(None, needs), "auto")
        table = replace(table, marginals=marginals)
    if marginals == "auto":
        table = replace(table, marginals=margins.choose_marginals(table.values, table.design))
    if groups is not None or time is not None:
        table = independent_rows(table, samples, level, marginals).varying_part(min_variables)
    if not independent and time is None:
        dependence.refuse_dependent_rows(table)
    return table


def table_given(table: Table, names: Any) -> Table:
    """The table of the other variables, with the named ones among the covariates."""
    chosen = np.unique(positions(names, table.variables))
    table = table.rows(~np.isnan(table.values[:, chosen]).any(axis=1))
    held = pd.DataFrame(table.design[:, 1:], table.samples, table.terms[1:])
    held[table.variables[chosen]] = standardized(
        table.columns(chosen).normal_values(), table.design[:, :1]
    )
    if table.marginals == "copula" and not isinstance(table, Format1Table):
        held = with_ties_apart(held, table.variables[chosen])
    rest = table.columns(np.delete(np.arange(len(table.variables)), chosen))
    _check_shape(rest.values, 3)
    design, terms = design_matrix(held, table.samples, rest.values)
    return replace(rest, design=design, terms=terms).varying_part(3)


def _table_of_matrix(frame: pd.DataFrame, n: int, covariates: Any, min_variables: int) -> Table:
    require_count(MIN_SAMPLES, n=n)
    if n > MAX_SAMPLES:
        raise ValueError(f"The limit is {MAX_SAMPLES:,} samples, not {n:,}.")
    if covariates is not None and not names_columns(covariates, 0):
        raise ValueError("With n=, covariates must be named among the matrix's own variables.")
    rows = rows_of_matrix(frame, n).rename(index=lambda k: f"stand-in {k + 1}")
    table = check_table(
        rows,
        marginals="normal",
        covariates=covariates,
        independent=True,
        min_variables=min_variables,
    )
    return replace(table, stand_ins=True)


def _check_shape(values: np.ndarray, min_variables: int) -> None:
    n, p = values.shape
    filled = int((~np.isnan(values)).any(axis=1).sum())
    if p < min_variables:
        raise ValueError(f"This model needs at least {min_variables} variables; the table has {p}.")
    if filled < MIN_SAMPLES:
        raise ValueError(
            f"At least {MIN_SAMPLES} samples are needed; the table has {filled} with any values. "
            "Samples go in rows and variables in columns."
        )
    if n > MAX_SAMPLES:
        raise ValueError(f"The limit is {MAX_SAMPLES:,} samples; the table has {n:,}.")
    if n == p and _is_correlation_matrix(values):
        raise ValueError(
            "This is a correlation or covariance matrix, not data. Pass the table that it was "
            "computed from, or say how many samples that had with n= (--n)."
        )


def _is_correlation_matrix(values: np.ndarray) -> bool:
    """Symmetric, or printed as one triangle."""
    diagonal = np.diag(values)
    mirrored = np.isclose(values, values.T, rtol=1e-3, atol=0) | np.isnan(values + values.T)
    return bool(mirrored.all() and not (diagonal <= 0).any())

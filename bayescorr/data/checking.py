"""From whatever a user holds to a checked table, or to an error that says what to do."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescorr.data import margins
from bayescorr.data.arranging import arranged
from bayescorr.data.coding import Coding
from bayescorr.data.counts.checking import check_counts
from bayescorr.data.covariates import covariate_codes, design_matrix, standardized, with_ties_apart
from bayescorr.data.design import MAX_SAMPLES, MIN_SAMPLES, Design
from bayescorr.data.frames import as_frame, as_numbers, sample_annotations
from bayescorr.data.guards import codes, dependence, sequencing
from bayescorr.data.guards.missingness import refuse_dependent_gaps
from bayescorr.data.labels import positions
from bayescorr.data.long_tables import refuse_long_table
from bayescorr.data.pair_sets import AllPairs, PairsBetween
from bayescorr.data.samples import names_columns, split_off
from bayescorr.data.summaries import SummaryTable, rows_of_matrix
from bayescorr.data.table import Table
from bayescorr.data.two_blocks import second_block
from bayescorr.data.weights import discounted, weighted_matrix
from bayescorr.messages import counted, listing, warn


def check_table(
    data: Any,
    design: Design = Design(),
    min_variables: int = 2,
    before_weights: Callable[[Table], Table] = lambda table: table,
) -> Table:
    """Check a user's data, and settle its margins and the layout of its rows.

    Weights replace the rows, so whatever a model must learn from them it does in
    ``before_weights``.
    """
    if design.marginals == "counts":
        return check_counts(data, design)
    frame, annotations = as_frame(data, design.layer), sample_annotations(data)
    refuse_long_table(data)
    if design.n is not None:
        return _table_of_matrix(frame, design, min_variables)
    second, grouped, marginals = pd.Index([]), design.groups is not None, str(design.marginals)
    if design.against is not None:
        block = second_block(design.against, frame, annotations, design.missing_codes)
        min_variables = 2
        frame, second = pd.concat([frame, block], axis=1), block.columns
    frame, samples = split_off(frame, annotations, design)
    if not (grouped or design.independent):
        dependence.refuse_repeated_labels(data, samples.covariates.columns)
    identifiers = () if design.independent else codes.identifiers(frame, grouped)
    frame = frame.drop(columns=list(identifiers))
    values = as_numbers(frame)
    _check_shape(values, min_variables)
    if design.missing is None:
        codes.refuse_missing_codes(frame.columns, values)
        codes.refuse_missing_codes(*samples.numeric_covariates())
    flat = np.zeros(len(values), bool) if design.independent else dependence.flat_rows(values)
    if flat.any():
        warn(
            f"Left out {counted(flat.sum(), 'sample')} with one value throughout: "
            f"{listing(frame.index[flat])}. independent=True would keep them."
        )
        frame, values, samples = frame[~flat], values[~flat], samples.without(flat)
    terms = design_matrix(samples.covariates, frame.index, values, design.linear)
    table = Table(values, frame.index, frame.columns, *terms, marginals, identifiers)
    pairs = PairsBetween(int((~frame.columns.isin(second)).sum())) if len(second) else AllPairs()
    coding = Coding.of(
        data, frame, design.missing_codes, covariate_codes(samples.covariates, terms[1])
    )
    overrides = {"marginals": design.marginals, "independent": bool(design.independent)}
    coding = replace(
        coding,
        layer=design.layer,
        overrides=overrides | {"missing": None if design.missing is None else []},
    )
    table = replace(table, left_out_samples=samples.left_out, pairs=pairs, coding=coding)
    table = table.varying_part(min_variables)
    if not table.pair_count:
        raise ValueError("With against=, each of the two tables needs a variable that varies.")
    if marginals == "auto":
        blocks = table.pairs.blocks(len(table.variables))
        needs = [
            sequencing.required_marginals(table.values[:, x], table.design, table.variables[x])
            for x in blocks
        ]
        marginals = next(filter(None, needs), "auto")
        table = replace(table, marginals=marginals)
    if design.has_levels:
        table = arranged(table, samples, design.level, min_variables)
    if table.marginals == "auto":
        table = replace(table, marginals=margins.choose_marginals(table.values, table.design))
    if not design.independent and design.time is None:
        dependence.refuse_dependent_rows(table.independent_rows())
    if samples.weights is None:
        return table
    if not design.independent:
        refuse_dependent_gaps(table, "Without weights=, fit_selection")
    return weighted_matrix(before_weights(table), samples.weights)


def table_given(table: Table, names: Any) -> Table:
    """The table of the other variables, with the named ones among the covariates."""
    chosen = np.unique(positions(names, table.variables))
    table = table.rows(~np.isnan(table.values[:, chosen]).any(axis=1))
    covariates = pd.DataFrame(table.design[:, 1:], table.samples, table.terms[1:])
    covariates[table.variables[chosen]] = standardized(
        table.columns(chosen).normal_values(), table.design[:, :1]
    )
    if table.marginals == "copula":
        covariates = with_ties_apart(covariates, table.variables[chosen])
    rest = table.columns(np.delete(np.arange(len(table.variables)), chosen))
    _check_shape(rest.values, 3)
    design, terms = design_matrix(covariates, table.samples, rest.values)
    return replace(rest, design=design, terms=terms).varying_part(3)


def _table_of_matrix(frame: pd.DataFrame, design: Design, min_variables: int) -> Table:
    if design.covariates is not None and not names_columns(design.covariates, 0):
        raise ValueError("With n=, covariates must be named among the matrix's own variables.")
    n = design.n or 0
    rows = rows_of_matrix(frame, n)
    source = "the matrix was taken to hold Pearson's correlations of continuous variables"
    if design.correlation != "pearson":
        rows, source = discounted(rows, design.correlation)
        source = f"what {n:,} samples' {source} are worth"
    plain = Design(
        marginals="normal", covariates=design.covariates, independent=True, linear=design.linear
    )
    table = check_table(rows, plain, min_variables)
    return SummaryTable(**table.facts, source=source)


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

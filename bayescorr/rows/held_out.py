"""The density of samples that a fit has not seen."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import linalg, special, stats

from bayescorr.data.covariates import coefficients, independent_columns, residuals
from bayescorr.data.levels import LevelTable
from bayescorr.data.margins import normal_scores
from bayescorr.data.table import Table, varying
from bayescorr.messages import listing, require_count
from bayescorr.pairwise.levels import scores_of_table
from bayescorr.rows.model import RowModel

MAX_VARIABLES = 5000


def common_rows(named: Mapping[str, RowModel]) -> RowModel:
    """The row model by which all are scored, unless their scores could not be compared.

    Some models take the subjects as covariates, so it is one that knows them as subjects.
    """
    first = max(named, key=lambda name: _subject_count(named[name].table))
    common = named[first].table
    for name, rows in named.items():
        table, both = rows.table, f"{first!r} and {name!r}"
        if not _same_cells(common, table):
            raise ValueError(f"{both} were fitted to different data.")
        if not _same_arrangement(common, table):
            raise ValueError(f"{both} have different groups, times or weights.")
        if table.marginals != common.marginals:
            raise ValueError(
                f"{both} are on scales that cannot be compared: one models the values and the "
                "other their ranks. Fit both with the same marginals."
            )
        if isinstance(common, LevelTable):
            if rows.covariates != named[first].covariates:
                raise ValueError(f"{both} score their levels given different covariates.")
        elif common.marginals == "copula" and not np.array_equal(table.design, common.design):
            raise ValueError(f"{both} score ranks given different covariates.")
    return named[first]


def observed_cells(rows: RowModel) -> np.ndarray:
    """The cells that a log likelihood by sample is about."""
    return rows.table.values


def random_folds(rows: RowModel, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. A subject's rows stay together."""
    rows.require("held_out")
    require_count(2, folds=count)
    if len(rows.table.variables) > MAX_VARIABLES:
        raise ValueError(
            f"A held-out score needs the whole matrix of up to {MAX_VARIABLES:,} variables, and "
            f"the fit has {rows.table}."
        )
    unit = rows.table.units(count)
    units = unit.max() + 1
    if count > units:
        raise ValueError(f"folds must be from 2 to {units}, not {count}.")
    return (rng.permutation(units) % count)[unit]


class HeldOut:
    """A fit's table in folds, and the rows of it that are scored.

    ``at_unit_scale`` says that the model takes the means to be 0 and the variances to be 1.
    """

    def __init__(self, table: Table, common: RowModel, fold: np.ndarray, at_unit_scale: bool):
        self.table, self.fold, self.at_unit_scale = table, fold, at_unit_scale
        self.of_levels = isinstance(common.table, LevelTable)
        scored = table.columns(table.variables.isin(common.table.variables))
        if self.of_levels:
            scored = common.table
        self.scores = scores_of_table(scored)
        self.scored = replace(scored.level_rows, values=scored.level_rows.normal_values())
        self.variables, self.samples = self.scored.variables, self.scored.samples
        self.scored_fold = fold[table.samples.get_indexer(self.samples)]

    def training_table(self, fold: int) -> Table:
        """The table without one fold."""
        table = self.table
        if table.marginals == "copula":  # Only ranks are scored, so a refit must see nothing else.
            table = replace(table, values=normal_scores(table.values))
        table = table.rows(self.fold != fold)
        determined = independent_columns(table.design)
        if self.of_levels:  # The subjects that were left out may have been covariates.
            table = replace(
                table, design=table.design[:, determined], terms=table.terms[determined]
            )
        if table.dof < 3 or not (self.of_levels or determined.all()):
            raise ValueError(
                "A fold leaves too few samples, or none of a covariate's level. Raise folds."
            )
        varies = varying(table.values, table.design)
        if not varies.all():
            raise ValueError(
                f"{listing(table.variables[~varies])} do not vary once a fold is left out. Raise "
                "folds, or drop them."
            )
        return table

    def log_density(self, correlation: np.ndarray, fold: int | None) -> np.ndarray:
        """That of a fold's rows given the others, or without a fold that of all rows."""
        correlation = self.scores.row_correlation(correlation)
        train = test = self.scored
        if fold is not None:
            train, test = train.rows(self.scored_fold != fold), test.rows(self.scored_fold == fold)
        if self.at_unit_scale:
            return _normal_log_density(correlation, test.values)
        normal, margins = _student_margins(train, test)
        return _normal_log_density(correlation, normal) + margins


def _subject_count(table: Table) -> int:
    return len(table.layout.starts) if isinstance(table, LevelTable) else 0


def _same_cells(first: Table, second: Table) -> bool:
    columns = second.variables.get_indexer(first.variables)
    if first.values.shape != second.values.shape or (columns < 0).any():
        return False
    return np.array_equal(second.values[:, columns], first.values, equal_nan=True)


def _same_arrangement(common: Table, table: Table) -> bool:
    """Whether the table's rows depend on each other as the common ones do."""
    if not isinstance(common, LevelTable):
        return type(table) is type(common) and table.respondents == common.respondents
    layout = common.layout
    if isinstance(table, LevelTable):
        own = table.level, table.layout.lags, table.layout.stride
        if own != (common.level, layout.lags, layout.stride):
            return False
        if np.array_equal(table.layout.starts, layout.starts):
            return True
    elif common.level == "between" or layout.lags or len(layout.starts) == 1:
        return False
    # The design holds the subjects if it can fit any number that is constant for each of them.
    by_subject = layout.repeated(np.random.default_rng(0).random((len(layout.starts), 1)))
    return np.allclose(residuals(by_subject, table.design), 0)


def _student_margins(train: Table, test: Table) -> tuple[np.ndarray, np.ndarray]:
    """The cells' normal scores under each column's Student-t predictive, and the rows' Jacobian."""
    slopes = coefficients(train.values, train.design)
    dof = np.maximum((~np.isnan(train.values)).sum(axis=0) - len(train.terms), 1)
    variance = np.nansum((train.values - train.design @ slopes) ** 2, axis=0) / dof
    leverage = ((test.design @ np.linalg.pinv(train.design)) ** 2).sum(axis=1, keepdims=True)
    scale = np.sqrt(variance * (1 + leverage))
    t = (test.values - test.design @ slopes) / scale
    normal = -np.sign(t) * special.ndtri(np.maximum(stats.t.sf(np.abs(t), dof), 1e-300))
    log_jacobians = stats.t.logpdf(t, dof) - np.log(scale) - stats.norm.logpdf(normal)
    return normal, np.nansum(log_jacobians, axis=1)


def _normal_log_density(correlation: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """That of the cells that each row has."""
    found = np.zeros(len(rows))
    patterns, pattern = np.unique(~np.isnan(rows), axis=0, return_inverse=True)
    for k, seen in enumerate(patterns):
        if seen.any():
            root = np.linalg.cholesky(correlation[np.ix_(seen, seen)])
            white = linalg.solve_triangular(root, rows[pattern == k][:, seen].T, lower=True)
            found[pattern == k] = stats.norm.logpdf(white).sum(axis=0) - np.log(np.diag(root)).sum()
    return found

"""How version 0.1 scored ranks. Its fits keep their answers only with the same scores."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from bayescorr.data.checking import table_given
from bayescorr.data.covariates import residuals
from bayescorr.data.margins import (
    blom_scores,
    by_rank,
    hermite_coefficients,
    normal_scores,
    tie_groups,
)
from bayescorr.data.table import Table
from bayescorr.pairwise.kernels.format_1_pairs import Ties, format_1_pairs
from bayescorr.pairwise.scores import Product, Scores, ladder


@dataclass(frozen=True, kw_only=True)
class Format1Scores(Scores):
    """Ties are described by one Hermite series for each column, without the covariates."""

    column_ties: Ties

    kind = "format 1"

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | self.column_ties._asdict()

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any], table: Table) -> Self:
        ties = Ties(*(arrays[x] for x in Ties._fields))
        return cls(**vars(Scores.from_arrays(arrays, table)), column_ties=ties)

    @property
    def tied(self) -> bool:
        return bool(self.column_ties.series[:, 0].min() < 1)

    def subset(self, chosen: np.ndarray) -> Self:
        ties = Ties(*(column[chosen] for column in self.column_ties))
        return replace(super().subset(chosen), column_ties=ties)

    def _correlate(self, product: Product, rows: Any, others: Any) -> tuple[np.ndarray, Any]:
        r, dof = super()._correlate(product, rows, others)
        ends = (np.arange(self.size)[x] for x in (rows, others))
        a, b, flat, dof = (np.broadcast_to(x, r.shape).flatten() for x in (*ends, r, dof))
        format_1_pairs(self.column_ties, a, b, flat, dof, self.fixed_dof)
        return flat.reshape(r.shape), dof.reshape(r.shape)


def format_1_scores(table: Table, measure: str, given: Any) -> dict[str, tuple[Table, Scores]]:
    """``scored_tables`` for a table of ranks."""
    found = {}
    if given is not None:
        is_given = table.variables.isin(given)
        complete = table.rows(~np.isnan(table.values[:, is_given]).any(axis=1))
        values = np.where(is_given, _as_normal(complete).values, complete.values)
        adjusted = table_given(replace(complete, values=values, marginals="normal"), given)
        table = table.columns(table.variables.isin(adjusted.variables))
        found["partial"] = adjusted, _marginal_scores(adjusted)
    elif measure == "partial":
        found["partial"] = table, Scores.of(_as_normal(table), measure)
    return found | {"marginal": (table, _marginal_scores(table))}


def _marginal_scores(table: Table) -> Scores:
    plain, ties = Scores.of(_as_normal(table)), _ties_of(table.values)
    levels = plain.levels
    least = ties.series[:, 0].min()
    if least < 1:
        levels = np.append(0.0, ladder(max(levels[1] * least**4 / 16, 0.05), levels[-1], 0.12))
    return Format1Scores(plain.columns, plain.present, plain.lost, levels, column_ties=ties)


def _as_normal(table: Table) -> Table:
    """The table of normal scores, in which ties share one score whatever their covariates."""
    scores, (order, groups) = normal_scores(table.values), tie_groups(table.values)
    for _ in range(12 * (len(table.terms) > 1)):
        rest = residuals(scores, table.design)
        fitted = (scores - rest) / np.maximum(np.nanstd(rest, axis=0), 1e-3)
        scores = by_rank(_mixture_order_statistics(fitted), order, groups)
    return replace(table, values=scores, marginals="normal")


def _mixture_order_statistics(means: np.ndarray, repeats: int = 8) -> np.ndarray:
    """Approximate expected order statistics of normals with these means and unit variance."""
    golden = (np.arange(1, len(means) + 1) * (np.sqrt(5) - 1) / 2)[:, None]
    ordered = np.sort(means, axis=0)
    total = np.zeros_like(means)
    for shift in (np.arange(repeats // 2) + 0.5) / (repeats // 2):
        noise = special.ndtri((golden + shift) % 1)
        total += np.sort(ordered + noise, axis=0) + np.sort(ordered - noise, axis=0)
    return total / repeats


def _ties_of(values: np.ndarray) -> Ties:
    """Describe the columns. Ties that hide under 1% of a column's variance are ignored."""
    counts, scores = (~np.isnan(values)).sum(axis=0), normal_scores(values)
    variance = np.nanmean(scores**2, axis=0)
    tied = variance < 0.99 * np.nanmean(blom_scores(len(values), counts) ** 2, axis=0)
    coefficients = hermite_coefficients(scores[:, tied])
    series = np.tile(np.eye(1, coefficients.shape[1]), (len(tied), 1))
    series[tied] = coefficients
    skew = np.where(tied, np.nanmean(scores**3, axis=0) / variance**1.5, 0)
    _, groups = tie_groups(values)
    sizes = np.bincount(groups.ravel())
    log_orders = special.gammaln(counts + 1) - (special.gammaln(sizes + 1) / sizes)[groups].sum(0)
    return Ties(series, skew, special.ndtri_exp(-log_orders - np.log(2)) ** 2)

"""Exactly collinear columns, which make the selection model's posterior improper."""

from bisect import bisect
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayescorr.data.covariates import independent_columns, standardized
from bayescorr.data.levels import LevelTable
from bayescorr.data.table import Table, varying
from bayescorr.messages import listing

EXACT = 1e-12
LARGEST_SET = 12
FEWEST_SHARED = 10


def refuse_collinear(table: Table) -> None:
    """Raise an error that names a dependent set of columns, if one is found."""
    names = _collinear(table)
    if len(names):
        raise collinear_error(names)
    if not isinstance(table, LevelTable) or table.marginals != "normal":
        return
    names = _collinear(_changes(table))
    if len(names):
        raise ValueError(
            f"The variables {listing(names, most=15)} are exactly collinear within subjects, as a "
            "measurement and its change from baseline are. Drop one of them."
        )


def _changes(table: LevelTable) -> Table:
    """From each row to the same subject's next, which leaves out the subjects' effects.

    Every second change is reversed, or the intercept would hide variables that follow the clock.
    """
    later = 1 + np.flatnonzero(np.diff(table.layout.subject) == 0)
    signs = (-1) ** np.arange(len(later))[:, None]
    values, design = (
        signs * (x[later] - x[later - 1]) for x in (table.values, table.within_design)
    )
    design = np.column_stack([np.ones(len(later)), design])
    design, kept = design[:, independent_columns(design)], table.varies_within
    terms = table.terms[: design.shape[1]]
    return Table(
        values[:, kept], table.samples[later], table.variables[kept], design, terms, "normal"
    )


def _collinear(table: Table) -> pd.Index:
    found = _duplicates(table) if not table.complete else np.empty(0, int)
    filled = table.rows(~np.isnan(table.values).any(axis=1))
    if not len(found) and (
        table.complete or len(filled.samples) >= FEWEST_SHARED + len(table.terms)
    ):
        design = filled.design if table.complete else filled.design[:, :1]
        columns = np.flatnonzero(varying(filled.values, design))
        values = standardized(filled.values[:, columns], design)
        dof = len(values) - design.shape[1]
        # Few distinct values coincide by chance, which the rank likelihood can bear.
        largest = dof // 6 if table.marginals == "copula" else max(dof // 2 - 1, 1)
        search = _dependent_set(values, min(max(largest, dof >= 9), LARGEST_SET), dof)
        found = columns[search]
    return table.variables[np.sort(found)]


def collinear_error(names: Iterable[str]) -> ValueError:
    """The error for a dependent set."""
    return ValueError(
        f"The variables {listing(names, most=15)} are exactly collinear, as duplicates or a total "
        "and its parts are. Drop one of them."
    )


def _dependent_set(values: np.ndarray, largest: int, dof: int) -> np.ndarray:
    """Any dependent set if there are more samples than variables; otherwise a small one."""
    n, p = values.shape
    gram = values.T @ values / n
    if 0 < p < dof:
        if np.linalg.eigvalsh(gram)[0] > EXACT:
            return np.empty(0, int)
        # The shortest dependent run of leading columns has only one null vector.
        size = bisect(
            range(p), False, key=lambda k: np.linalg.eigvalsh(gram[: k + 1, : k + 1])[0] <= EXACT
        )
        return np.flatnonzero(np.abs(np.linalg.eigh(gram[: size + 1, : size + 1])[1][:, 0]) > 1e-5)
    for column in range(p):
        found = _forward_selection(gram, column, largest)
        if len(found):
            return found
    return np.empty(0, int)


def _forward_selection(gram: np.ndarray, column: int, largest: int) -> np.ndarray:
    """Regress a column greedily on others, and return the set if that explains all of it."""
    basis, chosen = np.zeros((largest, len(gram))), [column]
    covariance, variance = gram[column].copy(), np.ones(len(gram))
    for step in range(largest):
        gain = covariance**2 / np.where(variance > EXACT, variance, np.inf)
        gain[chosen] = -1
        best = int(gain.argmax())
        chosen.append(best)
        if gain[best] <= 0:
            break
        basis[step] = (gram[best] - basis[:step, best] @ basis[:step]) / np.sqrt(variance[best])
        covariance -= basis[step, column] * basis[step]
        variance -= basis[step] ** 2
        if covariance[column] < EXACT:
            null = np.linalg.eigh(gram[np.ix_(chosen, chosen)])[1][:, 0]
            return np.array(chosen)[np.abs(null) > 1e-5]
    return np.empty(0, int)


def _duplicates(table: Table) -> np.ndarray:
    """A pair that is perfectly correlated in the samples that it shares."""
    seen = 1.0 * ~np.isnan(table.values)
    values = np.nan_to_num(standardized(table.values, table.design[:, :1]))
    shared, sums = np.maximum(seen.T @ seen, 1), values.T @ seen
    spreads = (values**2).T @ seen - sums**2 / shared
    spreads[spreads < 1e-6] = np.inf
    explained = (values.T @ values - sums * sums.T / shared) ** 2 / (spreads * spreads.T)
    return np.argwhere(np.triu((explained > 1 - EXACT) & (shared >= FEWEST_SHARED), 1))[:1].ravel()

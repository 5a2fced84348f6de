"""Standardised columns, and the correlation and degrees of freedom of any of their pairs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayescorr.data.covariates import standardized
from bayescorr.data.guards.collinearity import collinear_error
from bayescorr.data.pair_sets import AllPairs
from bayescorr.data.table import Table
from bayescorr.messages import listing
from bayescorr.pairwise.columns import CorrelationColumns, unit_columns
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.kernels.cells import CELLS, cells_of, row_products
from bayescorr.pairwise.kernels.conditional import conditional_correlations
from bayescorr.pairwise.kernels.latent_pairs import LEAST_DOF, Ties
from bayescorr.pairwise.ties import latent, rank_residuals, subset_of

MAX_LEVELS = 128
PERFECT = 1 - 1e-10

type Product = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Scores:
    """What is needed to correlate any pair.

    A pair's ``dof`` is its N - 3. It is rounded to one of a few ``levels``, of which the first,
    zero, stands for too few shared samples. A level and a narrow range of r make a cell, and all
    pairs in one cell have the same probability of being an edge.
    """

    columns: np.ndarray  # variable x sample, unit length, zero where missing
    present: np.ndarray | None
    lost: int  # samples spent on covariates and other variables
    levels: np.ndarray
    ties: Ties | None = None
    sign: int = 1
    fixed_dof: bool = False  # see latent_pairs
    wanted: AllPairs = AllPairs()

    kind = "values"  # the name under which a fit stores this class
    # Whether the columns correlate as the variables do, give or take their ties.
    measure_variables = True
    # Whether a matrix can be built from the columns' own products and spectrum.
    rows_correlate = True

    @classmethod
    def of(cls, table: Table, measure: str = "marginal") -> "Scores":
        """The scores of the marginal or full-order partial correlations of independent rows."""
        values, ties = table.values, None
        if table.marginals == "copula":
            values, ties = rank_residuals(values, table.design, table.is_cause)
        values, lost = standardized(values, table.design), table.design.shape[1] - 1
        if measure == "partial":
            return dual_scores(values, lost, table)
        return replace(cls.from_values(values, lost, ties), wanted=table.pairs)

    @classmethod
    def from_values(
        cls, values: np.ndarray, lost: int, ties: Ties | None = None, sign: int = 1
    ) -> Self:
        """The scores of columns on a moderate scale, with NaN where a cell is missing."""
        present = ~np.isnan(values.T)
        counts = present.sum(axis=1, keepdims=True)
        means = np.nansum(values.T, axis=1, keepdims=True) / np.maximum(counts, 1)
        columns = np.ascontiguousarray(np.where(present, values.T - means, 0))
        columns /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-150)
        most = max(counts.max() - lost - 3, 1)
        fewest = max(2 * counts.min() - len(values) - lost - 3, 1)
        if ties is not None and ties.profile.any():
            levels = ladder(LEAST_DOF, most, 0.12)
        elif most - fewest < MAX_LEVELS:
            levels = np.arange(fewest, most + 1.0)
        else:
            levels = ladder(fewest, most, 0.06)
        mask = None if present.all() else np.ascontiguousarray(present, dtype=float)
        return cls(columns, mask, lost, np.append(0.0, levels), ties, sign)

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.columns)

    @property
    def tied(self) -> bool:
        """Whether the ranks of any column have ties that matter."""
        return self.ties is not None and bool(self.ties.profile.any())

    def values(self) -> np.ndarray:
        """The columns as a table again, with NaN where a cell is missing."""
        return (
            self.columns if self.present is None else np.where(self.present, self.columns, np.nan)
        ).T

    def as_rows(self) -> "Scores":
        """Plain scores whose columns can be regressed on each other, or an error."""
        return self

    def correlation_columns(self) -> CorrelationColumns:
        """The columns in the form in which they are clustered."""
        samples = unit_columns(self.values())
        return CorrelationColumns(samples, samples[:, :0], samples.shape[1] - self.lost - 2)

    def row_correlation(self, matrix: np.ndarray) -> np.ndarray:
        """The correlations that the columns should have if the network's are these."""
        return matrix

    def subset(self, chosen: np.ndarray) -> Self:
        """The scores of some of the variables. Those of two blocks must be chosen in order."""
        present = None if self.present is None else self.present[chosen]
        ties = self.ties and subset_of(self.ties, chosen)
        wanted = self.wanted.among(chosen)
        return replace(
            self, columns=self.columns[chosen], present=present, ties=ties, wanted=wanted
        )

    def tile(self, rows: slice, others: slice) -> tuple[np.ndarray, Any]:
        """r and dof of a rectangle of pairs; dof is a scalar where they all share it."""
        return self._correlate(lambda a, b: a[rows] @ b[others].T, (rows, None), others)

    def pairs(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """r and dof of listed pairs."""
        source, target = source.astype(np.int64), target.astype(np.int64)
        r, dof = self._correlate(lambda a, b: row_products(a, b, source, target), source, target)
        return r, np.broadcast_to(dof, r.shape)

    def cells(self, r: np.ndarray, dof: Any) -> np.ndarray:
        """The cell of each pair."""
        cells = cells_of(r.ravel()).reshape(r.shape)
        cells += self.level(dof).astype(np.int32) * CELLS
        return cells

    def level(self, dof: Any) -> np.ndarray:
        """The level nearest to each dof."""
        cuts = np.sqrt(self.levels[:-1] * self.levels[1:])
        return np.asarray(np.searchsorted(cuts, dof))

    def arrays(self) -> dict[str, Any]:
        """All that a fit stores of the scores."""
        stored = {"values": self.values(), "lost": self.lost, "levels": self.levels}
        return stored | {"sign": self.sign} | (self.ties._asdict() if self.ties else {})

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any], table: Table) -> Self:
        """The inverse of :meth:`arrays`."""
        columns = np.ascontiguousarray(arrays["values"].T)
        present = 1.0 - np.isnan(columns) if np.isnan(columns).any() else None
        ties = Ties(*(arrays[x] for x in Ties._fields)) if "profiles" in arrays else None
        rest = arrays["lost"], arrays["levels"], ties, arrays["sign"]
        return cls(np.nan_to_num(columns), present, *rest, wanted=table.pairs)

    def _correlate(self, product: Product, rows: Any, others: Any) -> tuple[np.ndarray, Any]:
        x, seen = self.columns, self.present
        r = product(x, x)
        dof: Any = float(x.shape[1] - self.lost - 3)
        if seen is not None:
            shared = product(seen, seen)
            count = np.maximum(shared, 1)
            left, right = product(x, seen), product(seen, x)
            spreads = product(self._squares, seen) - left**2 / count
            other_spreads = product(seen, self._squares) - right**2 / count
            usable = (shared - self.lost > 3) & (np.minimum(spreads, other_spreads) > 1e-12)
            norm = np.sqrt(np.where(usable, spreads * other_spreads, np.inf))
            r = np.clip((r - left * right / count) / norm, -1, 1)
            dof = np.where(usable, shared - self.lost - 3, 0)
        if self.ties is not None:
            r, dof = latent(self.ties, r, dof, rows, others, self.fixed_dof)
        return (r if self.sign > 0 else -r), dof

    @cached_property
    def _squares(self) -> np.ndarray:
        return self.columns**2


def conditional_z(
    scores: Scores, neighbours: sparse.csr_array, source: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The z and dof of pairs given both ends' ``neighbours``; zeros if there is none."""
    if not neighbours.nnz:
        r, dof = scores.pairs(source, target)
        return fisher_z(r), dof
    matrix, dof = scores.tile(slice(None), slice(None))
    np.fill_diagonal(matrix, 1)
    r, count = conditional_correlations(
        matrix, neighbours.indptr, neighbours.indices, source, target
    )
    dof = np.where(np.isnan(r), 0, np.broadcast_to(dof, matrix.shape)[source, target] - count)
    return fisher_z(np.nan_to_num(r)), np.maximum(dof, 0)


def ladder(low: float, high: float, step: float) -> np.ndarray:
    return np.geomspace(high, low, min(MAX_LEVELS, 2 + int(np.log(high / low) / step)))[::-1]


def dual_scores(values: np.ndarray, lost: int, table: Table) -> Scores:
    """Each column's residual on all the others. Two of these correlate as minus the partial."""
    n, p = values.shape
    needed = p + lost + 2
    if n < needed:
        raise ValueError(
            f"Full-order partial correlations of {p} variables need at least {needed} samples, "
            f"and there are {n}. Use fit_selection, or name a few variables in given=."
        )
    if np.isnan(values).any():
        raise ValueError(
            "Full-order partial correlations need every cell, and some are missing in "
            f"{listing(table.variables[np.isnan(values).any(axis=0)])}. Use fit_selection."
        )
    left, singular, right = np.linalg.svd(values, full_matrices=False)
    if singular[-1] < 1e-7 * singular[0]:
        raise collinear_error(table.variables[np.abs(right[-1]) > 1e-4])
    return Scores.from_values((left / singular) @ right, lost + p - 2, sign=-1)

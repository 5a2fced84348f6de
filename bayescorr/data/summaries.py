"""A published correlation or covariance matrix, as rows that have exactly its sums of squares.

Under normal margins the sums of squares are sufficient, so such rows give the same posterior as
the real ones.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.data.frames import as_numbers
from bayescorr.data.labels import as_labels
from bayescorr.data.table import Table
from bayescorr.messages import listing, require_memory

ROUNDING = 1e-9


@dataclass(frozen=True)
class SummaryTable(Table):
    """A table whose rows are synthetic, and say nothing but their sums of squares."""

    source: str = ""  # what they stand for, if more is known than a matrix
    spare_rows: int = 0  # Rows about known means have a degree of freedom more, and so one row.
    respondents: int = 0
    ranked: bool = False  # Whether the correlations are the copula's, which have no scales.

    kind, known_by = "summary", "known by their correlations"

    @property
    def arranged(self) -> str:
        return self.source

    @classmethod
    def from_dataset(cls, stored: xr.Dataset) -> Self:
        said = {
            "source": stored.attrs.get("source", ""),
            "spare_rows": int(stored.attrs.get("spare_rows", 0)),
            "respondents": int(stored.attrs.get("respondents", 0)),
            "ranked": bool(stored.attrs.get("ranked", 0)),
        }
        return replace(super().from_dataset(stored), **said)

    def to_dataset(self) -> xr.Dataset:
        numbers = {x: int(getattr(self, x)) for x in ("spare_rows", "respondents", "ranked")}
        return super().to_dataset().assign_attrs(numbers, source=self.source)

    @property
    def sample_count(self) -> int:
        return len(self.samples) - self.spare_rows

    @classmethod
    def of(cls, rows: np.ndarray, variables: pd.Index) -> Self:
        """From synthetic rows, of which there are none if not even the sums are known."""
        samples, intercept = as_labels(range(len(rows))), np.ones((len(rows), 1))
        return cls(rows, samples, variables, intercept, as_labels(["intercept"]), "normal")


def rows_of_matrix(frame: pd.DataFrame, n: int) -> pd.DataFrame:
    """Check a matrix, which may be printed as one triangle, and return ``n`` rows for it."""
    names = frame.columns
    if len(frame) != len(names):
        raise ValueError(
            f"With n=, the data must be a square correlation or covariance matrix, not "
            f"{len(frame)} x {len(names)}. For a table of samples, leave n out."
        )
    require_memory(40 * n * len(names), f"A fit of {n:,} samples", "Choose fewer variables.")
    matrix = as_numbers(frame.loc[names] if set(frame.index) == set(names) else frame)
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    if np.isnan(np.diag(matrix)).all() and not (np.abs(matrix) > 1).any():
        np.fill_diagonal(matrix, 1)
    not_positive = np.flatnonzero(~(np.diag(matrix) > 0))
    if len(not_positive):
        at = not_positive[0]
        raise ValueError(f"The variance of {names[at]!r} must be positive, not {matrix[at, at]}.")
    sd = np.sqrt(np.diag(matrix))
    matrix /= np.outer(sd, sd)
    unmirrored = np.argwhere(~(np.abs(matrix - matrix.T) < 1e-6))
    if len(unmirrored):
        a, b = unmirrored[0]
        fault = "is missing" if np.isnan(matrix[a, b]) else "differs from its mirror image"
        raise ValueError(f"The matrix's entry for {names[a]!r} and {names[b]!r} {fault}.")
    spectrum, vectors = np.linalg.eigh(matrix)
    if spectrum[0] < -ROUNDING * len(names):
        raise ValueError(
            f"The matrix is not positive semi-definite (least eigenvalue {spectrum[0]:.2g}), so no "
            "table has it. Rounding, pairwise deletion or a misprint can do that; look first at "
            f"{listing(names[np.argsort(-np.abs(vectors[:, 0]))[:3]])}."
        )
    rank = int((spectrum > ROUNDING * len(names)).sum())
    if rank >= n:
        raise ValueError(f"The matrix has rank {rank}, which needs more than n={n} samples.")
    return pd.DataFrame(synthetic_rows(matrix, n) * sd, columns=names)


def synthetic_rows(matrix: np.ndarray, n: int) -> np.ndarray:
    """Centred normal rows whose sample covariance is this matrix, or its best of rank n - 1."""
    spectrum, vectors = np.linalg.eigh(matrix)
    root = (vectors * np.sqrt(np.maximum(spectrum, 0)))[:, -(n - 1) :]
    noise = np.random.default_rng(0).standard_normal((n, root.shape[1]))
    return np.sqrt(n - 1) * np.linalg.qr(noise - noise.mean(axis=0))[0] @ root.T

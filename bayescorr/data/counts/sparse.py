"""Raw counts from any container as a compact sparse matrix, a few genes at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse

from bayescorr.data.frames import as_numbers

# A block of this many numbers stays in the processor's cache.
BLOCK_VALUES = 200_000
CHECKED_VALUES = 4_000_000
LARGEST_COUNT = 2**32 - 1


@dataclass(frozen=True)
class Counts:
    """Cells by genes. Code that would read them as normal values gets an error instead."""

    matrix: sparse.csc_array

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of cells and of genes."""
        return self.matrix.shape

    def dense(self, genes: Any) -> np.ndarray:
        """The counts of a few genes, as gene x cell."""
        return self.matrix[:, genes].T.toarray().astype(np.float32)

    def blocks(self) -> Iterator[slice]:
        """All genes, in runs that are small enough to make dense."""
        return runs(self.shape[1], BLOCK_VALUES // self.shape[0])

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        refuse("This")

    def __getitem__(self, where: Any) -> NoReturn:
        refuse("This")


def refuse(what: str) -> NoReturn:
    """Say that something has no meaning for counts."""
    raise ValueError(
        f'{what} needs a value for each variable in each sample. A fit with marginals="counts" '
        "knows only how the levels behind the counts correlate; see pairs and correlation_matrix."
    )


def runs(size: int, step: int) -> Iterator[slice]:
    """Consecutive slices that cover a range."""
    step = max(step, 1)
    return (slice(at, at + step) for at in range(0, size, step))


def compact_counts(values: Any, cells: pd.Index, genes: pd.Index) -> sparse.csc_array:
    """A checked copy of a sparse matrix or a frame, in the smallest type that holds the counts."""
    if sparse.issparse(values):
        return _compact(values, cells, genes)
    parts = [
        _compact(sparse.csc_array(as_numbers(values.iloc[:, run])), cells, genes[run])
        for run in runs(len(genes), CHECKED_VALUES // len(cells))
    ]
    return sparse.hstack(parts, format="csc")


def _compact(values: Any, cells: pd.Index, genes: pd.Index) -> sparse.csc_array:
    matrix = sparse.csc_array(values, copy=True)
    matrix.sum_duplicates()
    for run in runs(matrix.nnz, CHECKED_VALUES):
        found = matrix.data[run].astype(float)
        whole = (found >= 0) & (found <= LARGEST_COUNT) & (found == np.floor(found))
        not_counts = run.start + np.flatnonzero(~whole)
        if len(not_counts):
            at = not_counts[0]
            gene, value = genes[np.searchsorted(matrix.indptr, at, "right") - 1], matrix.data[at]
            raise ValueError(
                f"Counts must be whole numbers from 0 up, but gene {gene!r} "
                f"{'is missing' if np.isnan(value) else f'has {value:.10g}'} in cell "
                f"{cells[matrix.indices[at]]!r}. Pass the raw counts, before any normalisation; "
                "an AnnData may keep them in a layer=."
            )
    matrix.data = matrix.data.astype(np.min_scalar_type(int(matrix.data.max(initial=0))))
    matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(
        matrix, np.int32 if matrix.nnz < 2**31 else np.int64
    )
    matrix.eliminate_zeros()
    return matrix

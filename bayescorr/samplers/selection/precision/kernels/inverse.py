"""The inverse of W under many changes of low rank, which are gathered into few BLAS calls."""

from typing import NamedTuple, Self

import numpy as np

from bayescorr.numerics.compiled import inner_kernel
from bayescorr.numerics.lapack import add_outer_products
from bayescorr.numerics.triangles import add_multiple


class Inverse(NamedTuple):
    """Sigma = settled + added' added - removed' removed, over the first ``pending`` rows."""

    settled: np.ndarray  # only its lower triangle is kept
    added: np.ndarray
    removed: np.ndarray
    pending: np.ndarray  # one number, in an array so that it can change
    diagonal: np.ndarray  # always up to date

    @classmethod
    def empty(cls, p: int) -> Self:
        """Long queues make the BLAS calls efficient, but each row that is read pays for them."""
        added, removed = np.zeros((2, int(np.clip(p // 32, 4, 32)), p))
        return cls(np.zeros((p, p)), added, removed, np.zeros(1, np.int64), np.zeros(p))


@inner_kernel
def read_row(inverse: Inverse, i: int, row: np.ndarray) -> None:
    """Write out one row of Sigma."""
    p, stored = len(row), inverse.settled[i]
    for j in range(i):
        row[j] = stored[j]
    for j in range(i, p):
        row[j] = inverse.settled[j, i]
    for at in range(inverse.pending[0]):
        add_multiple(row, inverse.added[at, i], inverse.added[at], p)
        add_multiple(row, -inverse.removed[at, i], inverse.removed[at], p)


@inner_kernel
def exchange(inverse: Inverse, added: np.ndarray, removed: np.ndarray) -> None:
    """Sigma += added added' - removed removed'."""
    at = inverse.pending[0]
    for j in range(len(added)):
        inverse.added[at, j], inverse.removed[at, j] = added[j], removed[j]
        inverse.diagonal[j] += added[j] ** 2 - removed[j] ** 2
    inverse.pending[0] = (at + 1) % len(inverse.added)
    if inverse.pending[0] == 0:
        add_outer_products(inverse.settled, inverse.added, 1.0)
        add_outer_products(inverse.settled, inverse.removed, -1.0)

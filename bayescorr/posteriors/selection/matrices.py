"""Draws of L or of W, the inverse correlation matrix, stored in proportion to their links."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import xarray as xr
from scipy import sparse

from bayescorr.distributions.matrices import precision
from bayescorr.numerics.sparse_roots import Elimination, sparse_root
from bayescorr.posteriors.base import Centrality
from bayescorr.posteriors.pair_draws import PairDraws, centrality_draws, summary
from bayescorr.posteriors.selection.kernels.roots import (
    Stacked,
    generations,
    inverse_entries,
    row_log_densities,
)

# Rows, columns and values: all of L, or the lower triangle of W.
type Entries = tuple[np.ndarray, np.ndarray, np.ndarray]

PARTS = {"i": np.int16, "j": np.int16, "value": np.float64}


def stored_matrices(chains: Sequence[Sequence[Entries]], loadings: Any = None) -> xr.Dataset:
    """The group that :class:`PrecisionDraws` reads. Shorter draws are padded with zeros."""
    shape = len(chains), len(chains[0]), max(len(x[0]) for chain in chains for x in chain)
    arrays = [np.zeros((*shape[:2], max(shape[2], 1)), dtype) for dtype in PARTS.values()]
    for chain, draw in np.ndindex(shape[:2]):
        for array, part in zip(arrays, chains[chain][draw], strict=True):
            array[chain, draw, : len(part)] = part
    variables: dict[str, Any] = {
        x: (("chain", "draw", "entry"), a) for x, a in zip(PARTS, arrays, strict=True)
    }
    if loadings is not None:
        variables["loadings"] = (
            ("chain", "draw", "factor", "loaded"),
            np.asarray(loadings, np.float32),
        )
    return xr.Dataset(variables, {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])})


class PrecisionDraws:
    """Draws of W, and what follows from them. Draws are numbered chain after chain."""

    def __init__(self, stored: xr.Dataset, size: int) -> None:
        rows, columns, values = (stored[x].transpose("chain", "draw", ...).values for x in PARTS)
        self.stored = stored
        real, self.size, self.shape = values != 0, size, values.shape[:2]
        # Compiled code checks no index, so a fit that was cut by anything but draws stops here.
        if ((real & (rows == columns)).sum(axis=-1) != size).any() or max(
            rows.max(), columns.max()
        ) >= size:
            raise ValueError(
                "The fit's matrices no longer match its table. Select only chains and draws from "
                "a fit, and choose variables with variables=[...]."
            )
        starts = np.append(0, np.cumsum(real.sum(axis=-1)))
        self.entries = Stacked(starts, rows[real], columns[real], values[real])

    def __len__(self) -> int:
        return len(self.entries.starts) - 1

    def __getitem__(self, draw: int) -> sparse.coo_array:
        lower = _matrix(self.entries, draw, self.size)
        off = lower.row != lower.col
        places = np.append(lower.row, lower.col[off]), np.append(lower.col, lower.row[off])
        return sparse.coo_array((np.append(lower.data, lower.data[off]), places), lower.shape)

    def __iter__(self) -> Iterator[sparse.coo_array]:
        return (self[draw] for draw in range(len(self)))

    def dense(self, draw: int) -> np.ndarray:
        """One inverse correlation matrix."""
        return precision(self[draw].toarray())

    def thinned(self, count: int) -> Self:
        """About so many of the draws, evenly spaced."""
        step = len(self) // count
        return (
            self
            if step < 2
            else type(self)(self.stored.isel(draw=slice(None, None, step)), self.size)
        )

    @cached_property
    def roots(self) -> Stacked:
        """For each draw a root L of W, triangular in some order."""
        return sparse_roots(self.entries, self.size)

    def root(self, draw: int) -> np.ndarray:
        """One of them."""
        return _matrix(self.roots, draw, self.size).toarray()

    @cached_property
    def links(self) -> PairDraws:
        """The entry between each pair of the matrix that has the zeros."""
        return self._by_pair(self.entries)

    @cached_property
    def precisions(self) -> PairDraws:
        """The entries of W."""
        return self.links

    @cached_property
    def _partial_scales(self) -> np.ndarray:
        return self.precision_diagonals**-0.5

    @cached_property
    def sparse_partials(self) -> PairDraws:
        """Minus the entries of W, each over the root of its two diagonal ones."""
        values, ends = self.precisions.by_pair()
        sd, partial = self._partial_scales, -self.precisions.values
        for end in ends.T:
            partial.data *= sd[values.indices, np.repeat(end, np.diff(values.indptr))]
        return self.precisions.where(partial)

    def partials_beyond(self, strength: float) -> PairDraws:
        """The partial correlations, of which those within this strength may be left at zero."""
        return self.sparse_partials

    def partials(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The partial correlations, as pair x draw."""
        return self.sparse_partials.dense(source, target)

    def partial_summary(self, source: np.ndarray, target: np.ndarray, ci_prob: float) -> np.ndarray:
        """Rows of their means and interval ends."""
        draws = self.sparse_partials.values[self.sparse_partials.rows(source, target)]
        found = np.zeros((3, len(source)))
        found[0] = draws.mean(axis=1)
        # Most pairs are zero in so many draws that their interval is too.
        often = np.diff(draws.indptr) > (len(self) - 1) * (1 - ci_prob) / 2 - 1
        found[:, often] = summary(draws[often].toarray(), ci_prob)
        return found

    def centralities(self, communities: np.ndarray, ci_prob: float) -> dict[str, Centrality]:
        """Sums of each variable's partial correlations."""
        draws = centrality_draws(self.sparse_partials, communities)
        return {name: Centrality(summary(x, ci_prob), x) for name, x in draws.items()}

    def log_densities(
        self, draw: int, values: np.ndarray, mean: np.ndarray, sd: np.ndarray
    ) -> np.ndarray:
        """``row_log_densities`` for one draw."""
        return row_log_densities(self.roots, draw, values, mean, sd)

    @cached_property
    def precision_diagonals(self) -> np.ndarray:
        """The diagonal of W, as draw x variable."""
        entries, found = self._lower_precision, np.empty((len(self), self.size))
        draw, variable, _, value = _flat(entries, entries[1] == entries[2])
        found[draw, variable] = value
        return found

    def correlations(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Entries of R, as pair x draw."""
        order, found = (
            np.argsort(source, kind="stable"),
            np.zeros((len(self), len(source)), np.float32),
        )
        self._add_inverse(source[order], target[order], found)
        return found.T[np.argsort(order)]

    def mean_correlation(self, columns: np.ndarray) -> np.ndarray:
        """The posterior mean of R, for these variables."""
        order, mean = np.argsort(columns), np.zeros(2 * (len(columns),))
        a, b = (order[end] for end in np.triu_indices(len(columns), 1))
        total = np.zeros((1, len(a)))
        self._add_inverse(columns[a], columns[b], total)
        mean[a, b] = total[0] / len(self)
        return mean + mean.T + np.eye(len(columns))

    def _add_inverse(self, source: np.ndarray, target: np.ndarray, found: np.ndarray) -> None:
        columns, place = np.unique(source.astype(np.int64), return_inverse=True)
        inverse_entries(self.roots, self.size, columns, place, target.astype(np.int64), found)

    @cached_property
    def _lower_precision(self) -> Stacked:
        return self.entries

    def _by_pair(self, entries: Stacked) -> PairDraws:
        draw, row, column, value = _flat(entries, entries[1] != entries[2])
        return PairDraws.of((row, column), draw, value, self.size, self.shape)


class CholeskyDraws(PrecisionDraws):
    """Draws of L."""

    def __getitem__(self, draw: int) -> sparse.coo_array:
        return _matrix(self.entries, draw, self.size)

    @cached_property
    def roots(self) -> Stacked:
        draw, row, column, value = _flat(self.entries, slice(None))
        order = np.lexsort((row != column, column, -generations(self.entries, self.size), draw))
        return Stacked(self.entries.starts, row[order], column[order], value[order])

    @cached_property
    def precisions(self) -> PairDraws:
        return self._by_pair(self._lower_precision)

    @cached_property
    def _lower_precision(self) -> Stacked:
        """L L' for all draws at once, as the blocks of one matrix."""
        draw, row, column, value = _flat(self.entries, slice(None))
        offset, size = draw.astype(np.int64) * self.size, len(self) * self.size
        stacked = sparse.csr_array((value, (row + offset, column + offset)), (size, size))
        lower = sparse.tril(stacked @ stacked.T, format="csr")
        row, column = (x % self.size for x in lower.tocoo().coords)
        return Stacked(lower.indptr[:: self.size], row, column, lower.data)


def sparse_roots(lower: Stacked, size: int) -> Stacked:
    """A root of each draw of W, from its lower triangle."""
    (starts, rows, columns, values), work = lower, Elimination.empty(size)
    i, j = rows.astype(np.int32), columns.astype(np.int32)
    roots = [
        [*map(np.asarray, sparse_root(i[a:b], j[a:b], values[a:b], work), PARTS.values())]
        for a, b in pairwise(starts)
    ]
    found = map(np.concatenate, zip(*roots, strict=True))
    return Stacked(np.cumsum([0, *(len(root[0]) for root in roots)]), *found)


def _flat(entries: Stacked, chosen: np.ndarray | slice) -> list[np.ndarray]:
    """The draw, row, column and value of the chosen entries."""
    starts, *parts = entries
    draws = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
    return [part[chosen] for part in (draws, *parts)]


def _matrix(entries: Stacked, draw: int, size: int) -> sparse.coo_array:
    starts, row, column, value = entries
    part = slice(starts[draw], starts[draw + 1])
    return sparse.coo_array((value[part], (row[part], column[part])), (size, size))

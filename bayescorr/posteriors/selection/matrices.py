"""Draws of L or of W, the inverse correlation matrix, stored in proportion to their links."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import xarray as xr
from scipy import sparse

from bayescorr.numerics.sparse_roots import Elimination, sparse_root
from bayescorr.posteriors.pair_draws import PairDraws
from bayescorr.samplers.selection.cholesky.kernels import factor_draws
from bayescorr.samplers.selection.cholesky.kernels.covariance import Loadings
from bayescorr.samplers.selection.cholesky.kernels.graph import Graph

# Rows, columns and values: all of L, or the lower triangle of W.
type Entries = tuple[np.ndarray, np.ndarray, np.ndarray]

PARTS = {"i": np.int16, "j": np.int16, "value": np.float64}


def stored_matrices(chains: Sequence[Sequence[Entries]]) -> xr.Dataset:
    """The group of a fit that :class:`FactorDraws` reads. Shorter draws are padded with zeros."""
    shape = len(chains), len(chains[0]), max(len(x[0]) for chain in chains for x in chain)
    arrays = [np.zeros(shape, dtype) for dtype in PARTS.values()]
    for chain, draw in np.ndindex(shape[:2]):
        for array, part in zip(arrays, chains[chain][draw], strict=True):
            array[chain, draw, : len(part)] = part
    variables = {x: (("chain", "draw", "entry"), a) for x, a in zip(PARTS, arrays, strict=True)}
    return xr.Dataset(variables, {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])})


def joined(earlier: xr.Dataset, later: xr.Dataset) -> xr.Dataset:
    """The draws of two runs, one after the other, of all that the later one has."""
    parts = [earlier[list(later)].assign_coords(chain=later["chain"]), later]
    if "entry" in later.dims:
        room = max(x.sizes["entry"] for x in parts)
        parts = [x.pad(entry=(0, room - x.sizes["entry"]), constant_values=0) for x in parts]
    both = xr.concat(parts, "draw")
    return both.assign_coords(draw=np.arange(both.sizes["draw"]))


class FactorDraws:
    """Draws of L, and what follows from them. Draws are numbered chain after chain."""

    def __init__(self, stored: xr.Dataset, size: int) -> None:
        rows, columns, values = (stored[x].transpose("chain", "draw", ...).values for x in PARTS)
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
        self.entries = factor_draws.Factors(starts, rows[real], columns[real], values[real])

    def __len__(self) -> int:
        return len(self.entries.starts) - 1

    def __getitem__(self, draw: int) -> sparse.coo_array:
        return _matrix(self.entries, draw, self.size)

    def __iter__(self) -> Iterator[sparse.coo_array]:
        return (self[draw] for draw in range(len(self)))

    @cached_property
    def roots(self) -> factor_draws.Factors:
        """For each draw a root L of W, triangular in some order."""
        return self.entries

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
        return self._by_pair(self._lower_precision)

    @cached_property
    def partials(self) -> PairDraws:
        """The partial correlations."""
        values, ends = self.precisions.by_pair()
        sd, partial = self.precision_diagonals() ** -0.5, -self.precisions.values
        for end in ends.T:
            partial.data *= sd[values.indices, np.repeat(end, np.diff(values.indptr))]
        return self.precisions.where(partial)

    def precision_diagonals(self) -> np.ndarray:
        """The diagonal of W, as draw x variable."""
        entries, found = self._lower_precision, np.empty((len(self), self.size))
        draw, variable, _, value = _flat(entries, entries[1] == entries[2])
        found[draw, variable] = value
        return found

    def correlations(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Entries of R, as pair x draw."""
        ends = source.astype(np.int64), target.astype(np.int64)
        return factor_draws.pair_correlations(self.roots, *self._scratch(), *ends)

    def mean_correlation(self, columns: np.ndarray) -> np.ndarray:
        """The posterior mean of R, for these variables."""
        mean, linked = np.eye(len(columns)), np.isin(columns, self.links.by_pair()[1])
        if linked.any():
            chosen = columns[linked].astype(np.int64)
            found = factor_draws.mean_correlation(self.roots, *self._scratch(), chosen)
            mean[np.ix_(linked, linked)] = found
        return mean

    def _scratch(self) -> tuple[Graph, Loadings]:
        return Graph.empty(self.size), Loadings.empty(self.size)

    @cached_property
    def _lower_precision(self) -> factor_draws.Factors:
        """L L' for all draws at once, as the blocks of one matrix."""
        draw, row, column, value = _flat(self.entries, slice(None))
        offset, size = draw.astype(np.int64) * self.size, len(self) * self.size
        stacked = sparse.csr_array((value, (row + offset, column + offset)), (size, size))
        lower = sparse.tril(stacked @ stacked.T, format="csr")
        row, column = (x % self.size for x in lower.tocoo().coords)
        return factor_draws.Factors(lower.indptr[:: self.size], row, column, lower.data)

    def _by_pair(self, entries: factor_draws.Factors) -> PairDraws:
        draw, row, column, value = _flat(entries, entries[1] != entries[2])
        return PairDraws.of((row, column), draw, value, self.size, self.shape)


class PrecisionDraws(FactorDraws):
    """Draws of W."""

    def __getitem__(self, draw: int) -> sparse.coo_array:
        lower = super().__getitem__(draw)
        off = lower.row != lower.col
        places = np.append(lower.row, lower.col[off]), np.append(lower.col, lower.row[off])
        return sparse.coo_array((np.append(lower.data, lower.data[off]), places), lower.shape)

    @cached_property
    def roots(self) -> factor_draws.Factors:
        (starts, rows, columns, values), work = self.entries, Elimination.empty(self.size)
        i, j = rows.astype(np.int32), columns.astype(np.int32)
        roots = [
            [*map(np.asarray, sparse_root(i[a:b], j[a:b], values[a:b], work), PARTS.values())]
            for a, b in pairwise(starts)
        ]
        found = map(np.concatenate, zip(*roots, strict=True))
        return factor_draws.Factors(np.cumsum([0, *(len(root[0]) for root in roots)]), *found)

    @cached_property
    def precisions(self) -> PairDraws:
        return self.links

    @cached_property
    def _lower_precision(self) -> factor_draws.Factors:
        return self.entries


def _flat(entries: factor_draws.Factors, chosen: np.ndarray | slice) -> list[np.ndarray]:
    """The draw, row, column and value of the chosen entries."""
    starts, *parts = entries
    draws = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
    return [part[chosen] for part in (draws, *parts)]


def _matrix(entries: factor_draws.Factors, draw: int, size: int) -> sparse.coo_array:
    starts, row, column, value = entries
    part = slice(starts[draw], starts[draw + 1])
    return sparse.coo_array((value[part], (row[part], column[part])), (size, size))

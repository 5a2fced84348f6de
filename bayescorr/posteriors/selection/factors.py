"""Draws of the network of the measured variables, under a graph together with hidden factors."""

from functools import cached_property

import numpy as np
import xarray as xr

from bayescorr.distributions.loadings import whole_precision
from bayescorr.messages import require_memory
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.posteriors.base import Centrality
from bayescorr.posteriors.dense_centralities import dense_centralities
from bayescorr.posteriors.pair_draws import PairDraws, summary
from bayescorr.posteriors.selection.kernels.low_rank import add_products, woodbury
from bayescorr.posteriors.selection.kernels.roots import Stacked
from bayescorr.posteriors.selection.matrices import PrecisionDraws, sparse_roots

BYTES_PER_ENTRY = 80


class FactorDraws(PrecisionDraws):
    """The covariance is W^-1 + Lambda' Lambda, in units in which W^-1 has a unit diagonal.

    ``links`` and ``sparse_partials`` still hold only the part that W gives.
    """

    def __init__(self, stored: xr.Dataset, size: int) -> None:
        super().__init__(stored, size)
        loadings = stored["loadings"].transpose("chain", "draw", ...).values
        self.loadings = np.ascontiguousarray(loadings).reshape(len(self), -1, size)
        self.sd = np.sqrt(1 + np.einsum("dkp,dkp->dp", self.loadings, self.loadings).astype(float))
        self._beyond: dict[float, PairDraws] = {}

    @cached_property
    def _woodbury(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return woodbury(self.entries, self.loadings)

    @cached_property
    def precision_diagonals(self) -> np.ndarray:
        return self._woodbury[1] * self.sd**2

    @cached_property
    def _partial_scales(self) -> np.ndarray:
        return self._woodbury[1] ** -0.5

    @cached_property
    def roots(self) -> Stacked:
        """Those of W, in units of the whole sds, so that its inverse is its part of R."""
        starts, row, column, value = sparse_roots(self.entries, self.size)
        draw = np.repeat(np.arange(len(self)), np.diff(starts))
        return Stacked(starts, row, column, value * self.sd[draw, row])

    def partial_matrix(self, draw: int) -> np.ndarray:
        """All partial correlations of one draw, with zeros on the diagonal."""
        vectors, scales, (starts, *parts) = (
            self._woodbury[0][draw],
            self._partial_scales[draw],
            self.entries,
        )
        i, j, value = (part[starts[draw] : starts[draw + 1]] for part in parts)
        matrix = vectors @ vectors.T.copy()
        matrix[j, i] = matrix[i, j] = matrix[i, j] - value * scales[i] * scales[j]
        np.fill_diagonal(matrix, 0)
        return matrix

    def dense(self, draw: int) -> np.ndarray:
        whole = whole_precision(super().dense(draw), self.loadings[draw].astype(float))
        return whole * np.outer(self.sd[draw], self.sd[draw])

    def root(self, draw: int) -> np.ndarray:
        return np.linalg.cholesky(self.dense(draw))

    def partials_beyond(self, strength: float) -> PairDraws:
        if strength not in self._beyond:
            found, upper = [], ~np.tri(self.size, dtype=bool)
            with one_blas_thread():
                for draw in range(len(self)):
                    matrix = self.partial_matrix(draw)
                    keys = np.flatnonzero((np.abs(matrix) > strength) & upper)
                    found.append(
                        (keys, np.full(len(keys), draw), matrix.ravel()[keys].astype(float))
                    )
                    if not draw:
                        what = f"The draws of the pairs beyond {strength:g}"
                        require_memory(
                            BYTES_PER_ENTRY * len(keys) * len(self), what, "Raise min_strength."
                        )
            keys, draws, values = map(np.concatenate, zip(*found, strict=True))
            ends = np.divmod(keys, self.size)
            self._beyond = {strength: PairDraws.of(ends, draws, values, self.size, self.shape)}
        return self._beyond[strength]

    def partials(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        linked = self.sparse_partials.values[self.sparse_partials.rows(source, target)]
        found = linked.astype(np.float32).toarray()
        add_products(self._woodbury[0], source.astype(np.int64), target.astype(np.int64), found)
        return found

    def partial_summary(self, source: np.ndarray, target: np.ndarray, ci_prob: float) -> np.ndarray:
        return summary(self.partials(source, target), ci_prob)

    def correlations(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        found = np.ascontiguousarray(super().correlations(source, target))
        add_products(self._by_variable, source.astype(np.int64), target.astype(np.int64), found)
        return found

    @cached_property
    def _by_variable(self) -> np.ndarray:
        return np.ascontiguousarray(self.loadings.mT / self.sd[..., None], np.float32)

    def mean_correlation(self, columns: np.ndarray) -> np.ndarray:
        common = (self.loadings[..., columns] / self.sd[:, None, columns]).reshape(-1, len(columns))
        mean = super().mean_correlation(columns) + common.T @ common / len(self)
        np.fill_diagonal(mean, 1)
        return mean

    def centralities(self, communities: np.ndarray, ci_prob: float) -> dict[str, Centrality]:
        mean, square = sum(
            np.array([x, x**2], float) for x in map(self.partial_matrix, range(len(self)))
        ) / len(self)  # type: ignore[misc]
        deviates = mean / np.sqrt(np.maximum(square - mean**2, 1e-300))
        draws = map(self.partial_matrix, range(len(self)))
        return dense_centralities(draws, mean, deviates, communities, ci_prob)

    def log_densities(
        self, draw: int, values: np.ndarray, mean: np.ndarray, sd: np.ndarray
    ) -> np.ndarray:
        (vectors, _, log_determinants), units = self._woodbury, sd / self.sd[draw]
        pulled = (vectors[draw].T / (self._partial_scales[draw] * units)) @ np.nan_to_num(
            values - mean
        )
        return (
            super().log_densities(draw, values, mean, sd)
            + ((pulled**2).sum(axis=0) - log_determinants[draw]) / 2
        )

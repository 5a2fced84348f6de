"""Columns whose products are correlations, so that no matrix of all pairs is needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class CorrelationColumns:
    """Off its diagonal, the correlation matrix is ``samples @ samples.T - noise @ noise.T``.

    The noise is the part of the samples' products that belongs to another network, as that of the
    visits does in subjects' means. Weights are sparse, as sum x variable.
    """

    samples: np.ndarray  # variable x sample, centred and of unit length
    noise: np.ndarray  # variable x any number, which is usually none
    dof: float
    noise_error: float = 0.0  # the relative standard error of what is taken off for the noise

    def __len__(self) -> int:
        return len(self.samples)

    def rows(self, part: slice) -> np.ndarray:
        """Some rows of the correlation matrix."""
        found = self.samples[part] @ self.samples.T
        if self.noise.size:
            found -= self.noise[part] @ self.noise.T
            np.fill_diagonal(found[:, part], 1)
        return found

    def covariances_with_sums(self, weights: sparse.csr_array) -> np.ndarray:
        """Those of each variable with each weighted sum."""
        found = self.samples @ (weights @ self.samples).T
        if self.noise.size:
            found -= self.noise @ (weights @ self.noise).T
            found += (weights * self._noise_shares).T.toarray()
        return found

    def covariances_of_sums(self, weights: sparse.csr_array) -> np.ndarray:
        """Those of the weighted sums with each other."""
        sums, noise = weights @ self.samples, weights @ self.noise
        own_noise = ((weights * self._noise_shares) @ weights.T).toarray()
        return sums @ sums.T - noise @ noise.T + own_noise

    def variances_of_sums(self, weights: sparse.csr_array) -> np.ndarray:
        """The diagonal of :meth:`covariances_of_sums`."""
        sums, noise = weights @ self.samples, weights @ self.noise
        return np.vecdot(sums, sums) - np.vecdot(noise, noise) + weights**2 @ self._noise_shares

    def errors_of_sums(self, weights: sparse.csr_array) -> np.ndarray:
        """The standard errors that taking off the noise adds to :meth:`variances_of_sums`."""
        noise = weights @ self.noise
        return self.noise_error * np.abs(np.vecdot(noise, noise) - weights**2 @ self._noise_shares)

    def of_samples(self, chosen: np.ndarray | slice) -> Self:
        """The columns of some samples, which may repeat."""
        return replace(self, samples=unit_columns(self.samples[:, chosen].T))

    def beyond_sum(self, weights: np.ndarray) -> Self:
        """The columns less their regressions on one weighted sum."""
        total = weights @ self.samples
        slopes = self.samples @ total / (total @ total)
        samples = self.samples - np.outer(slopes, total)
        noise = self.noise - np.outer(slopes, weights @ self.noise)
        lengths = np.maximum(np.linalg.norm(samples, axis=1, keepdims=True), 1e-20)
        return replace(self, samples=samples / lengths, noise=noise / lengths)

    @cached_property
    def _noise_shares(self) -> np.ndarray:
        return np.vecdot(self.noise, self.noise)


def eigengene(columns: np.ndarray) -> np.ndarray:
    """The first principal component of variable x sample, of unit length and signed like most."""
    few = len(columns) < columns.shape[1]
    vector = np.linalg.eigh(columns @ columns.T if few else columns.T @ columns)[1][:, -1]
    vector = vector @ columns if few else vector
    return np.copysign(1 / np.linalg.norm(vector), (columns @ vector).sum()) * vector


def unit_columns(values: np.ndarray) -> np.ndarray:
    """A table as variable x sample, centred and of unit length, with missing cells at zero."""
    columns = np.nan_to_num(values.T.astype(np.float32, order="C"), copy=False)
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-20)
    return columns

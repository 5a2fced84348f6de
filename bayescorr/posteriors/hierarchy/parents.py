"""Draws of a parent distribution, and what they imply for a pair with a given z and dof.

A dof of zero stands for a pair without data, whose posterior is the parent.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import xarray as xr
from scipy import special

from bayescorr.numerics.beta_grid import effect_given_parent
from bayescorr.pairwise.density import MAX_Z, draw_z, z_density
from bayescorr.pairwise.kernels.cells import draw_cells
from bayescorr.pairwise.mixture import Components, gamma_edges, graded_edges
from bayescorr.pairwise.sharing import effective_samples


class Parent(ABC):
    """All arrays of draws are flat, chain after chain."""

    @abstractmethod
    def nodes(self, dof: float) -> np.ndarray:
        """Values of z between which a pair's summaries may be interpolated."""

    @abstractmethod
    def cdf(self, z: np.ndarray, dof: float) -> tuple[np.ndarray, np.ndarray]:
        """For each z, a grid of Gamma and the posterior CDF on it, averaged over the draws."""

    @abstractmethod
    def regions(self, z: np.ndarray, dof: float, cut: float) -> np.ndarray:
        """P(Gamma < -cut), P(between) and P(Gamma > cut), as region x z x draw."""

    @abstractmethod
    def draw_effect(self, rng: np.random.Generator, z: float, dof: float) -> np.ndarray:
        """One Gamma for each draw of the parent."""

    @abstractmethod
    def draw_z(self, rng: np.random.Generator, dof: np.ndarray) -> np.ndarray:
        """The z of new pairs with these dof, as draw x pair."""

    @abstractmethod
    def masses(self, edges: np.ndarray, rng: np.random.Generator, luck: float) -> np.ndarray:
        """Draw x interval: the parent that a new study would see, whose shared errors are so many
        times those of this one.
        """


class NormalParent(Parent):
    """Zhu and Hero's Eqs. 8 to 13, averaged over alpha and beta."""

    def __init__(self, draws: xr.Dataset) -> None:
        self.alpha, self.beta = draws["alpha"].values.ravel(), draws["beta"].values.ravel()

    def nodes(self, dof: float) -> np.ndarray:
        return graded_edges(0.1, 0.4, 0.2, MAX_Z)

    def cdf(self, z: np.ndarray, dof: float) -> tuple[np.ndarray, np.ndarray]:
        means, sd = self._given(z[:, None], dof)
        spread = np.sqrt(means.var(axis=1, keepdims=True) + np.mean(sd**2))
        grids = means.mean(axis=1, keepdims=True) + spread * np.sinh(np.linspace(-2.6, 2.6, 161))
        rows = zip(grids, means, strict=True)
        return grids, np.array([special.ndtr((g[:, None] - m) / sd).mean(axis=1) for g, m in rows])

    def regions(self, z: np.ndarray, dof: float, cut: float) -> np.ndarray:
        mean, sd = self._given(z[:, None], dof)
        between = special.ndtr((cut - abs(mean)) / sd) - special.ndtr((-cut - abs(mean)) / sd)
        return np.array(
            [special.ndtr((-cut - mean) / sd), between, special.ndtr((mean - cut) / sd)]
        )

    def draw_effect(self, rng: np.random.Generator, z: float, dof: float) -> np.ndarray:
        return rng.normal(*self._given(np.asarray(z), dof))

    def draw_z(self, rng: np.random.Generator, dof: np.ndarray) -> np.ndarray:
        return rng.normal(self.alpha[:, None], np.sqrt(self.beta[:, None] ** 2 + 1 / dof))

    def masses(self, edges: np.ndarray, rng: np.random.Generator, luck: float) -> np.ndarray:
        return np.diff(special.ndtr((edges - self.alpha[:, None]) / self.beta[:, None]))

    def _given(self, z: np.ndarray, dof: float) -> tuple[np.ndarray, np.ndarray]:
        return effect_given_parent(z, np.array(1 / dof if dof else np.inf), self.alpha, self.beta)


class MixtureParent(Parent):
    """A mixture of normals with the exact density of z, on a grid of Gamma."""

    def __init__(
        self, draws: xr.Dataset, components: Components, tail_inflation: float, most_dof: float
    ) -> None:
        self.weights = special.softmax(draws["logits"].values.reshape(-1, len(components.mean)), 1)
        self.shift = draws["shift"].values.reshape(-1, 1)
        self.stretch = np.exp(draws["log_stretch"].values).reshape(-1, 1)
        self.components, self.tail_inflation = components, tail_inflation
        self.edges = gamma_edges(most_dof + 3)

    def nodes(self, dof: float) -> np.ndarray:
        return graded_edges(0.1 / np.sqrt(dof + 3), 0.1, 0.02, MAX_Z)

    def cdf(self, z: np.ndarray, dof: float) -> tuple[np.ndarray, np.ndarray]:
        likelihood = self._likelihood(z, dof)
        posterior = likelihood * ((1 / (likelihood @ self._masses.T)) @ self._masses)
        cdf = np.pad(np.cumsum(posterior, axis=1), ((0, 0), (1, 0)))
        return np.broadcast_to(self.edges, cdf.shape), cdf / cdf[:, -1:]

    def regions(self, z: np.ndarray, dof: float, cut: float) -> np.ndarray:
        likelihood, widths = self._likelihood(z, dof), np.diff(self.edges)
        below = np.clip((-cut - self.edges[:-1]) / widths, 0, 1)
        above = np.clip((self.edges[1:] - cut) / widths, 0, 1)
        parts = np.array(
            [
                (likelihood[:, share > 0] * share[share > 0]) @ self._masses[:, share > 0].T
                for share in (below, 1 - below - above, above)
            ]
        )
        return parts / parts.sum(axis=0)

    def draw_effect(self, rng: np.random.Generator, z: float, dof: float) -> np.ndarray:
        likelihood = self._likelihood(np.array([z]), dof)[0]
        mean = likelihood * self._mean_masses
        first, last = np.flatnonzero(mean >= 1e-9 * mean.max())[[0, -1]]
        uniform = rng.random(len(self._masses))
        cell = draw_cells(self._masses, first, likelihood[first : last + 1], uniform)
        return rng.uniform(self.edges[cell], self.edges[cell + 1])

    def draw_z(self, rng: np.random.Generator, dof: np.ndarray) -> np.ndarray:
        cdfs = np.cumsum(self._masses, axis=1)
        gamma = np.array([np.interp(rng.random(len(dof)), cdf, self.edges[1:]) for cdf in cdfs])
        return draw_z(rng, gamma, effective_samples(dof, self.tail_inflation))

    def masses(self, edges: np.ndarray, rng: np.random.Generator, luck: float) -> np.ndarray:
        shift = self.shift + luck * rng.permutation(self.shift)
        return self._moved(edges, shift, self.stretch * rng.permutation(self.stretch) ** luck)

    @cached_property
    def _masses(self) -> np.ndarray:
        return self._moved(self.edges, self.shift, self.stretch)

    def _moved(self, edges: np.ndarray, shift: np.ndarray, stretch: np.ndarray) -> np.ndarray:
        """The parent's mass between these edges, for each draw, shifted and stretched."""
        cdfs = np.cumsum(self.weights @ self.components.masses(self.edges).T, axis=1)
        centre = self.weights @ self.components.mean[:, None]
        before = centre + (edges - centre - shift) / stretch
        moved = [np.interp(x, self.edges[1:], cdf) for x, cdf in zip(before, cdfs, strict=True)]
        return np.maximum(np.diff(moved), 0) + 1e-15 * np.diff(edges)

    @cached_property
    def _mean_masses(self) -> np.ndarray:
        return self._masses.mean(axis=0)

    def _likelihood(self, z: np.ndarray, dof: float) -> np.ndarray:
        centres = (self.edges[1:] + self.edges[:-1]) / 2
        if not dof:
            return np.ones((len(z), len(centres)))
        n = effective_samples(dof, self.tail_inflation)
        density = z_density(z[:, None], centres, n)
        return np.where(density > 1e-200, density, 0)  # Subnormal numbers slow BLAS down.

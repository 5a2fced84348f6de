"""The true correlation matrices, and what follows from them."""

import numpy as np
from numpy.random import Generator


def as_correlation(covariance: np.ndarray) -> np.ndarray:
    sd = np.sqrt(np.diag(covariance))
    return covariance / np.outer(sd, sd)


def partial_correlations(correlation: np.ndarray) -> np.ndarray:
    """Each pair's correlation given all other variables. Rounding keeps the zeros exact."""
    return (2 * np.eye(len(correlation)) - as_correlation(np.linalg.inv(correlation))).round(10)


def blocks(p: int) -> np.ndarray:
    """A label for each variable: two fifths are 0, two fifths are 1, and the rest are 2."""
    return np.minimum(np.arange(p) // (2 * p // 5), 2)


def sparse_graph(rng: Generator, p: int) -> np.ndarray:
    """A chain with a few chords, whose partial correlations have either sign."""
    source, target = np.triu_indices(p, 1)
    linked = target == source + 1
    linked[rng.choice(np.flatnonzero(~linked), p // 5, replace=False)] = True
    partial = np.zeros((p, p))
    sizes = rng.uniform(0.25, 0.45, len(linked))
    partial[source, target] = linked * sizes * rng.choice([-1, 1], len(linked))
    partial += partial.T
    partial *= min(1, 0.85 / np.linalg.eigvalsh(partial)[-1])  # This keeps it positive definite.
    return as_correlation(np.linalg.inv(np.eye(p) - partial))


def dense_modules(rng: Generator, p: int) -> np.ndarray:
    """Two modules and some noise. With 30 variables, no partial correlation passes 0.1."""
    loadings = (blocks(p)[:, None] == [0, 1]) * rng.uniform(0.76, 0.79, (p, 1))
    return np.where(np.eye(p), 1, loadings @ loadings.T)


def hidden_factors(rng: Generator, p: int) -> np.ndarray:
    """A sparse graph under two factors that are not measured, so that no pair is exactly zero."""
    loadings = rng.normal(0, 0.7, (p, 2))
    return as_correlation(sparse_graph(rng, p) + loadings @ loadings.T)


def strong_pairs(rng: Generator, p: int) -> np.ndarray:
    """Separate pairs with a correlation of 0.8, in which a bias has nowhere to hide."""
    pair = np.arange(p) // 2
    return np.where(np.eye(p), 1, 0.8 * (pair[:, None] == pair))


def planted(p: int, size: int, modules: int, rho: float = 0.7) -> np.ndarray:
    """Equal blocks from the second variable on, and then one negative pair."""
    block = (np.arange(p) - 1) // size
    truth = rho * ((block[:, None] == block) & (block >= 0) & (block < modules))
    truth[-1, -2] = truth[-2, -1] = -rho * (modules > 0)
    np.fill_diagonal(truth, 1)
    return truth


def cut_loose(correlation: np.ndarray) -> np.ndarray:
    """The truth of a second group, in which the first variable is independent of the others."""
    changed = correlation.copy()
    changed[0, 1:] = changed[1:, 0] = 0
    return changed


TRUTHS = {
    "none": lambda rng, p: np.eye(p),
    "sparse": sparse_graph,
    "modules": dense_modules,
    "factors": hidden_factors,
    "strong pairs": strong_pairs,
    "small modules": lambda rng, p: planted(p, 5, p // 15),
}

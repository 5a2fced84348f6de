"""Algebra of whole matrices, or of stacks of them."""

import numpy as np


def unit_diagonal(matrices: np.ndarray) -> np.ndarray:
    """The matrices with their rows and columns scaled alike, so that the diagonal is 1."""
    roots = np.sqrt(np.maximum(np.diagonal(matrices, 0, -2, -1), 1e-300))
    return matrices / (roots[..., None] * roots[..., None, :])


def draw_normal(rng: np.random.Generator, precision: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """A draw of N(precision⁻¹ shift, precision⁻¹)."""
    noise = np.linalg.cholesky(precision) @ rng.standard_normal((*shift.shape, 1))
    return np.linalg.solve(precision, shift[..., None] + noise)[..., 0]

"""How probable an edge is under the selection prior, by simulation."""

from typing import Any

import numpy as np

SIMULATED_VARIABLES = 40
SIMULATED_PAIRS = 100_000


def prior_tail(
    p: int,
    links: float,
    settings: dict[str, Any],
    min_strength: float,
    source: np.ndarray,
    target: np.ndarray,
) -> np.ndarray:
    """P(partial correlation > ``min_strength``) for these pairs, were their data not seen.

    psi is taken at its posterior mean, as the parent is in the hierarchy. Large tables are stood in
    for by a smaller one with as many links for each variable.
    """
    pairs = p * (p - 1) / 2
    psi = (links + 1) / (pairs + 2) if settings["psi"] is None else settings["psi"]
    size = min(p, SIMULATED_VARIABLES)
    denser = float(np.clip(psi * (p - 1) / (size - 1), 0.01, 0.99))
    linked, unlinked = _tails(size, denser, settings["eta"], min_strength)
    unlinked *= psi / denser
    named = {(int(a), int(b)): chance for a, b, chance in settings["named"]}
    ends = zip(np.minimum(source, target), np.maximum(source, target), strict=True)
    chance = (
        np.array([named.get(pair, psi) for pair in ends]) if named else np.full(len(source), psi)
    )
    return np.clip(chance * linked + (1 - chance) * unlinked, 1e-12, 0.5)


def _tails(p: int, psi: float, eta: float, min_strength: float) -> tuple[float, float]:
    """The one-sided probability for a linked pair, and for one that is not."""
    rng = np.random.default_rng(0)
    lower = np.tril_indices(p, -1)
    beyond, counts = np.zeros(2), np.zeros(2)
    for _ in range(min(SIMULATED_PAIRS // len(lower[0]), 2000)):
        factor = _prior_draw(rng, p, psi, eta)
        unit_rows = factor / np.linalg.norm(factor, axis=1, keepdims=True)
        unlinked = 1 * (factor[lower] == 0)
        beyond += np.bincount(unlinked, np.abs(unit_rows @ unit_rows.T)[lower] > min_strength, 2)
        counts += np.bincount(unlinked, minlength=2)
    return tuple(beyond / (2 * np.maximum(counts, 1)))


def _prior_draw(rng: np.random.Generator, p: int, psi: float, eta: float) -> np.ndarray:
    factor, matrix = np.zeros((p, p)), np.eye(p)
    for child in reversed(range(p)):
        rows = child + 1 + np.flatnonzero(rng.random(p - child - 1) < psi)
        student = rng.standard_normal(len(rows)) / np.sqrt(rng.chisquare(2 * eta))
        root = np.linalg.cholesky(matrix[np.ix_(rows, rows)] + 1e-10 * np.eye(len(rows)))
        factor[rows, child] = np.linalg.solve(root.T, student)
        factor[child, child] = np.sqrt(1 + student @ student)
        later = -(factor[rows, child] @ matrix[rows, child + 1 :]) / factor[child, child]
        matrix[child, child + 1 :] = matrix[child + 1 :, child] = later
    return factor

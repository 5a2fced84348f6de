"""Counts and proportions whose true log abundances have a given correlation matrix."""

import numpy as np
from numpy.random import Generator


def amounts(rng: Generator, n: int, truth: np.ndarray, spread: float, sd: float) -> np.ndarray:
    """Log-normal abundances whose means have this spread, and whose logs about this sd."""
    p = len(truth)
    logs = rng.standard_normal((n, p)) @ np.linalg.cholesky(truth).T
    return np.exp(logs * sd * rng.uniform(0.7, 1.3, p) + rng.normal(0, spread, p))


def closed(values: np.ndarray) -> np.ndarray:
    return values / values.sum(axis=1, keepdims=True)


def sequenced(rng: Generator, values: np.ndarray, least: float, fold: float = 10) -> np.ndarray:
    return rng.poisson(closed(values) * least * fold ** rng.random((len(values), 1)))


def dominated(rng: Generator, n: int, truth: np.ndarray) -> np.ndarray:
    values = amounts(rng, n, truth, 0.5, 0.5)
    values[:, 0] = values[:, 0] ** 2 / np.median(values[:, 0] ** 2) * 1.5 * len(truth)
    return closed(values)


def microbiome(rng: Generator, n: int, truth: np.ndarray) -> np.ndarray:
    return sequenced(rng, amounts(rng, n, truth, 2, 1.3), 10 * len(truth))


def bulk(rng: Generator, n: int, truth: np.ndarray) -> np.ndarray:
    return sequenced(rng, amounts(rng, n, truth, 1.5, 0.4), 300 * len(truth), 4)


def panel(rng: Generator, n: int, truth: np.ndarray) -> np.ndarray:
    return sequenced(rng, amounts(rng, n, truth, 0.4, 0.5), 4 * len(truth))


def cells(rng: Generator, n: int, truth: np.ndarray) -> np.ndarray:
    return sequenced(rng, amounts(rng, n, truth, 1.2, 0.4), 0.06 * len(truth))


def pearson_residuals(counts: np.ndarray) -> np.ndarray:
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return (counts - expected) / np.sqrt(expected + expected**2 / 100)


def tpm(rng: Generator, n: int, truth: np.ndarray) -> np.ndarray:
    return 1e6 * closed(bulk(rng, n, truth) / rng.lognormal(0, 0.7, len(truth)))


COMPOSITIONS = {
    "proportions": dominated,
    "sparse taxa": microbiome,
    "count panel": panel,
    "bulk counts": bulk,
    "log TPM": lambda rng, n, truth: np.log2(tpm(rng, n, truth) + 1),
}

"""Centralities of a network without exact zeros, in which noise must not add up."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from bayescorr.posteriors.base import Centrality
from bayescorr.posteriors.pair_draws import summary


def dense_centralities(
    draws: Iterable[np.ndarray],
    mean: np.ndarray,
    deviates: np.ndarray,
    communities: np.ndarray,
    ci_prob: float,
) -> dict[str, Centrality]:
    """``deviates`` says by how many standard errors each pair is away from zero.

    A variable's sure pairs are found by Holm's rule, at the level that an interval leaves below its
    lower end.
    """
    signs = (np.sign(mean) * _surely_not_zero(deviates, ci_prob)).astype(np.float32)
    apart = (communities[:, None] != communities).astype(np.float32)
    sums = []
    for matrix in draws:
        sizes, sure_sizes = np.abs(matrix), matrix * signs
        of_all_pairs = sizes.sum(axis=1), np.vecdot(sizes, apart), matrix.sum(axis=1)
        sums.append([*of_all_pairs, sure_sizes.sum(axis=1), np.vecdot(sure_sizes, apart)])
    strength, bridge, influence, sure_strength, sure_bridge = np.transpose(sums, (1, 2, 0))

    def between(estimate: np.ndarray, of_sure_pairs: np.ndarray, of_all: np.ndarray) -> Centrality:
        low = summary(of_sure_pairs, ci_prob)[1].clip(0, estimate)
        high = np.maximum(summary(of_all, ci_prob)[2], estimate)
        return Centrality(np.array([estimate, low, high]), of_all)

    return {
        "strength": between(np.abs(mean).sum(axis=1), sure_strength, strength),
        "expected_influence": Centrality(summary(influence, ci_prob), influence),
        "bridge_strength": between(np.vecdot(np.abs(mean), apart), sure_bridge, bridge),
    }


def _surely_not_zero(deviates: np.ndarray, ci_prob: float) -> np.ndarray:
    """Holm's rule along each row."""
    order = np.argsort(-np.abs(deviates), axis=1)
    still_to_test = np.maximum(np.arange(len(deviates))[::-1], 1)
    needed = -special.ndtri((1 - ci_prob) / 4 / still_to_test)
    passed = np.take_along_axis(np.abs(deviates), order, 1) > needed
    return np.take_along_axis(np.cumprod(passed, axis=1), np.argsort(order), 1)

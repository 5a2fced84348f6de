"""Joint draws of a value for each pair, most of them zero, and the ranking that they give."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayescorr.data.pair_sets import Pairs
from bayescorr.posteriors.base import CENTRALITIES
from bayescorr.posteriors.ranking import BATCHES, Ranking


@dataclass(frozen=True)
class PairDraws:
    """The pair i < j has the key ``i * size + j``. A last, empty row stands for all other pairs."""

    keys: np.ndarray
    values: sparse.csr_array  # pair x draw
    size: int
    shape: tuple[int, ...]  # the numbers of chains, and of draws in each

    @classmethod
    def of(
        cls, ends: Pairs, draw: np.ndarray, values: np.ndarray, size: int, shape: tuple[int, ...]
    ) -> Self:
        """From each value's pair and draw."""
        rows, keys = pd.factorize(_keys(*ends, size), sort=True)
        matrix = sparse.csr_array((values, (rows, draw)), (len(keys) + 1, shape[0] * shape[1]))
        return cls(keys, matrix, size, shape)

    def rows(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The rows of these pairs."""
        keys = _keys(source, target, self.size)
        rows = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, -1)[rows] == keys, rows, len(self.keys))

    def where(self, chosen: sparse.csr_array) -> Self:
        """Other values of the same pairs, such as ``draws.values > 0.1``."""
        return replace(self, values=chosen)

    def by_pair(self) -> tuple[sparse.csr_array, np.ndarray]:
        """The values as pair x draw, and the two ends of each pair."""
        return self.values[:-1], np.column_stack(np.divmod(self.keys, self.size))

    @cached_property
    def shares(self) -> np.ndarray:
        """For each row, the share of the draws in which it is not zero."""
        return np.diff(self.values.indptr) / self.values.shape[1]

    def share_of(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The same for listed pairs."""
        return self.shares[self.rows(source, target)]

    def dense(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The values of listed pairs, as pair x draw."""
        return self.values[self.rows(source, target)].toarray()


class DrawRanking(Ranking):
    """Each pair that is ever an edge is a class, and all the others make the last.

    A ``min_strength`` of None asks only whether a strength is zero.
    """

    def __init__(self, strengths: PairDraws, pairs: int, min_strength: float | None) -> None:
        self.strengths, self.min_strength, values = strengths, min_strength, strengths.values
        self.resolution, self.size = 0.5 / values.shape[1], strengths.size
        sides = (
            [values != 0]
            if min_strength is None
            else [values > min_strength, values < -min_strength]
        )
        self.sides = [strengths.where(side) for side in sides]
        self.by_row = np.max([side.shares for side in self.sides], axis=0)
        rows = np.flatnonzero(self.by_row)
        self.rows = rows[np.lexsort((-np.abs(values.sum(axis=1)[rows]), -self.by_row[rows]))]
        self.probability = np.append(self.by_row[self.rows], 0.0)
        self.counts = np.append(np.ones(len(rows), int), pairs - len(rows))

    def members(self, start: int, stop: int) -> Pairs:
        return np.divmod(self.strengths.keys[self.rows[start:stop]], self.strengths.size)

    def probability_of(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.by_row[self.strengths.rows(source, target)]

    def is_positive(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.sides[0].share_of(source, target) >= self.sides[-1].share_of(source, target)

    def probability_batches(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        rows, (chains, length) = self.strengths.rows(source, target), self.strengths.shape
        count = min(BATCHES, length)
        batch = np.arange(chains * length) * count // length
        weights = np.eye(chains * count)[batch] / np.bincount(batch)
        means = np.array([side.values[rows] @ weights for side in self.sides])
        likelier = np.argmax([side.shares[rows] for side in self.sides], axis=0)
        return means[likelier, np.arange(len(rows))].T.reshape(chains, count, len(rows))

    def expected_degrees(self) -> np.ndarray:
        return self.degree_draws().mean(axis=0)

    def degree_draws(self) -> np.ndarray:
        beyond = sum(side.values[:-1].astype(np.int32) for side in self.sides)
        return (incidence(self.strengths) @ beyond).toarray().T


def centrality_draws(weights: PairDraws, communities: np.ndarray) -> dict[str, np.ndarray]:
    """Sums of each variable's weights, as variable x draw."""
    (values, ends), joins = weights.by_pair(), incidence(weights)
    bridges = joins @ sparse.diags_array(1.0 * (communities[ends[:, 0]] != communities[ends[:, 1]]))
    sums = joins @ abs(values), joins @ values, bridges @ abs(values)
    return {name: x.toarray() for name, x in zip(CENTRALITIES, sums, strict=True)}


def incidence(draws: PairDraws) -> sparse.csr_array:
    """Variable x pair: which two variables each pair joins."""
    ends, pairs = np.concatenate(np.divmod(draws.keys, draws.size)), np.arange(len(draws.keys))
    ones = np.ones(len(ends), np.int32)
    return sparse.csr_array((ones, (ends, np.tile(pairs, 2))), (draws.size, len(pairs)))


def summary(draws: np.ndarray, ci_prob: float) -> np.ndarray:
    """Rows of means and interval ends, from pair x draw. Sorting is faster than np.quantile."""
    ordered = np.array(draws, order="C")
    ordered.sort(axis=1)
    tail = round((1 - ci_prob) / 2 * (draws.shape[1] - 1))
    return np.array([ordered.mean(axis=1, dtype=float), ordered[:, tail], ordered[:, -1 - tail]])


def _keys(source: np.ndarray, target: np.ndarray, size: int) -> np.ndarray:
    return np.minimum(source, target).astype(np.int64) * size + np.maximum(source, target)

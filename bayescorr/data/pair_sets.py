"""Which pairs of a table's p variables a fit is about."""

from dataclasses import dataclass

import numpy as np

type Pairs = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class AllPairs:
    """Every pair, so that the fit has a whole matrix."""

    whole = True

    def blocks(self, p: int) -> list[np.ndarray]:
        """The positions of the variables of each table that the user gave."""
        return [np.arange(p)]

    def count(self, p: int) -> int:
        """The number of pairs."""
        return p * (p - 1) // 2

    def contains(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Which of these pairs belong to the set."""
        return np.ones(np.broadcast(source, target).shape, bool)

    def among(self, columns: np.ndarray) -> "AllPairs":
        """The same set for some of the columns, which must keep the blocks in order."""
        return self

    def sample(self, p: int, most: int) -> Pairs:
        """A fixed random choice among the pairs, or all of them if they are few."""
        if self.count(p) <= most:
            source, target = np.triu_indices(p, 1)
        else:
            ends = np.sort(np.random.default_rng(0).integers(p, size=(2, most)), axis=0)
            source, target = np.unique(ends[:, ends[0] < ends[1]], axis=1)
        return source, target


@dataclass(frozen=True)
class PairsBetween(AllPairs):
    """The pairs between the ``first`` so many variables and the rest, for ``against=``."""

    first: int
    whole = False

    def blocks(self, p: int) -> list[np.ndarray]:
        return np.split(np.arange(p), [self.first])

    def count(self, p: int) -> int:
        return self.first * (p - self.first)

    def contains(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return (source < self.first) != (target < self.first)

    def among(self, columns: np.ndarray) -> AllPairs:
        return PairsBetween(int((columns < self.first).sum()))

    def sample(self, p: int, most: int) -> Pairs:
        flat = np.random.default_rng(0).choice(self.count(p), min(most, self.count(p)), False)
        source, target = np.divmod(np.sort(flat), p - self.first)
        return source, target + self.first

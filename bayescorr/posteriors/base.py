"""What a model must say about its pairs. Edges, hubs, checks and plots ask nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
import xarray as xr
from scipy import sparse

from bayescorr.pairwise.blocks import Workers
from bayescorr.pairwise.scores import Scores
from bayescorr.storage import table_of

type Pairs = tuple[np.ndarray, np.ndarray]

BATCHES = 5
BATCH_ROWS = 4_000_000


class Ranking(ABC):
    """All pairs by their probability of being an edge, in classes of equal probability.

    Attributes
    ----------
    probability, counts : ndarray
        Each class's probability, falling, and its number of pairs.
    resolution : float
        The smallest probability that can be told from zero.
    """

    probability: np.ndarray
    counts: np.ndarray
    resolution: float

    @abstractmethod
    def members(self, start: int, stop: int) -> Pairs:
        """The pairs of a range of classes, in order."""

    @abstractmethod
    def probability_of(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The probability of each listed pair."""

    @abstractmethod
    def probability_batches(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The same from consecutive parts of each chain, as chain x batch x pair."""

    @abstractmethod
    def prior_probability(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The same before the pair's own data are seen."""

    @abstractmethod
    def expected_degrees(self) -> np.ndarray:
        """Each variable's expected number of pairs beyond the strength, of either sign."""

    def least_probability(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """What to take for the probability of pairs where it is under the resolution."""
        return np.full(len(source), self.resolution)

    def degree_draws(self) -> np.ndarray | None:
        """That number as draw x variable, if the model has joint draws of all pairs."""
        return None

    def q_value(self, probability: np.ndarray) -> np.ndarray:
        """The expected share of false edges among all pairs at least this probable."""
        last = np.searchsorted(-self.probability, -probability, side="right") - 1
        return self._false_shares[np.maximum(last, 0)]

    def batches(self, classes: int) -> Iterator[Pairs]:
        """The pairs of the first classes, in order, a few million at a time."""
        filled = np.cumsum(self.counts[:classes]) // BATCH_ROWS
        cuts = [0, *(np.flatnonzero(np.diff(filled)) + 1), classes]
        for start, stop in pairwise(cuts):
            yield self.members(start, stop)

    def visit[T](
        self, classes: int, action: Callable[[int, Pairs], T], workers: Workers
    ) -> list[T]:
        """``action(number, pairs)`` for parts of the first classes, where the pairs are found."""
        return [action(number, pairs) for number, pairs in enumerate(self.batches(classes))]

    @cached_property
    def _false_shares(self) -> np.ndarray:
        return np.cumsum(self.counts * (1 - self.probability)) / np.maximum(
            np.cumsum(self.counts), 1
        )


class Posterior(ABC):
    """The posterior of the pairs of one fit. Pairs are arrays of column positions.

    Attributes
    ----------
    strength : {"correlation", "partial"}
        The measure on which edges are called.
    """

    strength: str

    def __init__(self, fit: xr.DataTree) -> None:
        self.fit = fit
        self.table = table_of(fit)

    @property
    def default_strength(self) -> float:
        """The weakest edge of interest, unless the user says otherwise."""
        return 0.3 if self.strength == "correlation" else 0.1

    @abstractmethod
    def ranking(self, min_strength: float) -> Ranking:
        """The pairs by the probability that their strength is beyond ``min_strength``."""

    @abstractmethod
    def estimates(
        self, source: np.ndarray, target: np.ndarray, ci_prob: float
    ) -> dict[str, np.ndarray]:
        """Posterior means and equal-tailed intervals, by column name."""

    @abstractmethod
    def draws(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """Draws as chain x draw x pair, by measure."""

    @abstractmethod
    def correlation(self, columns: np.ndarray) -> np.ndarray:
        """One positive definite correlation matrix of these variables."""

    @abstractmethod
    def monitored(self) -> xr.Dataset:
        """The few quantities whose chains tell whether the fit has converged."""

    @abstractmethod
    def replicated_z(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator, count: int
    ) -> np.ndarray:
        """The z of pairs like these in a new study, as replicate x pair."""

    @cached_property
    def scores(self) -> Scores:
        """The columns whose correlations, given :meth:`held_fixed`, are the raw strengths."""
        return Scores.of(self.table)

    def some_pairs(self, most: int) -> Pairs:
        """A fixed random choice among the pairs that have data, or all of them if they are few."""
        p = len(self.table.variables)
        if p * (p - 1) // 2 <= most:
            source, target = np.triu_indices(p, 1)
        else:
            ends = np.sort(np.random.default_rng(0).integers(p, size=(2, most)), axis=0)
            source, target = np.unique(ends[:, ends[0] < ends[1]], axis=1)
        informed = self.scores.pairs(source, target)[1] > 0
        return source[informed], target[informed]

    def held_fixed(self) -> sparse.csr_array:
        """For each variable, the others that matter to the strength of its pairs."""
        return sparse.csr_array(2 * (len(self.table.variables),), dtype=bool)


def batch_means(values: np.ndarray) -> np.ndarray:
    """Means over consecutive parts of the second axis, which holds each chain's draws."""
    parts = np.array_split(values, min(BATCHES, values.shape[1]), axis=1)
    return np.stack([part.mean(axis=1) for part in parts], axis=1)


def interval_columns(name: str, summary: np.ndarray) -> dict[str, np.ndarray]:
    """Name the rows mean, low and high."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), summary, strict=True))

"""The sample correlations behind a fit, before any shrinkage."""

from functools import cached_property

import numpy as np

from bayescorr.data.design import MIN_SAMPLES
from bayescorr.data.pair_sets import Pairs
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.pairwise.levels import scores_of_table
from bayescorr.pairwise.scores import Scores


class Observed:
    """What the table itself says of each pair."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @cached_property
    def marginal_scores(self) -> Scores:
        """The columns whose correlations are the marginal ones."""
        if not len(self.table.samples):
            raise ValueError("This needs sample correlations, which only normal rows have.")
        return scores_of_table(self.table)

    @cached_property
    def scores(self) -> Scores:
        """The columns whose correlations the model takes as its data."""
        return self.marginal_scores

    def pairs(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The r and dof of those correlations."""
        return self.scores.pairs(source, target)

    def marginal(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The r and dof of the marginal correlations."""
        return self.marginal_scores.pairs(source, target)

    def contains(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Which of these pairs the model is about."""
        return self.table.pairs.contains(source, target)

    def sample_sizes(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The number of samples in which both ends of each pair were measured."""
        return self.table.shared_samples(source, target)

    def has_data(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Which pairs share samples enough to show a correlation. No other is ever an edge."""
        enough = self.sample_sizes(source, target) >= MIN_SAMPLES
        return enough | isinstance(self.table, SummaryTable)

    def some_pairs(self, most: int) -> Pairs:
        """A fixed random choice among the pairs that have data, or all of them if they are few."""
        source, target = self.table.pairs.sample(len(self.table.variables), most)
        informed = self.pairs(source, target)[1] > 0
        if not informed.any():
            raise NoPairsError("No pair of this fit has data, so there is nothing to show.")
        return source[informed], target[informed]


class NoPairsError(ValueError):
    """No pair has a sample correlation, as when raw counts are all Poisson noise."""

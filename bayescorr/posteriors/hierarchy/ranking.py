"""All pairs of the hierarchy in order of probability, without ever holding them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayescorr.data.pair_sets import Pairs
from bayescorr.pairwise import blocks
from bayescorr.pairwise.kernels.cells import CELLS, HALF
from bayescorr.pairwise.scores import Scores
from bayescorr.posteriors.hierarchy.pair_function import PairFunction
from bayescorr.posteriors.ranking import Ranking


class CellRanking(Ranking):
    """The classes are the cells of r that hold any pair."""

    resolution = 1e-12

    def __init__(
        self, function: PairFunction, min_strength: float, workers: blocks.Workers
    ) -> None:
        self.function, self.min_strength, self.workers = function, min_strength, workers
        self.size = len(function.table.variables)
        tails = function.tails(function.cells, min_strength)
        tails[:, function.cells < CELLS] = 0  # Pairs without data are never edges.
        order = np.lexsort((-np.abs(function.cells % CELLS - HALF), -tails.max(axis=0)))
        self.cells, self.counts = function.cells[order], function.counts[order]
        self.probability, self.either = tails.max(axis=0)[order], tails.sum(axis=0)[order]
        self.positive = (tails[1] >= tails[0])[order]
        # Another machine's rounding may put a pair in the empty cell next to the one it was in.
        borders = (function.cells[1:] + function.cells[:-1]) // 2 + 1
        widths = np.diff(borders, prepend=0, append=len(function.levels) * CELLS)
        self.class_of_cell = np.repeat(np.argsort(order).astype(np.int32), widths)

    def wanted(self, start: int, stop: int) -> np.ndarray:
        """Which cells belong to a range of classes."""
        return (start <= self.class_of_cell) & (self.class_of_cell < stop)

    def members(self, start: int, stop: int) -> Pairs:
        if start == stop:
            return np.empty(0, int), np.empty(0, int)
        scores = self.function.scores
        source, target, cells = blocks.find(scores, self.wanted(start, stop), self.workers)
        by_ends = np.argsort(source.astype(np.int64) * scores.size + target, kind="stable")
        # To sort numbers that hold both the class and the place is faster than a stable argsort.
        classes, count = self.class_of_cell[cells[by_ends]].astype(np.int64), max(len(cells), 1)
        order = by_ends[np.sort(classes * count + np.arange(len(cells))) % count]
        return source[order], target[order]

    def visit[T](
        self, classes: int, action: Callable[[int, Pairs], T], workers: blocks.Workers
    ) -> list[T]:
        return list(
            workers.map(_visit_stripe, self.function.scores, self.wanted(0, classes), action)
        )

    def probability_of(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.probability[self.class_of_cell[self.function.cells_of(source, target)]]

    def is_positive(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.positive[self.class_of_cell[self.function.cells_of(source, target)]]

    def probability_batches(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        cells, which = np.unique(self.function.cells_of(source, target), return_inverse=True)
        return self.function.tails(cells, self.min_strength, batched=True).max(axis=2)[..., which]

    def degrees(self, classes: int, modules: np.ndarray | None = None) -> np.ndarray:
        scores, weights = self.function.scores, 1.0 * self.wanted(0, classes)
        if modules is None:
            return blocks.variable_sums(scores, weights, self.workers).astype(int)
        found = np.zeros(self.size, int)
        for members in pd.Series(modules).groupby(modules).indices.values():
            if len(members) > 1:
                found[members] = blocks.variable_sums(scores.subset(members), weights, self.workers)
        return found

    def expected_degrees(self) -> np.ndarray:
        weights = self.either[self.class_of_cell]
        return blocks.variable_sums(self.function.scores, weights, self.workers)


def _visit_stripe[T](
    scores: Scores, stripe: slice, wanted: np.ndarray, action: Callable[[int, Pairs], T]
) -> T:
    source, target, _ = blocks.stripe_pairs(scores, stripe, wanted)
    return action(stripe.start, (source, target))

"""Several groups' estimates of the same pairs, before any shrinkage."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescorr.data.labels import positions
from bayescorr.data.pair_sets import Pairs
from bayescorr.messages import listing
from bayescorr.pairwise.blocks import BLOCK
from bayescorr.posteriors.base import HasGraph, Posterior
from bayescorr.rows.estimates import Estimates, ResidualEstimates
from bayescorr.rows.shuffling import is_paired, regroupings

# Selection shuffles a number for each subject and pair, and holds at most this many.
SHUFFLED_VALUES = 30_000_000


class Contrast(NamedTuple):
    """The z of the earlier and of the later group, and their variances, as comparison x pair."""

    earlier: np.ndarray
    later: np.ndarray
    earlier_dof: np.ndarray
    later_dof: np.ndarray

    @property
    def error(self) -> np.ndarray:
        """The standard error of the difference. It is infinite for a pair without data."""
        with np.errstate(divide="ignore"):
            return np.sqrt(1 / self.earlier_dof + 1 / self.later_dof)

    @property
    def deviates(self) -> np.ndarray:
        """The differences in standard errors."""
        return (self.later - self.earlier) / self.error


class ComparedGroups:
    """Fits of one kind, reduced to the variables that all have. Pairs are positions among those.

    Attributes
    ----------
    comparisons : ndarray
        Two rows: the earlier and the later of every two groups.
    paired : bool
        Whether samples with the same label are the same subject.
    """

    def __init__(
        self,
        posteriors: Sequence[Posterior],
        analysis: str,
        paired: bool | None,
        rng: np.random.Generator,
    ) -> None:
        self.posteriors, self.rng = posteriors, rng
        self.names = common_variables(posteriors, analysis)
        self.paired = is_paired([x.rows for x in posteriors], paired)
        first = posteriors[0]
        self.wanted = first.table.pairs.among(positions(self.names, first.variables))
        self.comparisons = np.transpose(list(combinations(range(len(posteriors)), 2)))

    def some_columns(self, most: int) -> np.ndarray:
        """A fixed choice among the variables, or all of them if they are few."""
        blocks = self.wanted.blocks(len(self.names))
        chosen = [np.random.default_rng(0).permutation(block)[:most] for block in blocks]
        return np.sort(np.concatenate(chosen))

    def shuffled_columns(self, most: int) -> np.ndarray:
        """:meth:`some_columns`, but no more than can be shuffled."""
        if isinstance(self.posteriors[0], HasGraph):
            units = sum(x.subject.max() + 1 for x in self._under_no_difference)
            most = min(most, max(int(np.sqrt(2 * SHUFFLED_VALUES / units)), 2))
        return self.some_columns(most)

    def pairs_among(self, columns: np.ndarray) -> Pairs:
        """The pairs of these columns that the fits are about."""
        source, target = (np.unique(columns)[end] for end in np.triu_indices(len(columns), 1))
        fitted = self.wanted.contains(source, target)
        return source[fitted], target[fitted]

    def contrast(self, pairs: Pairs) -> Contrast:
        """Each group's own estimates."""
        z, dof = np.swapaxes([x.pairs(*pairs) for x in self._own], 0, 1)
        return self._contrast_of(z, dof)

    def shuffles(self, pairs: Pairs, studentised: bool = False) -> Iterator[Contrast]:
        """The contrast that a test observes, and then those of endless random regroupings."""
        labels = [x.rows.samples for x in self.posteriors] if self.paired else None
        for z, dof in regroupings(self._under_no_difference, pairs, labels, studentised, self.rng):
            yield self._contrast_of(z, dof)

    def largest_deviate(self) -> tuple[float, int]:
        """The largest difference among all pairs, in standard errors, and their number."""
        size, largest = len(self.names), 0.0
        variables = np.arange(size)
        for start in range(0, size, BLOCK // 4):
            rows, others = slice(start, start + BLOCK // 4), slice(start, None)
            tiles = [x.tile(rows, others) for x in self._under_no_difference]
            ends = variables[rows, None], variables[others]
            wanted = self.wanted.contains(*ends) & (ends[0] < ends[1])
            for (z_a, dof_a), (z_b, dof_b) in combinations(tiles, 2):
                precision = dof_a * dof_b / np.maximum(dof_a + dof_b, 1e-9)
                deviates = np.abs(z_a - z_b) * np.sqrt(precision, dtype=np.float32)
                largest = max(largest, deviates.max(initial=0, where=wanted))
        return float(largest), self.wanted.count(size) * self.comparisons.shape[1]

    def _contrast_of(self, z: np.ndarray, dof: np.ndarray) -> Contrast:
        earlier, later = self.comparisons
        return Contrast(z[earlier], z[later], dof[earlier], dof[later])

    @cached_property
    def _own(self) -> list[Estimates]:
        if isinstance(self.posteriors[0], HasGraph):
            return self._residual_estimates(self._matrices)
        return [pairwise_estimates(x, self.names) for x in self.posteriors]

    @cached_property
    def _under_no_difference(self) -> list[Estimates]:
        """Rows are exchangeable only if one matrix completes them and gives their regressions."""
        if not isinstance(self.posteriors[0], HasGraph):
            return self._own
        sizes = [x.table.dof for x in self.posteriors]
        pooled = np.average(self._matrices, axis=0, weights=sizes)
        return self._residual_estimates([pooled] * len(sizes))

    @cached_property
    def _matrices(self) -> list[np.ndarray]:
        """A fit that reads a binary column otherwise than the first has no matrix that serves."""
        first = self.posteriors[0]
        alike = [
            x if x.rows.with_causes_of(first.rows) is x.rows else first for x in self.posteriors
        ]
        return [x.correlation(positions(self.names, x.variables)) for x in alike]

    def _residual_estimates(self, matrices: Sequence[np.ndarray]) -> list[Estimates]:
        first, found = self.posteriors[0].rows, []
        for posterior, matrix in zip(self.posteriors, matrices, strict=True):
            rows = posterior.rows.with_causes_of(first).among(self.names)
            found.append(ResidualEstimates.of(rows.normal_rows(matrix, self.rng), matrix))
        return list(found)


def pairwise_estimates(posterior: Posterior, names: pd.Index) -> Estimates:
    """The hierarchy's own data for these variables."""
    scores = posterior.observed.scores.subset(positions(names, posterior.variables))
    return posterior.rows.pairwise_estimates(scores)


def common_variables(posteriors: Sequence[Posterior], analysis: str) -> pd.Index:
    """The variables that all fits have, unless the fits cannot be compared."""
    first, names = posteriors[0], posteriors[0].variables
    for posterior in posteriors:
        posterior.rows.require(analysis)
        _require_alike(first, posterior)
        names = names.intersection(posterior.variables, sort=False)
    require_a_pair(first, names)
    for a, b in combinations(posteriors, 2):
        a.rows.require_other_samples(b.rows)
    return names


def require_a_pair(posterior: Posterior, names: pd.Index) -> None:
    """Refuse variables among which the fit has no pair."""
    if not posterior.table.pairs.among(positions(names, posterior.variables)).count(len(names)):
        raise ValueError("The fits have no pair of variables in common.")


def _require_alike(a: Posterior, b: Posterior) -> None:
    if _estimand(a) != _estimand(b):
        raise ValueError(
            "The fits must be of the same model and measure, and partial correlations must hold "
            "the same variables fixed."
        )
    if not a.of_measurements and a.factor_count != b.factor_count:
        raise ValueError("Remove as many factors from all groups, with a number for factors=.")
    if (a.rows.level, a.rows.has_lags) != (b.rows.level, b.rows.has_lags):
        raise ValueError("Give all groups' fits the same groups=, level= and time=.")
    unshared = a.rows.covariates ^ b.rows.covariates
    if unshared:
        raise ValueError(
            f"Only one fit is adjusted for {listing(sorted(unshared))}, which alone would "
            "change the pairs. Give all groups the same covariates, none constant in any of them."
        )


def _estimand(posterior: Posterior) -> tuple:
    """Selection holds fixed whatever the fits share, but the hierarchy has already chosen."""
    held_fixed: set[str] = set()
    if posterior.strength == "partial" and not isinstance(posterior, HasGraph):
        held_fixed = set(posterior.settings["given"] or posterior.variables)
    return type(posterior), posterior.strength, posterior.of_measurements, held_fixed

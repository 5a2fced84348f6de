"""All that the hierarchy learns from a table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayescorr.data.checking import table_given
from bayescorr.data.counts.table import CountTable
from bayescorr.data.guards.missingness import refuse_dependent_gaps
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.numerics.beta_grid import VarianceGroups
from bayescorr.pairwise import blocks
from bayescorr.pairwise.counts import CountScores
from bayescorr.pairwise.levels import refuse_tied_series, scores_of_table
from bayescorr.pairwise.mixture import Components
from bayescorr.pairwise.scores import Scores
from bayescorr.pairwise.sharing import Sharing

MAX_VARIABLES = 2_000_000


@dataclass(frozen=True)
class PairSummary:
    """The statistics of all pairs of a table. Each is computed when a model first asks for it."""

    table: Table
    scores: Scores
    workers: blocks.Workers = blocks.Workers()
    loadings: np.ndarray | None = None  # of the hidden factors that the scores are free of

    @cached_property
    def histogram(self) -> np.ndarray:
        """The number of pairs by level and cell of r."""
        counts = blocks.histogram(self.scores, self.workers)
        return self._checked(counts)

    @cached_property
    def parent_histogram(self) -> np.ndarray:
        """The same with levels that do not depend on r, as they otherwise do with ties."""
        if not self.scores.tied:
            return self.histogram
        counts = blocks.histogram(replace(self.scores, fixed_dof=True), self.workers)
        return self._checked(counts)

    @cached_property
    def groups(self) -> VarianceGroups:
        """The sufficient statistics of the paper's model."""
        moments = blocks.moments(replace(self.scores, fixed_dof=True), self.workers)
        used = (moments[0] > 0) & (self.scores.levels > 0)
        pairs, total, squares = moments[:, used]
        measured = self.scores.measure_variables
        condition = "are not perfectly correlated" if measured else "vary beyond Poisson noise"
        _require_pairs(pairs.sum(), f" and {condition}")
        spread = np.maximum(squares - total**2 / pairs, 0)
        return VarianceGroups(pairs, total / pairs, spread, 1 / self.scores.levels[used])

    @cached_property
    def sharing(self) -> Sharing:
        """The errors common to all pairs."""
        sharing = Sharing.of(self.scores)
        synthetic = isinstance(self.table, SummaryTable)
        return replace(sharing, tail_inflation=1.0) if synthetic else sharing

    @cached_property
    def components(self) -> Components:
        """The components of the mixture parent."""
        return Components.for_samples(self.scores.levels[-1] + 3)

    def _checked(self, histogram: np.ndarray) -> np.ndarray:
        """Counts that are all noise are a finding, not a fault of the table."""
        if self.scores.measure_variables and (self.table.pairs.whole or not histogram[1:].any()):
            _require_pairs(histogram[1:].sum())
        return histogram


def scored_tables(table: Table, measure: str, given: Any) -> dict[str, tuple[Table, Scores]]:
    """The networks of a fit, its own first: each one's table, and the scores of that."""
    if len(table.variables) > MAX_VARIABLES:
        raise ValueError(f"The limit is {MAX_VARIABLES:,} variables, not {len(table.variables):,}.")
    if isinstance(table, CountTable):
        return {"marginal": (table, CountScores.of_counts(table))}
    refuse_tied_series(table)
    if not table.coding.vouches_for_samples:
        refuse_dependent_gaps(table)
    found = {}
    if given is not None:
        adjusted = table_given(table, given)
        table = table.columns(table.variables.isin(adjusted.variables))
        found["partial"] = adjusted, scores_of_table(adjusted)
    elif measure == "partial":
        found["partial"] = table, scores_of_table(table, measure)
    return found | {"marginal": (table, scores_of_table(table))}


def _require_pairs(count: float, condition: str = "") -> None:
    if count < 3:
        raise ValueError(
            f"The hierarchy needs 3 pairs of variables that share at least 4 samples{condition}; "
            f"the table has {count:.0f}."
        )

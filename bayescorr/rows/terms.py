"""The terms of a row model. Each is one way in which a table differs from plain normal rows.

A term lists the operations that allow for it, and any other is refused. So a new term, or a new
operation, gives errors and not wrong numbers until someone has made it right.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from bayescorr.data.counts.table import CountTable
from bayescorr.data.covariates import coefficients, standardized
from bayescorr.data.levels import LevelTable
from bayescorr.data.quantiles import Margin, given_causes
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.rows.operations import NEEDS, Operation

CORRELATE, ESTIMATE = Operation.CORRELATE, Operation.ESTIMATE
SCORE_SAMPLES, SUBSAMPLE = Operation.SCORE_SAMPLES, Operation.SUBSAMPLE
PAIR_SAMPLES, ENCODE, PREDICT = Operation.PAIR_SAMPLES, Operation.ENCODE, Operation.PREDICT
SCALE, LOG_LIKELIHOOD = Operation.SCALE, Operation.LOG_LIKELIHOOD
SIMULATE, FORECAST = Operation.SIMULATE, Operation.FORECAST
# The operations that allow for independent rows of any margins, with covariates and missing cells.
OF_INDEPENDENT_ROWS = frozenset(
    {CORRELATE, ESTIMATE, SCORE_SAMPLES, SUBSAMPLE, PAIR_SAMPLES, ENCODE}
    | {PREDICT, SCALE, LOG_LIKELIHOOD, SIMULATE, FORECAST}
)


class Simulation(NamedTuple):
    """What a simulated table is made from, beside its normal rows."""

    like: np.ndarray  # the real rows whose covariates, causes and missing cells it gets
    correlation: np.ndarray
    coefficients: np.ndarray | None  # term x variable, for normal margins
    sd: np.ndarray | None


class Term:
    """One property of a table, and the operations that are right for a table that has it."""

    name: str  # completes "a fit of ..."
    operations: frozenset[Operation] = frozenset()
    way_on: str

    def __init__(self, table: Table) -> None:
        self.table = table

    def forwards(self, values: np.ndarray, simulation: Simulation) -> np.ndarray:
        """Simulated rows, as this term changes them."""
        raise NotImplementedError(f"Rows with {self.name} cannot be simulated.")

    @classmethod
    def refusal(cls, analysis: str) -> str | None:
        """Why the analysis cannot be done with this term, if it cannot."""
        for operation in NEEDS[analysis]:
            if operation not in cls.operations:
                return f"needs {operation.value}, which a fit of {cls.name} does not allow"
        return None


class Causes(Term):
    name, operations = "binary causes", OF_INDEPENDENT_ROWS

    def forwards(self, values: np.ndarray, simulation: Simulation) -> np.ndarray:
        is_cause = self.table.is_cause
        causes = standardized(self.table.values[:, is_cause], self.table.design)
        return given_causes(values, simulation.correlation, is_cause, causes[simulation.like])


class Means(Term):
    """The intercept and the covariates, and the scales of normal margins."""

    name, operations = "covariates", OF_INDEPENDENT_ROWS

    def forwards(self, values: np.ndarray, simulation: Simulation) -> np.ndarray:
        design = self.table.design[simulation.like]
        if self.table.marginals == "copula":
            return values + design @ self._latent_coefficients
        if simulation.coefficients is None or simulation.sd is None:
            return values
        return design @ simulation.coefficients + simulation.sd * values

    @cached_property
    def _latent_coefficients(self) -> np.ndarray:
        """Ranks have no scale, so these are in units of the residual sds."""
        scores = self.table.normal_values()
        slopes = coefficients(scores, self.table.design)
        return slopes / np.nanstd(scores - self.table.design @ slopes, axis=0)


class MissingCells(Term):
    name, operations = "missing cells", OF_INDEPENDENT_ROWS

    def forwards(self, values: np.ndarray, simulation: Simulation) -> np.ndarray:
        return np.where(np.isnan(self.table.values[simulation.like]), np.nan, values)


class Ranks(Term):
    """The copula, which has no margins of its own and so takes those that were observed."""

    name, operations = "ranks", OF_INDEPENDENT_ROWS

    def forwards(self, values: np.ndarray, simulation: Simulation) -> np.ndarray:
        observed = self.table.values[simulation.like]
        for column in np.flatnonzero(~self.table.is_cause):
            seen = ~np.isnan(values[:, column])
            quantiles = (stats.rankdata(values[seen, column]) - 0.5) / max(seen.sum(), 1)
            observed[seen, column] = self._margins[column].value(special.ndtri(quantiles))
        return observed

    @cached_property
    def _margins(self) -> list[Margin]:
        return [Margin.of(column) for column in self.table.values.T]


class WithinSubjects(Term):
    name = "rows within subjects or series"
    operations = frozenset(
        {CORRELATE, ESTIMATE, SCORE_SAMPLES, SUBSAMPLE, SCALE, LOG_LIKELIHOOD, SIMULATE}
    )
    way_on = (
        "Fit a second study with its own groups= and time=, and pass that fit. For the rest, fit "
        "one row of each subject."
    )


class BetweenSubjects(WithinSubjects):
    """The subjects' means also hold the noise of their visits, which has a network of its own."""

    name = "a network between subjects"
    operations = frozenset({CORRELATE, ESTIMATE, SCORE_SAMPLES, SCALE, LOG_LIKELIHOOD, SIMULATE})


class Matrix(Term):
    name = "a matrix with n="
    operations = frozenset({CORRELATE, ESTIMATE, ENCODE, SCALE, FORECAST})
    way_on = "Fit the samples themselves."


class Weights(Term):
    name = "weighted samples"
    operations = frozenset({CORRELATE, ESTIMATE, SCALE, FORECAST})
    way_on = (
        "Fit a second study with its own weights=, and pass that fit. For the rest, leave out "
        "weights= and put what they depend on in covariates=."
    )


class WeightedRanks(Weights):
    name = "weighted ranks"
    operations = frozenset({CORRELATE, ESTIMATE, FORECAST})
    way_on = f'{Weights.way_on} With marginals="normal" the scales are kept.'


class OwnModel(Term):
    """A trace holds only the sums of squares of its normal rows."""

    name = "a model of your own"
    operations = frozenset({CORRELATE, ESTIMATE, ENCODE, SCALE})
    way_on = "Use PyMC's own functions on the model, or fit its table with fit_selection."


class NoNormalRows(OwnModel):
    name = "a model of your own without normal rows"
    operations = frozenset()


class RawCounts(Term):
    name = 'raw counts (marginals="counts")'
    operations = frozenset({CORRELATE, SCORE_SAMPLES})
    way_on = "Use --counts on the command line, or fit normalize_counts(data)."


class TwoTables(Term):
    name = "two tables with against="
    operations = frozenset({CORRELATE, ESTIMATE, SCORE_SAMPLES, SUBSAMPLE, PAIR_SAMPLES, FORECAST})
    way_on = (
        "Fit a second study with its own against=, and pass that fit. For the rest, join the two "
        "tables into one."
    )


class RemovedFactors(Term):
    """The hierarchy correlates what is left of the columns without the hidden factors."""

    name = "what hidden factors leave"
    operations = frozenset({CORRELATE, ESTIMATE, SCORE_SAMPLES, PAIR_SAMPLES, ENCODE, FORECAST})
    way_on = "Leave out factors= for the network of the measured variables."


class ResidualNetwork(Term):
    """Selection's network beyond its hidden factors. The rows still hold those."""

    name = "the residual network"
    operations = frozenset({CORRELATE, SCORE_SAMPLES})
    way_on = "Leave out var_name= for the network of the measured variables."


def terms_of(table: Table) -> list[Term]:
    """A table's terms, in the order in which they act on normal rows."""
    kinds = _kinds_of_rows(table)
    if not table.pairs.whole:
        kinds.append(TwoTables)
    if table.causes and table.marginals == "copula":
        kinds.append(Causes)
    kinds.append(Means)
    if not table.complete:
        kinds.append(MissingCells)
    if table.marginals == "copula":
        kinds.append(Ranks)
    return [kind(table) for kind in kinds]


def _kinds_of_rows(table: Table) -> list[type[Term]]:
    if isinstance(table, CountTable):
        return [RawCounts]
    if isinstance(table, LevelTable):
        return [BetweenSubjects if table.level == "between" else WithinSubjects]
    if isinstance(table, SummaryTable):
        if table.respondents:
            return [WeightedRanks if table.ranked else Weights]
        if not len(table.samples):
            return [NoNormalRows]
        return [OwnModel if table.spare_rows else Matrix]
    if type(table) is Table:
        return []
    raise NotImplementedError(f"{type(table).__name__} has no term in the row model.")


def refused_analyses(term: type[Term], analyses: Iterable[str] = NEEDS) -> list[str]:
    """The analyses that a fit with this term refuses."""
    return [analysis for analysis in analyses if term.refusal(analysis)]

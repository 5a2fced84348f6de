"""The row model of one network: all that an analysis may ask of the data."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescorr.data.covariates import standardized
from bayescorr.data.design import MIN_SAMPLES
from bayescorr.data.guards.missingness import refuse_dependent_gaps
from bayescorr.data.labels import as_labels, positions
from bayescorr.data.levels import LevelTable
from bayescorr.data.margins import tied_columns
from bayescorr.data.other_rows import second_study
from bayescorr.data.table import Table
from bayescorr.messages import listing
from bayescorr.pairwise.columns import CorrelationColumns, eigengene, unit_columns
from bayescorr.pairwise.levels import scores_of_table
from bayescorr.pairwise.scores import Scores
from bayescorr.rows import normal_rows, prediction, scales, traits
from bayescorr.rows.estimates import PairwiseEstimates
from bayescorr.rows.terms import Simulation, Term, terms_of


@dataclass(frozen=True)
class RowModel:
    """How the observed cells arise from the normal rows of one network.

    Every method first requires that all terms allow for it.

    Attributes
    ----------
    table : Table
        For the layers below the analyses alone.
    network_terms : tuple
        The kinds of term that belong to the network, and not to the table.
    own_scores : callable, optional
        Gives the scores that the model took as its data, if it took any.
    other_level : callable, optional
        Gives the correlations of named variables at the level that the network is not about.
    """

    table: Table
    network_terms: tuple[type[Term], ...] = ()
    own_scores: Callable[[], Scores] | None = None
    other_level: Callable[[pd.Index], np.ndarray] | None = None

    @cached_property
    def terms(self) -> list[Term]:
        """In the order in which they act on normal rows."""
        return [kind(self.table) for kind in self.network_terms] + terms_of(self.table)

    def supports(self, analysis: str) -> bool:
        """Whether every term allows for this analysis."""
        return not any(term.refusal(analysis) for term in self.terms)

    def require(self, analysis: str) -> None:
        """Refuse an analysis that any term does not allow for, and say how to go on."""
        for term in self.terms:
            reason = term.refusal(analysis)
            if reason:
                raise ValueError(f"{analysis} {reason}. {term.way_on}")

    @property
    def samples(self) -> pd.Index:
        """The labels of the table's rows."""
        return self.table.samples

    @property
    def sample_count(self) -> int:
        """The number of real samples."""
        return self.table.respondents or self.table.sample_count

    @property
    def level(self) -> str | None:
        """``"within"`` or ``"between"`` the subjects, or None for independent rows."""
        return self.table.level if isinstance(self.table, LevelTable) else None

    @property
    def has_lags(self) -> bool:
        """Whether the rows follow their own past."""
        return isinstance(self.table, LevelTable) and self.table.layout.lags > 0

    @property
    def level_title(self) -> str:
        """The level as a heading, or nothing for independent rows."""
        if self.level == "within" and self.has_lags:
            return "Contemporaneous"
        return f"{self.level.title()} subjects" if self.level else ""

    @property
    def covariates(self) -> set[str]:
        """The user's covariates. A few subjects enter a design too, but are not among these."""
        named = set(self.table.coding.covariates)
        return named | (set(self.table.covariates) - {"group"})

    @property
    def left_out(self) -> dict[str, tuple[str, ...]]:
        """The ``"variables"`` and the ``"samples"`` that the checks dropped."""
        return {"variables": self.table.left_out, "samples": self.table.left_out_samples}

    def described(self) -> str:
        """The table in words, without what was left out."""
        return str(replace(self.table, left_out=(), left_out_samples=()))

    def among(self, names: pd.Index) -> Self:
        """The row model of some of the variables."""
        columns = positions(names, self.table.variables)
        table = self.table.columns(columns)
        return replace(self, table=table, own_scores=lambda: self._scores.subset(columns))

    def with_causes_of(self, other: "RowModel") -> Self:
        """Each fit finds its own binary causes, but a comparison must read a column in one way."""
        causes = other.table.causes
        if (self.table.is_cause == self.table.variables.isin(causes)).all():
            return self
        if self.table.respondents:
            raise ValueError(
                f"Give all groups' weighted fits the same causes, such as causes={list(causes)}."
            )
        return replace(self, table=replace(self.table, causes=causes), own_scores=None)

    def require_other_samples(self, other: "RowModel") -> None:
        """Labels can repeat by chance, and so can rows of a few ordinal items, but hardly both."""
        names = self.table.variables.intersection(other.table.variables)
        shared = self.samples.intersection(other.samples, sort=False)
        first, second = (
            x.values[np.ix_(x.samples.get_indexer(shared), x.variables.get_indexer(names))]
            for x in (self.table, other.table)
        )
        same = np.isclose(first, second, rtol=1e-9, atol=0, equal_nan=True).all(axis=1)
        if same.sum() > len(shared) / 2:
            raise ValueError(
                f"The studies must be independent, but share the samples {listing(shared[same])}. "
                "Leave those out of one of them."
            )

    def correlation_columns(self) -> CorrelationColumns:
        """Columns whose products are the sample correlations of the network's own level."""
        self.require("modules")
        return self._scores.correlation_columns()

    def pairwise_estimates(self, scores: Scores) -> PairwiseEstimates:
        """The hierarchy's estimates, from its scores of these rows."""
        self.require("differences")
        table, subject = self.table, np.arange(scores.columns.shape[1])
        if isinstance(table, LevelTable) and table.level == "within":
            scored = table.samples.isin(table.level_rows.samples)
            subject = pd.factorize(table.layout.subject[scored])[0]
        return PairwiseEstimates(scores, subject, table.marginals)

    def normal_rows(
        self, correlation: np.ndarray, rng: np.random.Generator
    ) -> normal_rows.NormalRows:
        """Exchangeable normal rows behind the cells, given the network's correlations."""
        self.require("differences")
        table = self.table
        if not isinstance(table, LevelTable):
            return normal_rows.independent_rows(table, correlation, rng)
        correlations = {table.level: correlation}
        if self.other_level:
            other = "within" if table.level == "between" else "between"
            correlations[other] = self.other_level(table.variables)
        return normal_rows.rows_of_a_level(table, correlations, rng)

    def simulate(
        self,
        correlation: np.ndarray,
        rng: np.random.Generator,
        coefficients: np.ndarray | None = None,
        sd: np.ndarray | None = None,
    ) -> np.ndarray:
        """A replicate of :meth:`replicated_table`. Normal margins need their regressions."""
        self.require("A replicated table")
        if self.level:
            blurred = self._scores.row_correlation(correlation)
            return self._level_rows.simulate(blurred, rng)
        every_row = np.arange(len(self.samples))
        return self._forwards(Simulation(every_row, correlation, coefficients, sd), rng)

    def replicated_table(self) -> Table:
        """The table itself, or the standardised rows of a level."""
        self.require("A replicated table")
        return self._level_rows.table if self.level else self.table

    def equivalent_size(self, n: int) -> int:
        """What a new study of n samples is worth, if it has the design effect of these weights."""
        self.require("plan")
        least = MIN_SAMPLES + len(self.table.terms)
        if n < least:
            raise ValueError(f"n must be at least {least}, not {n}.")
        if not self.table.respondents:
            return n
        return max(n * len(self.samples) // self.table.respondents, MIN_SAMPLES + 1)

    @cached_property
    def hides_cells(self) -> bool:
        """Whether ties or missing cells hide part of the normal rows."""
        return not self.table.complete or self._has_ties

    def new_study(self, correlation: np.ndarray, n: int, rng: np.random.Generator) -> Table:
        """A simulated table with these ties and missing cells. Covariates only cost their rows."""
        self.require("plan")
        n -= len(self.table.terms) - 1
        like = rng.integers(len(self.samples), size=n)
        plain = self._without_covariates
        values = plain._forwards(Simulation(like, correlation, None, None), rng)
        constant = ~(np.fmax.reduce(values) > np.fmin.reduce(values))
        values[:, constant] = rng.standard_normal((n, constant.sum()))
        return replace(plain.table.rows(like), values=values, samples=as_labels(range(n)))

    def second_table(self, data: Any, covariates: Any, more_variables: list[str]) -> Table:
        """Another study's table, through this one's codes, categories and covariates."""
        self.require("A second table")
        names = self.table.variables.append(pd.Index(more_variables, str))
        return second_study(replace(self.table, variables=names), data, covariates)

    def eigengenes(self, members: Mapping[Hashable, np.ndarray]) -> pd.DataFrame:
        """The first principal component of each set of columns, with a variance of 1."""
        self.require("eigengenes")
        components = {
            label: eigengene(unit_columns(self._scores.subset(columns).values()))
            for label, columns in members.items()
        }
        samples = self.table.level_rows.samples
        return pd.DataFrame(components, samples, dtype=float) * np.sqrt(len(samples) - 1)

    def factor_scores(self, loadings: np.ndarray) -> pd.DataFrame:
        """Thomson's regression estimates, from the cells that each sample has."""
        self.require("eigengenes")
        samples = self.table.level_rows.samples
        if not len(loadings):
            return pd.DataFrame(index=samples, dtype=float)
        values = scores_of_table(self.table).values()
        weights = loadings / np.maximum(1 - (loadings**2).sum(axis=0), 0.01)
        patterns, pattern = np.unique(~np.isnan(values), axis=0, return_inverse=True)
        precisions = [np.eye(len(weights)) + (weights * seen) @ loadings.T for seen in patterns]
        pulls = np.nan_to_num(values / np.nanstd(values, axis=0)) @ weights.T
        scores = np.einsum("sab,sb->sa", np.linalg.inv(precisions)[pattern], pulls)
        return pd.DataFrame(scores, samples)

    def trait_correlations(
        self,
        scores: pd.DataFrame,
        members: Mapping[Hashable, np.ndarray] | None,
        given: Any,
        missing: Any,
    ) -> traits.TraitCorrelations:
        """How scores of the samples, each made of some ``members``, correlate with traits."""
        self.require("module_traits")
        return traits.trait_correlations(self.table, scores, members, given, missing)

    def values_to_subsample(self) -> np.ndarray:
        """Rows of which any subset estimates the correlations, pair by pair."""
        self.require("bagged_ranks")
        if not self.table.coding.vouches_for_samples:
            refuse_dependent_gaps(self.table, "neighbors(fit, name) of fit_selection")
        return scores_of_table(self.table).values()

    def covariance(
        self,
        correlation: np.ndarray,
        columns: np.ndarray,
        whole: Callable[[], np.ndarray] | None,
    ) -> np.ndarray:
        """The correlations of these columns, turned in place into covariances on their own scales.

        ``whole`` gives the correlations of all variables, if the model allows for missing cells.
        """
        self.require("covariance_matrix")
        return scales.covariance(self.table, correlation, columns, whole)

    def predict(
        self, correlations: np.ndarray, rows: Any, covariates: Any, ci_prob: float
    ) -> list[pd.DataFrame]:
        """The rows with their missing cells filled, and the two ends of those cells' intervals."""
        self.require("predict")
        return prediction.filled_rows(self.table, correlations, rows, covariates, ci_prob)

    @cached_property
    def _scores(self) -> Scores:
        return self.own_scores() if self.own_scores else scores_of_table(self.table)

    @cached_property
    def _has_ties(self) -> bool:
        return self.table.marginals == "copula" and bool(tied_columns(self.table.values).any())

    @cached_property
    def _level_rows(self) -> "RowModel":
        rows = self.table.level_rows
        return RowModel(replace(rows, values=standardized(rows.values, rows.design)))

    @cached_property
    def _without_covariates(self) -> "RowModel":
        """Ranks without ties say nearly as much as normal values, which are quicker to fit."""
        table = self.table
        margins = "copula" if self._has_ties else "normal"
        intercept = table.design[:, :1], table.terms[:1]
        plain = Table(table.values, table.samples, table.variables, *intercept, margins)
        return RowModel(replace(plain, causes=table.causes if self._has_ties else ()))

    def _forwards(self, simulation: Simulation, rng: np.random.Generator) -> np.ndarray:
        root = np.linalg.cholesky(simulation.correlation)
        values = rng.standard_normal((len(simulation.like), len(root))) @ root.T
        for term in self.terms:
            values = term.forwards(values, simulation)
        return values


def correlations_with(values: np.ndarray, column: int, others: np.ndarray) -> np.ndarray:
    """Those of one column of :meth:`RowModel.values_to_subsample` with others."""
    return Scores.from_values(values, 0).pairs(np.full_like(others, column), others)[0]

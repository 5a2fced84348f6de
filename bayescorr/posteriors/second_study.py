"""A fit beside a second study, which is another fit or a table that is read as its own was."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescorr.data.labels import positions
from bayescorr.data.pair_sets import Pairs
from bayescorr.messages import listing
from bayescorr.models.hierarchy import HierarchyPrior
from bayescorr.pairwise.columns import CorrelationColumns
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.scores import Scores
from bayescorr.pairwise.sharing import Sharing, effective_samples
from bayescorr.posteriors.base import HasGraph, Posterior
from bayescorr.posteriors.studies import common_variables, pairwise_estimates, require_a_pair
from bayescorr.rows.estimates import (
    Estimates,
    ResidualEstimates,
    ends_among,
    residual_weights,
    residual_z,
)
from bayescorr.rows.model import RowModel

RESAMPLES, RESAMPLED_EDGES = 100, 2000
# Each draw of a forecast costs a few products of whole matrices, for which this is the budget.
FEWEST_DRAWS, MOST_DRAWS, FORECAST_WORK = 20, 200, 2e10


class SecondStudy:
    """Pairs are positions among ``names``, the variables that both studies have."""

    def __init__(
        self,
        first: Posterior,
        other: Any,
        covariates: Any,
        analysis: str,
        rng: np.random.Generator,
    ) -> None:
        self.first, self.rng = first, rng
        self.scores: Scores | None = None  # the hierarchy's, of the second study's variables
        if isinstance(other, Posterior):
            if covariates is not None:
                raise ValueError("covariates= is for a second table. A second fit holds its own.")
            self.names, self.rows = common_variables([first, other], analysis), other.rows
            if not isinstance(first, HasGraph):
                self.scores = other.observed.scores
        else:
            first.rows.require(analysis)
            self._read_table(other, covariates)
            self.names = first.variables.intersection(self.rows.table.variables, sort=False)
            require_a_pair(first, self.names)
            first.rows.require_other_samples(self.rows)
        self.columns = positions(self.names, first.variables)

    def correlation_columns(self) -> list[CorrelationColumns]:
        """Those of the first study and of the second."""
        return [x.among(self.names).correlation_columns() for x in (self.first.rows, self.rows)]

    def estimates(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The second study's own z, and degrees of freedom that allow for its heavy tails."""
        z, dof = self._estimates.pairs(*pairs)
        tail_inflation = Sharing.of(self._estimates.scores).tail_inflation
        return z, np.where(dof > 0, effective_samples(dof, tail_inflation) - 3, 0)

    def forecast(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and sd of the z that an endless second study would show.

        Selection's estimate uses the first study's regressions, whose errors change it a little.
        So it is worked out for each draw of the true matrix.
        """
        first, (source, target) = self.first, pairs
        if not isinstance(first, HasGraph):
            found = first.estimates(self.columns[source], self.columns[target], 0.95)
            mean, low, high = (fisher_z(found[first.strength + x]) for x in ("", "_low", "_high"))
            return mean, (high - low) / (2 * special.ndtri(0.975))
        weights, partial = residual_weights(self._matrix)
        count = int(np.clip(FORECAST_WORK / len(first.variables) ** 3, FEWEST_DRAWS, MOST_DRAWS))
        draws = []
        for truth in first.correlation_draws(count):
            covariance = weights.T @ truth[np.ix_(self.columns, self.columns)] @ weights
            variances = np.diag(covariance)
            draws.append(
                residual_z(covariance[pairs], variances[source], variances[target], partial[pairs])
            )
        return np.mean(draws, axis=0), np.std(draws, axis=0)

    def shared_error(self, pairs: Pairs, signs: np.ndarray) -> float:
        """The standard error of the difference between the two studies in the edges' mean z.

        Edges share samples, and so hold or fail together. Studies of the second's size, drawn from
        the first, show by how much; and the first has such luck too.
        """
        if not len(signs):
            return 0.0
        chosen = self.rng.choice(len(signs), min(len(signs), RESAMPLED_EDGES), replace=False)
        columns, ends = ends_among(pairs[0][chosen], pairs[1][chosen])
        own = self._first_estimates.among(columns).scores
        values, size = own.values(), self._estimates.scores.columns.shape[1]
        means = []
        for _ in range(RESAMPLES):
            resample = values[self.rng.integers(len(values), size=size)]
            r = Scores.from_values(resample, 0, sign=own.sign).pairs(*ends)[0]
            means.append(np.mean(signs[chosen] * fisher_z(r)))
        # Those rows are taken as they are. To undo ties and noise magnifies their errors.
        dof = self._estimates.pairs(pairs[0][chosen], pairs[1][chosen])[1]
        magnified = max((size - 3) / max(np.median(dof), 1), 1)
        return float(np.std(means) * np.sqrt(magnified * (1 + size / len(values))))

    def _read_table(self, data: Any, covariates: Any) -> None:
        first = self.first
        given = first.settings.get("given") or []
        table = first.rows.second_table(data, covariates, given)
        if isinstance(first, HasGraph):
            self.rows = RowModel(table)
            return
        prior = replace(HierarchyPrior.of(first.settings), measure="marginal", given=None)
        if first.strength == "partial":
            absent = pd.Index(given or first.variables).difference(table.variables)
            if len(absent):
                raise ValueError(
                    f"The partial correlations hold {listing(absent)} fixed, which the second "
                    "study lacks. Fit the first study again on the variables that both have."
                )
            prior = replace(prior, measure="partial", given=given or None)
        summaries = prior.summaries(table)
        marginal = summaries[-1]
        self.scores = summaries[0].scores
        self.rows = RowModel(marginal.table, first.rows.network_terms, lambda: marginal.scores)

    @cached_property
    def _matrix(self) -> np.ndarray:
        return self.first.correlation(self.columns)

    @cached_property
    def _estimates(self) -> Estimates:
        if self.scores is None:
            return self._residual_estimates(self.rows.with_causes_of(self.first.rows))
        columns = positions(self.names, self.rows.table.variables)
        return self.rows.pairwise_estimates(self.scores.subset(columns))

    @cached_property
    def _first_estimates(self) -> Estimates:
        if self.scores is None:
            return self._residual_estimates(self.first.rows)
        return pairwise_estimates(self.first, self.names)

    def _residual_estimates(self, rows: RowModel) -> ResidualEstimates:
        normal_rows = rows.among(self.names).normal_rows(self._matrix, self.rng)
        return ResidualEstimates.of(normal_rows, self._matrix)

"""The hierarchy's scores for a table of subjects or series."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayescorr.data.layout import Layout
from bayescorr.data.levels import LevelTable, within_sd
from bayescorr.data.table import Table
from bayescorr.messages import listing
from bayescorr.pairwise.columns import CorrelationColumns
from bayescorr.pairwise.kernels import level_pairs as kernels
from bayescorr.pairwise.kernels.latent_pairs import LEAST_DOF, SERIES, WEIGHT
from bayescorr.pairwise.scores import Product, Scores, dual_scores, ladder
from bayescorr.pairwise.ties import rank_residuals

# The means stand for the subjects themselves where under this share of their variance is noise.
NEGLIGIBLE_NOISE = 0.05
# Ties in the past leave errors in its prediction. They may be this share of an innovation.
MOST_CARRIED_NOISE = 0.15
INSTEAD = "fit_selection models this design exactly, and gives correlations too."


class Parts(NamedTuple):
    """All that the moments of any pair need. Arrays are variable x row."""

    adjusted: np.ndarray  # the standardised columns less the covariates
    unpredicted: np.ndarray  # the same less what the past predicts
    series: np.ndarray  # each column's Hermite coefficients; (1, 0, 0, ...) without ties
    subject: np.ndarray
    spent: np.ndarray  # the degrees of freedom of covariates and lags, within and between
    between: bool


@dataclass(frozen=True, kw_only=True)
class LevelScores(Scores):
    """The columns are the level's rows. Noise and ties make their correlations differ from its."""

    parts: Parts

    kind, rows_correlate = "levels", False

    @property
    def tied(self) -> bool:
        """As with ties, a pair's dof depends on its r."""
        return True

    def subset(self, chosen: np.ndarray) -> Self:
        names = "adjusted", "unpredicted", "series"
        parts = self.parts._replace(**{x: getattr(self.parts, x)[chosen] for x in names})
        return replace(super().subset(chosen), parts=parts)

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | self.parts._asdict() | {"between": int(self.parts.between)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any], table: Table) -> Self:
        parts = Parts(*(arrays[x] for x in Parts._fields))._replace(between=bool(arrays["between"]))
        return cls.around(Scores.from_arrays(arrays, table), parts)

    @classmethod
    def around(cls, rows: Scores, parts: Parts) -> Self:
        """From the scores of the level's rows."""
        return cls(**{x.name: getattr(rows, x.name) for x in fields(rows)}, parts=parts)

    @cached_property
    def noise_shares(self) -> np.ndarray:
        """The share of each column's variance that belongs to the other level."""
        if not self.parts.between:
            return np.zeros(self.size)
        counts = np.add.reduceat(1.0 * ~np.isnan(self.parts.adjusted.T), self._layout.starts)
        noise = within_sd(self.parts.adjusted.T, self._layout) ** 2 * np.nanmean(
            1 / np.where(counts, counts, np.nan), axis=0
        )
        return np.minimum(noise / np.nanvar(self._layout.means(self.parts.adjusted.T), axis=0), 1)

    def as_rows(self) -> Scores:
        noisy = self.noise_shares > NEGLIGIBLE_NOISE
        if noisy.any() or (self.parts.series[:, 0] < 1).any():
            raise ValueError(
                "The hierarchy corrects each pair alone for ties and for the noise in the groups' "
                f"means, so it has no factors or full-order partial correlations here. {INSTEAD}"
            )
        return replace(Scores.from_values(self.values(), self.lost), wanted=self.wanted)

    def correlation_columns(self) -> CorrelationColumns:
        columns = super().correlation_columns()
        if not self.parts.between:
            return columns
        noise = self._noise
        if noise.shape[1] > self.size:
            noise = np.linalg.qr(noise.T, mode="r").T
        # The noise in the means, and its estimate from the visits, are two chi-squares.
        sizes = self._layout.sizes
        error = np.sqrt(2 / len(sizes) + 2 / max((sizes - 1).sum(), 1))
        return replace(columns, noise=noise.astype(np.float32), noise_error=float(error))

    def row_correlation(self, matrix: np.ndarray) -> np.ndarray:
        signal = np.sqrt(1 - np.minimum(self.noise_shares, 0.99))
        blurred = matrix * np.outer(signal, signal) + self._noise @ self._noise.T
        np.fill_diagonal(blurred, 1)
        return blurred

    def rows_to_shuffle(self, whole_subjects: bool) -> np.ndarray:
        """Both parts side by side. Rows that leave their subjects must leave its mean behind."""
        unpredicted = self.parts.unpredicted if whole_subjects else self.deviations()
        return np.vstack([self.parts.adjusted, unpredicted]).T

    def with_rows(self, rows: np.ndarray, subject: np.ndarray) -> Self:
        """The scores of other such rows."""
        adjusted, unpredicted = np.split(np.array(rows.T, order="C"), 2)
        parts = self.parts._replace(adjusted=adjusted, unpredicted=unpredicted, subject=subject)
        return replace(self, parts=parts)

    @cached_property
    def _noise(self) -> np.ndarray:
        """Columns whose products are the other level's part in those of the level's rows."""
        lengths = np.linalg.norm(self._deviations, axis=1).clip(1e-150)
        return self._deviations * (np.sqrt(self.noise_shares) / lengths)[:, None]

    def _correlate(self, product: Product, rows: Any, others: Any) -> tuple[np.ndarray, Any]:
        parts, at = self.parts, np.arange(self.size)
        ends = np.broadcast_arrays(at[rows], at[others])
        source, target = (end.flatten() for end in ends)
        if self._complete:
            moments, sizes = np.empty((len(source), kernels.TOTAL + 1)), self._layout.sizes
            for first, x in ((kernels.V_AA, self._deviations), (kernels.M_AA, self._means)):
                squares = np.vecdot(x, x)
                moments[:, first], moments[:, first + 1] = squares[source], squares[target]
                moments[:, first + 2] = product(x, x).ravel()
            counts = (sizes - 1).sum(), len(sizes), np.mean(1 / sizes), np.mean(1 / sizes**2)
            moments[:, kernels.WITHIN_DOF : kernels.TOTAL] = counts
        else:
            moments = kernels.shared_moments(parts.unpredicted, self._stops, source, target)
        if not parts.between:
            moments[:, kernels.TOTAL] = self._total._correlate(product, rows, others)[0].ravel()
        facts = parts.spent, parts.between, parts.series
        r, dof = kernels.level_pairs(moments, *facts, source, target, self.fixed_dof)
        return r.reshape(ends[0].shape), dof.reshape(ends[0].shape)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.parts.subject, self.parts.subject)

    @cached_property
    def _stops(self) -> np.ndarray:
        return np.cumsum(self._layout.sizes)

    @cached_property
    def _complete(self) -> bool:
        return not np.isnan(self.parts.unpredicted).any()

    def deviations(self) -> np.ndarray:
        """What the past does not predict, less the subjects' means."""
        return self._layout.centred(self.parts.unpredicted.T).T

    @cached_property
    def _deviations(self) -> np.ndarray:
        return np.nan_to_num(self.deviations()).copy()

    @cached_property
    def _means(self) -> np.ndarray:
        means = self._layout.means(self.parts.unpredicted.T)
        return (means - means.mean(axis=0)).T.copy()

    @cached_property
    def _total(self) -> Scores:
        return Scores.from_values(self.parts.adjusted.T, 0)


def scores_of_table(table: Table, measure: str = "marginal") -> Scores:
    """:meth:`Scores.of` for any table of values."""
    if not isinstance(table, LevelTable):
        return Scores.of(table, measure)
    values, series = table.values, np.ones((len(table.variables), 1))
    if table.marginals == "copula":
        values, ties = rank_residuals(values, table.design, table.is_cause)
        means = np.vecdot(ties.profiles[:, SERIES:], ties.profiles[:, [WEIGHT]]).astype(float)
        means[0, 0] = 1
        series = means[ties.profile] if ties.profile.any() else series
    adjusted, between = table.adjusted(values), table.level == "between"
    rest, other_lags = (adjusted, 0) if between else table.unpredicted(adjusted)
    seen, rows = ~np.isnan(rest).all(axis=1), table.level_rows_of(adjusted).values
    within = table.within_design.shape[1] + (0 if between else table.layout.lags + other_lags)
    spent, layout = np.array([within, table.between_design.shape[1]]), table.layout.rows(seen)
    dof = len(layout.starts) - spent[1] if between else (layout.sizes - 1).sum() - spent[0]
    scores = replace(Scores.from_values(rows, len(rows) - 1 - int(dof)), wanted=table.pairs)
    if between or series.shape[1] > 1 or np.isnan(rest[seen]).any():
        parts = Parts(
            adjusted[seen].T.copy(), rest[seen].T.copy(), series, layout.subject, spent, between
        )
        levels = np.append(0.0, ladder(LEAST_DOF, max(dof - 2, 1), 0.12))
        scores = LevelScores.around(replace(scores, levels=levels), parts)
    if measure == "marginal":
        return scores
    return dual_scores(scores.as_rows().values(), scores.lost, table)


def refuse_tied_series(table: Table) -> None:
    """Coarse items hide much of the past, which then passes for noise in the innovations."""
    if not (isinstance(table, LevelTable) and table.layout.lags and table.marginals == "copula"):
        return
    scores = scores_of_table(table)
    if not isinstance(scores, LevelScores):
        return
    hidden = 1 - scores.parts.series[:, 0] ** 2
    whole, rest = (within_sd(x.T, scores._layout) ** 2 for x in scores.parts[:2])
    carried = hidden * (1 - rest / whole)
    coarse = carried > MOST_CARRIED_NOISE * np.maximum(rest - hidden, 0.05)
    if coarse.any():
        raise ValueError(
            f"{listing(table.variables[coarse])} have few levels and follow their own past, "
            f"so the hierarchy would understate their correlations. {INSTEAD}"
        )

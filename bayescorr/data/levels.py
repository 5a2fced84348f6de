"""A table of subjects or series, and its least-squares parts: between, within and over time.

The parts give the hierarchy its moments. Selection models the whole table, and takes from them
only its starting values, its units and its number of lags.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr
from scipy import stats

from bayescorr.data.covariates import (
    CHUNK_VALUES,
    PROBED_COLUMNS,
    coefficients,
    independent_columns,
    residuals,
    standardized,
)
from bayescorr.data.layout import Layout
from bayescorr.data.table import Table, stored_facts
from bayescorr.messages import counted

MAX_LAGS = 20
OCCASIONS_FOR_EACH_LAG = 5
# Lags are added until the autocorrelation that is left inflates the variance of r by under this.
HARMLESS_INFLATION = 0.05
CROSS_LAG_LEVEL, ROWS_FOR_EACH_CROSS_LAG = 0.01, 8
STRETCHES = 2


@dataclass(frozen=True, kw_only=True)
class LevelTable(Table):
    """``level`` is the network that is asked for: ``"between"`` or ``"within"`` the subjects."""

    layout: Layout
    level: str

    kind = "levels"

    def rows(self, chosen: np.ndarray) -> Self:
        return replace(super().rows(chosen), layout=self.layout.rows(chosen))

    @property
    def dof(self) -> int:
        return self.dof_of(self.level)

    def dof_of(self, level: str) -> int:
        """The degrees of freedom that the design leaves a level."""
        layout = self.layout
        if level == "between":
            return len(layout.starts) - self.between_design.shape[1]
        kept = layout.rows(layout.places >= layout.lags)
        return len(kept.subject) - len(kept.starts) - self.within_design.shape[1] - layout.lags

    @cached_property
    def within_design(self) -> np.ndarray:
        """The covariates that vary within subjects."""
        return self.design[:, independent_columns(self.layout.centred(self.design))]

    @cached_property
    def between_design(self) -> np.ndarray:
        """By subject, the combinations of the terms that do not, such as the intercept."""
        centred = self.layout.centred(self.design)
        spectrum, axes = np.linalg.eigh(centred.T @ centred)
        return (
            self.layout.means(self.design) @ axes[:, : len(spectrum) - self.within_design.shape[1]]
        )

    @cached_property
    def varies_within(self) -> np.ndarray:
        """Which variables change within any subject."""
        change = np.fmax.reduce(np.abs(self.layout.centred(self.values)), initial=0)
        return change > 1e-13 * np.fmax.reduce(np.abs(self.values), initial=0)

    def varying_columns(self) -> np.ndarray:
        return super().varying_columns() & (self.varies_within | (self.level == "between"))

    def adjusted(self, values: np.ndarray) -> np.ndarray:
        """Columns like the table's, less the covariates and with a mean square of one."""
        layout, values = self.layout, standardized(values, self.design[:, :1])
        rest = values - self.within_design @ _slopes(values, self.within_design[:, None], layout).T
        means = layout.means(rest)
        rest = rest + layout.repeated(residuals(means, self.between_design) - means)
        return rest / np.maximum(np.sqrt(np.nanmean(rest**2, axis=0)), 1e-300)

    def unpredicted(self, adjusted: np.ndarray) -> tuple[np.ndarray, int]:
        """What the past does not predict, and the number of other variables' lags that were used.

        Those count where the rows are so many that they cost little, or show that they predict.
        """
        layout, p = self.layout, len(self.variables)
        if not layout.lags:
            return adjusted, 0
        own = innovations(adjusted, layout)
        seen, rest = ~np.isnan(own).all(axis=1), layout.centred(own)
        last = layout.centred(np.where(seen[:, None], layout.lagged(adjusted, 1), np.nan))
        last, length = np.nan_to_num(last), _usable_length(layout)
        if seen.sum() - len(layout.starts) < ROWS_FOR_EACH_CROSS_LAG * p and (
            length < OCCASIONS_FOR_EACH_LAG or not _predicts(last[seen], np.nan_to_num(rest[seen]))
        ):
            return rest, 0
        if layout.lags > 1:
            return residuals(rest, last), p - 1
        rows = layout.centred(adjusted + 0 * own)
        slopes = coefficients(rows, last)
        return rows - last @ (slopes + (np.eye(p) + slopes) / max(length - 1, 1)), p - 1

    @cached_property
    def level_rows(self) -> Table:
        """The subjects' means, or the deviations from them that the past does not predict."""
        return self.level_rows_of(self.adjusted(self.normal_values()))

    def level_rows_of(self, adjusted: np.ndarray) -> Table:
        """:attr:`level_rows` for these columns."""
        layout = self.layout
        if self.level == "between":
            rows, labels, name = layout.means(adjusted), self.samples[layout.starts], "group means"
        else:
            rows = layout.centred(self.unpredicted(adjusted)[0])
            alone = layout.repeated(np.add.reduceat(1 * ~np.isnan(rows), layout.starts)) < 2
            alone = alone | np.isnan(rows)
            kept = ~alone.all(axis=1)
            rows, labels = np.where(alone, np.nan, rows)[kept], self.samples[kept]
            name = "innovations" if layout.lags else "deviations within groups"
        intercept, terms = np.ones((len(rows), 1)), self.terms[:1]
        return Table(
            rows, labels, self.variables, intercept, terms, "normal", (), name, pairs=self.pairs
        )

    @property
    def variance_shares(self) -> np.ndarray:
        adjusted = self.adjusted(self.normal_values())
        if self.level == "between":
            return np.maximum(1 - within_sd(adjusted, self.layout) ** 2, 1e-4)
        return within_sd(self.unpredicted(adjusted)[0], self.layout) ** 2

    def units(self, fewest: int) -> np.ndarray:
        """The subjects, or if those are too few for a network within them, stretches of rows."""
        count, n = len(self.layout.starts), len(self.samples)
        if count >= fewest or self.level == "between":
            return self.layout.repeated(np.arange(count))
        return np.arange(n) * min(STRETCHES * fewest, n) // n

    def independent_rows(self) -> Table:
        """Deviations from a mean mirror each other, so Helmert's contrasts take their place."""
        if self.level == "between":
            return self.level_rows
        rows = self.level_rows
        kept = self.layout.rows(self.samples.isin(rows.samples))
        before = (np.arange(len(kept.subject)) - kept.repeated(kept.starts))[:, None]
        filled = np.nan_to_num(rows.values)
        sums = np.cumsum(filled, axis=0) - filled  # Those of earlier subjects are zero.
        contrasts = (before * rows.values - sums) / np.sqrt(np.maximum(before * (before + 1), 1))
        return replace(rows, values=contrasts).rows(before[:, 0] > 0)

    def shared_samples(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        if self.level == "between":
            return self.level_rows.shared_samples(source, target)
        varies = self.varies_within
        return super().shared_samples(source, target) * varies[source] * varies[target]

    @property
    def ways_to_be_constant(self) -> str:
        if self.level == "within" and len(self.layout.starts) > 1:
            return f"{super().ways_to_be_constant}, or the same in all rows of a group"
        return super().ways_to_be_constant

    @property
    def arranged(self) -> str:
        layout, parts = self.layout, []
        if len(layout.starts) > 1:
            parts.append(f"{self.level} {len(layout.starts):,} groups")
        if layout.lags and not (parts and self.level == "between"):
            series = f"the innovations of series with {counted(layout.lags, 'lag')}"
            parts.append(series if layout.stride == 1 else f"{series} of {layout.stride} occasions")
        return ", ".join(parts)

    @classmethod
    def from_dataset(cls, stored: xr.Dataset) -> Self:
        subject, occasion = (stored[x].values.astype(np.int64) for x in ("subject", "occasion"))
        layout = Layout(subject, occasion, int(stored.attrs["lags"]), int(stored.attrs["stride"]))
        level = stored.attrs["level"]
        return cls(stored["data"].values, **stored_facts(stored), layout=layout, level=level)

    def to_dataset(self) -> xr.Dataset:
        arrays = {x: ("observation", getattr(self.layout, x)) for x in ("subject", "occasion")}
        stored = super().to_dataset().assign(arrays)
        return stored.assign_attrs(
            level=self.level, lags=self.layout.lags, stride=self.layout.stride
        )


def within_dof(values: np.ndarray, layout: Layout) -> np.ndarray:
    """Each column's number of cells, less that of the subjects who have any."""
    return (~np.isnan(values)).sum(axis=0) - (~np.isnan(layout.means(values))).sum(axis=0)


def within_sd(values: np.ndarray, layout: Layout) -> np.ndarray:
    """Each column's standard deviation about its subjects' means."""
    squares = np.nansum(layout.centred(values) ** 2, axis=0)
    return np.sqrt(squares / np.maximum(within_dof(values, layout), 1))


def innovations(values: np.ndarray, layout: Layout) -> np.ndarray:
    """Each column less its regression on its own lags; NaN where one of those was not seen.

    Centring T rows on their mean lowers the slope of one lag by about (1 + slope) / T (Nickell).
    """
    past = np.stack([layout.lagged(values, lag + 1) for lag in range(layout.lags)], axis=2)
    slopes = _slopes(values + 0 * past.sum(axis=2), past, layout)
    if layout.lags == 1:
        slopes += (1 + slopes) / max(_usable_length(layout) - 1, 1)
    return values - np.vecdot(past, slopes)


def _usable_length(layout: Layout) -> float:
    """The mean number of rows that follow another, among the subjects that have two such."""
    counts = np.add.reduceat(1 * (np.diff(layout.occasion, prepend=-np.inf) == 1), layout.starts)
    return counts[counts > 1].sum() / max((counts > 1).sum(), 1)


def lag_count(adjusted: np.ndarray, layout: Layout) -> int:
    """The fewest lags that whiten the series, or else those that come nearest to it.

    Autocorrelations r_k that are left in both of two columns multiply the variance of their
    correlation by 1 + 2 sum(r_k^2) (Bartlett).
    """
    values = adjusted[:, :: max(adjusted.shape[1] // PROBED_COLUMNS, 1)]
    length = 2 * np.mean(layout.places) + 1
    most, harms = int(np.clip(length // OCCASIONS_FOR_EACH_LAG, 1, MAX_LAGS)), []
    for lags in range(1, most + 1):
        rest = layout.centred(innovations(values, replace(layout, lags=lags)))
        counts = np.maximum((~np.isnan(rest)).sum(axis=0), 1)
        if lags > 1 and np.median(counts) < max(len(values) / 3, OCCASIONS_FOR_EACH_LAG * lags):
            break
        rest /= np.maximum(np.sqrt(np.nansum(rest**2, axis=0) / counts), 1e-300)
        products = np.array([rest * layout.lagged(rest, k + 1) for k in range(most)])
        shared = np.maximum((~np.isnan(products)).sum(axis=1), 1)
        # The mean product of two different terms is unbiased for the square of an autocorrelation.
        squares = np.nansum(products, axis=1) ** 2 - np.nansum(products**2, axis=1)
        by_column = 2 * (squares / (shared * counts)).sum(axis=0)
        noise = 2 * np.sqrt(2 * most / len(counts)) / np.median(counts)
        harms.append(by_column.mean())
        if harms[-1] < HARMLESS_INFLATION + 2 * noise:
            return lags
    return 1 + int(np.argmin(harms))


def _slopes(values: np.ndarray, regressors: np.ndarray, layout: Layout) -> np.ndarray:
    """Column x term: each one's regression within subjects, on row x (1 or column) x term."""
    slopes, gappy = np.zeros((values.shape[1], regressors.shape[2])), np.isnan(values).any()
    step = max(CHUNK_VALUES // max(len(values) * regressors.shape[2], 1), 1)
    for at in range(0, values.shape[1] if regressors.shape[2] else 0, step):
        part = slice(at, at + step)
        x = regressors[:, part] if regressors.shape[1] > 1 else regressors
        centred = np.nan_to_num(layout.centred(x + 0 * values[:, part, None] if gappy else x))
        inverses = np.linalg.pinv(centred.swapaxes(0, 1), rtol=1e-9)
        slopes[part] = (inverses @ np.nan_to_num(values[:, part].T)[..., None])[..., 0]
    return slopes


def _predicts(last: np.ndarray, values: np.ndarray) -> bool:
    """Bartlett's test of the canonical correlations, where there are rows enough for it."""
    n, p = values.shape
    if n < 3 * p + 10 or p < 2:
        return False
    canonical = np.linalg.svd(np.linalg.qr(last)[0].T @ np.linalg.qr(values)[0], compute_uv=False)
    statistic = -(n - p - 1.5) * np.log1p(-np.minimum(canonical**2, 1 - 1e-12)).sum()
    return bool(stats.chi2.sf(statistic, p * (p - 1)) < CROSS_LAG_LEVEL)

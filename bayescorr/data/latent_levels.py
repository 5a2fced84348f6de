"""A table of levels as the selection model takes it: with a row for every occasion, and units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayescorr.data.covariates import independent_columns, residuals
from bayescorr.data.design import MIN_SAMPLES
from bayescorr.data.labels import as_labels, kept_apart
from bayescorr.data.layout import BREAK
from bayescorr.data.levels import (
    OCCASIONS_FOR_EACH_LAG,
    LevelTable,
    innovations,
    within_dof,
    within_sd,
)

# A variable that is fixed for each subject is given this share of its sd within subjects.
FIXED_VARIABLE_NOISE = 0.1


def has_between_network(table: LevelTable) -> bool:
    """Whether the subjects are enough to have one."""
    return table.dof_of("between") >= MIN_SAMPLES - 1


def with_subjects_as_covariates(table: LevelTable) -> LevelTable:
    """Each subject has a mean of its own with a flat prior, and all count as one."""
    layout = table.layout
    design = np.hstack([table.design, layout.repeated(np.eye(len(layout.starts)))[:, 1:]])
    names = [f"group[{k + 1}]" for k in range(1, len(layout.starts))]
    terms, kept = kept_apart(table.terms.append(pd.Index(names, str))), independent_columns(design)
    layout = replace(layout, subject=0 * layout.subject)
    return replace(table, design=design[:, kept], terms=terms[kept], layout=layout)


@dataclass(frozen=True)
class LatentLevels:
    """``table`` has a blank row for each missed occasion. The sds are rough, and serve as units.

    Attributes
    ----------
    sd, within_sd, innovation_sd : ndarray
        Those of each column beyond the covariates, within subjects, and beyond its own past too.
    follows : ndarray
        The rows that have all their lags. The others begin a run, and have a law of their own.
    """

    table: LevelTable
    sd: np.ndarray
    within_sd: np.ndarray
    innovation_sd: np.ndarray
    follows: np.ndarray

    @classmethod
    def of(cls, table: LevelTable) -> Self:
        """A variable that is fixed for each subject keeps only its first value of each."""
        layout, values = table.layout, table.normal_values()
        sd = np.sqrt(np.nanmean(residuals(values, table.design) ** 2, axis=0))
        adjusted, fixed = table.adjusted(values), ~table.varies_within
        within = np.where(fixed, FIXED_VARIABLE_NOISE, within_sd(adjusted, layout))
        rest = innovations(adjusted, layout) if layout.lags else np.full(values.shape, np.nan)
        enough = within_dof(rest, layout) > OCCASIONS_FOR_EACH_LAG * layout.lags
        fresh = np.where(enough, within_sd(rest, layout), within)
        if fixed.any():
            seen = pd.DataFrame(~np.isnan(table.values)).groupby(layout.subject).cumsum()
            table = replace(table, values=np.where(fixed & (seen > 1), np.nan, table.values))
        table = _with_missed_occasions(table)
        return cls(table, sd, sd * within, sd * fresh, table.layout.places >= layout.lags)

    @property
    def lag_units(self) -> np.ndarray:
        """The size of a standardised effect of 1, as (lag and source) x target."""
        units = self.innovation_sd / self.within_sd[:, None]
        np.fill_diagonal(units, 1)
        return np.tile(units, (self.table.layout.lags, 1))

    @property
    def first_rows_prior(self) -> tuple[int, np.ndarray]:
        """The dof and the scale of the inverse Wishart prior of the first rows' covariance."""
        return len(self.sd) + 2, np.diag(self.within_sd**2)


def _with_missed_occasions(table: LevelTable) -> LevelTable:
    """A blank row has the covariates of the row before, which matter to no observed cell."""
    gaps = np.diff(table.layout.occasion, append=table.layout.occasion[-1] + BREAK)
    counts = np.where(gaps < BREAK, gaps, 1)
    filled = table.rows(np.repeat(np.arange(len(gaps)), counts))
    later = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    labels = filled.samples.where(later == 0, filled.samples + " + " + as_labels(later))
    return replace(
        filled,
        values=np.where(later[:, None] > 0, np.nan, filled.values),
        samples=kept_apart(labels),
        layout=replace(filled.layout, occasion=filled.layout.occasion + later),
    )

"""From a table back to the normal rows that have a network's correlations.

Ties, missing cells and subjects' effects hide part of those rows. They are then drawn many times
by the samplers' own moves, with the correlations held fixed.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayescorr.data.latent_levels import LatentLevels
from bayescorr.data.levels import LevelTable
from bayescorr.data.margins import tied_columns
from bayescorr.data.table import Table
from bayescorr.pairwise.scores import Scores
from bayescorr.samplers.selection.latent import LatentTable
from bayescorr.samplers.selection.levels.means import Means
from bayescorr.samplers.selection.levels.series import Series
from bayescorr.samplers.selection.levels.update import draw_latent_cells

WARM_UP, THINNING = 40, 2
FEWEST_COMPLETIONS, MOST_COMPLETIONS, HELD_CELLS = 8, 100, 40_000_000
# A level's rough sds count as this many rows, which fixes the scales that ranks leave open.
PRIOR_ROWS = {"within": 12, "between": 2}


class NormalRows(NamedTuple):
    """Independent rows with means of 0 and variances of 1."""

    completions: np.ndarray  # completion x row x variable; there is one if nothing is hidden
    subject: np.ndarray  # whose each row is
    dof: int


def independent_rows(table: Table, correlation: np.ndarray, rng: np.random.Generator) -> NormalRows:
    """The samples less their covariates."""
    subject = np.arange(len(table.samples))
    has_ties = table.marginals == "copula" and (tied_columns(table.values) & ~table.is_cause).any()
    if has_ties or not table.complete:
        completions = _kept(_latent_tables(table, correlation, rng), table.values.size)
    else:
        completions = _standardised(Scores.of(table).columns)[None]
    return NormalRows(completions, subject, table.dof)


def rows_of_a_level(
    table: LevelTable, correlations: Mapping[str, np.ndarray], rng: np.random.Generator
) -> NormalRows:
    """The subjects' effects, or the innovations within subjects. Each level has a matrix."""
    levels = LatentLevels.of(table)
    layout = levels.table.layout
    completions = _kept(_latent_levels(levels, correlations, rng), levels.table.values.size)
    if table.level == "between":
        return NormalRows(completions, np.arange(len(layout.starts)), table.dof)
    subject = layout.repeated(np.arange(len(layout.starts)))[levels.follows]
    return NormalRows(completions, subject, len(subject) - table.within_design.shape[1])


def _kept(sweeps: Iterator[np.ndarray], cells: int) -> np.ndarray:
    count = int(np.clip(HELD_CELLS // cells, FEWEST_COMPLETIONS, MOST_COMPLETIONS))
    kept = islice(sweeps, WARM_UP, WARM_UP + THINNING * count, THINNING)
    return np.array([_standardised(columns) for columns in kept])


def _standardised(columns: np.ndarray) -> np.ndarray:
    """From variable x row to row x variable."""
    centred = columns - columns.mean(axis=1, keepdims=True)
    sd = np.maximum(centred.std(axis=1, keepdims=True), 1e-300)
    return (centred / sd).T.astype(np.float32, order="C")


def _latent_tables(
    table: Table, correlation: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Gibbs sweeps over the means and the latent cells. The scales are those of the last sweep."""
    latent = LatentTable(table, dense=True)
    precision, root = np.linalg.inv(correlation), np.linalg.cholesky(correlation)
    basis = np.linalg.qr(table.design)[0]
    columns = np.array(latent.start(rng).T, order="C")
    while True:
        projection = columns @ basis
        residuals = columns - projection @ basis.T
        yield residuals
        sd = np.sqrt((residuals**2).sum(axis=1) / table.dof)
        projection += sd[:, None] * (root @ rng.standard_normal(projection.shape))
        latent.draw(rng, columns, projection @ basis.T, precision, sd)


def _latent_levels(
    levels: LatentLevels, correlations: Mapping[str, np.ndarray], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Gibbs sweeps over the latent cells, the lags, the subjects' effects and the coefficients."""
    table, has_effects = levels.table, "between" in correlations
    precision = np.linalg.inv(correlations[table.level])
    rough_sd = {"within": levels.innovation_sd, "between": levels.sd / 2}

    def precision_of(level: str, rows: np.ndarray) -> np.ndarray:
        squares = (rows**2).sum(axis=1) + PRIOR_ROWS[level] * rough_sd[level] ** 2
        sd = np.sqrt(squares / (rows.shape[1] + PRIOR_ROWS[level]))
        if level == table.level:
            return precision / np.outer(sd, sd)
        # What shrinkage took from the other level would leak into this one. So that matrix follows
        # its own rows, and the fit's counts as only one row for each variable.
        p, n = rows.shape
        scaled = rows / sd[:, None]
        covariance = (scaled @ scaled.T + p * correlations[level]) / (n + p)
        return np.linalg.inv(covariance) / np.outer(sd, sd)

    latent, series = LatentTable(table, dense=True), Series(levels)
    ties = latent.ties() if table.marginals == "copula" else None
    columns = np.array(latent.start(rng).T, order="C")
    means = Means(series, has_effects)
    means.start(columns)
    series.start(rng, columns - means())
    while True:
        innovations = series.innovations(columns - means())[:, series.later]
        yield means.effects.T if table.level == "between" else innovations
        within = precision_of("within", innovations)
        between = precision_of("between", means.effects.T) if has_effects else 0 * within
        draw_latent_cells(rng, columns, latent, ties, means, within, between)
        innovations = series.draw(rng, columns - means(), within)
        if has_effects:
            means.draw_effects(rng, means.subject_terms(innovations, within), between)
            innovations = series.innovations(columns - means())
        means.draw_coefficients(rng, innovations, within, between)

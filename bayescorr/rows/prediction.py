"""Missing cells, predicted from the other cells of their rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescorr.data.labels import as_labels
from bayescorr.data.other_rows import coded_rows
from bayescorr.data.table import Table
from bayescorr.rows.margins import FittedMargins, on_normal_scale

# The mean on a column's own scale is taken over this many quantiles of the latent variable.
QUANTILES = 32


def filled_rows(
    table: Table, matrices: np.ndarray, rows: Any, covariates: Any, level: float
) -> list[pd.DataFrame]:
    """:meth:`RowModel.predict`."""
    if rows is None:
        rows = _as_the_user_gave_it(table)
    values, design = coded_rows(table, rows, covariates)
    given = rows if isinstance(rows, pd.DataFrame) else table.coding.frame(rows)
    own_names = dict(zip(as_labels(given.columns), given.columns, strict=True))
    missing, frames = np.isnan(values), []
    for cells in _predicted(table, matrices, values, design, level):
        filled = given.copy()
        for at in np.flatnonzero(missing.any(axis=0)):
            column = np.where(missing[:, at], cells[:, at], values[:, at])
            name = table.variables[at]
            filled[own_names.get(name, name)] = table.coding.labelled(name, column)
        frames.append(filled)
    return frames


def _as_the_user_gave_it(table: Table) -> pd.DataFrame:
    columns = zip(table.variables, table.values.T, strict=True)
    cells = {name: table.coding.labelled(name, column) for name, column in columns}
    samples, variables = table.coding.own_labels(table.samples, table.variables)
    return pd.DataFrame(cells, samples).set_axis(variables, axis=1)


def _predicted(
    table: Table, matrices: np.ndarray, values: np.ndarray, design: np.ndarray, level: float
) -> np.ndarray:
    """The mean and the interval's ends of the missing cells, as three tables."""
    fitted = FittedMargins.of(table, matrices.mean(axis=0))
    margins, dof, (latent, blur) = fitted.ranks, fitted.dof, on_normal_scale(fitted.ranks, values)
    mean, sd = np.zeros((2, *values.shape))
    patterns, which = np.unique(np.isnan(design), axis=0, return_inverse=True)
    for k, unknown in enumerate(patterns):  # Unknown covariates vary about their regression.
        slopes, rows = np.linalg.lstsq(table.design[:, ~unknown], table.design)[0], which == k
        spread = (table.design - table.design[:, ~unknown] @ slopes) @ fitted.coefficients
        covariances = matrices * np.outer(fitted.sd, fitted.sd) + spread.T @ spread / len(spread)
        centre = design[rows][:, ~unknown] @ slopes @ fitted.coefficients
        mean[rows], sd[rows] = _conditional(
            np.linalg.inv(covariances), latent[rows], blur[rows], centre
        )
    sd *= np.sqrt(1 + 1 / dof)
    reach = special.stdtrit(dof, (1 + level) / 2) * sd
    found = np.array([mean, mean - reach, mean + reach])
    spread = special.ndtri((np.arange(QUANTILES) + 0.5) / QUANTILES)[:, None]
    for at, margin in enumerate(margins):
        gaps = np.isnan(values[:, at])
        if gaps.any():
            average = margin.value(mean[gaps, at] + spread * sd[gaps, at]).mean(axis=0)
            if margin.ordinal:
                average = margin.levels[np.abs(average[:, None] - margin.levels).argmin(axis=1)]
            found[:, gaps, at] = [average, *margin.value(found[1:, gaps, at])]
    return found


def _conditional(
    precisions: np.ndarray, latent: np.ndarray, blur: np.ndarray, prior_mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd of each missing cell over all draws, given the rest of its row.

    A tied value says only that its latent variable lies in an interval. It enters as the normal
    observation that would give a standard normal variable that interval's mean and variance.
    """
    mean, sd = np.zeros((2, *latent.shape))
    for row in np.flatnonzero(np.isnan(latent).any(axis=1)):
        missing, centre = np.isnan(latent[row]), prior_mean[row]
        free = np.flatnonzero(missing | (blur[row] > 0))
        known = np.where(missing | (blur[row] > 0), 0, latent[row] - centre)
        variance = np.where(missing, 1, blur[row])[free]
        weight = 1 / variance - 1
        pull = np.nan_to_num(latent[row, free]) / variance - weight * centre[free]
        inverse = np.linalg.inv(precisions[:, free[:, None], free] + np.diag(weight))
        means = (inverse @ (pull - precisions[:, free] @ known)[..., None])[..., 0]
        mean[row, free] = centre[free] + means.mean(axis=0)
        sd[row, free] = np.sqrt(np.diagonal(inverse, 0, 1, 2).mean(axis=0) + means.var(axis=0))
    return mean, sd

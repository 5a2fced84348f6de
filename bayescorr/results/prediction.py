"""Missing or held-out cells, predicted from the other cells of their rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from bayescorr.data.labels import as_labels
from bayescorr.data.other_rows import coded_rows
from bayescorr.data.table import Table
from bayescorr.keywords import BySample, Data
from bayescorr.messages import require_share
from bayescorr.posteriors.base import HasGraph
from bayescorr.registry import posterior_of
from bayescorr.results.margins import FittedMargins, on_normal_scale

MAX_VARIABLES = 5000
# Fewer draws of the matrix than the first of these would predict worse than their mean.
FEWEST_DRAWS, MOST_DRAWS, DRAWN_VALUES = 20, 100, 2e7
# The mean on a column's own scale is taken over this many quantiles of the latent variable.
QUANTILES = 32


class Prediction(NamedTuple):
    """Filled rows, and the ends of their intervals. A cell that was given is its own interval."""

    filled: pd.DataFrame
    low: pd.DataFrame
    high: pd.DataFrame


def predict(
    fit: xr.DataTree,
    rows: Data | None = None,
    *,
    covariates: BySample | None = None,
    ci_prob: float | None = None,
    var_name: str | None = None,
) -> pd.DataFrame | Prediction:
    """Fill missing cells from the other cells of their rows, on the data's own scale.

    Parameters
    ----------
    fit : DataTree
        From either model.
    rows : DataFrame or array, optional
        By default the fit's own table. Columns are matched by name; a variable that is absent is
        predicted whole, and a column that the fit does not have is returned as it is.
    covariates : DataFrame, Series or array, optional
        Those of the rows, if they are not among their columns.
    ci_prob : float, optional
        Also return equal-tailed predictive intervals of this mass.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame, or (filled, low, high) with ``ci_prob``
        Each filled cell is its predictive mean, which for an ordinal item is rounded to a level.

    Notes
    -----
    The rows go through the fit's own missing codes, categories and covariates. The fit's own rows
    keep their covariates. Any others that are not given are taken to vary as in the fit's samples.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 100, 4, 0)[0]
    >>> fit = bc.fit_hierarchy(data[:80], progressbar=False)
    >>> filled = bc.predict(fit, data[80:].drop(columns="x2"))
    >>> bool(filled["x2"].corr(data["x2"]) > 0.8)
    True
    """
    require_share("ci_prob", level := 0.95 if ci_prob is None else ci_prob, "neither")
    posterior = posterior_of(fit, var_name)
    table, p = posterior.table, len(posterior.table.variables)
    table.require_samples("A prediction")
    table.require_values("A prediction")
    posterior.require_measurements("A prediction")
    if table.level_rows.rows_are != "samples":
        raise ValueError(f"A prediction needs a fit of the values themselves, not of {table}.")
    if p > MAX_VARIABLES:
        raise ValueError(f"predict takes up to {MAX_VARIABLES:,} variables, not {p:,}. Fit fewer.")
    if rows is None:
        cells = {
            x: table.coding.labelled(x, y)
            for x, y in zip(table.variables, table.values.T, strict=True)
        }
        index, columns = table.coding.own_labels(table.samples, table.variables)
        rows = pd.DataFrame(cells, index).set_axis(columns, axis=1)
    values, design = coded_rows(table, rows, covariates)
    draws = posterior.fit["posterior"].sizes
    count = int(min(DRAWN_VALUES / p**2, MOST_DRAWS, draws["chain"] * draws["draw"]))
    if isinstance(posterior, HasGraph) and count >= FEWEST_DRAWS:
        matrices = posterior.correlation_draws(count)
    else:
        matrices = posterior.correlation(np.arange(p))[None]
    given = rows if isinstance(rows, pd.DataFrame) else table.coding.frame(rows)
    labels, found = dict(zip(as_labels(given.columns), given.columns, strict=True)), []
    for cells in _predicted(table, matrices, values, design, level):
        filled = given.copy()
        for at in np.flatnonzero(np.isnan(values).any(axis=0)):
            column = np.where(np.isnan(values[:, at]), cells[:, at], values[:, at])
            name = table.variables[at]
            filled[labels.get(name, name)] = table.coding.labelled(name, column)
        found.append(filled)
    return found[0] if ci_prob is None else Prediction(*found)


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
        if (gaps := np.isnan(values[:, at])).any():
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

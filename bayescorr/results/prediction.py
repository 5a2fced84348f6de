"""Missing or held-out cells, predicted from the other cells of their rows."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.keywords import BySample, Data
from bayescorr.messages import require_share
from bayescorr.posteriors.base import HasGraph
from bayescorr.registry import posterior_of

MAX_VARIABLES = 5000
# Fewer draws of the matrix than the first of these would predict worse than their mean.
FEWEST_DRAWS, MOST_DRAWS, DRAWN_VALUES = 20, 100, 2e7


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
    level = 0.95 if ci_prob is None else ci_prob
    require_share("ci_prob", level, "neither")
    posterior = posterior_of(fit, var_name)
    posterior.rows.require("predict")
    p = len(posterior.variables)
    if p > MAX_VARIABLES:
        raise ValueError(f"predict takes up to {MAX_VARIABLES:,} variables, not {p:,}. Fit fewer.")
    count = int(min(DRAWN_VALUES / p**2, MOST_DRAWS, math.prod(posterior.draw_shape)))
    if isinstance(posterior, HasGraph) and count >= FEWEST_DRAWS:
        matrices = posterior.correlation_draws(count)
    else:
        matrices = posterior.correlation(np.arange(p))[None]
    prediction = Prediction(*posterior.rows.predict(matrices, rows, covariates, level))
    return prediction.filled if ci_prob is None else prediction

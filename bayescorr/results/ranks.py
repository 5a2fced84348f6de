"""Zhu and Hero's bagged ranks."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.data.labels import positions
from bayescorr.keywords import Seed
from bayescorr.messages import require_count
from bayescorr.registry import posterior_of
from bayescorr.rows.model import correlations_with


def bagged_ranks(
    fit: xr.DataTree, seed: str, *, size: int = 4, repeats: int = 100, random_seed: Seed = 0
) -> pd.DataFrame:
    """How high each variable ranks as a neighbour of ``seed`` in small subsamples.

    Variables are ranked by their correlation with the seed, in the direction that it has in the
    whole table. The hierarchy keeps the order of r, so no subsample needs a fit of its own.

    Parameters
    ----------
    fit : DataTree
        From either model; its table, margins and covariates are used.
    seed : str
        The variable at the centre.
    size, repeats : int
        The samples in each subsample, drawn without replacement, and the number of subsamples.
    random_seed : int
        Seeds the subsamples.

    Returns
    -------
    DataFrame
        By variable, best first: ``bagged_rank``, its ``rank_sd``, and the whole table's ``rank``.

    References
    ----------
    Zhu, D. and Hero, A. O. (2007). Bayesian hierarchical model for large-scale covariance matrix
    estimation.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.bagged_ranks(fit, "x1").index[0]
    'x2'
    """
    posterior = posterior_of(fit)
    values, names = posterior.rows.values_to_subsample(), posterior.variables
    (at,) = positions([seed], names)
    require_count(1, repeats=repeats, size=size)
    if not 4 <= size <= len(values):
        raise ValueError(f"size must be from 4 to {len(values)}, not {size}.")
    others, rng = np.delete(np.arange(len(names)), at), np.random.default_rng(random_seed)

    def correlations(rows: Any) -> np.ndarray:
        return correlations_with(values[rows], at, others)

    whole = correlations(slice(None))
    subsamples = [rng.choice(len(values), size, replace=False) for _ in range(repeats)]
    aligned = [np.sign(whole) * correlations(np.sort(rows)) for rows in subsamples]
    ranks = pd.DataFrame([np.abs(whole), *aligned], columns=names[others])
    ranks = ranks.rename_axis(columns="variable").rank(axis=1, ascending=False)
    found = {"bagged_rank": ranks[1:].mean(), "rank_sd": ranks[1:].std(), "rank": ranks.iloc[0]}
    return pd.DataFrame(found).sort_values("bagged_rank")

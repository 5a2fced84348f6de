"""What the hidden factors of a fit are, and which traits they follow."""

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.keywords import BySample
from bayescorr.messages import require_share
from bayescorr.posteriors.base import HasFactors, Posterior, interval_columns
from bayescorr.posteriors.pair_draws import summary
from bayescorr.registry import posterior_of
from bayescorr.results.traits import against_traits

MOST_DRAWS = 400
VARIMAX_ROUNDS = 200


def factors(fit: xr.DataTree, *, ci_prob: float = 0.95) -> xr.Dataset:
    """The hidden factors of a fit: their loadings, their scores and their shares of the variance.

    Parameters
    ----------
    fit : DataTree
        From :func:`fit_selection`, or from :func:`fit_hierarchy` with ``factors=``.
    ci_prob : float
        The mass of the equal-tailed intervals.

    Returns
    -------
    Dataset
        ``loadings`` by variable and factor, which are correlations; ``scores`` by sample and
        factor; and each factor's ``share`` of the standardised variables' variance, largest first.
        Selection adds ``_low`` and ``_high`` to the loadings and the shares. A fit without factors
        has none along that dimension, and a fit of a matrix has no scores.

    Notes
    -----
    The model determines the factors only up to a rotation. The draws are rotated to agree, and then
    all alike by Kaiser's varimax, so that each variable loads on few factors. The scores are
    Thomson's regression estimates, from the cells that each sample has.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("market", 200, 12, 0)[0], progressbar=False)
    >>> bc.factors(fit)["loadings"].shape
    (12, 1)
    """
    require_share("ci_prob", ci_prob, "neither")
    return factors_of(posterior_of(fit), ci_prob)


def factors_of(posterior: Posterior, ci_prob: float = 0.95) -> xr.Dataset:
    """:func:`factors` for a posterior."""
    draws = (
        posterior.loadings()
        if isinstance(posterior, HasFactors)
        else np.empty((1, 0, len(posterior.variables)))
    )
    draws = _rotated(draws[:: max(len(draws) // MOST_DRAWS, 1)].astype(float))
    found: dict[str, tuple] = {}
    for name, dims, values in (
        ("loadings", ("variable", "factor"), draws.T),
        ("share", ("factor",), (draws**2).mean(axis=2).T),
    ):
        rows = summary(values.reshape(-1, len(draws)), ci_prob).reshape(3, *values.shape[:-1])
        columns = interval_columns(name, rows) if len(draws) > 1 else {name: rows[0]}
        found |= {key: (dims, column) for key, column in columns.items()}
    coords = {
        "variable": posterior.variables.to_numpy(object),
        "factor": np.arange(draws.shape[1]) + 1,
    }
    if posterior.rows.supports("eigengenes"):
        scores = posterior.rows.factor_scores(draws.mean(axis=0))
        found["scores"] = ("sample", "factor"), scores.to_numpy()
        coords["sample"] = scores.index.to_numpy(object)
    return xr.Dataset(found, coords)


def factor_traits(posterior: Posterior, found: xr.Dataset, traits: BySample) -> pd.DataFrame:
    """The table of ``module_traits``, with the factors' scores in the place of eigengenes."""
    posterior.rows.require("module_traits")
    return against_traits(posterior, pd.DataFrame(found["scores"].to_pandas()), traits)


def _rotated(draws: np.ndarray) -> np.ndarray:
    """Draws as draw x factor x variable, each turned as near as it can be to their mean."""
    if not draws.size:
        return draws

    def towards(reference: np.ndarray) -> np.ndarray:
        return _nearest_rotation(reference @ draws.mT) @ draws

    draws = towards(_varimax(towards(towards(draws[0]).mean(axis=0)).mean(axis=0)))
    mean = draws.mean(axis=0)
    signs = np.where((mean**3).sum(axis=1) < 0, -1, 1)[:, None]
    return (draws * signs)[:, np.argsort(-(draws**2).sum(axis=(0, 2)))]


def _varimax(loadings: np.ndarray) -> np.ndarray:
    principal = np.linalg.svd(loadings, full_matrices=False)[0].T @ loadings
    rotated = principal
    for _ in range(VARIMAX_ROUNDS):
        gradient = rotated**3 - rotated * (rotated**2).mean(axis=1, keepdims=True)
        rotated = _nearest_rotation(gradient @ principal.T) @ principal
    return rotated


def _nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    return left @ right

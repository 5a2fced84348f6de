"""A fit against an independently computed posterior, in units of Monte Carlo error."""

import arviz_stats as azs
import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.exact.cholesky import exact_selection
from bayescorr.exact.precision import exact_precision
from bayescorr.exact.quadrature import ExactHierarchy
from bayescorr.keywords import NamedPairs
from bayescorr.posteriors.base import NO_EXACT_POSTERIOR, HasExactPosterior
from bayescorr.registry import posterior_of
from bayescorr.results.draws import named_pairs

__all__ = ["ExactHierarchy", "compare_with_exact", "exact_precision", "exact_selection"]


def compare_with_exact(fit: xr.DataTree, pairs: NamedPairs | None = None) -> pd.DataFrame:
    """Compare a fit with its exact posterior.

    That is known for ``parent="normal"`` with its flat priors, and for the selection model on a
    complete table of up to four variables with normal margins.

    Parameters
    ----------
    fit : DataTree
        One of those fits.
    pairs : list of (name, name), optional
        By default the pairs of the first four variables.

    Returns
    -------
    DataFrame
        By quantity: ``sampled``, ``exact``, the Monte Carlo error ``mcse`` of their difference
        from ArviZ, and ``z``, the difference in those errors. A right sampler keeps ``abs(z)``
        under about 4. The hierarchy is compared at five quantiles: beta may have no mean.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 60, 5, 0)[0]
    >>> fit = bc.fit_hierarchy(data, parent="normal", random_seed=0)
    >>> bool(bc.diagnostics.compare_with_exact(fit)["z"].abs().max() < 4)
    True
    """
    posterior = posterior_of(fit)
    if not isinstance(posterior, HasExactPosterior):
        raise ValueError(NO_EXACT_POSTERIOR)
    first = np.triu_indices(min(len(posterior.variables), 4), 1)
    rows = posterior.exact_rows(*(first if pairs is None else named_pairs(posterior, pairs)))
    found = {}
    for name, draws, exact, error in rows:
        sampled = float(azs.mcse(draws.astype(float))) if np.ptp(1.0 * draws) else 0.0
        mcse = np.sqrt(sampled**2 + error**2 + draws.size**-2.0)
        found[name] = [draws.mean(), exact, mcse, (draws.mean() - exact) / mcse]
    return pd.DataFrame.from_dict(found, orient="index", columns=["sampled", "exact", "mcse", "z"])

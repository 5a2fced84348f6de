"""``check``."""

import xarray as xr

from bayescorr.convergence import Verdict, verdict_of
from bayescorr.keywords import Cluster
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.query import Query
from bayescorr.registry import posterior_of


def check(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    client: Cluster = None,
    var_name: str | None = None,
) -> Verdict:
    """Say whether the chains have converged, and what to do next.

    A fit passes if its monitored quantities have an R-hat of at most 1.05 and 100 effective draws,
    if no transition diverged, if its graph moved, and if a second fit would be within 0.17 of it on
    every edge's probability, nineteen times in twenty. With more than 200 variables it is enough
    that a second fit would share 90% of the edges.

    Parameters
    ----------
    fit, min_strength, fdr, client
        As in :func:`bayescorr.edges`.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    Verdict
        It prints as a few sentences, and is true if the chains can be trusted. Its ``cautions``
        speak of the data.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.check(fit).ok
    True
    """
    return verdict_of(
        Query(posterior_of(fit, var_name, workers=Workers(client)), min_strength, fdr=fdr)
    )

"""The seam between the models and everything that reads a fit."""

import xarray as xr

from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.base import Posterior, Ranking
from bayescorr.posteriors.hierarchy import HierarchyPosterior
from bayescorr.posteriors.selection import SelectionPosterior
from bayescorr.storage import settings_of

__all__ = ["Posterior", "Ranking", "posterior_of"]


def posterior_of(fit: xr.DataTree, workers: Workers = Workers()) -> Posterior:
    """The posterior of the pairs of any fit."""
    if settings_of(fit)["model"] == "hierarchy":
        return HierarchyPosterior(fit, workers)
    return SelectionPosterior(fit)

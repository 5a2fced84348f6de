"""From a fit as it was saved, or as a user has cut it, to one that the present code can read."""

import xarray as xr

from bayescorr.data.table import Table
from bayescorr.pairwise.counts import CountScores
from bayescorr.pairwise.levels import LevelScores
from bayescorr.pairwise.scores import Scores
from bayescorr.storage import older_formats
from bayescorr.storage.groups import FORMAT, with_groups

SCORES = {x.kind: x for x in (Scores, CountScores, LevelScores, *older_formats.SCORES)}


def is_fit(fit: object) -> bool:
    """Whether this was made by one of our fitting functions, rather than by ``pm.sample``."""
    return isinstance(fit, xr.DataTree) and "bayescorr_format" in fit.attrs


def current(fit: xr.DataTree) -> xr.DataTree:
    """A fit in the present format, with the chain and draw dims that a selection may drop."""
    if not is_fit(fit):
        raise ValueError(
            "Expected a fit from fit_hierarchy or fit_selection, or the whole trace of a model "
            f"that holds one of bayescorr's priors; got a {type(fit).__name__} that is neither."
        )
    if fit.attrs["bayescorr_format"] > FORMAT:
        raise ValueError(
            f"This fit was saved by bayescorr {fit.attrs['bayescorr_version']} in a newer format. "
            "Upgrade bayescorr to open it."
        )
    fit = with_sample_dims(fit)
    for old in range(fit.attrs["bayescorr_format"], FORMAT):
        fit = older_formats.MIGRATIONS[old](fit.copy())
        fit.attrs = fit.attrs | {"bayescorr_format": old + 1}
    return fit


def with_sample_dims(trace: xr.DataTree) -> xr.DataTree:
    """Undo the loss of a dim in ``trace.sel(chain=0)`` or ``trace.isel(draw=-1)``."""
    groups = {}
    for name, node in trace.children.items():
        lost = [dim for dim in ("chain", "draw") if dim in node.coords and dim not in node.dims]
        if lost:
            groups[name] = (
                node.to_dataset()
                .expand_dims(lost)
                .transpose("chain", "draw", ..., missing_dims="ignore")
            )
    return with_groups(trace, **groups) if groups else trace


def scores_of(stored: xr.Dataset, table: Table) -> Scores:
    """The inverse of ``stored_scores``."""
    arrays = {str(name): x.values if x.ndim else x.item() for name, x in stored.items()}
    return SCORES[stored.attrs["kind"]].from_arrays(arrays, table)

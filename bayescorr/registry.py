"""The collection's models. A new one is its own files and one line here."""

from collections.abc import Callable
from typing import Any, NamedTuple

import xarray as xr

from bayescorr.distributions.records import records_of
from bayescorr.fitting.baselines import LkjPrior, sample_lkj
from bayescorr.fitting.hierarchy import sample_hierarchy
from bayescorr.fitting.selection import sample_selection
from bayescorr.keywords import Keywords
from bayescorr.messages import listing
from bayescorr.models.hierarchy import HierarchyPrior
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.base import Posterior
from bayescorr.posteriors.hierarchy import listed
from bayescorr.posteriors.hierarchy import posterior as hierarchy
from bayescorr.posteriors.selection import posterior as selection
from bayescorr.posteriors.selection.assembly import fit_of_trace, levels_of, with_level
from bayescorr.storage.groups import settings_of
from bayescorr.storage.opening import current, is_fit, with_sample_dims


class Model(NamedTuple):
    """How a model's fits are read, and how it is fitted to a checked table."""

    posterior: type[Posterior]
    # The names of the networks in a fit, with the default first.
    networks: Callable[[xr.DataTree], list[str]]
    # The fit behind a bare trace, given the name of the prior's variable and its record.
    fit_of_trace: Callable[[xr.DataTree, str, dict[str, Any]], xr.DataTree] | None
    prior: type[Keywords] | None = None
    sample: Callable[..., xr.DataTree] | None = None


MODELS = {
    "hierarchy": Model(
        hierarchy.HierarchyPosterior,
        hierarchy.networks,
        hierarchy.fit_of_trace,
        HierarchyPrior,
        sample_hierarchy,
    ),
    "listed": Model(listed.ListedPosterior, lambda fit: ["Gamma"], listed.fit_of_trace),
    "selection": Model(
        selection.SelectionPosterior,
        selection.networks,
        fit_of_trace,
        SelectionPrior,
        sample_selection,
    ),
    "lkj": Model(selection.LkjPosterior, selection.networks, None, LkjPrior, sample_lkj),
}


def as_fit(trace: xr.DataTree, var_name: str | None = None) -> xr.DataTree:
    """The fit behind a trace of ``pm.sample()``. Every function that takes a fit calls this.

    Call it yourself to convert a large trace only once.

    Parameters
    ----------
    trace : DataTree
        From a model that holds one of our priors. A fit is returned in the present format.
    var_name : str, optional
        The network, if the fit holds several; or the prior's variable, if the model has several.

    Returns
    -------
    DataTree
        A fit, which every function reads as the chosen network.

    Examples
    --------
    >>> import bayescorr as bc
    >>> import pymc as pm
    >>> model = bc.models.normal_hierarchy([0.1, 0.5, 0.3, 0.2], 0.02)
    >>> trace = pm.sample(100, model=model, cores=1, quiet=True)
    >>> len(bc.pairs(bc.as_fit(trace)))
    4
    """
    priors = records_of(trace) if isinstance(trace, xr.DataTree) and not is_fit(trace) else {}
    if not priors:
        return _with_network(current(trace), var_name)
    if var_name not in priors and len(priors) > 1:
        raise ValueError(
            f"Choose a prior with var_name=, or as_fit(trace, name), from: {listing(priors)}."
        )
    name = var_name if var_name in priors else next(iter(priors))
    if name not in trace["posterior"]:
        raise ValueError(f"The trace has no draws of {name!r}. Keep it among the var_names.")
    convert = model_of(priors[name]).fit_of_trace
    assert convert is not None  # Only models that have one leave a record in a trace.
    fit = convert(with_sample_dims(trace), name, priors[name])
    fit.attrs = fit.attrs | {"prior_variable": name}
    return _with_network(fit, var_name)


def _with_network(fit: xr.DataTree, var_name: str | None) -> xr.DataTree:
    if var_name is None:
        return fit
    networks = model_of(settings_of(fit)).networks(fit) + levels_of(fit)
    var_name = networks[0] if var_name == fit.attrs.get("prior_variable") else var_name
    if var_name not in networks:
        raise ValueError(f"var_name= must be one of this fit's networks: {listing(networks)}.")
    fit = with_level(fit, var_name) if var_name in levels_of(fit)[1:] else fit.copy()
    fit.attrs = fit.attrs | {"network": var_name}
    return fit


def posterior_of(
    fit: xr.DataTree, var_name: str | None = None, workers: Workers = Workers()
) -> Posterior:
    """The posterior of the pairs of any fit or trace."""
    fit = as_fit(fit, var_name)
    if 0 in (fit["posterior"].sizes[dim] for dim in ("chain", "draw")):
        raise ValueError("This selection from the fit holds no draws.")
    return model_of(settings_of(fit)).posterior(fit, workers)


def model_of(settings: dict[str, Any]) -> Model:
    """The model that these settings name."""
    if settings["model"] not in MODELS:
        raise ValueError(f"This version has no model {settings['model']!r}. Upgrade bayescorr.")
    return MODELS[settings["model"]]

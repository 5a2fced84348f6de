"""Each module's first principal component, and the traits that it follows."""

import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bayescorr.keywords import BySample, Modules, Seed
from bayescorr.posteriors.base import Posterior
from bayescorr.registry import posterior_of
from bayescorr.results.gene_sets import module_members
from bayescorr.results.traits import against_traits


def eigengenes(fit: xr.DataTree, modules: Modules, *, var_name: str | None = None) -> pd.DataFrame:
    """Each module's first principal component, by sample.

    Parameters
    ----------
    fit : DataTree
        From either model. Its margins and its covariates apply.
    modules : DataFrame, Series or dict
        From :func:`modules`; or a label for each variable, or a list of variables for each label.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        Samples by modules. Each column has variance 1, and rises with most of its members.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 60, 80, 0)[0], progressbar=False)
    >>> bc.eigengenes(fit, bc.modules(fit)).shape
    (60, 5)
    """
    return eigengenes_of(posterior_of(fit, var_name), modules)


def eigengenes_of(posterior: Posterior, modules: Modules) -> pd.DataFrame:
    """:func:`eigengenes` for a posterior."""
    found = posterior.rows.eigengenes(module_members(modules, posterior.variables))
    return found.rename_axis(index="sample", columns="module")


def module_traits(
    fit: xr.DataTree,
    modules: Modules,
    traits: BySample,
    *,
    min_strength: float = 0.1,
    ci_prob: float = 0.95,
    missing: ArrayLike | None = None,
    random_seed: Seed = 0,
    var_name: str | None = None,
) -> pd.DataFrame:
    """How each module's eigengene correlates with each trait.

    Parameters
    ----------
    fit, modules, var_name
        As in :func:`eigengenes`. The traits go through the fit's covariates, groups and times.
    traits : DataFrame or Series
        By sample label. A categorical trait becomes one indicator for each level, such as
        ``lineage[T]``, or a single one if it has two levels. Cells may be missing.
    min_strength, ci_prob
        As in :func:`pairs`.
    missing : numbers, optional
        Codes for a missing trait, beside the fit's own.
    random_seed : int
        Has no effect, for nothing is drawn.

    Returns
    -------
    DataFrame
        The columns of :func:`pairs`, most probable first, with the module as ``source`` and the
        trait as ``target``. The q-values are those among one trait's modules.

    Notes
    -----
    Traits are few and unlike each other, so nothing is shared among them: each correlation has a
    flat prior, and the q-values are Benjamini and Hochberg's. A trait with fewer than five cases
    has no answer. A trait's rows do not depend on the other traits. Where its own values or the
    order of the rows show sets of samples that are alike, as a donor's are, it has as few samples
    as those sets are worth.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("modules", 60, 80, 0)[0]
    >>> fit = bc.fit_hierarchy(data, progressbar=False)
    >>> traits = (data["x1"] > 0).map({True: "ill", False: "well"}).rename("state")
    >>> bc.module_traits(fit, {"a": ["x2", "x3"], "b": ["x12", "x13"]}, traits).iloc[0, :2].tolist()
    ['a', 'state[well]']
    """
    posterior = posterior_of(fit, var_name)
    posterior.rows.require("module_traits")
    summaries = eigengenes_of(posterior, modules)
    members = module_members(modules, posterior.variables)
    return against_traits(posterior, summaries, traits, min_strength, ci_prob, missing, members)

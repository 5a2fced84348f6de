"""Whether a fit's modules hold together in a second study."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, special, stats

from bayescorr.keywords import BySample, Data, Modules, Seed
from bayescorr.messages import require_count, require_share
from bayescorr.pairwise.columns import CorrelationColumns, eigengene
from bayescorr.posteriors.query import Query
from bayescorr.registry import posterior_of
from bayescorr.results.gene_sets import memberships, module_members
from bayescorr.results.modules import modules_of
from bayescorr.results.replication import second_study_of

COLUMNS = ["size", "density", "density_other", "density_chance", "agreement", "z", "p_value"]


def preservation(
    fit: xr.DataTree,
    other: xr.DataTree | Data,
    modules: Modules | None = None,
    *,
    covariates: BySample | None = None,
    fdr: float = 0.05,
    shuffles: int = 999,
    random_seed: Seed = 0,
) -> pd.DataFrame:
    """Which modules hold together in a second study better than any variables would.

    Parameters
    ----------
    fit, other, covariates
        As in :func:`replication`.
    modules : DataFrame, Series or dict, optional
        As in :func:`eigengenes`; by default the fit's own. Members that either study lacks are
        passed over.
    fdr : float
        The expected share of lost modules among those that are called preserved.
    shuffles : int
        The number of random sets of variables for each module.
    random_seed : int
        Seeds them.

    Returns
    -------
    DataFrame
        By module: its ``size`` in both studies; its ``density``, the mean correlation of its
        members with the signs that they have in the first, there and in the ``other``; that of
        random sets by ``chance``; the ``agreement`` of the members' correlations with their module
        in the two studies; the ``z``, ``p_value`` and ``q_value`` of the density, as it is or
        beyond what all other variables share, whichever is weaker; and ``preserved``.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("modules", 120, 80, 0)[0]
    >>> fit = bc.fit_hierarchy(data[:60], progressbar=False)
    >>> bool(bc.preservation(fit, data[60:], bc.modules(fit))["preserved"].all())
    True
    """
    require_share("fdr", fdr, "both")
    require_count(19, shuffles=shuffles)
    posterior, rng = posterior_of(fit), np.random.default_rng(random_seed)
    modules = modules_of(Query(posterior), repeats=0) if modules is None else modules
    memberships(modules, posterior.variables)  # Names any member that the fit does not have.
    study = second_study_of(posterior, other, covariates, "preservation", rng)
    first, second = study.correlation_columns()
    found = {
        label: _preservation(first, second, members, shuffles, rng)
        for label, members in module_members(modules, study.names, partial=True).items()
        if len(members) > 1
    }
    table = pd.DataFrame.from_dict(found, orient="index", columns=COLUMNS).rename_axis("module")
    table["q_value"] = stats.false_discovery_control(table["p_value"].to_numpy(float))
    return table.assign(preserved=table["q_value"] <= fdr)


def _preservation(
    first: CorrelationColumns,
    second: CorrelationColumns,
    members: np.ndarray,
    shuffles: int,
    rng: np.random.Generator,
) -> list[float]:
    """One module's row of the table."""
    size, p = len(members), len(first)
    signs = np.sign(first.samples[members] @ eigengene(first.samples[members]))
    module = sparse.csr_array((signs, members, [0, size]), (1, p))
    sets = _random_sets(p, members, signs, shuffles, rng)
    # A common factor can mislead either comparison, so a module must pass both.
    tests = []
    for columns in (second, _beyond_others(second, members)):
        # Between subjects, a module's density also errs by the noise that was taken off it.
        error = columns.errors_of_sums(module)[0] / (size * (size - 1))
        luck = error * special.ndtri((np.arange(shuffles) + 0.5) / shuffles)
        tests.append((_density(columns, module, size)[0], _density(columns, sets, size) + luck))
    z = min((own - chance.mean()) / chance.std() for own, chance in tests)
    p_value = max((1 + (chance >= own).sum()) / (1 + shuffles) for own, chance in tests)
    central = [signs * x.covariances_with_sums(module)[members, 0] for x in (first, second)]
    agreement = np.corrcoef(central)[0, 1] if size > 2 and min(map(np.ptp, central)) else np.nan
    again, chance = tests[0]
    return [size, _density(first, module, size)[0], again, chance.mean(), agreement, z, p_value]


def _density(columns: CorrelationColumns, sets: sparse.csr_array, size: int) -> np.ndarray:
    """The mean correlation within each set, from the variance of its sum."""
    return (columns.variances_of_sums(sets).astype(float) - size) / (size * (size - 1))


def _beyond_others(columns: CorrelationColumns, members: np.ndarray) -> CorrelationColumns:
    """The columns less what all other variables share, which would hold any set together."""
    if 2 * len(members) > len(columns):
        return columns
    others = np.ones(len(columns), np.float32)
    others[members] = 0
    return columns.beyond_sum(others)


def _random_sets(
    p: int, members: np.ndarray, signs: np.ndarray, count: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Set x variable, with the module's signs. A module of most variables has no others to be set
    against, so its own members get random signs, as independent ones would have.
    """
    size, signs = len(members), np.tile(signs, count)
    if 2 * size > p:
        chosen = np.tile(members, count)
        signs = signs * rng.choice(np.array([-1, 1], np.float32), len(signs))
    else:
        chosen = np.concatenate([rng.choice(p, size, replace=False) for _ in range(count)])
    return sparse.csr_array((signs, chosen, np.arange(count + 1) * size), (count, p))

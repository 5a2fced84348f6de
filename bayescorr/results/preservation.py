"""Whether a fit's modules hold together in a second study."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, stats

from bayescorr.keywords import BySample, Data, Modules, Seed
from bayescorr.messages import require_count, require_share
from bayescorr.pairwise.clustering import eigengene, unit_columns
from bayescorr.pairwise.levels import scores_of_table
from bayescorr.posteriors.query import Query
from bayescorr.registry import posterior_of
from bayescorr.results.gene_sets import memberships, module_members
from bayescorr.results.modules import modules_of
from bayescorr.results.replication import two_studies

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
    memberships(modules, posterior.table.variables)  # Names any member that the fit does not have.
    groups = two_studies(posterior, other, covariates)
    scores = groups.scores
    if posterior.strength != "correlation":
        scores = [
            scores_of_table(x.columns(x.variables.get_indexer(groups.names))) for x in groups.tables
        ]
    first, second = (unit_columns(x.values()) for x in scores)
    found = {}
    for label, members in module_members(modules, groups.names, partial=True).items():
        if (size := len(members)) < 2:
            continue
        signs = np.sign(first[members] @ eigengene(first[members]))
        own = [x[members] * signs[:, None] for x in (first, second)]
        density, again = (_density(x.sum(axis=0), size) for x in own)
        sets, beyond = (
            _random_sets(len(second), members, signs, shuffles, rng),
            _beyond_others(second, members),
        )
        chance, adjusted = (_density(sets @ x, size) for x in (second, beyond))
        own_adjusted = _density(signs @ beyond[members], size)
        central = [x @ x.sum(axis=0) for x in own]
        agreement = np.corrcoef(central)[0, 1] if size > 2 and min(map(np.ptp, central)) else np.nan
        # A common factor can mislead either comparison, so a module must pass both.
        tests = (again, chance), (own_adjusted, adjusted)
        z = min((x - null.mean()) / null.std() for x, null in tests)
        p_value = max((1 + (null >= x).sum()) / (1 + shuffles) for x, null in tests)
        found[label] = [size, density, again, chance.mean(), agreement, z, p_value]
    table = pd.DataFrame.from_dict(found, orient="index", columns=COLUMNS).rename_axis("module")
    table["q_value"] = stats.false_discovery_control(table["p_value"].to_numpy(float))
    return table.assign(preserved=table["q_value"] <= fdr)


def _density(sums: np.ndarray, size: int) -> np.ndarray:
    """The mean correlation among unit columns, from their sum."""
    return (np.vecdot(sums, sums).astype(float) - size) / (size * (size - 1))


def _beyond_others(columns: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The columns less what all other variables share, which would hold any set together."""
    if 2 * len(members) > len(columns):
        return columns
    common = columns.sum(axis=0) - columns[members].sum(axis=0)
    return unit_columns((columns - np.outer(columns @ common, common) / (common @ common)).T)


def _random_sets(
    p: int, members: np.ndarray, signs: np.ndarray, count: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Set x variable, with the module's signs. A module of most variables has no others to be set
    against, so its own members get random signs, as independent ones would have.
    """
    size, signs = len(members), np.tile(signs, count)
    if 2 * size > p:
        chosen, signs = (
            np.tile(members, count),
            signs * rng.choice(np.array([-1, 1], np.float32), len(signs)),
        )
    else:
        chosen = np.concatenate([rng.choice(p, size, replace=False) for _ in range(count)])
    return sparse.csr_array((signs, chosen, np.arange(count + 1) * size), (count, p))

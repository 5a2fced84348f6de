"""Where groups differ: by pair, by module, and as a whole.

Subtracting the two posteriors would not do: each is shrunk by its own parent, and together they
take differences to be common. Instead the unshrunk differences get a sparse parent of their own.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special, stats

from bayescorr.data.labels import positions
from bayescorr.fitting.sampling import Sampling
from bayescorr.keywords import Modules, Names, Seed
from bayescorr.messages import require_count, require_share
from bayescorr.models.differences import difference_model
from bayescorr.posteriors.query import passes_fdr, require_rows
from bayescorr.posteriors.ranking import q_values
from bayescorr.registry import posterior_of
from bayescorr.results.changes import changes_of
from bayescorr.results.gene_sets import module_members
from bayescorr.results.groups import Groups
from bayescorr.results.shuffling import Shuffling

type Fits = xr.DataTree | Sequence[xr.DataTree] | Mapping[Any, xr.DataTree]

# Up to this many variables all pairs teach the parent, and beyond it those of a fixed choice do.
PARENT_VARIABLES = 2000
INFLATION_SHUFFLES, INFLATION_VARIABLES = 100, 150
TESTED_VARIABLES = 400
MODULE_VARIABLES = 60
# In a wider table, this share of the test's level goes to the largest difference among all pairs.
SHARE_OF_ALL_PAIRS = 0.2
# The far tails of real tables are heavier than those of a few of their variables.
TAIL_MARGIN = 1.1


def differences(
    fit_a: Fits,
    fit_b: xr.DataTree | None = None,
    *more: xr.DataTree,
    paired: bool | None = None,
    min_change: float = 0.1,
    fdr: float | None = 0.05,
    ci_prob: float = 0.95,
    variables: Names | None = None,
    random_seed: Seed = 0,
) -> pd.DataFrame:
    """The pairs whose strength changes from one group to another.

    Parameters
    ----------
    fit_a, fit_b, *more : DataTree
        Fits of the same kind and covariates, or one dict of them by name. The variables that all
        have are compared. Of three or more groups, every two are, under one FDR.
    paired : bool, optional
        Whether samples with the same label are the same subject. It must be given if the fits
        share labels other than row numbers.
    min_change : float
        The smallest change of interest.
    fdr : float or None
        The expected share of false changes. None returns every pair.
    ci_prob : float
        The mass of the equal-tailed intervals.
    variables : names, optional
        List only the pairs among these. Their probabilities do not depend on the choice, nor, with
        up to 2,000 variables in all, do their q-values.
    random_seed : int
        Seeds the sampler, and the shuffles of the groups that measure chance differences.

    Returns
    -------
    DataFrame
        Most probable first: ``source``, ``target``, the unshrunk strengths ``raw_a`` and ``raw_b``,
        ``change`` (b less a) with ``_low`` and ``_high``, ``probability``, and the ``q_value``
        among ``q_among`` pairs. ``p_unchanged`` is the probability of a change within
        ``min_change``; the ``bayes_factor`` and the ``evidence`` are for one beyond it. With more
        than two fits, or a dict, ``group_a`` and ``group_b`` say which are compared.

    Notes
    -----
    The model is :func:`bayescorr.models.difference_model`. Pairs share samples, and so can all
    differ at once by chance. The standard errors are therefore multiplied by the least factor that
    makes 95% of random regroupings of the samples look like independent noise.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 200, 4, 0)[0]
    >>> data.loc[100:, "x4"] *= -1
    >>> a, b = (bc.fit_hierarchy(x, progressbar=False) for x in (data[:100], data[100:]))
    >>> set(bc.differences(a, b)["target"])
    {'x4'}
    """
    require_share("min_change", min_change, "both")
    require_share("fdr", 0 if fdr is None else fdr, "both")
    require_share("ci_prob", ci_prob, "neither")
    labels, groups, shuffling = _groups(fit_a, (fit_b, *more), paired, random_seed)
    names, taught = groups.names, groups.some_columns(PARENT_VARIABLES)
    chosen = np.arange(len(names)) if variables is None else np.unique(positions(variables, names))
    listed, count = taught if len(taught) == len(names) else chosen, groups.comparisons.shape[1]
    what = f"The pairs of {len(listed):,} variables"
    require_rows(count * len(listed) * (len(listed) - 1), what, "Choose some with variables=[...].")
    part, pairs = groups.among(taught)
    z_a, z_b, error = (x.ravel() for x in part.contrast(pairs))
    if not (known := np.isfinite(error)).any():
        raise ValueError("No pair has four samples in each group.")
    sizes, scale = _chance(groups, shuffling, INFLATION_VARIABLES, INFLATION_SHUFFLES)
    if np.size(scale) != len(error):  # Pairs that were not shuffled get nearly the widest scale.
        scale = float(np.quantile(scale, 0.95))
    inflation = scale * max(1.0, *_inflation(sizes, _pair_count(groups, INFLATION_VARIABLES)))
    model = difference_model((z_b - z_a)[known], (inflation * error)[known])
    trace = Sampling(100, 150, 2, 1, shuffling.rng, False).run(model)
    if listed is not taught:
        part, pairs = groups.among(listed)
        z_a, z_b, error = (x.ravel() for x in part.contrast(pairs))
    logits = np.asarray(trace["posterior"]["logits"])
    table = changes_of(z_a, z_b, inflation * error, logits, min_change, ci_prob)
    for at, (name, end) in enumerate(zip(("source", "target"), pairs, strict=True)):
        table.insert(at, name, part.names[np.tile(end, count)])
    if count > 1 or not isinstance(fit_a, xr.DataTree):
        for at, (name, which) in enumerate(
            zip(("group_a", "group_b"), groups.comparisons, strict=True)
        ):
            table.insert(
                2 + at, name, pd.Index(labels, tupleize_cols=False)[which].repeat(len(pairs[0]))
            )
    table = table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)
    table["q_value"] = q_values(table["probability"])
    table["q_among"] = len(table)
    kept = table["source"].isin(names[chosen]) & table["target"].isin(names[chosen])
    if fdr is not None:
        kept &= passes_fdr(table["probability"], table["q_value"], fdr)
    return table[kept].reset_index(drop=True)


def difference_test(
    fit_a: Fits,
    fit_b: xr.DataTree | None = None,
    *more: xr.DataTree,
    paired: bool | None = None,
    shuffles: int = 499,
    random_seed: Seed = 0,
) -> pd.Series:
    """One permutation test of whether the groups' networks differ at all.

    Parameters
    ----------
    fit_a, fit_b, *more, paired
        As in :func:`differences`.
    shuffles : int
        The number of random regroupings of the samples.
    random_seed : int
        Seeds them.

    Returns
    -------
    Series
        The ``mean_square`` and the ``largest`` of the pairs' standardised differences, which show
        many small changes and a few large ones, and one ``p_value`` for whichever is rarer.

    Notes
    -----
    Of more than 400 variables, a fixed 400 are shuffled. The largest difference is still that among
    all pairs, and is judged by Bonferroni's bound, at the scale that the shuffles show.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 200, 4, 0)[0]
    >>> a, b = (bc.fit_hierarchy(x, progressbar=False) for x in (data[:100], data[100:]))
    >>> bool(bc.difference_test(a, b)["p_value"] > 0.05)
    True
    """
    require_count(19, shuffles=shuffles)
    _, groups, shuffling = _groups(fit_a, (fit_b, *more), paired, random_seed)
    found, scale = _chance(groups, shuffling, TESTED_VARIABLES, shuffles)
    # The ranks of two statistics tie. Their sizes in sds break the ties, which would cost power.
    sds = ((found - found.mean(axis=0)) / np.maximum(found.std(axis=0), 1e-12)).max(axis=1)
    rarest = stats.rankdata(-found, method="max", axis=0).min(axis=1) - special.expit(sds / 100)
    p_value, largest = np.mean(rarest <= rarest[0]), found[0, 1]
    if len(groups.some_columns(TESTED_VARIABLES)) < len(groups.names):
        (largest, count), shuffled = groups.largest_deviate(), _pair_count(groups, TESTED_VARIABLES)
        spread = np.quantile(scale, 0.95) * max(_inflation(found, shuffled)[1], 1)
        anywhere = 2 * count * special.ndtr(-largest / (TAIL_MARGIN * spread))
        p_value = min(p_value / (1 - SHARE_OF_ALL_PAIRS), anywhere / SHARE_OF_ALL_PAIRS, 1)
        p_value = max(p_value, 1 / (shuffles + 1))
    return pd.Series({"mean_square": found[0, 0], "largest": largest, "p_value": p_value})


def module_differences(
    fit_a: xr.DataTree,
    fit_b: xr.DataTree,
    modules: Modules,
    *,
    paired: bool | None = None,
    ci_prob: float = 0.95,
    shuffles: int = 499,
    random_seed: Seed = 0,
) -> pd.DataFrame:
    """How much more or less tightly each module holds together in the second group.

    Parameters
    ----------
    fit_a, fit_b, paired
        As in :func:`differences`.
    modules : DataFrame, Series or dict
        As in :func:`eigengenes`. Find them in both groups together, or in other samples: a module
        looks tighter in the group in which it was found. Of a large one, a fixed 60 members count.
    ci_prob : float
        The mass of the intervals, which are normal with the shuffles' standard deviation.
    shuffles, random_seed
        As in :func:`difference_test`.

    Returns
    -------
    DataFrame
        By module: its ``size``, the typical strengths ``raw_a`` and ``raw_b`` of its pairs,
        ``change`` with ``_low`` and ``_high``, a permutation ``p_value``, and Benjamini and
        Hochberg's ``q_value``. Each pair counts in the direction that it has on average.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("modules", 120, 20, 0)[0]
    >>> a, b = (bc.fit_hierarchy(x, progressbar=False) for x in (data[:60], data[60:]))
    >>> bc.module_differences(a, b, {"first": data.columns[:10]})["size"].tolist()
    [10]
    """
    require_count(19, shuffles=shuffles)
    require_share("ci_prob", ci_prob, "neither")
    _, groups, shuffling = _groups(fit_a, [fit_b], paired, random_seed)
    found = {}
    reach = special.ndtri((1 + ci_prob) / 2) * np.array([0, -1, 1])
    for label, members in module_members(modules, groups.names).items():
        part, pairs = groups.among(np.random.default_rng(0).permutation(members)[:MODULE_VARIABLES])
        if not len(pairs[0]):
            continue
        z = np.array([x.contrast(pairs) for x in chain([part], shuffling(part, shuffles))])[
            :, :2, 0
        ]
        z_a, z_b = (z * np.sign(z.sum(axis=1, keepdims=True))).mean(axis=2).T
        middle, gap = (z_a[0] + z_b[0]) / 2, z_b - z_a
        half = (gap[0] + reach * gap[1:].std()) / 2
        rare = np.mean(np.abs(gap) >= abs(gap[0]))
        change = np.tanh(middle + half) - np.tanh(middle - half)
        found[label] = [len(members), np.tanh(z_a[0]), np.tanh(z_b[0]), *change, rare]
    columns = ["size", "raw_a", "raw_b", "change", "change_low", "change_high", "p_value"]
    table = pd.DataFrame.from_dict(found, orient="index", columns=columns).rename_axis("module")
    return table.assign(q_value=stats.false_discovery_control(table["p_value"].to_numpy(float)))


def _groups(
    fits: Fits, more: Sequence[xr.DataTree | None], paired: bool | None, seed: Seed
) -> tuple[list[Hashable], Groups, Shuffling]:
    """The groups' names, their estimates, and the way to shuffle them."""
    if isinstance(fits, xr.DataTree):
        fits = [fits, *(x for x in more if x is not None)]
    elif any(x is not None for x in more):
        raise ValueError("Give all the groups' fits in one list or dict, or each by itself.")
    named: dict[Any, Any] = (
        dict(fits) if isinstance(fits, Mapping) else dict(enumerate(fits, start=1))
    )
    if len(named) < 2:
        raise ValueError("A comparison needs the fits of at least two groups.")
    groups = Groups.of([posterior_of(fit) for fit in named.values()])
    return list(named), groups, Shuffling.of(groups.tables, paired, np.random.default_rng(seed))


def _chance(
    groups: Groups, shuffling: Shuffling, most: int, shuffles: int
) -> tuple[np.ndarray, np.ndarray | float]:
    """The mean square and the largest of the standardised differences, first as observed.

    The errors of paired or of linearised estimates have no simple formula. Each pair's is then
    scaled by its own spread over the shuffles, which is returned too.
    """
    part, pairs = groups.among(groups.some_columns(most))
    every = chain([part.pooled()], shuffling(part, shuffles))
    deviates = np.array([np.abs(x.deviates(pairs)).astype(np.float32).ravel() for x in every])
    scale: np.ndarray | float = 1.0
    if shuffling.paired or groups.anchors:
        scale = np.sqrt(np.einsum("sp,sp->p", deviates, deviates) / len(deviates)).clip(1e-3)
        deviates /= scale
    sizes = np.vecdot(deviates, deviates) / deviates.shape[1], deviates.max(axis=1)
    return np.column_stack(sizes).astype(float), scale


def _inflation(sizes: np.ndarray, count: int) -> tuple[float, float]:
    """By how much an unlucky shuffle's mean square and largest difference pass the errors."""
    square, largest = np.quantile(sizes[1:], 0.95, axis=0)
    return np.sqrt(square * count / stats.chi2.ppf(0.95, count)), largest / stats.norm.isf(
        0.025 / count
    )


def _pair_count(groups: Groups, most: int) -> int:
    return len(groups.among(groups.some_columns(most))[1][0]) * groups.comparisons.shape[1]

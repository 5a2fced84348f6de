"""Where groups differ: by pair, by module, and as a whole.

Subtracting the two posteriors would not do: each is shrunk by its own parent, and together they
take differences to be common. Instead the unshrunk differences get a sparse parent of their own.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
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
from bayescorr.posteriors.studies import ComparedGroups, Contrast
from bayescorr.registry import posterior_of
from bayescorr.results.changes import changes_of
from bayescorr.results.gene_sets import module_members
from bayescorr.results.permutations import Shuffled
from bayescorr.samplers.base import INTERPRETED

type Fits = xr.DataTree | Sequence[xr.DataTree] | Mapping[Any, xr.DataTree]

# Up to this many variables all pairs teach the parent, and beyond it those of a fixed choice do.
PARENT_VARIABLES = 2000
INFLATION_SHUFFLES, INFLATION_VARIABLES = 100, 150
TESTED_VARIABLES = 400
MODULE_VARIABLES = 60
# With so many shuffles, one changed module among the rest can reach a q-value of 0.01.
SHUFFLES_FOR_EACH_MODULE, ENOUGH_AS_LARGE = 100, 10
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
    labels, groups = _groups(fit_a, (fit_b, *more), "differences", paired, random_seed)
    names, teaching = groups.names, groups.some_columns(PARENT_VARIABLES)
    chosen = np.arange(len(names)) if variables is None else np.unique(positions(variables, names))
    listed = teaching if len(teaching) == len(names) else chosen
    count = groups.comparisons.shape[1]
    what = f"The pairs of {len(listed):,} variables"
    require_rows(count * len(listed) * (len(listed) - 1), what, "Choose some with variables=[...].")
    pairs = groups.pairs_among(teaching)
    contrast = groups.contrast(pairs)
    known = np.isfinite(contrast.error)
    if not known.any():
        raise ValueError("No pair has four samples in each group.")
    shuffled = Shuffled.of(groups, INFLATION_VARIABLES, INFLATION_SHUFFLES)
    inflation = max(1.0, *shuffled.inflation()) * shuffled.scale_for(contrast)
    change = contrast.later - contrast.earlier
    model = difference_model(change[known], (inflation * contrast.error)[known])
    sampling = Sampling(100, 150, 2, 1, groups.rng, False)
    trace = sampling.run(model, compile_kwargs={"mode": INTERPRETED})
    if listed is not teaching:
        pairs = groups.pairs_among(listed)
        contrast = groups.contrast(pairs)
    z_a, z_b, error = contrast.earlier, contrast.later, inflation * contrast.error
    logits = np.asarray(trace["posterior"]["logits"])
    changes = changes_of(z_a.ravel(), z_b.ravel(), error.ravel(), logits, min_change, ci_prob)
    ends = {"source": names[np.tile(pairs[0], count)], "target": names[np.tile(pairs[1], count)]}
    if count > 1 or not isinstance(fit_a, xr.DataTree):
        earlier, later = groups.comparisons.repeat(len(pairs[0]), axis=1)
        ends |= {"group_a": labels[earlier], "group_b": labels[later]}
    table = pd.DataFrame(ends).join(changes)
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
        ``strength_p_value`` is that of a test of their global strength, the sum of the sizes of
        their edges.

    Notes
    -----
    Of more than 400 variables, a fixed 400 are shuffled; for selection fewer, beyond 375 samples.
    The largest difference is still that among all pairs, and is judged by Bonferroni's bound, at
    the scale that the shuffles show.

    Global strength sums the unshrunk strengths of the pairs that stand out from zero in the groups
    together, each in the direction that it has there. So a noisier group does not look stronger.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 200, 4, 0)[0]
    >>> a, b = (bc.fit_hierarchy(x, progressbar=False) for x in (data[:100], data[100:]))
    >>> bool(bc.difference_test(a, b)["p_value"] > 0.05)
    True
    """
    require_count(19, shuffles=shuffles)
    _, groups = _groups(fit_a, (fit_b, *more), "difference_test", paired, random_seed)
    all_are_shuffled = len(groups.shuffled_columns(TESTED_VARIABLES)) == len(groups.names)
    shuffled = Shuffled.of(groups, TESTED_VARIABLES, shuffles, studentised=all_are_shuffled)
    p_value, largest = shuffled.p_value(), shuffled.largest[0]
    if not all_are_shuffled:
        largest, count = groups.largest_deviate()
        spread = shuffled.wide_scale * max(shuffled.inflation()[1], 1)
        anywhere = 2 * count * special.ndtr(-largest / (TAIL_MARGIN * spread))
        p_value = min(p_value / (1 - SHARE_OF_ALL_PAIRS), anywhere / SHARE_OF_ALL_PAIRS, 1)
        p_value = max(p_value, 1 / (shuffles + 1))
    return pd.Series(
        {
            "mean_square": shuffled.mean_square[0],
            "largest": largest,
            "p_value": p_value,
            "strength_p_value": np.mean(shuffled.strength >= shuffled.strength[0]),
        }
    )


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
    shuffles : int
        The least number of random regroupings. A module whose change is rare among those gets
        more, up to 100 for each module, so that its q-value can be small.
    random_seed : int
        Seeds them.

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
    _, groups = _groups(fit_a, [fit_b], "module_differences", paired, random_seed)
    members_of = module_members(modules, groups.names)
    most_shuffles = max(shuffles, SHUFFLES_FOR_EACH_MODULE * len(members_of))
    reach = special.ndtri((1 + ci_prob) / 2) * np.array([0, -1, 1])
    found = {}
    for label, members in members_of.items():
        pairs = groups.pairs_among(np.random.default_rng(0).permutation(members)[:MODULE_VARIABLES])
        if not len(pairs[0]):
            continue
        z_a, z_b = _typical_z(groups.contrast(pairs))
        gaps = _shuffled_gaps(groups.shuffles(pairs), shuffles, most_shuffles)
        middle, half = (z_a + z_b) / 2, (z_b - z_a + reach * gaps[1:].std()) / 2
        change = np.tanh(middle + half) - np.tanh(middle - half)
        p_value = np.mean(np.abs(gaps) >= abs(gaps[0]))
        found[label] = [len(members), np.tanh(z_a), np.tanh(z_b), *change, p_value]
    columns = ["size", "raw_a", "raw_b", "change", "change_low", "change_high", "p_value"]
    table = pd.DataFrame.from_dict(found, orient="index", columns=columns).rename_axis("module")
    return table.assign(q_value=stats.false_discovery_control(table["p_value"].to_numpy(float)))


def _typical_z(contrast: Contrast) -> tuple[float, float]:
    """Each group's mean z, with each pair in the direction that it has on average."""
    signs = np.sign(contrast.earlier + contrast.later)
    return np.mean(signs * contrast.earlier), np.mean(signs * contrast.later)


def _shuffled_gaps(contrasts: Iterator[Contrast], fewest: int, most: int) -> np.ndarray:
    """The change of the typical z, first as observed.

    Shuffling goes on until enough changes are as large as that (Besag and Clifford, 1991).
    """
    gaps: list[float] = []
    as_large = 0
    for z_a, z_b in map(_typical_z, islice(contrasts, most + 1)):
        gaps.append(z_b - z_a)
        as_large += abs(gaps[-1]) >= abs(gaps[0])
        if len(gaps) > fewest and as_large > ENOUGH_AS_LARGE:
            break
    return np.array(gaps)


def _groups(
    fits: Fits, more: Sequence[xr.DataTree | None], analysis: str, paired: bool | None, seed: Seed
) -> tuple[pd.Index, ComparedGroups]:
    """The groups' names, and the groups."""
    if isinstance(fits, xr.DataTree):
        fits = [fits, *(x for x in more if x is not None)]
    elif any(x is not None for x in more):
        raise ValueError("Give all the groups' fits in one list or dict, or each by itself.")
    named: dict[Any, Any] = (
        dict(fits) if isinstance(fits, Mapping) else dict(enumerate(fits, start=1))
    )
    if len(named) < 2:
        raise ValueError("A comparison needs the fits of at least two groups.")
    posteriors = [posterior_of(fit) for fit in named.values()]
    groups = ComparedGroups(posteriors, analysis, paired, np.random.default_rng(seed))
    return pd.Index(list(named), tupleize_cols=False), groups

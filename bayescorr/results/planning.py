"""How many samples a new study needs."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from bayescorr.distributions.matrices import partial_correlation
from bayescorr.keywords import Seed
from bayescorr.messages import require_count, warn
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.posteriors.base import Forecasts, HasGraph, interval_columns
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.selection.posterior import LkjPosterior
from bayescorr.progress import progress_bar
from bayescorr.refitting import fit_new_study, work_of_a_new_study
from bayescorr.registry import posterior_of

MOST_SAMPLES = 100_000
# Each simulated study has one short chain. There are as many as this work allows, in microseconds.
WORK = 25e6
FEWEST_STUDIES, MOST_STUDIES = 4, 20
# A forecast says too little if the ends of its interval differ by more than this factor.
WIDEST_RATIO = 10


def plan(
    fit: xr.DataTree,
    n: int | Sequence[int],
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    ci_prob: float = 0.95,
    cores: int | None = None,
    random_seed: Seed = 0,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Forecast from a pilot what a new study of the same variables would find.

    Parameters
    ----------
    fit : DataTree
        The pilot, from either model, without ``groups`` or ``time``.
    n : int or sequence of int
        The sample sizes of the new study, which does not include the pilot's samples.
    min_strength, fdr, ci_prob
        As in :func:`edges`.
    cores, random_seed, progressbar
        As in :func:`fit_selection`.

    Returns
    -------
    DataFrame
        By ``n``: the median number of ``edges`` that the study would list, and its ``power``, the
        share of the pairs truly beyond ``min_strength`` that it would list, each with ``_low`` and
        ``_high``. ``informative`` is false, and there is a warning, where the pilot or the study
        is too small to tell the number of edges within a factor of ten.

    Notes
    -----
    The hierarchy's forecast follows from each draw of its parent. For selection, studies are drawn
    from the posterior, with the pilot's ties and gaps, and each gets a short fit.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("modules", 30, 40, 0)[0], progressbar=False)
    >>> bool(bc.plan(fit, n=[20, 100])["power"].is_monotonic_increasing)
    True
    """
    query = Query(posterior_of(fit), min_strength, ci_prob, fdr)
    posterior, rng = query.posterior, np.random.default_rng(random_seed)
    sizes = sorted(set(np.ravel(n).tolist()))
    for size in sizes or [0]:
        require_count(1, n=size)
    if sizes[-1] > MOST_SAMPLES:
        raise ValueError(f"plan takes up to {MOST_SAMPLES:,} samples, not {sizes[-1]:,}.")
    if isinstance(posterior, LkjPosterior):
        raise ValueError("plan needs a fit of fit_hierarchy or fit_selection.")
    equivalent = {size: posterior.rows.equivalent_size(size) for size in sizes}
    levels, rows = [0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2], {}
    for size in progress_bar("Sample sizes", len(sizes), "sizes", progressbar, sizes):
        if isinstance(posterior, Forecasts):
            draws = posterior.forecast(equivalent[size], query.strength, fdr, rng)
            edges, power = np.quantile(draws, levels, axis=1).T
        else:
            work = WORK / len(sizes)
            edges, power = _by_simulation(query, equivalent[size], work, levels, cores, rng)
        rows[size] = interval_columns("edges", edges.round().astype(int))
        rows[size] |= interval_columns("power", power)
    found = pd.DataFrame.from_dict(rows, orient="index").rename_axis("n")
    found["informative"] = found["edges_high"] <= WIDEST_RATIO * np.maximum(found["edges_low"], 1)
    if not found["informative"].all():
        warn(
            "The pilot or the study is too small to tell the edges within a factor of ten, for "
            f"n = {', '.join(map(str, found.index[~found['informative']]))}."
        )
    return found


def _by_simulation(
    query: Query,
    n: int,
    work: float,
    levels: list[float],
    cores: int | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """So few studies have no quantiles. They get a t interval, on the root of their edges."""
    pilot = query.posterior
    assert isinstance(pilot, HasGraph)
    count = np.clip(work / work_of_a_new_study(pilot, n), FEWEST_STUDIES, MOST_STUDIES)
    matrices = pilot.correlation_draws(int(count))

    def study(matrix: np.ndarray, own: np.random.Generator) -> tuple[float, float]:
        found = replace(query, posterior=fit_new_study(pilot, matrix, n, own))
        true = np.triu(partial_correlation(np.linalg.inv(matrix)), 1)
        source, target = found.ranking.members(0, found.edge_classes)
        signs = 2 * found.ranking.is_positive(source, target) - 1
        right = (signs * true[source, target] > query.strength).sum()
        return np.sqrt(len(source)), right / max((np.abs(true) > query.strength).sum(), 1)

    with one_blas_thread(), ThreadPoolExecutor(cores or os.cpu_count()) as pool:
        found = np.array(list(pool.map(study, matrices, rng.spawn(len(matrices)))))
    reach = stats.t.ppf(levels, len(found) - 1)[:, None] * np.sqrt(1 + 1 / len(found))
    roots, power = (found.mean(axis=0) + reach * np.maximum(found.std(axis=0, ddof=1), [0.25, 0])).T
    return np.minimum(roots.clip(0) ** 2, pilot.pair_count), power.clip(0, 1)

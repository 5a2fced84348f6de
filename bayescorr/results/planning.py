"""How many samples a new study needs."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from bayescorr.data.covariates import standardized
from bayescorr.data.labels import as_labels
from bayescorr.data.margins import tied_columns
from bayescorr.data.quantiles import Margin, given_causes
from bayescorr.data.table import MIN_SAMPLES, Table
from bayescorr.distributions.matrices import partial_correlation
from bayescorr.fitting.chains import Chains
from bayescorr.fitting.sampling import Sampling
from bayescorr.keywords import Seed
from bayescorr.messages import require_count, warn
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.posteriors.base import interval_columns
from bayescorr.posteriors.hierarchy.forecast import forecast
from bayescorr.posteriors.hierarchy.posterior import HierarchyPosterior
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.selection.posterior import SelectionPosterior
from bayescorr.progress import progress_bar
from bayescorr.registry import posterior_of
from bayescorr.storage.groups import refit_settings

MOST_SAMPLES = 100_000
# Each simulated study has one short chain. There are as many as this work allows, in microseconds.
DRAWS, TUNE, WORK, WORK_TO_BEGIN = 100, 30, 25e6, 3e5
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
    query, rng = (
        Query(posterior_of(fit), min_strength, ci_prob, fdr),
        np.random.default_rng(random_seed),
    )
    posterior, sizes, rows = query.posterior, sorted(set(np.ravel(n).tolist())), {}
    table = posterior.table
    for size in sizes or [0]:
        require_count(MIN_SAMPLES + len(table.terms), n=size)
    if sizes[-1] > MOST_SAMPLES:
        raise ValueError(f"plan takes up to {MOST_SAMPLES:,} samples, not {sizes[-1]:,}.")
    if table.level_title or posterior.settings["model"] not in ("hierarchy", "selection"):
        raise ValueError(
            "plan needs a fit of fit_hierarchy or fit_selection, without groups= and time=."
        )
    levels = [0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2]
    for size in progress_bar("Sample sizes", len(sizes), "sizes", progressbar, sizes):
        # A new survey is taken to have the design effect of the pilot's weights.
        worth = (
            max(size * len(table.samples) // table.respondents, MIN_SAMPLES + 1)
            if table.respondents
            else size
        )
        if isinstance(posterior, HierarchyPosterior):
            draws = forecast(
                posterior.function, len(table.samples), worth, query.strength, fdr, rng
            )
            edges, power = np.quantile(draws, levels, axis=1).T
        else:
            edges, power = _by_simulation(query, worth, WORK / len(sizes), levels, cores, rng)
        rows[size] = interval_columns("edges", edges.round().astype(int)) | interval_columns(
            "power", power
        )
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
    posterior = query.posterior
    assert isinstance(posterior, SelectionPosterior)
    posterior.require_measurements("A forecast")
    prior, table = (
        replace(SelectionPrior.of(refit_settings(posterior.fit)), normal_scores=False),
        posterior.table,
    )
    cells = n * len(table.variables) * (not table.complete or _tied(table).any())
    each = WORK_TO_BEGIN + (DRAWS + TUNE) * (
        0.15 * cells + 1.5 * _work_of_a_round(posterior, table)
    )
    matrices = posterior.correlation_draws(int(np.clip(work / each, FEWEST_STUDIES, MOST_STUDIES)))

    def study(matrix: np.ndarray, own: np.random.Generator) -> tuple[float, float]:
        chains = Chains(
            _simulated(table, matrix, n, own), prior, Sampling(DRAWS, TUNE, 1, 1, own, False)
        )
        found = replace(query, posterior=SelectionPosterior(chains.run()))
        true = np.triu(partial_correlation(np.linalg.inv(matrix)), 1)
        source, target = found.ranking.members(0, found.edge_classes)
        signs = 2 * found.ranking.is_positive(source, target) - 1
        right = (signs * true[source, target] > query.strength).sum()
        return np.sqrt(len(source)), right / max((np.abs(true) > query.strength).sum(), 1)

    with one_blas_thread(), ThreadPoolExecutor(cores or os.cpu_count()) as pool:
        found = np.array(list(pool.map(study, matrices, rng.spawn(len(matrices)))))
    reach = stats.t.ppf(levels, len(found) - 1)[:, None] * np.sqrt(1 + 1 / len(found))
    roots, power = (found.mean(axis=0) + reach * np.maximum(found.std(axis=0, ddof=1), [0.25, 0])).T
    return np.minimum(roots.clip(0) ** 2, posterior.pair_count), power.clip(0, 1)


def _work_of_a_round(posterior: SelectionPosterior, table: Table) -> float:
    """That of the matrix alone, in rough microseconds. It only sets how many studies are drawn."""
    p = len(table.variables)
    return min(400 + 60 * p, 16_000) + posterior.settings["factors"] * (300 + 6e-4 * p**2)


def _tied(table: Table) -> np.ndarray:
    return tied_columns(table.values) & (table.marginals == "copula")


def _simulated(pilot: Table, matrix: np.ndarray, n: int, rng: np.random.Generator) -> Table:
    """Rows with the pilot's ties and gaps. The covariates only cost their degrees of freedom."""
    n, tied = n - len(pilot.terms) + 1, _tied(pilot)
    values = rng.standard_normal((n, len(matrix))) @ np.linalg.cholesky(matrix).T
    like, is_cause = pilot.values[rng.integers(len(pilot.values), size=n)], pilot.is_cause & tied
    values = given_causes(
        values, matrix, is_cause, standardized(like[:, is_cause], np.ones((n, 1)))
    )
    for at in np.flatnonzero(tied):
        values[:, at] = (
            like[:, at] if is_cause[at] else Margin.of(pilot.values[:, at]).value(values[:, at])
        )
    values[np.isnan(like)] = np.nan
    constant = ~(np.fmax.reduce(values) > np.fmin.reduce(values))
    values[:, constant] = rng.standard_normal((n, constant.sum()))
    margins = "copula" if tied.any() else "normal"
    return Table(
        values,
        as_labels(range(n)),
        pilot.variables,
        np.ones((n, 1)),
        pilot.terms[:1],
        margins,
        causes=tuple(pilot.variables[is_cause]),
    )

"""Which of a fit's edges hold in a second study."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special, stats

from bayescorr.keywords import BySample, Data, Seed
from bayescorr.messages import counted, listing, require_share, warn
from bayescorr.posteriors.base import HasGraph, Posterior, interval_columns
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.second_study import SecondStudy
from bayescorr.registry import posterior_of


def replication(
    fit: xr.DataTree,
    other: xr.DataTree | Data,
    *,
    covariates: BySample | None = None,
    min_strength: float | None = None,
    fdr: float = 0.05,
    ci_prob: float = 0.95,
    random_seed: Seed = 0,
) -> pd.DataFrame:
    """Which edges hold in a second study, and how many should have if nothing differed.

    Parameters
    ----------
    fit, min_strength, fdr, ci_prob
        As in :func:`edges`.
    other : DataTree or table
        A fit of the same kind to other samples, or their table. A table goes through the fit's own
        missing codes, categories and covariates. The variables that both have are compared.
    covariates : DataFrame, Series or array, optional
        Those of a second table, if they are not among its columns.
    random_seed : int
        Seeds the interval of the expected number.

    Returns
    -------
    DataFrame
        A row for each edge: ``source``, ``target`` and its posterior mean strength; the ``other``
        study's own estimate with ``_low`` and ``_high``; ``replicated``, true if that has the same
        sign at a one-sided 5%; ``expected``, the chance of that if nothing differed; and
        ``differs``, true if the two studies disagree beyond their noise, at the ``fdr``. ``attrs``
        has the numbers of ``edges``, ``replicated`` and ``expected``, with ``expected_low`` and
        ``expected_high``.

    Notes
    -----
    Edges were chosen for looking strong, so their raw estimates would promise too much. The
    forecast starts from the posterior, which has allowed for that.

    For selection, the second study's estimate is the correlation of a pair's residuals on all other
    variables, with the regressions of the first fit. So it needs no more samples than variables.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 200, 4, 0)[0]
    >>> fit = bc.fit_hierarchy(data[:100], progressbar=False)
    >>> bool(bc.replication(fit, data[100:])["replicated"].all())
    True
    """
    require_share("ci_prob", ci_prob, "neither")
    query = Query(posterior_of(fit), min_strength, fdr=fdr)
    rng, strength = np.random.default_rng(random_seed), query.posterior.strength
    study = second_study_of(query.posterior, other, covariates, "replication", rng)
    edges = _comparable(query, study.names)
    pairs = study.names.get_indexer(edges["source"]), study.names.get_indexer(edges["target"])
    signs = np.sign(edges[strength].to_numpy())
    z, dof = study.estimates(pairs)
    known, error = dof > 0, np.maximum(dof, 1e-9) ** -0.5
    mean, sd = study.forecast(pairs)
    spread, needed = np.hypot(sd, error), special.ndtri(0.95) * error
    sides = special.ndtri((1 + ci_prob) / 2) * np.array([-1, 1])

    def chances(shift: float) -> np.ndarray:
        """Each edge's chance to replicate, if all are stronger than forecast by this much."""
        return known * special.ndtr((signs * mean + shift - needed) / spread)

    interval = np.tanh([z, *(z + side * error for side in sides)])
    table = edges[["source", "target", strength]].assign(
        **interval_columns("other", np.where(known, interval, np.nan)),
        replicated=signs * z > needed,
        expected=chances(0),
        differs=stats.false_discovery_control(2 * special.ndtr(-np.abs(z - mean) / spread)) <= fdr,
    )
    expected, shared_error = float(chances(0).sum()), study.shared_error(pairs, signs)
    together = np.array([chances(side * shared_error).sum() for side in sides]) - expected
    one_by_one = sides * np.sqrt(chances(0) @ (1 - chances(0)))
    low, high = np.clip(expected + np.sign(sides) * np.hypot(together, one_by_one), 0, len(table))
    table.attrs = {
        "edges": len(table),
        "replicated": int(table["replicated"].sum()),
        "expected": expected,
        "expected_low": int(low),
        "expected_high": int(np.ceil(high)),
    }
    return table


def second_study_of(
    posterior: Posterior,
    other: xr.DataTree | Data,
    covariates: BySample | None,
    analysis: str,
    rng: np.random.Generator,
) -> SecondStudy:
    """A fit beside another fit, or beside a table."""
    second = posterior_of(other) if isinstance(other, xr.DataTree) else other
    return SecondStudy(posterior, second, covariates, analysis, rng)


def _comparable(query: Query, shared: pd.Index) -> pd.DataFrame:
    """The edges among the shared variables, less those that hold fixed one that is not shared."""
    edges, posterior = query.edges(), query.posterior
    edges = edges[edges["source"].isin(shared) & edges["target"].isin(shared)]
    if isinstance(posterior, HasGraph):
        absent = ~posterior.variables.isin(shared)
        beside_absent = posterior.variables[~absent & (posterior.neighbours() @ (1.0 * absent) > 0)]
        changed = edges["source"].isin(beside_absent) | edges["target"].isin(beside_absent)
        if changed.any():
            warn(
                f"Left out {counted(changed.sum(), 'edge')} of {listing(beside_absent)}, whose "
                "partial correlations would change without "
                f"{listing(posterior.variables[absent])}, which the second study lacks."
            )
        edges = edges[~changed]
    return edges.reset_index(drop=True)

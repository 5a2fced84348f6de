"""Which of a fit's edges hold in a second study."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special, stats

from bayescorr.data.other_rows import second_study
from bayescorr.data.pair_sets import Pairs
from bayescorr.keywords import BySample, Data, Seed
from bayescorr.messages import counted, listing, require_share, warn
from bayescorr.models.hierarchy import HierarchyPrior
from bayescorr.pairwise.levels import scores_of_table
from bayescorr.pairwise.scores import Scores, conditional_z, fisher_z
from bayescorr.pairwise.sharing import Sharing, effective_samples
from bayescorr.posteriors.base import HasGraph, Posterior, interval_columns
from bayescorr.posteriors.query import Query
from bayescorr.registry import posterior_of
from bayescorr.results.groups import Groups

RESAMPLES, RESAMPLED_EDGES = 100, 2000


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
    groups, name = two_studies(query.posterior, other, covariates), query.posterior.strength
    edges = _comparable(query, groups.names)
    ends = np.array([groups.names.get_indexer(edges[end]) for end in ("source", "target")])
    edges, (source, target) = edges[(ends >= 0).all(axis=0)], ends[:, (ends >= 0).all(axis=0)]
    z, dof = groups.estimate(1, (source, target))
    dof = np.where(
        dof > 0, effective_samples(dof, Sharing.of(groups.scores[1]).tail_inflation) - 3, 0
    )
    known, error = dof > 0, np.maximum(dof, 1e-9) ** -0.5
    mean, low, high = (fisher_z(edges[name + x].to_numpy()) for x in ("", "_low", "_high"))
    spread = np.hypot((high - low) / (2 * special.ndtri(0.975)), error)
    needed, reach = special.ndtri(0.95) * error, special.ndtri((1 + ci_prob) / 2) * error
    p_values = 2 * special.ndtr(-np.abs(z - mean) / spread)
    table = (
        edges[["source", "target", name]]
        .reset_index(drop=True)
        .assign(
            **interval_columns(
                "other", np.where(known, np.tanh([z, z - reach, z + reach]), np.nan)
            ),
            replicated=np.sign(mean) * z > needed,
            expected=known * special.ndtr((np.abs(mean) - needed) / spread),
            differs=stats.false_discovery_control(p_values) <= fdr,
        )
    )
    expected, chances = float(table["expected"].sum()), table["expected"].to_numpy()
    sides = special.ndtri((1 + ci_prob) / 2) * np.array([-1, 1])
    shift = _shared_error(
        groups, (source, target), np.sign(mean), np.random.default_rng(random_seed)
    )
    shifted = known * special.ndtr((np.abs(mean) + shift * sides[:, None] - needed) / spread)
    width = np.hypot(shifted.sum(axis=1) - expected, sides * np.sqrt(chances @ (1 - chances)))
    bounds = np.clip(expected + np.sign(sides) * width, 0, len(table))
    table.attrs = {
        "edges": len(table),
        "replicated": int(table["replicated"].sum()),
        "expected": expected,
    }
    table.attrs |= {"expected_low": int(bounds[0]), "expected_high": int(np.ceil(bounds[1]))}
    return table


def _comparable(query: Query, shared: pd.Index) -> pd.DataFrame:
    """The edges, less those that hold fixed a variable which the second study lacks."""
    edges, posterior = query.edges(), query.posterior
    if not isinstance(posterior, HasGraph):
        return edges
    names = query.posterior.table.variables
    present = names.isin(shared)
    beside = names[present & (posterior.neighbours() @ (1.0 * ~present) > 0)]
    ends = edges[["source", "target"]]
    if (changed := ends.isin(beside).any(axis=1) & ends.isin(shared).all(axis=1)).any():
        warn(
            f"Left out {counted(changed.sum(), 'edge')} of {listing(beside)}, whose partial "
            f"correlations would change without {listing(names[~present])}, which the second "
            "study lacks."
        )
    return edges[~changed]


def two_studies(
    posterior: Posterior, other: xr.DataTree | Data, covariates: BySample | None
) -> Groups:
    """A fit beside another, or beside a table that is scored as its own was."""
    if isinstance(other, xr.DataTree):
        if covariates is not None:
            raise ValueError("covariates= is for a second table. A second fit holds its own.")
        return Groups.of([posterior, posterior_of(other)])
    posterior.table.require_values("A second table")
    given = posterior.settings.get("given") or []
    names = posterior.table.variables.append(pd.Index(given, str))
    table = second_study(replace(posterior.table, variables=names), other, covariates)
    if not posterior.table.pairs.whole:
        raise ValueError("Fit the second study with its own against=, and pass that fit.")
    if posterior.settings["model"] != "hierarchy":
        return Groups.of([posterior], (table, scores_of_table(table)))
    settings = posterior.settings | {
        "measure": "partial" if posterior.strength == "partial" else "marginal"
    }
    if posterior.strength == "partial" and len(
        absent := (pd.Index(given) if given else names).difference(table.variables)
    ):
        raise ValueError(
            f"The partial correlations hold {listing(absent)} fixed, which the second study lacks. "
            "Fit the first study again on the variables that both have."
        )
    summary, *_ = HierarchyPrior.of(
        settings | {"given": given if given and posterior.strength == "partial" else None}
    ).summaries(table)
    return Groups.of(
        [posterior], (table.columns(table.variables.isin(summary.table.variables)), summary.scores)
    )


def _shared_error(
    groups: Groups, pairs: Pairs, signs: np.ndarray, rng: np.random.Generator
) -> float:
    """The standard error of the difference between the two studies in the edges' mean z.

    Edges share samples, and so hold or fail together. Studies of the second's size, drawn from the
    first, show by how much; and the first has such luck too.
    """
    if not len(signs):
        return 0.0
    some = (
        rng.permutation(len(signs))[:RESAMPLED_EDGES]
        if len(signs) < 1e5
        else rng.integers(len(signs), size=RESAMPLED_EDGES)
    )
    ends = np.array(pairs)[:, some]
    part = groups.among(np.unique(ends))[0] if groups.held.nnz else groups
    source, target = part.names.get_indexer(groups.names[ends.ravel()]).reshape(2, -1)
    first, size, means = part.scores[0], groups.scores[1].columns.shape[1], []
    values = first.values()
    for _ in range(RESAMPLES):
        again = Scores.from_values(values[rng.integers(len(values), size=size)], 0, sign=first.sign)
        means.append(np.mean(signs[some] * conditional_z(again, part.held, source, target)[0]))
    return float(np.std(means) * np.sqrt(1 + size / len(values)))

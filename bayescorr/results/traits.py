"""Scores of a fit's samples, such as eigengenes, against traits."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from bayescorr.data.covariates import aligned, independent_columns, standardized
from bayescorr.data.frames import as_numbers, without_codes
from bayescorr.data.guards.codes import refuse_missing_codes
from bayescorr.data.labels import as_labels, kept_apart
from bayescorr.data.layout import Layout
from bayescorr.data.levels import LevelTable
from bayescorr.data.margins import choose_marginals, normal_scores
from bayescorr.data.pair_sets import AllPairs
from bayescorr.data.table import MIN_SAMPLES, Table
from bayescorr.data.two_blocks import indicators
from bayescorr.keywords import BySample
from bayescorr.messages import listing, warn
from bayescorr.pairwise.levels import scores_of_table
from bayescorr.pairwise.scores import fisher_z
from bayescorr.posteriors.base import Posterior, interval_columns
from bayescorr.posteriors.query import check_thresholds
from bayescorr.results.donors import named_donors, run_inflation

FEWEST_CASES = 5
SEPARATING = 0.8


def against_traits(
    posterior: Posterior,
    summaries: pd.DataFrame,
    traits: BySample,
    min_strength: float = 0.1,
    ci_prob: float = 0.95,
    missing: ArrayLike | None = None,
    members: Mapping[Hashable, np.ndarray] | None = None,
) -> pd.DataFrame:
    """:func:`module_traits` for any scores of a level's rows, each made of some ``members``."""
    check_thresholds(min_strength, 0, ci_prob)
    if summaries.empty:
        raise ValueError("There are no modules to relate the traits to.")
    table, count = posterior.table, summaries.shape[1]
    names, values, given = _coded_traits(table, traits, missing)
    both = np.hstack([_by_sample(table, summaries, members), values])
    joint = _with_columns(table, both, pd.Index([*map(str, range(count)), *names]))
    r, dof = _correlations(joint, count)
    dof = _at_least_the_score_test(joint, r, dof) if joint.marginals == "copula" else dof
    sizes = np.tile((~np.isnan(values)).sum(axis=0), (count, 1))
    if isinstance(table, LevelTable) and table.level == "between":
        sizes[:] = (~np.isnan(table.layout.means(values))).sum(axis=0)
    if not table.level_title:
        _allow_for_donors(joint, given, r, dof, sizes)
    cases = np.array(
        [
            len(x) - np.unique(x, return_counts=True)[1].max(initial=0)
            for x in (y[~np.isnan(y)] for y in values.T)
        ]
    )
    if (rare := cases < FEWEST_CASES).any():
        warn(
            f"There are under {FEWEST_CASES} cases of {listing(names[rare])}, too few for an "
            "answer."
        )
    columns = _posterior(r, np.where(rare, 0, dof), min_strength, ci_prob) | {
        "q_among": np.full(r.shape, count),
        "n": sizes,
    }
    ends = {"source": summaries.columns.repeat(len(names)), "target": np.tile(names, count)}
    found = pd.DataFrame(ends | {name: x.ravel() for name, x in columns.items()})
    return found.sort_values(
        ["probability", "correlation"], ascending=False, key=abs, ignore_index=True
    )


def _coded_traits(
    table: Table, traits: BySample, missing: ArrayLike | None
) -> tuple[pd.Index, np.ndarray, pd.DataFrame]:
    """The names and the values of the traits by sample, and their columns as they were given.

    A subject's trait that stands in only one of its rows holds for all of them.
    """
    given = _by_row(table, traits)
    codes = [*table.coding.missing, *([] if missing is None else np.atleast_1d(missing))]
    block = indicators(without_codes(given, codes))
    values = as_numbers(block)
    if missing is None:
        refuse_missing_codes(block.columns, values)
    if isinstance(table, LevelTable):
        layout = table.layout
        fixed = ~(np.abs(layout.centred(values)) > 1e-12).any(axis=0)
        values = np.where(fixed, layout.repeated(layout.means(values)), values)
    return block.columns, values, given


def _by_row(table: Table, traits: Any) -> pd.DataFrame:
    """The traits of the table's rows, whose repeated labels were numbered as in ``s1 (2)``."""
    if isinstance(traits, Mapping):
        parts = {str(name): _by_row(table, x).iloc[:, 0].array for name, x in traits.items()}
        return pd.DataFrame(parts, table.samples)
    labels = table.samples
    if not isinstance(traits, pd.DataFrame | pd.Series):
        if isinstance(table, LevelTable) and not getattr(traits, "indexes", None):
            raise ValueError(
                "The fit has sorted its rows by group and time, so the traits need the samples' "
                "labels. Pass pd.Series(trait, data.index)."
            )
    elif traits.index.has_duplicates:
        numbered = kept_apart(as_labels(traits.index))
        if labels.isin(numbered).all() and numbered[traits.index.duplicated()].isin(labels).any():
            traits = traits.set_axis(numbered)
    elif not labels.isin(as_labels(traits.index)).all():  # They are by subject.
        labels = labels.str.replace(r" \(\d+\)$", "", regex=True)
    return aligned(traits, labels, partial=True)


def _by_sample(
    table: Table, summaries: pd.DataFrame, members: Mapping[Hashable, np.ndarray] | None
) -> np.ndarray:
    """A level's scores are weighted sums of its rows. The same sums of the samples can be split."""
    if not isinstance(table, LevelTable):
        return summaries.to_numpy()
    rows, samples = table.level_rows.values, np.nan_to_num(table.adjusted(table.normal_values()))
    rows, found = np.nan_to_num(rows), []
    for label, score in summaries.items():
        chosen = slice(None) if members is None else members[label]
        weights = (
            score.to_numpy()
            @ rows[:, chosen]
            / np.maximum((rows[:, chosen] ** 2).sum(axis=0), 1e-300)
        )
        found.append(samples[:, chosen] @ weights)
    return np.column_stack(found)


def _with_columns(table: Table, values: np.ndarray, names: pd.Index) -> Table:
    """The table's samples and design, with other columns."""
    changed = {
        "values": values,
        "variables": names,
        "pairs": AllPairs(),
        "marginals": choose_marginals(values, table.design),
    }
    if isinstance(table, LevelTable):
        return replace(table, **changed)
    return Table(**table.facts | changed)


def _correlations(joint: Table, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Score x trait. A trait that the design fixes has no data."""
    varies = joint.varying_columns()
    r, dof = np.zeros((2, count, len(varies) - count))
    if varies[:count].all() and varies[count:].any() and joint.dof >= MIN_SAMPLES - 1:
        found = scores_of_table(joint.columns(varies)).tile(slice(0, count), slice(count, None))
        r[:, varies[count:]], dof[:, varies[count:]] = found
    return r, dof


def _at_least_the_score_test(joint: Table, r: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Where a score nearly separates a trait's cases, the latent correlation's standard error grows
    without bound (Hauck and Donner). The plain correlation of the ranks does not.
    """
    ranks = replace(joint, values=normal_scores(joint.values), marginals="normal")
    plain, plain_dof = _correlations(ranks, len(r))
    share = np.clip(fisher_z(plain) / np.where(r == 0, np.inf, fisher_z(r)), 0, 1)
    return np.where(np.abs(r) > SEPARATING, np.maximum(dof, plain_dof * share**2), dof)


def _allow_for_donors(
    joint: Table, given: pd.DataFrame, r: np.ndarray, dof: np.ndarray, sizes: np.ndarray
) -> None:
    """Change the score x trait arrays in place."""
    count, ranks = len(r), standardized(normal_scores(joint.values), joint.design)
    scores = np.nan_to_num(ranks[:, :count])
    traits = pd.DataFrame(normal_scores(joint.values[:, count:]), columns=joint.variables[count:])
    inflation = np.transpose(
        [run_inflation(scores, x, ranks[:, count:]) for x in ranks[:, count:].T]
    )
    dof *= np.maximum(sizes / inflation - 3, 1) / np.maximum(sizes - 3, 1)
    in_runs = (inflation > 1).any(axis=0)
    for donor, explained in named_donors(scores, traits, given):
        order = np.flatnonzero(donor >= 0)[np.argsort(donor[donor >= 0], kind="stable")]
        found = _correlations(_means(joint.rows(order), Layout(donor[order], order)), count)
        r[:, explained], dof[:, explained] = (x[:, explained] for x in found)
        sizes[:, explained], in_runs = donor.max() + 1, in_runs | explained
    if in_runs.any():
        warn(
            "The samples come in sets or runs that are alike, as those of one donor are. They are "
            f"counted as fewer samples for {listing(traits.columns[in_runs])}. If you know whose "
            "they are, fit with groups=."
        )


def _means(table: Table, layout: Layout) -> Table:
    design = layout.means(table.design)
    kept = independent_columns(design) & (np.ptp(design, axis=0) > 0.5)
    kept[0] = True
    first = table.rows(layout.starts)
    return replace(
        first, values=layout.means(table.values), design=design[:, kept], terms=table.terms[kept]
    )


def _posterior(
    r: np.ndarray, dof: np.ndarray, min_strength: float, ci_prob: float
) -> dict[str, np.ndarray]:
    """Fisher's z under a flat prior, with Student's tails for small samples."""
    known, z, cut = dof > 0, fisher_z(r), np.arctanh(min_strength)
    law = stats.t(np.maximum(dof, 1e-9) + 3, scale=np.maximum(dof, 1e-9) ** -0.5)
    reach = law.ppf((1 + ci_prob) / 2)
    p_values = np.where(known, law.sf(np.abs(z) - cut) + law.sf(np.abs(z) + cut), 1).clip(max=1)
    ends = np.where(
        known, np.tanh([z, z - reach, z + reach]), np.array([np.nan, -1, 1])[:, None, None]
    )
    # One tail alone could call a pair whose interval, at the same level, spans zero.
    p_values = np.maximum(p_values, known * 2 * law.sf(np.abs(z)))
    return interval_columns("correlation", ends) | {
        "probability": known * law.cdf(np.abs(z) - cut),
        "q_value": stats.false_discovery_control(p_values, axis=0),
    }

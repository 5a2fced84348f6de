"""Scores of a fit's samples against traits, one trait at a time and through the fit's design."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayescorr.data.covariates import aligned, independent_columns, standardized
from bayescorr.data.design import MIN_SAMPLES
from bayescorr.data.frames import as_numbers, without_codes
from bayescorr.data.guards.codes import refuse_missing_codes
from bayescorr.data.labels import as_labels, kept_apart
from bayescorr.data.layout import Layout
from bayescorr.data.levels import LevelTable
from bayescorr.data.margins import choose_marginals, normal_scores
from bayescorr.data.pair_sets import AllPairs
from bayescorr.data.table import Table
from bayescorr.data.two_blocks import indicators
from bayescorr.keywords import BySample
from bayescorr.messages import listing, warn
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.levels import scores_of_table
from bayescorr.rows.donors import donors_by_value, run_inflation

FEWEST_CASES = 5
SEPARATING = 0.8


class TraitCorrelations(NamedTuple):
    """``r`` and ``dof`` are score x trait. A trait without an answer has no degrees of freedom."""

    names: pd.Index
    r: np.ndarray
    dof: np.ndarray
    sizes: np.ndarray  # each trait's number of samples, or of subjects or donors


def trait_correlations(
    table: Table,
    scores: pd.DataFrame,
    members: Mapping[Hashable, np.ndarray] | None,
    traits: BySample,
    missing: ArrayLike | None,
) -> TraitCorrelations:
    """:meth:`RowModel.trait_correlations`."""
    names, values = _coded_traits(table, traits, missing)
    by_sample = _by_sample(table, scores, members)
    r, dof = np.zeros((2, scores.shape[1], len(names)))
    sizes, of_donors, rare = np.zeros(len(names), int), [], []
    for at, (name, trait) in enumerate(zip(names, values.T, strict=True)):
        joint = _with_columns(table, np.column_stack([by_sample, trait]))
        r[:, at], dof[:, at] = _correlations(joint)
        if joint.marginals == "copula":
            dof[:, at] = _at_least_the_score_test(joint, r[:, at], dof[:, at])
        sizes[at] = _sample_count(table, trait)
        if _case_count(trait) < FEWEST_CASES:
            dof[:, at] = 0
            rare.append(name)
        elif not isinstance(table, LevelTable):
            fewer = _allowing_for_donors(joint, r[:, at], dof[:, at], sizes[at])
            if fewer is not None:
                r[:, at], dof[:, at], sizes[at] = fewer
                of_donors.append(name)
    if of_donors:
        warn(
            "The samples come in sets or runs that are alike, as those of one donor are. They are "
            f"counted as fewer samples for {listing(of_donors)}. If you know whose they are, fit "
            "with groups=."
        )
    if rare:
        warn(f"There are under {FEWEST_CASES} cases of {listing(rare)}, too few for an answer.")
    return TraitCorrelations(names, r, dof, sizes)


def _sample_count(table: Table, trait: np.ndarray) -> int:
    if isinstance(table, LevelTable) and table.level == "between":
        trait = table.layout.means(trait)
    return int((~np.isnan(trait)).sum())


def _case_count(trait: np.ndarray) -> int:
    """The number of samples that do not have the commonest value."""
    counts = np.unique(trait[~np.isnan(trait)], return_counts=True)[1]
    return int(counts.sum() - counts.max(initial=0))


def _coded_traits(
    table: Table, traits: BySample, missing: ArrayLike | None
) -> tuple[pd.Index, np.ndarray]:
    """The names and the values of the traits by sample.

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
    return block.columns, values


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


def _with_columns(table: Table, values: np.ndarray) -> Table:
    """The table's samples and design, with other columns, of which the last is the trait."""
    changed: dict[str, Any] = {
        "values": values,
        "variables": as_labels(range(values.shape[1])),
        "pairs": AllPairs(),
        "causes": (),
        "marginals": choose_marginals(values, table.design),
    }
    if isinstance(table, LevelTable):
        return replace(table, **changed)
    return Table(**table.facts | changed)


def _correlations(joint: Table) -> tuple[np.ndarray, np.ndarray]:
    """The r and dof of each score with the trait. One that the design fixes has no data."""
    count = len(joint.variables) - 1
    if not joint.varying_columns().all() or joint.dof < MIN_SAMPLES - 1:
        return np.zeros(count), np.zeros(count)
    return scores_of_table(joint).pairs(np.arange(count), np.full(count, count))


def _at_least_the_score_test(joint: Table, r: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Where a score nearly separates a trait's cases, the latent correlation's standard error grows
    without bound (Hauck and Donner). The plain correlation of the ranks does not.
    """
    ranks = replace(joint, values=normal_scores(joint.values), marginals="normal")
    plain, plain_dof = _correlations(ranks)
    share = np.clip(fisher_z(plain) / np.where(r == 0, np.inf, fisher_z(r)), 0, 1)
    return np.where(np.abs(r) > SEPARATING, np.maximum(dof, plain_dof * share**2), dof)


def _allowing_for_donors(
    joint: Table, r: np.ndarray, dof: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, int] | None:
    """The r, the dof and the number of samples, if the trait shows that they come from donors."""
    ranks = standardized(normal_scores(joint.values), joint.design)
    scores = np.nan_to_num(ranks[:, :-1])
    donor = donors_by_value(scores, joint.values[:, -1])
    if donor is not None:
        order = np.flatnonzero(donor >= 0)[np.argsort(donor[donor >= 0], kind="stable")]
        means = _means(joint.rows(order), Layout(donor[order], order))
        return *_correlations(means), donor.max() + 1
    inflation = run_inflation(scores, ranks[:, -1])
    if (inflation == 1).all():
        return None
    return r, dof * np.maximum(size / inflation - 3, 1) / max(size - 3, 1), size


def _means(table: Table, layout: Layout) -> Table:
    design = layout.means(table.design)
    kept = independent_columns(design) & (np.ptp(design, axis=0) > 0.5)
    kept[0] = True
    first = table.rows(layout.starts)
    return replace(
        first, values=layout.means(table.values), design=design[:, kept], terms=table.terms[kept]
    )

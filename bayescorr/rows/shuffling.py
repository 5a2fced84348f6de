"""What groups would look like if they did not differ: their samples, regrouped at random."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, combinations
from typing import Any

import numpy as np
import pandas as pd

from bayescorr.data.margins import normal_scores
from bayescorr.data.pair_sets import Pairs
from bayescorr.messages import listing
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.levels import LevelScores
from bayescorr.pairwise.scores import Scores
from bayescorr.rows.estimates import PairwiseEstimates, ResidualEstimates, ends_among
from bayescorr.rows.model import RowModel

# The z and the degrees of freedom of some pairs, each as group x pair.
type ByGroup = tuple[np.ndarray, np.ndarray]

# Subjects change groups whole if each group has so many, and otherwise their parts do.
FEWEST_UNITS = 6
SHUFFLES_AT_ONCE = 32


def is_paired(groups: Sequence[RowModel], paired: bool | None) -> bool:
    """Whether samples of the same label are the same subject. If they may be, the user must say."""
    labelled = [x.samples for x in groups if x.supports("eigengenes")]
    if paired is None:
        for first, second in combinations(labelled, 2):
            shared = first.intersection(second)
            most_are_shared = 2 * len(shared) > min(len(first), len(second))
            if most_are_shared and not (_are_row_numbers(first) or _are_row_numbers(second)):
                raise ValueError(
                    f"The fits share the sample labels {listing(shared, most=3)}. If those are the "
                    "same subjects, pass paired=True (--paired); if not, pass paired=False."
                )
    if paired:
        for group in groups:
            group.require("paired=True")
        if pd.Index(np.concatenate(labelled)).is_unique:
            raise ValueError(
                "paired=True matches samples by their labels, but the fits share none."
            )
    return bool(paired)


def regroupings(
    groups: Sequence[Any],
    pairs: Pairs,
    labels: Sequence[pd.Index] | None,
    studentised: bool,
    rng: np.random.Generator,
) -> Iterator[ByGroup]:
    """The groups' estimates as they were observed, and then after one shuffle after another.

    Given each group's ``labels``, a sample changes places only with those of the same label.
    Selection's degrees of freedom are the model's or, if ``studentised``, those that the spread of
    each group's units shows. The hierarchy's always follow from each group's own rows.
    """
    columns, pairs = ends_among(*pairs)
    groups = [estimates.among(columns) for estimates in groups]
    if isinstance(groups[0], ResidualEstimates):
        return _regrouped_pseudo_values(groups, pairs, labels, studentised, rng)
    return _regrouped_scores(groups, pairs, labels, rng)


def _shuffles(
    units: Sequence[np.ndarray], labels: Sequence[pd.Index] | None, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The group of each unit: first its own, and then at random. ``units`` is by group and row."""
    counts = [unit.max() + 1 for unit in units]
    own_group = np.repeat(np.arange(len(units)), counts)
    block = np.zeros(len(own_group), int)
    if labels is not None:
        if counts != [len(x) for x in labels]:
            raise ValueError("paired=True needs the variables of given= in every sample.")
        every_label = pd.Index(np.concatenate(labels))
        block = np.where(every_label.duplicated(keep=False), pd.factorize(every_label)[0], -1)
    by_block = np.argsort(block, kind="stable")
    yield own_group
    while True:
        shuffled = np.empty_like(own_group)
        shuffled[by_block] = own_group[np.lexsort((rng.random(len(block)), block))]
        yield shuffled


def _coarsest(*choices: list[np.ndarray]) -> list[np.ndarray]:
    """The first division of the groups' rows that leaves each enough units, or else single rows."""
    for units in choices:
        if min(unit.max() + 1 for unit in units) >= FEWEST_UNITS:
            return units
    return [np.arange(len(unit)) for unit in choices[0]]


def _regrouped_pseudo_values(
    groups: Sequence[ResidualEstimates],
    pairs: Pairs,
    labels: Sequence[pd.Index] | None,
    studentised: bool,
    rng: np.random.Generator,
) -> Iterator[ByGroup]:
    """Each unit takes its variance along, so the groups may differ in ties and missing cells.

    A test then keeps its level best if it is studentised (Chung and Romano, 2013).
    """
    units = _coarsest([x.subject for x in groups], [x.stretch for x in groups])
    sums, variances = zip(
        *(x.pseudo_values(pairs, unit) for x, unit in zip(groups, units, strict=True)), strict=True
    )
    values = np.vstack(sums)
    sizes = np.concatenate([np.bincount(unit) for unit in units]).astype(np.float32)[:, None]
    if studentised:
        unit_variances = (values - sizes * values.sum(axis=0) / sizes.sum()) ** 2
    else:
        unit_variances = sizes * np.repeat(
            np.array(variances, np.float32), [len(x) for x in sums], axis=0
        )
    for batch in batched(_shuffles(units, labels, rng), SHUFFLES_AT_ONCE):
        # A row for each shuffle and group marks the units that it has.
        members = np.eye(len(groups), dtype=np.float32)[np.array(batch)].mT.reshape(-1, len(values))
        rows = members @ sizes
        z = members @ values / rows
        dof = rows**2 / np.maximum(members @ unit_variances, 1e-20)
        yield from zip(np.split(z, len(batch)), np.split(dof, len(batch)), strict=True)


def _regrouped_scores(
    groups: Sequence[PairwiseEstimates],
    pairs: Pairs,
    labels: Sequence[pd.Index] | None,
    rng: np.random.Generator,
) -> Iterator[ByGroup]:
    scores = [x.scores for x in groups]
    levels = [x for x in scores if isinstance(x, LevelScores)]
    if len(levels) == len(scores):
        units, whole_subjects = _units_of_levels(levels)
        rows = np.vstack([x.rows_to_shuffle(whole_subjects) for x in levels])
    else:
        units = _coarsest([x.subject for x in groups])
        same_margins = len({x.marginals for x in groups}) == 1
        rows = np.vstack([_standardised_rows(x, same_margins) for x in scores])
    firsts = np.cumsum([0, *(unit.max() + 1 for unit in units[:-1])])
    unit = np.concatenate([x + first for x, first in zip(units, firsts, strict=True)])

    def scores_of(own: Scores, chosen: np.ndarray) -> Scores:
        if len(levels) == len(scores) and isinstance(own, LevelScores):
            subject = unit[chosen] if whole_subjects else np.zeros(chosen.sum(), int)
            return own.with_rows(rows[chosen], subject)
        lost = round(own.lost * chosen.sum() / own.columns.shape[1])
        return replace(Scores.from_values(rows[chosen], lost), sign=own.sign)

    for count, group in enumerate(_shuffles(units, labels, rng)):
        shuffled = scores
        if count:
            shuffled = [scores_of(own, group[unit] == k) for k, own in enumerate(scores)]
        r, dof = np.swapaxes([x.pairs(*pairs) for x in shuffled], 0, 1)
        yield fisher_z(r), dof


def _units_of_levels(levels: Sequence[LevelScores]) -> tuple[list[np.ndarray], bool]:
    """The units, and whether those are whole subjects, as they must be between subjects."""
    subjects = [pd.factorize(x.parts.subject)[0] for x in levels]
    units = subjects if levels[0].parts.between else _coarsest(subjects)
    return units, units is subjects


def _standardised_rows(scores: Scores, same_margins: bool) -> np.ndarray:
    values = scores.values() if same_margins else normal_scores(scores.values())
    return values / np.maximum(np.nanstd(values, axis=0), 1e-300)


def _are_row_numbers(labels: pd.Index) -> bool:
    """Whether these only count the rows, a few of which may have been left out."""
    numbers = pd.to_numeric(labels, errors="coerce")
    if numbers.isna().any():
        return False
    return bool(numbers.is_monotonic_increasing and numbers.max() <= 1.25 * len(labels))

"""What groups would look like if they did not differ: their samples, dealt out at random."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescorr.data.labels import as_labels
from bayescorr.data.levels import LevelTable
from bayescorr.data.margins import normal_scores
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.messages import listing
from bayescorr.pairwise.levels import LevelScores
from bayescorr.pairwise.scores import Scores
from bayescorr.results.groups import Groups
from bayescorr.samplers.selection.latent import LatentTable

# Subjects are dealt out whole if each group has so many, and otherwise their rows are.
FEWEST_SUBJECTS = 6
LATENT_SWEEPS = 20


class Hand(NamedTuple):
    """A group's rows in a form that all groups share, and the way back to its kind of scores."""

    rows: np.ndarray
    unit: np.ndarray  # rows with the same number are dealt together
    scores: Callable[[np.ndarray, np.ndarray], Scores]


@dataclass(frozen=True)
class Shuffling:
    """If ``paired``, a sample changes places only with those of the same label."""

    paired: bool
    rng: np.random.Generator

    @classmethod
    def of(
        cls, tables: Sequence[Table], paired: bool | None, rng: np.random.Generator
    ) -> "Shuffling":
        """Ask, where the labels suggest pairs and the user has not said."""
        real = [x for x in tables if not isinstance(x, SummaryTable)]
        for a, b in combinations(real, 2):
            _refuse_same_samples(a, b)
            shared = a.samples.intersection(b.samples)
            most = 2 * len(shared) > min(len(a.samples), len(b.samples))
            if paired is None and most and not (_only_count(a.samples) or _only_count(b.samples)):
                raise ValueError(
                    f"The fits share the sample labels {listing(shared, most=3)}. If those are the "
                    "same subjects, pass paired=True (--paired); if not, pass paired=False."
                )
        if paired and (len(real) < len(tables) or any(x.level_title for x in tables)):
            raise ValueError(
                "paired=True needs one row for each subject in each fit, without n=, weights=, "
                "groups= or time=."
            )
        if paired and pd.Index(np.concatenate([x.samples for x in tables])).is_unique:
            raise ValueError(
                "paired=True matches samples by their labels, but the fits share none."
            )
        return cls(bool(paired), rng)

    def __call__(self, groups: Groups, count: int) -> Iterator[Groups]:
        groups, hands = groups.pooled(), self._hands(groups)
        rows, sizes = np.vstack([x.rows for x in hands]), [x.unit.max() + 1 for x in hands]
        unit = np.concatenate(
            [x.unit + k for x, k in zip(hands, np.cumsum([0, *sizes[:-1]]), strict=True)]
        )
        home, block = np.repeat(np.arange(len(hands)), sizes), np.zeros(sum(sizes), int)
        if self.paired:
            labels = pd.Index(
                np.concatenate(
                    [self._labels(x, y) for x, y in zip(groups.tables, hands, strict=True)]
                )
            )
            block = np.where(labels.duplicated(keep=False), pd.factorize(labels)[0], -1)
        by_block, dealt = np.argsort(block, kind="stable"), home.copy()
        for _ in range(count):
            dealt[by_block] = home[np.lexsort((self.rng.random(len(home)), block))]
            chosen = (dealt[unit] == k for k in range(len(hands)))
            scores = [hand.scores(rows[x], unit[x]) for hand, x in zip(hands, chosen, strict=True)]
            yield replace(groups, scores=scores)

    @staticmethod
    def _labels(table: Table, hand: Hand) -> pd.Index:
        if len(table.samples) != len(hand.rows):
            raise ValueError("paired=True needs the variables of given= in every sample.")
        return table.samples

    def _hands(self, groups: Groups) -> list[Hand]:
        subjects = [_subjects(*x) for x in zip(groups.tables, groups.scores, strict=True)]
        whole = min(x.max() + 1 for x in subjects) >= FEWEST_SUBJECTS
        levels = [x for x in groups.scores if isinstance(x, LevelScores)]
        if len(levels) == len(subjects):
            return [_of_levels(x, whole or x.parts.between) for x in levels]
        if groups.anchors and not (levels or groups.tables[0].level_title):
            return [
                _of_ranks(*x, groups.names.isin(groups.tables[0].causes), self.rng)
                for x in zip(groups.scores, groups.anchors, strict=True)
            ]
        alike = len({x.marginals for x in groups.tables}) == 1
        units = subjects if whole else [np.arange(len(x)) for x in subjects]
        return [_of_values(*x, alike) for x in zip(groups.scores, units, strict=True)]


def _subjects(table: Table, scores: Scores) -> np.ndarray:
    """Whose each row of the scores is."""
    if not isinstance(table, LevelTable) or table.level == "between":
        return np.arange(scores.columns.shape[1])
    return pd.factorize(table.layout.subject[table.samples.isin(table.level_rows.samples)])[0]


def _of_values(scores: Scores, unit: np.ndarray, same_margins: bool) -> Hand:
    values = scores.values() if same_margins else normal_scores(scores.values())

    def again(rows: np.ndarray, _: np.ndarray) -> Scores:
        lost = round(scores.lost * len(rows) / len(values))
        return Scores.from_values(rows, lost, sign=scores.sign)

    return Hand(values / np.maximum(np.nanstd(values, axis=0), 1e-300), unit, again)


def _of_ranks(
    scores: Scores, correlation: np.ndarray, is_cause: np.ndarray, rng: np.random.Generator
) -> Hand:
    """Latent rows are drawn behind the ties. Dealt out, they get the ties of their new group."""
    values, (p, n) = scores.values(), scores.columns.shape
    table = Table(
        values, as_labels(range(n)), as_labels(range(p)), np.ones((n, 1)), as_labels([0]), "copula"
    )
    table = replace(table, causes=tuple(table.variables[is_cause]))
    latent, precision = LatentTable(table, dense=True), np.linalg.inv(correlation)
    columns, gaps = np.array(latent.start(rng).T, order="C"), np.isnan(values.T)
    for _ in range(LATENT_SWEEPS):
        latent.draw(rng, columns, 0 * columns, precision, np.ones(p))
    ordered = np.nan_to_num(np.sort(values.T, axis=1))

    def again(rows: np.ndarray, _: np.ndarray) -> Scores:
        dealt = np.empty(ordered.shape)
        np.put_along_axis(dealt, np.argsort(np.where(gaps, np.inf, rows.T), axis=1), ordered, 1)
        causes = np.where(gaps[is_cause], np.nan, rows.T[is_cause])
        dealt[is_cause] = Scores.from_values(causes.T, 0).columns if is_cause.any() else 0
        return replace(scores, columns=dealt)

    return Hand(normal_scores(columns.T), np.arange(n), again)


def _of_levels(scores: LevelScores, whole: bool) -> Hand:
    parts, subject = scores.parts, pd.factorize(scores.parts.subject)[0]
    rows = np.vstack([parts.adjusted, parts.unpredicted if whole else scores.deviations()]).T

    def again(rows: np.ndarray, unit: np.ndarray) -> Scores:
        adjusted, unpredicted = np.split(np.array(rows.T, order="C"), 2)
        dealt = parts._replace(adjusted=adjusted, unpredicted=unpredicted, subject=unit * whole)
        return replace(scores, parts=dealt)

    return Hand(rows, subject if whole else np.arange(len(rows)), again)


def _only_count(labels: pd.Index) -> bool:
    """Whether these are the numbers of rows, a few of which may have been left out."""
    numbers = pd.to_numeric(labels, errors="coerce")
    return bool(
        numbers.notna().all()
        and numbers.is_monotonic_increasing
        and numbers.max() <= 1.25 * len(labels)
    )


def _refuse_same_samples(a: Table, b: Table) -> None:
    """Labels can repeat by chance, and so can rows of a few ordinal items, but hardly both."""
    names, at = a.variables.intersection(b.variables), b.samples.get_indexer(a.samples)
    first, second = (x.values[:, x.variables.get_indexer(names)] for x in (a, b))
    same = (at >= 0) & np.isclose(first, second[at], rtol=0, atol=0, equal_nan=True).all(axis=1)
    if same.sum() > (at >= 0).sum() / 2:
        raise ValueError(f"The groups must be independent, but share {listing(a.samples[same])}.")

"""Two independent groups on their common variables, and what shuffling their samples gives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayescorr.data.labels import positions
from bayescorr.data.margins import normal_scores
from bayescorr.data.pair_sets import Pairs
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.messages import listing
from bayescorr.pairwise.factors import without_factors
from bayescorr.pairwise.scores import Scores, conditional_z
from bayescorr.posteriors.base import HasGraph, Posterior
from bayescorr.registry import posterior_of

type Contrast = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class TwoGroups:
    """Each group's scores, and for each variable the others that its pairs hold fixed."""

    names: pd.Index
    scores: tuple[Scores, Scores]
    held: sparse.csr_array
    same_margins: bool

    @classmethod
    def of(cls, fit_a: xr.DataTree, fit_b: xr.DataTree) -> Self:
        """From two fits of the same kind to different samples."""
        a, b = posterior_of(fit_a), posterior_of(fit_b)
        if _kind(a) != _kind(b):
            raise ValueError(
                "The two fits must be of the same model and measure, and partial correlations "
                "must hold the same variables fixed."
            )
        if not a.of_measurements and a.settings["factors"] != b.settings["factors"]:
            raise ValueError("Remove as many factors from both groups, with a number for factors=.")
        names = a.table.variables.intersection(b.table.variables, sort=False)
        at_a, at_b = (positions(names, x.table.variables) for x in (a, b))
        for posterior in (a, b):
            posterior.table.require_values("A comparison of groups")
            if isinstance(posterior, HasGraph):
                posterior.require_measurements("A comparison of groups")
        if len(names) < 2 or not a.observed.contains(at_a[:1], at_a[-1:]).any():
            raise ValueError("The two fits have no pair of variables in common.")
        _refuse_shared_samples(a.table.columns(at_a), b.table.columns(at_b))
        held = _neighbours(a)[at_a][:, at_a] + _neighbours(b)[at_b][:, at_b]
        scores = a.observed.scores.subset(at_a), b.observed.scores.subset(at_b)
        # Under hidden factors a pair's partial correlation depends on all other variables. If they
        # are too many to hold fixed, they determine the factors, which are then removed.
        factors = (
            max(x.settings.get("factors", 0) for x in (a, b)) if isinstance(a, HasGraph) else 0
        )
        fewest = min(x.levels[-1] for x in scores)
        if factors and len(names) <= fewest / 2:
            held = sparse.csr_array(~np.eye(len(names), dtype=bool))
        elif count := int(min(factors, len(names) // 3, fewest // 4)):
            scores = without_factors(scores[0], count)[0], without_factors(scores[1], count)[0]
        return cls(names, scores, held, a.table.marginals == b.table.marginals)

    def among(self, columns: np.ndarray) -> tuple[Self, Pairs]:
        """Only these columns and their neighbours, and the pairs of these columns among them."""
        needed = np.union1d(columns, self.held[columns].indices)
        inner = np.searchsorted(needed, np.unique(columns))
        source, target = (inner[end] for end in np.triu_indices(len(inner), 1))
        scores = self.scores[0].subset(needed), self.scores[1].subset(needed)
        part = replace(
            self, names=self.names[needed], scores=scores, held=self.held[needed][:, needed]
        )
        fitted = scores[0].wanted.contains(source, target)
        return part, (source[fitted], target[fitted])

    def some_columns(self, most: int) -> np.ndarray:
        """A fixed choice among the variables, or all of them if they are few."""
        blocks = self.scores[0].wanted.blocks(len(self.names))
        chosen = [np.random.default_rng(0).permutation(block)[:most] for block in blocks]
        return np.sort(np.concatenate(chosen))

    def contrast(self, pairs: Pairs) -> Contrast:
        """The z of each group, and the standard error of their difference."""
        (z_a, dof_a), (z_b, dof_b) = (conditional_z(x, self.held, *pairs) for x in self.scores)
        with np.errstate(divide="ignore"):
            return z_a, z_b, np.sqrt(1 / dof_a + 1 / dof_b)

    def shuffled(self, pairs: Pairs, count: int, rng: np.random.Generator) -> Iterator[Contrast]:
        """:meth:`contrast` after dealing the standardised samples out to the groups at random."""
        parts = [
            x.values() if self.same_margins else normal_scores(x.values()) for x in self.scores
        ]
        pooled = np.vstack([part / np.maximum(np.nanstd(part, axis=0), 1e-300) for part in parts])
        for _ in range(count):
            dealt = np.split(rng.permutation(pooled), [len(parts[0])])
            a, b = (
                Scores.from_values(rows, x.lost, sign=x.sign)
                for rows, x in zip(dealt, self.scores, strict=True)
            )
            yield replace(self, scores=(a, b)).contrast(pairs)


def _neighbours(posterior: Posterior) -> sparse.csr_array:
    shape = 2 * (len(posterior.table.variables),)
    return (
        posterior.neighbours()
        if isinstance(posterior, HasGraph)
        else sparse.csr_array(shape, dtype=bool)
    )


def _kind(posterior: Posterior) -> tuple:
    given = posterior.settings.get("given")
    fixed = (
        set(posterior.table.variables) if posterior.observed.scores.sign < 0 else set(given or ())
    )
    return type(posterior), posterior.strength, posterior.of_measurements, fixed


def _refuse_shared_samples(a: Table, b: Table) -> None:
    """Labels can repeat by chance, and so can rows of a few ordinal items, but hardly both."""
    if isinstance(a, SummaryTable) or isinstance(b, SummaryTable):
        return
    at = b.samples.get_indexer(a.samples)
    same = (at >= 0) & np.isclose(a.values, b.values[at], rtol=0, atol=0, equal_nan=True).all(
        axis=1
    )
    if same.sum() > (at >= 0).sum() / 2:
        raise ValueError(f"The groups must be independent, but share {listing(a.samples[same])}.")

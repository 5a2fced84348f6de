"""Several groups' estimates of the same pairs, before any shrinkage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayescorr.data.labels import positions
from bayescorr.data.pair_sets import Pairs
from bayescorr.data.table import Table
from bayescorr.messages import listing
from bayescorr.pairwise.blocks import BLOCK
from bayescorr.pairwise.factors import without_factors
from bayescorr.pairwise.levels import scores_of_table
from bayescorr.pairwise.scores import Scores, conditional_z, fisher_z, z_given
from bayescorr.posteriors.base import HasGraph, Posterior

# The step of the numerical derivative, as a share of the way from an anchor to the sample's matrix.
STEP = 0.02


@dataclass(frozen=True)
class Groups:
    """Each group's table and scores, and for each variable the others that its pairs hold fixed.

    Where ties or noise are undone pair by pair, the correlations need not make a positive definite
    matrix, and their partial correlations can be anything. Those are then linearised about each
    group's ``anchors``, its posterior mean (the one-step estimator).
    """

    names: pd.Index
    tables: Sequence[Table]
    scores: Sequence[Scores]
    held: sparse.csr_array
    anchors: Sequence[np.ndarray] = ()

    @classmethod
    def of(cls, posteriors: Sequence[Posterior], more: tuple[Table, Scores] | None = None) -> Self:
        """From fits of one kind, and perhaps one ``more`` table that has been scored alike."""
        first, *others = posteriors
        for other in others:
            _require_alike(first, other)
        for posterior in posteriors:
            posterior.table.require_values("A comparison of groups")
            if isinstance(posterior, HasGraph):
                posterior.require_measurements("A comparison of groups")
        sources = [(x.table, x.observed.scores) for x in posteriors] + ([more] if more else [])
        sources = [_with_causes(*x, first.table.causes) for x in sources]
        tables, names = [table for table, _ in sources], first.table.variables
        for table in tables:
            names = names.intersection(table.variables, sort=False)
        places = [positions(names, table.variables) for table in tables]
        if len(names) < 2 or not first.observed.contains(places[0][:1], places[0][-1:]).any():
            raise ValueError("The fits have no pair of variables in common.")
        scores = [x.subset(at) for (_, x), at in zip(sources, places, strict=True)]
        held, fitted = (
            sparse.csr_array((len(names),) * 2, dtype=bool),
            list(zip(posteriors, places, strict=False)),
        )
        if not isinstance(first, HasGraph):
            return cls(names, tables, scores, held)
        for posterior, at in fitted:
            assert isinstance(posterior, HasGraph)
            held += posterior.neighbours()[at][:, at]
        # Under hidden factors a pair's partial correlation depends on all other variables. If they
        # are too many to hold fixed, they determine the factors, which are then removed.
        factors = max(x.settings.get("factors", 0) for x in posteriors)
        fewest = min(x.levels[-1] for x in scores)
        if factors and len(names) <= fewest / 2:
            held = sparse.csr_array(~np.eye(len(names), dtype=bool))
        elif count := int(min(factors, len(names) // 3, fewest // 4)):
            scores = [without_factors(x, count)[0] for x in scores]
        alike = [
            (x, at) if set(x.table.causes) == set(first.table.causes) else fitted[0]
            for x, at in fitted
        ]
        anchors = [x.correlation(at) for x, at in alike] if any(x.tied for x in scores) else []
        return cls(names, tables, scores, held, anchors + anchors[: bool(more)])

    @property
    def comparisons(self) -> np.ndarray:
        """Two rows: the earlier and the later of every two groups."""
        return np.transpose(list(combinations(range(len(self.scores)), 2)))

    def among(self, columns: np.ndarray) -> tuple[Self, Pairs]:
        """Only these columns and their neighbours, and the pairs of these columns among them."""
        needed = np.union1d(columns, self.held[columns].indices)
        inner = np.searchsorted(needed, np.unique(columns))
        source, target = (inner[end] for end in np.triu_indices(len(inner), 1))
        part = replace(
            self,
            names=self.names[needed],
            scores=[x.subset(needed) for x in self.scores],
            held=self.held[needed][:, needed],
            anchors=[x[np.ix_(needed, needed)] for x in self.anchors],
        )
        fitted = part.scores[0].wanted.contains(source, target)
        return part, (source[fitted], target[fitted])

    def some_columns(self, most: int) -> np.ndarray:
        """A fixed choice among the variables, or all of them if they are few."""
        blocks = self.scores[0].wanted.blocks(len(self.names))
        chosen = [np.random.default_rng(0).permutation(block)[:most] for block in blocks]
        return np.sort(np.concatenate(chosen))

    def pooled(self) -> Self:
        """With one anchor for all groups, as the hypothesis of no difference has it."""
        return replace(self, anchors=[sum(self.anchors) / len(self.anchors) for _ in self.anchors])  # type: ignore[misc]

    def estimate(self, group: int, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """One group's z and dof."""
        if not self.anchors:
            return conditional_z(self.scores[group], self.held, *pairs)
        (matrix, dof), anchor = (
            self.scores[group].tile(slice(None), slice(None)),
            self.anchors[group],
        )
        (near, dof), (at_anchor, _) = (
            z_given(anchor + step * (matrix - anchor), dof, self.held, *pairs) for step in (STEP, 0)
        )
        return at_anchor + (near - at_anchor) / STEP, dof

    def contrast(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Comparison x pair: the z of both groups, and the standard error of their difference."""
        z, dof = np.swapaxes([self.estimate(k, pairs) for k in range(len(self.scores))], 0, 1)
        with np.errstate(divide="ignore"):
            return (
                z[self.comparisons[0]],
                z[self.comparisons[1]],
                np.sqrt((1 / dof[self.comparisons]).sum(axis=0)),
            )

    def deviates(self, pairs: Pairs) -> np.ndarray:
        """The differences in standard errors."""
        first, second, error = self.contrast(pairs)
        return (second - first) / error

    def largest_deviate(self) -> tuple[float, int]:
        """The largest difference among all pairs, in standard errors, and their number."""
        size, largest = len(self.names), 0.0
        count = self.scores[0].wanted.count(size) * self.comparisons.shape[1]
        if self.held.nnz:
            part, pairs = self.among(np.arange(size))
            return float(np.abs(part.deviates(pairs)).max()), count
        for rows in (slice(at, at + BLOCK // 4) for at in range(0, size, BLOCK // 4)):
            tiles = [x.tile(rows, slice(rows.start, None)) for x in self.scores]
            z, at = [fisher_z(r.astype(np.float32)) for r, _ in tiles], np.arange(size)
            wanted = self.scores[0].wanted.contains(at[rows, None], at[rows.start :])
            wanted &= at[rows, None] < at[rows.start :]
            for a, b in self.comparisons.T:
                weight = tiles[a][1] * tiles[b][1] / np.maximum(tiles[a][1] + tiles[b][1], 1e-9)
                largest = max(
                    largest,
                    (np.abs(z[a] - z[b]) * np.sqrt(weight, dtype=np.float32)).max(
                        initial=0, where=wanted
                    ),
                )
        return float(largest), count


def _with_causes(table: Table, scores: Scores, causes: tuple[str, ...]) -> tuple[Table, Scores]:
    """Each fit finds its own binary causes, but a comparison must read a column in one way."""
    if (table.is_cause == table.variables.isin(causes)).all():
        return table, scores
    if table.respondents:
        raise ValueError(
            f"Give all groups' weighted fits the same causes, such as causes={list(causes)}."
        )
    table = replace(table, causes=causes)
    return table, scores_of_table(table)


def _require_alike(a: Posterior, b: Posterior) -> None:
    if _kind(a) != _kind(b):
        raise ValueError(
            "The fits must be of the same model and measure, and partial correlations must hold "
            "the same variables fixed."
        )
    if not a.of_measurements and a.settings["factors"] != b.settings["factors"]:
        raise ValueError("Remove as many factors from all groups, with a number for factors=.")
    if a.table.level_title != b.table.level_title:
        raise ValueError("Give all groups' fits the same groups=, level= and time=.")
    # A few subjects are covariates in a fit, and more of them are not.
    own, other = (
        set(x.table.covariates) - {"group"} if x.table.level_title else set(x.table.covariates)
        for x in (a, b)
    )
    if own != other:
        raise ValueError(
            f"Only one fit is adjusted for {listing(sorted(own ^ other))}, which alone would "
            "change the pairs. Give all groups the same covariates, none constant in any of them."
        )


def _kind(posterior: Posterior) -> tuple:
    given = posterior.settings.get("given")
    fixed = (
        set(posterior.table.variables) if posterior.observed.scores.sign < 0 else set(given or ())
    )
    return type(posterior), posterior.strength, posterior.of_measurements, fixed

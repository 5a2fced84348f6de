"""One study's estimate of each pair before any shrinkage, by the estimator of its model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayescorr.data.pair_sets import Pairs
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.scores import Scores
from bayescorr.rows.normal_rows import NormalRows

VALUES_AT_ONCE = 10_000_000
# What is hidden of one row is taken to be unrelated to what is hidden beyond a stretch this long.
STRETCH_ROWS = 10
# Below this share of the information, the estimate of that share is mostly noise.
LEAST_INFORMATION = 0.02
SINGLE_COMPLETIONS = 6


@dataclass(frozen=True)
class PairwiseEstimates:
    """The hierarchy's: each pair's own correlation, in the rows that it shares."""

    scores: Scores
    subject: np.ndarray  # whose each row of the scores is
    marginals: str

    def among(self, columns: np.ndarray) -> Self:
        """Those of some of the variables."""
        return replace(self, scores=self.scores.subset(columns))

    def pairs(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's z and its degrees of freedom, which are one over its variance."""
        r, dof = self.scores.pairs(source, target)
        return fisher_z(r), dof

    def tile(self, rows: slice, others: slice) -> tuple[np.ndarray, Any]:
        """The same for a rectangle of pairs."""
        r, dof = self.scores.tile(rows, others)
        return fisher_z(r.astype(np.float32)), dof


@dataclass(frozen=True)
class ResidualEstimates:
    """Selection's: the correlation of a pair's residuals on all other variables.

    The regressions are those of a given matrix, so that no degrees of freedom are spent on them,
    and their errors matter only to second order. With W that matrix's inverse and x a normal row,
    y_j = (x W)_j / sqrt(W_jj) is the residual of j on all the others. The residuals of j and k on
    all but each other are y_j + rho y_k and y_k + rho y_j, where rho is their partial correlation.

    Completed rows lean towards the matrix that completed them. If the observed cells hold the share
    f of a pair's information, its z moves only that share of the way, and so the move is divided by
    f. That is one step of Fisher's scoring (Louis, 1982).
    """

    residuals: np.ndarray  # y, as completion x row x variable
    partial: np.ndarray
    subject: np.ndarray
    dof: int

    @classmethod
    def of(cls, rows: NormalRows, correlation: np.ndarray) -> Self:
        """Given the matrix whose regressions are used."""
        weights, partial = residual_weights(correlation)
        return cls(rows.completions @ weights.astype(np.float32), partial, rows.subject, rows.dof)

    @cached_property
    def scores(self) -> Scores:
        """Columns whose correlations err as the estimates would in a complete table."""
        return Scores.from_values(self.residuals[-1].astype(float), 0)

    @cached_property
    def stretch(self) -> np.ndarray:
        """For each row, the number of its stretch of one subject's rows."""
        first_of_subject = np.searchsorted(self.subject, self.subject)
        place = np.arange(len(self.subject)) - first_of_subject
        return np.cumsum(place % STRETCH_ROWS == 0) - 1

    def among(self, columns: np.ndarray) -> Self:
        """Those of some of the variables. The others are still held fixed."""
        partial = self.partial[np.ix_(columns, columns)]
        return replace(self, residuals=self.residuals[..., columns], partial=partial)

    def pairs(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's z and its degrees of freedom, which are one over its variance."""
        columns, ends = ends_among(source, target)
        z, dof = self.among(columns).tile(slice(None), slice(None))
        return z[ends], dof[ends]

    def tile(self, rows: slice, others: slice) -> tuple[np.ndarray, np.ndarray]:
        """The same for a rectangle of pairs."""
        y, partial = _stacked(self.residuals), self.partial[rows, others]
        variances = np.einsum("ij,ij->j", y, y, dtype=float) / len(y)
        covariance = y[:, rows].T @ y[:, others] / len(y)
        completed = residual_z(covariance, variances[rows, None], variances[others], partial)
        share, variance = self._information(rows, others)
        start = fisher_z(partial)
        return start + (completed - start) / share, max(self.dof - 2, 0) / variance

    def pseudo_values(self, pairs: Pairs, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's own estimate of z summed by unit, as unit x pair; and one row's variance.

        The mean of the rows' estimates is that of :meth:`pairs`, to first order.
        """
        source, target = pairs
        share, variance = self._information(slice(None), slice(None))
        starts = np.flatnonzero(np.diff(unit, prepend=-1))
        sums = np.empty((len(starts), len(source)), np.float32)
        for part in self._parts(slice(None), slice(None)):
            chosen = (source >= part.start) & (source < part.stop)
            ends = source[chosen], target[chosen]
            influences = self._influences(slice(None), part, slice(None))
            influences = influences[:, ends[0] - part.start, ends[1]]
            values = fisher_z(self.partial[ends]) + influences / share[ends]
            sums[:, chosen] = np.add.reduceat(values, starts)
        return sums, variance[pairs] * len(unit) / max(self.dof - 2, 1)

    @cached_property
    def _standardised(self) -> np.ndarray:
        sd = np.sqrt(np.mean(_stacked(self.residuals) ** 2, axis=0, dtype=float))
        return self.residuals / np.maximum(sd, 1e-30).astype(np.float32)

    def _parts(self, rows: slice, others: slice) -> Iterator[slice]:
        """The variables of ``rows``, so few at a time that their influences can be held."""
        variables = range(len(self.partial))
        step = max(VALUES_AT_ONCE // (len(self.subject) * max(len(variables[others]), 1)), 1)
        for start in variables[rows][::step]:
            yield slice(start, min(start + step, variables[rows].stop))

    def _influences(self, completions: slice, rows: slice, others: slice) -> np.ndarray:
        """Each row's influence on z, averaged over these completions, as row x end x end.

        For standardised y it is (y_j y_k + rho (y_j^2 + y_k^2) / 2) / (1 - rho^2).
        """
        y = self._standardised[completions].swapaxes(0, 1)
        partial = self.partial[rows, others].astype(np.float32)
        squares = np.mean(y**2, axis=1)
        products = y[..., rows].mT @ y[..., others] / y.shape[1]
        products += partial / 2 * (squares[:, rows, None] + squares[:, None, others])
        return products / (1 - partial**2)

    def _information(self, rows: slice, others: slice) -> tuple[np.ndarray, np.ndarray]:
        """The share of the information that was observed, and the variance of one row's estimate.

        The two halves of the completions err independently. So the covariance of their influences
        is the variance of the influence given the observed cells, which is the information. That of
        single completions is the information that complete rows would have.
        """
        if len(self.residuals) == 1 or not self.partial.size:
            whole = np.ones(self.partial[rows, others].shape)
            return whole, whole
        middle = len(self.residuals) // 2
        singles = np.linspace(0, len(self.residuals) - 1, SINGLE_COMPLETIONS).astype(int)
        starts = np.flatnonzero(np.diff(self.stretch, prepend=-1))

        def by_stretch(completions: slice, part: slice) -> np.ndarray:
            influences = self._influences(completions, part, others)
            return np.add.reduceat(influences - influences.mean(axis=0), starts)

        shares, of_the_mean = [], []
        for part in self._parts(rows, others):
            first, second = by_stretch(slice(middle), part), by_stretch(slice(middle, None), part)
            squares = [(by_stretch(slice(k, k + 1), part) ** 2).sum(axis=0) for k in singles]
            complete = np.maximum(np.mean(squares, axis=0), 1e-30)
            shares.append((first * second).sum(axis=0) / complete)
            of_the_mean.append(((first + second) ** 2).sum(axis=0) / 4 / complete)
        share = np.clip(np.vstack(shares), LEAST_INFORMATION, 1)
        return share, np.maximum(np.vstack(of_the_mean), share) / share**2


type Estimates = PairwiseEstimates | ResidualEstimates


def residual_weights(correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that turns normal rows into y, and the partial correlations."""
    precision = np.linalg.inv(correlation)
    roots = np.sqrt(np.diag(precision))
    partial = -precision / np.outer(roots, roots)
    np.fill_diagonal(partial, 0)
    return precision / roots, partial


def residual_z(
    covariance: np.ndarray, first: np.ndarray, second: np.ndarray, partial: np.ndarray
) -> np.ndarray:
    """The z of y_j + rho y_k and y_k + rho y_j, from the covariance and the variances of the y."""
    shared = partial * (first + second) + (1 + partial**2) * covariance
    own = first + 2 * partial * covariance + partial**2 * second
    other = second + 2 * partial * covariance + partial**2 * first
    return fisher_z(shared / np.sqrt(np.maximum(own * other, 1e-300)))


def ends_among(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, Pairs]:
    """The variables that these pairs join, and the pairs by their places among those."""
    columns, places = np.unique(np.concatenate([source, target]), return_inverse=True)
    return columns, (places[: len(source)], places[len(source) :])


def _stacked(completions: np.ndarray) -> np.ndarray:
    return completions.reshape(completions.shape[0] * completions.shape[1], -1)

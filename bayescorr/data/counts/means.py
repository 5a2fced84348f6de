"""Each gene's expected counts, given the cells' depths and covariates.

A count is Poisson with the mean ``m * level``, where ``log m = log depth + design @ coefficients``
and the level has the mean 1 and a variance, the gene's ``dispersion``. Nothing else is assumed of
the level, so these are quasi-likelihood estimates.
"""

from typing import NamedTuple, Self

import numpy as np

from bayescorr.data.counts.sparse import Counts

MOST_STEPS = 25
LONGEST_STEP = 2.0
# Newton's method stops at a step whose squared length, in standard errors, is below this.
SETTLED = 0.01
# This keeps the coefficient of a batch finite when a gene has no counts in it.
RIDGE = 0.01


class Residuals(NamedTuple):
    """What the counts say of the levels, as gene x cell.

    A ``score`` is ``(count - m) / (1 + dispersion * m)``. Its ``weight`` is both its variance and
    its slope on the level, so that deep cells count for more until the noise no longer matters.
    ``poisson`` is the part of a squared score that is due to sampling noise.
    """

    score: np.ndarray
    weight: np.ndarray
    poisson: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray, means: np.ndarray, dispersion: np.ndarray) -> Self:
        """The residuals of a few genes."""
        damping = 1 / (1 + dispersion.astype(np.float32)[:, None] * means)
        return cls((counts - means) * damping, means * damping, counts * damping**2)

    def excess(self, terms: int) -> np.ndarray:
        """The squared scores beyond noise, whose expectation is ``dispersion * weight**2``."""
        cells = self.score.shape[1]
        return self.score**2 * (cells / (cells - terms)) - self.poisson


def expected_counts(coefficients: np.ndarray, design: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """``m`` as gene x cell, in the precision of the design and the depth."""
    return np.exp(np.dot(coefficients.astype(design.dtype), design.T)) * depth


def fit_means(counts: Counts, design: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, ...]:
    """The coefficients as gene x term, and the dispersions."""
    design, depth = design.astype(np.float32), depth.astype(np.float32)
    # The columns of different batches never meet, which spares most of their products.
    meeting = np.nonzero(np.triu(np.abs(design.T) @ np.abs(design)))
    products = design[:, meeting[0]] * design[:, meeting[1]]
    fits = [_fit(counts.dense(run), design, depth, meeting, products) for run in counts.blocks()]
    return tuple(np.concatenate(part) for part in zip(*fits, strict=True))


def _fit(
    counts: np.ndarray,
    design: np.ndarray,
    depth: np.ndarray,
    meeting: tuple[np.ndarray, ...],
    products: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Newton steps for the coefficients, each with a moment estimate of the dispersion."""
    genes, terms = len(counts), design.shape[1]
    coefficients, dispersion = np.zeros((genes, terms)), np.zeros(genes)
    coefficients[:, 0] = np.log(np.maximum(counts.sum(axis=1), RIDGE) / depth.sum())
    active, ridge = np.flatnonzero(counts.any(axis=1)), RIDGE * (np.arange(terms) > 0)
    reach, (first, second) = np.abs(design).max(axis=0), meeting
    for _ in range(MOST_STEPS):
        means = expected_counts(coefficients[active], design, depth)
        rest = Residuals.of(counts[active], means, dispersion[active])
        curvature = np.zeros((len(active), terms, terms))
        curvature[:, first, second] = curvature[:, second, first] = rest.weight @ products
        slope = rest.score @ design - ridge * coefficients[active]
        step = np.linalg.solve(curvature + RIDGE * np.eye(terms), slope[..., None])[..., 0]
        longest = np.abs(step * reach).max(axis=1, keepdims=True)
        coefficients[active] += step / np.maximum(longest / LONGEST_STEP, 1)

        information = np.maximum(np.vecdot(rest.weight, rest.weight), 1e-12)
        estimate = np.maximum(rest.excess(terms).sum(axis=1) / information, 0)
        moved = np.vecdot(step, slope) + (estimate - dispersion[active]) ** 2 * information / 2
        dispersion[active] = estimate
        active = active[moved > SETTLED]
        if not len(active):
            break
    return coefficients, dispersion

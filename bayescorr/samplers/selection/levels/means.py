"""The covariates' coefficients and the subjects' effects, given the networks."""

import numpy as np
from scipy import linalg

from bayescorr.data.covariates import coefficients
from bayescorr.numerics.matrices import draw_normal
from bayescorr.samplers.selection.levels.kernels.subjects import draw_subjects
from bayescorr.samplers.selection.levels.series import Series


class Means:
    """``coefficients`` is term x variable, and ``effects`` is subject x variable.

    The coefficients move along two sets of directions: with the subjects' effects held, and with
    each subject's whole mean held. One is quick where the other is slow (Yu and Meng, 2011).
    """

    def __init__(self, series: Series, random_subjects: bool) -> None:
        table, self.series = series.latent.table, series
        self.layout, self.design = table.layout, table.design
        means = self.layout.means(self.design)
        between = self.layout.repeated(means)
        axes = linalg.eigh(between.T @ between, self.design.T @ self.design)[1]
        # For each direction, the change in the coefficients and that in the effects.
        self.steps, self.offsets = axes.T, np.zeros((len(axes), len(means)))
        if random_subjects:
            self.steps = np.vstack([axes.T, axes.T])
            self.offsets = np.vstack([self.offsets, -(means @ axes).T])
        changes = self.steps @ self.design.T + self.layout.repeated(self.offsets.T).T
        self.lagged = np.vstack([changes * series.follows, series.past(changes)])
        self.at_first = changes[:, series.first]
        shape = 2 * (series.lags + 1, len(changes))
        self.gram = (self.lagged @ self.lagged.T).reshape(shape)
        later = np.add.reduceat(series.follows, self.layout.starts)
        self.counts = np.column_stack([later, self.layout.sizes - later, np.ones(len(later))])
        self.order = np.lexsort(self.counts.T)
        self.random_subjects, (n, p) = random_subjects, table.values.shape
        self.work = 200 + len(changes) * (60 + 2e-5 * p**3 + 3e-4 * n * p) + 0.012 * n * p

    def start(self, columns: np.ndarray) -> None:
        """Least squares."""
        self.coefficients = coefficients(columns.T, self.design)
        rest = columns.T - self.design @ self.coefficients
        self.effects = self.layout.means(rest) * self.random_subjects

    def __call__(self) -> np.ndarray:
        """The mean of each cell, as variable x row."""
        by_subject = np.repeat(self.effects.T, self.layout.sizes, axis=1)
        return self.coefficients.T @ self.design.T + by_subject

    def subject_terms(
        self, innovations: np.ndarray, precision: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the rows say of the effects: the ``pulls``, and P and P_0, of the kernels."""
        series, starts = self.series, self.layout.starts
        carried = series.filters.sum(axis=0)
        pull, first = carried @ precision, series.first_precision
        precisions = np.array([pull @ carried.T, first])
        later = np.add.reduceat(innovations * series.follows, starts, axis=1)
        pulls = (pull @ later + first @ (np.add.reduceat(innovations, starts, axis=1) - later)).T
        return pulls + (self.counts.T[:2, :, None] * (self.effects @ precisions)).sum(
            axis=0
        ), precisions

    def draw_effects(
        self, rng: np.random.Generator, terms: tuple[np.ndarray, np.ndarray], between: np.ndarray
    ) -> None:
        """Draw every subject's effects, given the between-subject precision."""
        precisions = np.array([*terms[1], between])
        no_noise = np.zeros(terms[0].shape)
        self.effects = draw_subjects(rng, terms[0], self.counts, precisions, no_noise, self.order)

    def draw_coefficients(
        self,
        rng: np.random.Generator,
        innovations: np.ndarray,
        precision: np.ndarray,
        between: np.ndarray,
    ) -> None:
        """A Gibbs draw along each direction in turn, of one number for each variable."""
        filters, first = self.series.filters, self.series.first_precision
        pulls, p = filters @ precision, len(precision)
        sums = (self.lagged @ innovations.T).reshape(len(filters), -1, p)
        first_sums = self.at_first @ innovations[:, self.series.first].T
        first_gram = self.at_first @ self.at_first.T
        for at, offset in enumerate(self.offsets):
            mixed = np.tensordot(self.gram[:, at, :, at], filters, 1)
            curvature = (pulls @ mixed.mT).sum(axis=0) + first_gram[at, at] * first
            gradient = np.einsum("ljk,lk->j", pulls, sums[:, at]) + first @ first_sums[at]
            gradient -= between @ (offset @ self.effects)
            step = draw_normal(rng, curvature + offset @ offset * between, gradient)
            self.coefficients = self.coefficients + np.outer(self.steps[at], step)
            self.effects = self.effects + np.outer(offset, step)
            sums -= self.gram[..., at] @ (step @ filters)
            first_sums -= np.outer(first_gram[at], step)

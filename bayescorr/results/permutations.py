"""The statistics of a permutation test of groups."""

from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
from scipy import special, stats

from bayescorr.posteriors.studies import ComparedGroups, Contrast

# A pair counts towards global strength if two groups together put it so many errors from zero.
STANDS_OUT = 2.0


@dataclass(frozen=True)
class Shuffled:
    """Each statistic as it was observed, and then after each shuffle.

    Attributes
    ----------
    mean_square, largest : ndarray
        Those of the pairs' standardised differences.
    strength : ndarray
        The size of the standardised difference in global strength.
    scale : ndarray
        By comparison and pair. The errors of paired groups have no simple formula, and each is
        multiplied by this, its own spread over the shuffles.
    """

    mean_square: np.ndarray
    largest: np.ndarray
    strength: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(
        cls, groups: ComparedGroups, most_variables: int, shuffles: int, studentised: bool = False
    ) -> Self:
        """Shuffle the pairs of at most so many variables.

        If ``studentised``, the statistics no longer show how far the stated errors fall short.
        """
        pairs = groups.pairs_among(groups.shuffled_columns(most_variables))
        deviates = np.empty((shuffles + 1, groups.comparisons.shape[1] * len(pairs[0])), np.float32)
        strength = np.empty(shuffles + 1)
        for at, contrast in enumerate(islice(groups.shuffles(pairs, studentised), shuffles + 1)):
            deviates[at] = np.abs(contrast.deviates).ravel()
            strength[at] = _strength_deviate(contrast)
        scale = np.ones(deviates.shape[1])
        if groups.paired:
            scale = np.sqrt(np.einsum("sp,sp->p", deviates, deviates) / len(deviates)).clip(1e-3)
            deviates /= scale
        mean_square = np.vecdot(deviates, deviates) / deviates.shape[1]
        return cls(mean_square.astype(float), deviates.max(axis=1).astype(float), strength, scale)

    @property
    def wide_scale(self) -> float:
        """The scale of a pair that was not shuffled, which is taken to be nearly the widest."""
        return float(np.quantile(self.scale, 0.95))

    def scale_for(self, contrast: Contrast) -> np.ndarray | float:
        """That of each pair of a contrast."""
        if self.scale.size == contrast.error.size:
            return self.scale.reshape(contrast.error.shape)
        return self.wide_scale

    def p_value(self) -> float:
        """That of the mean square or of the largest difference, whichever is rarer."""
        both = np.column_stack([self.mean_square, self.largest])
        ranks = stats.rankdata(-both, method="max", axis=0).min(axis=1)
        # Ties among those ranks would cost power. The statistics' sizes in sds break them.
        sizes = ((both - both.mean(axis=0)) / np.maximum(both.std(axis=0), 1e-12)).max(axis=1)
        rarity = ranks - special.expit(sizes / 100)
        return float(np.mean(rarity <= rarity[0]))

    def inflation(self) -> tuple[float, float]:
        """By how much an unlucky shuffle's mean square and largest difference pass the errors."""
        count = self.scale.size
        square, largest = (np.quantile(x[1:], 0.95) for x in (self.mean_square, self.largest))
        of_independent_noise = stats.chi2.ppf(0.95, count) / count, stats.norm.isf(0.025 / count)
        return np.sqrt(square / of_independent_noise[0]), largest / of_independent_noise[1]


def _strength_deviate(contrast: Contrast) -> float:
    """The largest among the comparisons.

    The groups' pooled estimate errs independently of their difference, and so may choose the pairs.
    """
    z_a, z_b, dof_a, dof_b = contrast
    pooled = (dof_a * z_a + dof_b * z_b) / np.sqrt(np.maximum(dof_a + dof_b, 1e-9))
    counted = (np.abs(pooled) > STANDS_OUT) & (dof_a > 0) & (dof_b > 0)
    # The change in the correlation is taken along the slope at the pooled z, which has no bias.
    slope = 1 - np.tanh(pooled / np.sqrt(np.maximum(dof_a + dof_b, 1e-9))) ** 2
    change = np.sum(np.sign(pooled) * slope * (z_b - z_a), axis=1, where=counted)
    variance = np.sum((slope * contrast.error) ** 2, axis=1, where=counted)
    deviates = np.divide(change, np.sqrt(variance), out=0 * change, where=variance > 0)
    return float(np.abs(deviates).max())

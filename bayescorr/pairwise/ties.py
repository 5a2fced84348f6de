"""From the correlation of normal scores to that of the latent variables behind tied ranks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from bayescorr.data.margins import blom_scores, normal_scores, tie_groups


@dataclass(frozen=True)
class Ties:
    """What ties do to each column's normal scores."""

    information: np.ndarray  # share of the latent variance that the ranks reveal
    skew: np.ndarray
    ceiling: np.ndarray  # the largest squared normal deviate that a permutation test can reach

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Describe the columns of a table."""
        counts = (~np.isnan(values)).sum(axis=0)
        scores = normal_scores(values)
        variance = np.nanmean(scores**2, axis=0)
        information = variance / np.nanmean(blom_scores(len(values), counts) ** 2, axis=0)
        skew = np.nanmean(scores**3, axis=0) / np.maximum(variance, 1e-12) ** 1.5
        _, groups = tie_groups(values)
        sizes = np.bincount(groups.ravel())
        log_orders = special.gammaln(counts + 1) - (special.gammaln(sizes + 1) / sizes)[groups].sum(
            0
        )
        ceiling = special.ndtri_exp(-log_orders - np.log(2)) ** 2
        untied = information > 0.99
        return cls(np.where(untied, 1, information), np.where(untied, 0, skew), ceiling)

    def latent(self, r: np.ndarray, dof: Any, rows: Any, others: Any) -> tuple[np.ndarray, Any]:
        """The r and dof of a normal sample that holds the same evidence of correlation.

        The likelihood-ratio statistic is kept and the dof shrinks with the information. Skewed
        scores, as in mostly-zero columns, meet by chance like Poisson counts, whose deviance
        replaces the normal one.
        """
        plain = min(self.information[rows].min(initial=1), self.information[others].min(initial=1))
        if plain == 1 and np.ndim(dof) == 0:
            limit = np.sqrt(-np.expm1(-self.ceiling.max() / (dof + 0.5)))
            return np.clip(r, -limit, limit, out=r), dof
        share = self.information[rows] * self.information[others]
        excess = np.maximum(r * self.skew[rows] * self.skew[others], -0.999)
        excess = np.where(np.abs(excess) < 1e-4, 1e-4, excess)
        poisson = 2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2
        deviance = -(dof + 0.5) * np.log1p(-np.minimum(r**2, 1 - 1e-15))
        deviance *= np.where(share < 1, poisson, 1)
        deviance = np.minimum(deviance, np.minimum(self.ceiling[rows], self.ceiling[others]))
        return np.sign(r) * np.sqrt(-np.expm1(-deviance / (share * dof + 0.5))), share * dof

"""Each variable's mean and sd given a fit's correlations, which missing cells do not bias."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescorr.data.covariates import coefficients
from bayescorr.data.quantiles import CauseMargin, Margin
from bayescorr.data.table import Table

MOST_ROUNDS, TOLERANCE = 200, 1e-3


@dataclass(frozen=True)
class FittedMargins:
    """A regression for each column on the normal scale: its values, or the scores of its ranks.

    If high cells are missing more often, the observed ones' own mean and spread mislead. So the
    regressions are those of maximum likelihood, by Dempster, Laird and Rubin's EM.

    Attributes
    ----------
    widening : ndarray
        Each sd over that of the observed cells alone.
    """

    ranks: list[Margin]
    coefficients: np.ndarray
    sd: np.ndarray
    dof: np.ndarray
    widening: np.ndarray

    @classmethod
    def of(cls, table: Table, correlation: np.ndarray) -> Self:
        """Given the correlations, which stay as they are."""
        ranks: list[Margin] = []
        if table.marginals == "copula":
            marked = zip(table.is_cause, table.values.T, strict=True)
            ranks = [(CauseMargin if is_cause else Margin).of(x) for is_cause, x in marked]
        values, blur = on_normal_scale(ranks, table.values)
        slopes, missing = coefficients(values, table.design), np.isnan(values)
        dof = np.maximum((~missing).sum(axis=0) - len(table.terms), 1)
        # Ties hide part of the latent variance.
        hidden = np.where(missing, 0, blur).sum(axis=0) / (~missing).sum(axis=0)
        first = sd = np.sqrt(
            np.nansum((values - table.design @ slopes) ** 2, axis=0) / dof + hidden
        )
        if table.complete:
            return cls(ranks, slopes, sd, dof, sd / first)
        precision, unmix = np.linalg.inv(correlation), np.linalg.pinv(table.design)
        patterns, which = np.unique(missing, axis=0, return_inverse=True)
        gaps = [
            (np.flatnonzero(which == k), np.flatnonzero(x))
            for k, x in enumerate(patterns)
            if x.any()
        ]
        inverses = [np.linalg.inv(precision[np.ix_(x, x)]) for _, x in gaps]
        unknown = np.zeros(len(sd))
        for (rows, columns), inverse in zip(gaps, inverses, strict=True):
            unknown[columns] += len(rows) * np.diag(inverse)
        for _ in range(MOST_ROUNDS):
            rest = np.nan_to_num(values - table.design @ slopes) / sd
            pulled = rest @ precision
            for (rows, columns), inverse in zip(gaps, inverses, strict=True):
                rest[rows[:, None], columns] = -pulled[rows[:, None], columns] @ inverse
            step = unmix @ rest
            squares = ((rest - table.design @ step) ** 2).sum(axis=0) + unknown
            growth = np.sqrt((squares + (~missing).sum(axis=0) * hidden / sd**2) / table.dof)
            slopes, sd = slopes + step * sd, sd * growth
            if max(np.abs(step).max(), np.abs(growth - 1).max()) < TOLERANCE:
                break
        return cls(ranks, slopes, sd, dof, sd / first)


def on_normal_scale(ranks: list[Margin], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each cell's latent value, given that cell alone."""
    latent, blur = values.copy(), np.zeros(values.shape)
    for at, margin in enumerate(ranks):
        latent[:, at], blur[:, at] = margin.latent(values[:, at])
    return latent, blur

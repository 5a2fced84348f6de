"""Between a column's own scale and the standard normal one, for prediction."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bayescorr.data.margins import MAX_ORDINAL_LEVELS


@dataclass(frozen=True)
class Margin:
    """A column's distinct values, and the latent interval that each of them stands for."""

    levels: np.ndarray
    cuts: np.ndarray
    tied: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray) -> Self:
        """From the values that were seen."""
        levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        cuts = special.ndtri(np.append(0, np.cumsum(counts)) / counts.sum())
        return cls(levels, cuts, counts > max(1, counts.sum() / 50))

    @property
    def ordinal(self) -> bool:
        """Whether only the levels that were seen can occur."""
        return len(self.levels) <= MAX_ORDINAL_LEVELS and bool(self.tied.any())

    def latent(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of the latent variable, given each value alone."""
        cuts = self.cuts.clip(-40, 40)
        density, mass = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi), np.diff(special.ndtr(cuts))
        mean = -np.diff(density) / mass
        variance = 1 - np.diff(cuts * density) / mass - mean**2
        at = np.searchsorted(self.levels, values).clip(max=len(self.levels) - 1)
        spread = np.where(self.tied[at] & (self.levels[at] == values), variance[at], 0)
        return np.interp(values, self.levels, mean), spread

    def value(self, latent: np.ndarray) -> np.ndarray:
        """The quantile function. A continuous column carries on past its extremes."""
        at = np.searchsorted(self.cuts[1:-1], latent)
        if self.ordinal:
            return self.levels[at]
        middles = special.ndtri((special.ndtr(self.cuts[1:]) + special.ndtr(self.cuts[:-1])) / 2)
        inner, tail = np.interp(latent, middles, self.levels), max(len(middles) // 10, 1)
        for end, near, beyond in ((0, tail, np.minimum), (-1, -1 - tail, np.maximum)):
            slope = (self.levels[end] - self.levels[near]) / (middles[end] - middles[near])
            inner += slope * beyond(latent - middles[end], 0)
        return np.where(self.tied[at], self.levels[at], inner)


class CauseMargin(Margin):
    """A binary cause has no variable behind it. Its two values are only standardised."""

    def latent(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low = special.ndtr(self.cuts[1])
        ends = np.array([low - 1, low]) / np.sqrt(low * (1 - low))
        return np.interp(values, self.levels, ends), np.zeros(len(values))

    def value(self, latent: np.ndarray) -> np.ndarray:
        return self.levels[1 * (latent > self.latent(self.levels)[0].mean())]


def given_causes(
    rows: np.ndarray, covariance: np.ndarray, is_cause: np.ndarray, causes: np.ndarray
) -> np.ndarray:
    """Centred normal rows, moved to a draw given these values of their causes."""
    slopes = np.linalg.solve(covariance[is_cause][:, is_cause], covariance[is_cause])
    return rows + np.nan_to_num(causes - rows[:, is_cause]) @ slopes

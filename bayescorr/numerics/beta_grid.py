"""The analytic posterior of Zhu and Hero's hierarchy. Equation numbers are theirs."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

NEGLIGIBLE = 30.0


class VarianceGroups(NamedTuple):
    """All that the hyperparameters learn from the pairs of each distinct sampling variance."""

    pairs: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # sum of squares about the mean
    variance: np.ndarray

    @classmethod
    def of(cls, z: np.ndarray, variance: np.ndarray) -> Self:
        """Group single pairs."""
        distinct, group = np.unique(np.broadcast_to(variance, z.shape).ravel(), return_inverse=True)
        pairs = np.bincount(group)
        mean = np.bincount(group, z.ravel()) / pairs
        return cls(pairs, mean, np.bincount(group, (z.ravel() - mean[group]) ** 2), distinct)


class AlphaPrior(NamedTuple):
    """A normal prior; zero precision is the paper's flat one."""

    mean: float = 0.0
    precision: float = 0.0


def alpha_given_beta(
    beta: np.ndarray, groups: VarianceGroups, prior: AlphaPrior
) -> tuple[np.ndarray, np.ndarray]:
    """The mean (Eq. 5) and variance (Eq. 6) of alpha."""
    weight = groups.pairs / (groups.variance + beta[..., None] ** 2)
    variance = 1 / (weight.sum(axis=-1) + prior.precision)
    return variance * (weight @ groups.mean + prior.precision * prior.mean), variance


def beta_log_likelihood(beta: np.ndarray, groups: VarianceGroups, prior: AlphaPrior) -> np.ndarray:
    """Eq. 4 without the prior of beta."""
    alpha, alpha_variance = alpha_given_beta(beta, groups, prior)
    total = groups.variance + beta[..., None] ** 2
    squares = groups.squares + groups.pairs * (groups.mean - alpha[..., None]) ** 2
    pairs = (groups.pairs * np.log(total) + squares / total).sum(axis=-1)
    return 0.5 * (np.log(alpha_variance) - pairs - prior.precision * (alpha - prior.mean) ** 2)


def effect_given_parent(
    z: np.ndarray, variance: np.ndarray, alpha: np.ndarray, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean (Eq. 9) and standard deviation (Eq. 10) of a pair's effect."""
    kept = beta**2 / (beta**2 + variance)
    return alpha + kept * (z - alpha), beta * np.sqrt(1 - kept)


class InverseCdf:
    """Quantiles of a positive variable from its unnormalised log density.

    The grid is in log x. Each round puts new points at quantiles of the last, and into the cells
    where the density changes fastest, so that it finds narrow peaks, long tails and hard edges.
    """

    def __init__(self, log_density: Callable[[np.ndarray], np.ndarray], start: float) -> None:
        grid = np.union1d(np.linspace(-40, 60, 2001), np.log(start))
        for _ in range(6):
            log_height = np.nan_to_num(
                log_density(np.exp(grid)) + grid, nan=-np.inf, neginf=-np.inf
            )
            if not np.isfinite(log_height.max()) or log_height[-1] > log_height.max() - NEGLIGIBLE:
                raise ValueError("The posterior of beta is improper: give it a proper prior.")
            height = np.exp(log_height - log_height.max())
            self.grid = grid
            self.cdf = _cumulative((height[1:] + height[:-1]) * np.diff(grid))
            levels = np.linspace(0, 1, 1002)[1:-1]
            steep = np.interp(levels, _cumulative(np.abs(np.diff(np.sqrt(height)))), grid)
            grid = np.unique(np.concatenate([grid, np.log(self(levels)), steep]))

    def __call__(self, level: np.ndarray | float) -> np.ndarray:
        """The quantile at each level."""
        return np.exp(np.interp(level, self.cdf, self.grid))


def _cumulative(masses: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(masses)) / masses.sum()

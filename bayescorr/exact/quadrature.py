"""The exact posterior of Zhu and Hero's model, by quadrature. It shares no code with the step."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import integrate, optimize, special, stats

from bayescorr.numerics.beta_grid import VarianceGroups

POINTS = 20_001


class ExactHierarchy:
    r"""The posterior CDFs of beta, of alpha and of any pair's effect.

    Parameters
    ----------
    groups : VarianceGroups
        Sufficient statistics; :meth:`of` makes them from single estimates.
    beta_log_prior : callable, optional
        The log prior density of beta; flat by default, like that of alpha.

    Notes
    -----
    Given :math:`\beta`, both :math:`\alpha` and each effect are normal. Every CDF is therefore one
    integral over :math:`\beta`, which is taken by quadrature.

    References
    ----------
    Zhu, D. and Hero, A. O. (2007). Bayesian hierarchical model for large-scale covariance matrix
    estimation.

    Examples
    --------
    >>> import bayescorr as bc
    >>> import numpy as np
    >>> exact = bc.diagnostics.ExactHierarchy.of(np.array([-0.4, -0.1, 0.1, 0.4]), 0.05)
    >>> round(float(exact.alpha_cdf(0.0)), 3)
    0.5
    """

    def __init__(
        self,
        groups: VarianceGroups,
        beta_log_prior: Callable[[np.ndarray], np.ndarray] = np.zeros_like,
    ) -> None:
        self.groups, self.beta_log_prior = groups, beta_log_prior
        low, high = -25.0, 35.0
        for _ in range(3):
            self.log_beta = np.linspace(low, high, POINTS)
            log_density = self._log_density(np.exp(self.log_beta)) + self.log_beta
            inside = np.flatnonzero(log_density > log_density.max() - 25)
            low, high = self.log_beta[[max(inside[0] - 1, 0), min(inside[-1] + 1, POINTS - 1)]]
        self.density = np.exp(log_density - log_density.max())
        self.weights = self.density / self.density.sum()

    @classmethod
    def of(cls, z: Any, variance: Any, **keywords: Any) -> Self:
        """The posterior given estimates ``z`` and their sampling variances."""
        return cls(VarianceGroups.of(np.asarray(z, float), np.asarray(variance, float)), **keywords)

    def beta_cdf(self, x: float) -> float:
        """P(beta <= x)."""
        cdf = integrate.cumulative_trapezoid(self.density, initial=0)
        return float(np.interp(x, np.exp(self.log_beta), cdf / cdf[-1]))

    def alpha_cdf(self, x: float) -> float:
        """P(alpha <= x)."""
        mean, variance = self._alpha(np.exp(self.log_beta))
        return float(self.weights @ special.ndtr((x - mean) / np.sqrt(variance)))

    def effect_cdf(self, x: float, z: float, variance: float) -> float:
        """P(Gamma <= x) for the pair with this estimate and sampling variance."""
        beta = np.exp(self.log_beta)
        mean, alpha_variance = self._alpha(beta)
        shrinkage = variance / (variance + beta**2)
        sd = np.sqrt(beta**2 * shrinkage + shrinkage**2 * alpha_variance)
        return float(self.weights @ special.ndtr((x - z - shrinkage * (mean - z)) / sd))

    @staticmethod
    def quantile(cdf: Callable[[float], float], level: float) -> float:
        """Invert one of the CDFs."""
        return float(np.sinh(optimize.brentq(lambda x: cdf(np.sinh(x)) - level, -30, 30)))

    def _alpha(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs, mean, _, variance = self.groups
        precisions = pairs / np.add.outer(beta**2, variance)
        return (precisions * mean).sum(axis=1) / precisions.sum(axis=1), 1 / precisions.sum(axis=1)

    def _log_density(self, beta: np.ndarray) -> np.ndarray:
        """p(beta | z) = p(alpha, beta | z) / p(alpha | beta, z), at alpha's conditional mean."""
        pairs, mean, squares, variance = self.groups
        alpha, alpha_variance = self._alpha(beta)
        sd = np.sqrt(np.add.outer(beta**2, variance))
        joint = pairs * stats.norm.logpdf(mean, alpha[:, None], sd) - squares / (2 * sd**2)
        return self.beta_log_prior(beta) + joint.sum(axis=1) + 0.5 * np.log(alpha_variance)

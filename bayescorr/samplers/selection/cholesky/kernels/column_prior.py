"""The prior of one column of L, given the columns of its ancestors.

A column has k entries l below the diagonal, in the rows I of its parents. With q = l' R_II l, its
diagonal entry is (1 + q)^1/2 and its density is

    det(R_II)^1/2 (1 + q)^-(k/2 + eta) / V.

That is a multivariate t with 2 eta degrees of freedom: l ~ Normal(0, g R_II^-1) given
g ~ InverseGamma(eta, 1/2). The constant V is ``log_ball_volume`` in ``numerics.algebra``, and
forward draws of l are ``draw_factor`` in ``distributions.prior_draws``.
"""

import numpy as np
from scipy import special

from bayescorr.numerics.compiled import inner_kernel


@inner_kernel
def log_unnormalised_prior(log_det: float, log1p_q: float, count: int, eta: float) -> float:
    """The log of det(R_II)^1/2 (1 + q)^-(k/2 + eta), for k = ``count``.

    V is left to the caller, because it is costly and cancels unless the column's own size changes.
    """
    return 0.5 * log_det - (count / 2 + eta) * log1p_q


@inner_kernel
def draw_g(rng: np.random.Generator, one_plus_q: float, count: int, eta: float) -> float:
    """Draw g given the column: 1 + q over a chi-square with 2 eta + k degrees of freedom."""
    return one_plus_q / rng.chisquare(2 * eta + count)


def log_g_prior(log_g: np.ndarray, eta: float) -> np.ndarray:
    """The log density of log g, which is that of (2 g)^-eta exp(-1 / (2 g)) / Gamma(eta)."""
    return -eta * (log_g + np.log(2)) - 0.5 / np.exp(log_g) - special.gammaln(eta)

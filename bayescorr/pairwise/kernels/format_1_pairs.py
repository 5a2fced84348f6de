"""The latent correlations of tied columns as version 0.1 found them, for the fits that it saved."""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.numerics.compiled import kernel
from bayescorr.pairwise.kernels.latent_pairs import STRONGEST, deviance_of, invert_series

DECISIVE = 30.0  # a squared normal deviate


class Ties(NamedTuple):
    """What ties do to each column's normal scores."""

    series: np.ndarray  # Hermite coefficients; (1, 0, 0, ...) without ties
    skew: np.ndarray
    ceiling: np.ndarray  # the largest squared normal deviate that a permutation test can reach


@kernel
def format_1_pairs(
    ties: Ties,
    source: np.ndarray,
    target: np.ndarray,
    r: np.ndarray,
    dof: np.ndarray,
    fixed_dof: bool,
) -> None:
    """The present ``latent_pairs``, without strata and with the delta method's dof."""
    terms = np.empty(ties.series.shape[1])
    for at in range(len(r)):
        a, b = source[at], target[at]
        ceiling = min(ties.ceiling[a], ties.ceiling[b])
        share = (ties.series[a, 0] * ties.series[b, 0]) ** 2
        sign, size = math.copysign(1.0, r[at]), min(abs(r[at]), 1 - 1e-15)
        skew = sign * ties.skew[a] * ties.skew[b]
        if fixed_dof or share == 1 or dof[at] == 0:
            deviance = min(deviance_of(size, skew, dof[at], 1.0), ceiling)
            dof[at] *= share
            r[at] = sign * math.sqrt(-math.expm1(-deviance / (dof[at] + 0.5)))
            continue
        power, reach = 1.0, 0.0
        for k in range(len(terms)):  # The series of |r| in |rho|.
            terms[k] = ties.series[a, k] * ties.series[b, k] * (sign if k % 2 else 1.0)
            power *= STRONGEST
            reach += terms[k] * power
        # As in a tetrachoric correlation, an empty cell counts as half a sample.
        half_sample = (1 - share) * (abs(skew) + 4) / (2 * (dof[at] + 3))
        size = max(min(size, reach - half_sample), 1e-6)
        rho, slope = invert_series(terms, size)

        # The delta method gives fewer dof, but may not take away evidence that decides a call.
        variance = (1 - size**2) ** (1 + share**2) * max(1 + size * skew, 0.01) / dof[at]
        by_slope, unit = (slope * (1 - rho**2)) ** 2 / variance, -math.log1p(-(rho**2))
        deviance = min(
            deviance_of(size, skew, dof[at], 1.0), ceiling, max(by_slope * unit, DECISIVE)
        )
        r[at], dof[at] = sign * rho, max(min(deviance / unit - 0.5, share * dof[at]), 0.05)

"""From the correlation of tied normal scores to that of the latent variables behind them."""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.kernels.compiled import inner_kernel, kernel

STRONGEST = 0.995


class Ties(NamedTuple):
    """What ties do to each column's normal scores."""

    series: np.ndarray  # Hermite coefficients; (1, 0, 0, ...) without ties
    skew: np.ndarray
    ceiling: np.ndarray  # the largest squared normal deviate that a permutation test can reach


@kernel
def latent_pairs(
    ties: Ties, source: np.ndarray, target: np.ndarray, r: np.ndarray, dof: np.ndarray
) -> None:
    """Rewrite each r and dof as those of a normal sample that says the same of the latent pair.

    r becomes the latent correlation at which it is expected. The dof is that of the delta method,
    or less if that would overstate the evidence against zero. Skewed scores, as in mostly-zero
    columns, meet by chance like Poisson counts, so that evidence is a Poisson deviance.
    """
    terms = np.empty(ties.series.shape[1])
    for at in range(len(r)):
        a, b = source[at], target[at]
        ceiling = min(ties.ceiling[a], ties.ceiling[b])
        share = (ties.series[a, 0] * ties.series[b, 0]) ** 2
        if share == 1 or dof[at] == 0:
            limit = math.sqrt(-math.expm1(-ceiling / (dof[at] + 0.5)))
            r[at] = min(max(r[at], -limit), limit)
            continue
        sign, skew = math.copysign(1.0, r[at]), ties.skew[a] * ties.skew[b]
        power, reach = 1.0, 0.0
        for k in range(len(terms)):  # The series of |r| in |rho|.
            terms[k] = ties.series[a, k] * ties.series[b, k] * (sign if k % 2 else 1.0)
            power *= STRONGEST
            reach += terms[k] * power
        # As in a tetrachoric correlation, an empty cell counts as half a sample.
        half_sample = (1 - share) * (abs(skew) + 4) / (2 * (dof[at] + 3))
        size = max(min(abs(r[at]), reach - half_sample), 1e-6)
        rho, slope = _invert(terms, size)

        excess = max(sign * size * skew, -0.99)
        deviance = -(dof[at] + 0.5) * math.log1p(-(size**2))
        if abs(excess) > 1e-3:
            deviance *= 2 * ((1 + excess) * math.log1p(excess) - excess) / excess**2
        variance = (1 - size**2) ** (1 + share**2) * (1 + excess) / dof[at]
        by_evidence = min(deviance, ceiling) / -math.log1p(-(rho**2)) - 0.5
        by_slope = (slope * (1 - rho**2)) ** 2 / variance
        r[at], dof[at] = sign * rho, max(min(by_evidence, by_slope, share * dof[at]), 0.05)


@inner_kernel
def _invert(terms: np.ndarray, size: float) -> tuple[float, float]:
    """Where the series equals ``size``, and its slope there: Newton's method inside a bracket."""
    low, high, rho, slope = 0.0, STRONGEST, min(size / terms[0], 0.9), 1.0
    for _ in range(40):
        value, slope, power = 0.0, 0.0, 1.0
        for k in range(len(terms)):
            slope += (k + 1) * terms[k] * power
            power *= rho
            value += terms[k] * power
            if power < 1e-8:
                break
        if abs(value - size) < 1e-7 * size:
            break
        low, high = (rho, high) if value < size else (low, rho)
        step = rho - (value - size) / slope
        rho = step if low < step < high else (low + high) / 2
    return rho, slope

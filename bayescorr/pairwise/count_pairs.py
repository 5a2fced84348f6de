"""From a moment estimate of two levels' correlation to the r and dof of a like normal sample.

The estimate is skewed when counts are low, and may exceed 1. The hierarchy expects Fisher's
density. Where a pair could be null, the two are matched by their evidence against zero; where it
plainly is not, by their value and their standard error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

LEAST_INFORMATION = 8.0
# Between these normal deviates, r passes from matching the evidence to matching the value.
DOUBTFUL, CERTAIN = 4.0, 6.0
DECISIVE = 25.0  # a squared normal deviate
# A dof is matched at the correlation that would just be called, but at none beyond this.
STRONGEST_MATCHED = 0.7
STRONGEST = 0.995


class Moments(NamedTuple):
    """The estimate of each pair, and what governs its error."""

    estimate: np.ndarray
    information: np.ndarray  # one over its variance if the levels are independent
    skew: np.ndarray  # its third cumulant then, times information**2
    kurtosis: np.ndarray  # its fourth, times information**3
    reliability: np.ndarray  # the share of the counts' variance that is the levels'
    scale_variance: np.ndarray  # the relative variance that the two dispersions add


def normal_equivalent(
    pairs: Moments, rounded: Callable[[np.ndarray], np.ndarray], fixed_dof: bool
) -> tuple[np.ndarray, np.ndarray]:
    """r and dof. With ``fixed_dof`` the dof does not depend on r, as a histogram of r needs."""
    usable = pairs.information >= LEAST_INFORMATION
    pairs = pairs._replace(information=np.maximum(pairs.information, LEAST_INFORMATION))
    called = DOUBTFUL / np.sqrt(pairs.information)
    called = np.minimum(called * (1 + pairs.skew * called / 4), STRONGEST_MATCHED)
    dof = rounded(np.maximum(_deviance(called, pairs) / _unit_deviance(called) - 0.5, 1))

    # A skewed estimate's median is below its mean.
    centred = pairs.estimate + pairs.skew / (6 * pairs.information)
    deviance = _deviance(centred, pairs)
    r = np.minimum(np.sqrt(-np.expm1(-deviance / (dof + 0.5))), STRONGEST)
    far = usable & (deviance > DOUBTFUL**2)
    if far.any():
        some = Moments(*(np.broadcast_to(x, far.shape)[far] for x in pairs))
        r[far], fewer = _by_value(some, r[far], deviance[far])
        dof[far] = dof[far] if fixed_dof else np.minimum(dof[far], fewer)
    return np.copysign(r, centred) * usable, dof * usable


def _by_value(pairs: Moments, r: np.ndarray, deviance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The delta method's dof, which may not take away evidence that decides a call."""
    size = np.minimum(np.abs(pairs.estimate), STRONGEST)
    variance = (1 - size**2 * pairs.reliability) ** 2 * (1 + pairs.skew * size) / pairs.information
    variance += size**2 * pairs.scale_variance
    size = np.minimum(size, np.maximum(1 - np.sqrt(variance), STRONGEST_MATCHED))
    r = r + (size - r) * np.minimum((np.sqrt(deviance) - DOUBTFUL) / (CERTAIN - DOUBTFUL), 1)
    decisive = np.minimum(deviance, DECISIVE) / _unit_deviance(r) - 0.5
    return r, np.maximum((1 - r**2) ** 2 / variance, np.maximum(decisive, 1))


def _deviance(estimate: np.ndarray, pairs: Moments) -> np.ndarray:
    """That of a gamma variable with the same skew, which is raised to allow for a longer tail."""
    longer = np.maximum(pairs.kurtosis - 1.5 * pairs.skew**2, 0)
    excess = np.maximum(estimate * (pairs.skew / 2 + estimate * longer / 8), -0.5)
    excess = np.where(np.abs(excess) < 1e-5, 1e-5, excess)
    return pairs.information * estimate**2 * 2 * (excess - np.log1p(excess)) / excess**2


def _unit_deviance(r: np.ndarray) -> np.ndarray:
    return -np.log1p(-(r**2))

"""Moves of normal rows that are the log rates of Poisson counts. Arrays are row x variable."""

import math

import numpy as np

from bayescorr.numerics.algebra import accepts
from bayescorr.numerics.compiled import inner_kernel, kernel

MOST_NEWTON_STEPS = 50
# The logistic distribution with this scale is about the closest to a standard normal.
LOGISTIC_SCALE = 0.6


@kernel
def log_rate_sweep(
    rng: np.random.Generator,
    residuals: np.ndarray,
    scale: np.ndarray,
    offset: np.ndarray,
    counts: np.ndarray,
    precision: np.ndarray,
) -> None:
    """Update each residual in place, given the rest of its row.

    The rows of residuals have this precision, and a count's log rate is offset + residual / scale.
    """
    for i in range(len(residuals)):
        for j in range(len(precision)):
            centre = residuals[i, j]
            for k in range(len(precision)):
                centre -= precision[j, k] * residuals[i, k] / precision[j, j]
            origin, unit = offset[i, j], scale[i, j]
            prior = origin + centre / unit, precision[j, j] * unit**2
            drawn = _move(rng, origin + residuals[i, j] / unit, counts[i, j], *prior)
            residuals[i, j] = (drawn - origin) * unit


@inner_kernel
def _move(
    rng: np.random.Generator, old: float, count: float, centre: float, weight: float
) -> float:
    """An independence move for the log density count x - exp(x) - weight (x - centre)² / 2.

    The proposal is logistic about the mode, so that its tails are heavier than the target's.
    """
    seen = count + 0.5
    mode = (seen * math.log(seen) + weight * centre) / (seen + weight)
    for _ in range(MOST_NEWTON_STEPS):
        curvature = weight + math.exp(mode)
        step = (count - math.exp(mode) - weight * (mode - centre)) / curvature
        mode += step
        if step**2 * curvature < 0.1:
            break
    width = LOGISTIC_SCALE / math.sqrt(curvature)
    new = mode + width * rng.logistic()
    log_ratio = (new - old) * (count - weight * ((new + old) / 2 - centre))
    log_ratio += math.exp(old) - math.exp(new)
    log_ratio += _log_logistic((old - mode) / width) - _log_logistic((new - mode) / width)
    return new if accepts(rng, log_ratio) else old


@inner_kernel
def _log_logistic(x: float) -> float:
    return -abs(x) - 2 * math.log1p(math.exp(-abs(x)))

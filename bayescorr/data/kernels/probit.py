"""The ordered probit regression of one column: all that its ranks say about the covariates.

A cell's latent value is its fitted mean plus a standard normal error. The cell shows level k if
that value lies between ``cuts[k]`` and ``cuts[k + 1]``. Every distinct value is a level.
"""

import math

import numpy as np

from bayescorr.numerics.compiled import ZERO, allocating_inner_kernel, inner_kernel, kernel
from bayescorr.numerics.triangles import dot, small_cholesky, solve_lower, solve_upper

# The outermost cuts. They stand for infinity, which would make NaN of a product with a density.
FAR = 1e6
MOST_STEPS = 50
MOST_HALVINGS = 30
SETTLED = 1e-6  # the squared length of a Newton step, in standard errors


@kernel
def ordered_probit(
    level: np.ndarray, design: np.ndarray, cuts: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Maximise the likelihood by Newton's method, from these cuts and slopes of zero.

    The slopes have independent normal priors of precision ``ridge``. Returned are the slopes, the
    cuts, each cell's expected error given its level, and the log likelihood.
    """
    slopes = np.zeros(design.shape[1])
    cells, log_likelihood = _cells(level, np.zeros(len(level)), cuts)
    for _ in range(MOST_STEPS if len(slopes) else 0):
        slope_step, cut_step, length = _newton_step(level, design, cells, slopes, len(cuts), ridge)
        if not length > SETTLED:
            break
        best = log_likelihood - ridge * dot(slopes, slopes, len(slopes)) / 2
        for halvings in range(MOST_HALVINGS):
            new_slopes = slopes + slope_step / 2.0**halvings
            new_cuts = cuts + cut_step / 2.0**halvings
            new_cells, reached = _cells(level, np.dot(design, new_slopes), new_cuts)
            if reached - ridge * dot(new_slopes, new_slopes, len(slopes)) / 2 > best:
                slopes, cuts, cells, log_likelihood = new_slopes, new_cuts, new_cells, reached
                break
        else:
            break
    return slopes, cuts, cells[:, 2] - cells[:, 3], log_likelihood


@kernel
def error_moments(means: np.ndarray, cuts: np.ndarray, terms: int) -> np.ndarray:
    """How the expected error behaves in a sample with each of these means, as moment x mean.

    It is a step function of the true error. The first row is its third moment, and the others are
    its Hermite coefficients, of which the first is also its variance.
    """
    moments, roots = np.zeros((terms + 1, len(means))), np.sqrt(np.arange(terms + 1.0))
    for at in range(len(means)):
        below = 0.0
        for level in range(len(cuts) - 1):
            low, high = cuts[level] - means[at], cuts[level + 1] - means[at]
            mass = _mass(low, high)
            error = (_density(low) - _density(high)) / max(mass, 1e-300)
            moments[0, at] += mass * error**3
            before, current, below = 0.0, (error - below) * _density(low), error
            for k in range(terms):
                moments[k + 1, at] += current / roots[k + 1]
                before, current = current, (low * current - roots[k] * before) / roots[k + 1]
    return moments


@allocating_inner_kernel
def _cells(level: np.ndarray, means: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, float]:
    """The ends of each error's interval, its density at them, and the log likelihood."""
    cells, log_likelihood = np.empty((len(level), 4)), 0.0
    for at in range(len(level)):
        low, high = cuts[level[at]] - means[at], cuts[level[at] + 1] - means[at]
        mass = _mass(low, high)
        if not mass > 1e-300:
            return cells, -np.inf
        cells[at, 0], cells[at, 1] = low, high
        cells[at, 2], cells[at, 3] = _density(low) / mass, _density(high) / mass
        log_likelihood += math.log(mass)
    return cells, log_likelihood


@allocating_inner_kernel
def _newton_step(
    level: np.ndarray,
    design: np.ndarray,
    cells: np.ndarray,
    slopes: np.ndarray,
    cuts: int,
    ridge: float,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The step of the slopes and of the cuts, and its squared length.

    The information of the cuts is tridiagonal, so they are eliminated in time linear in their
    number. The last column of ``cross`` holds their gradient, and the others their information
    with the slopes.
    """
    size = len(slopes)
    diagonal, beside, cross = np.zeros(cuts), np.zeros(cuts), np.zeros((cuts, size + 1))
    weighted = np.empty((len(level), size + 1))
    for at in range(len(level)):
        k, low, high = level[at], cells[at, 0], cells[at, 1]
        at_low, at_high = cells[at, 2], cells[at, 3]
        error = at_low - at_high
        diagonal[k] += at_low * (at_low - low)
        diagonal[k + 1] += at_high * (at_high + high)
        beside[k] -= at_low * at_high
        cross[k, size] -= at_low
        cross[k + 1, size] += at_high
        lower, upper = at_low * (error - low), at_high * (high - error)
        weighted[at, size] = error
        for j in range(size):
            cross[k, j] -= lower * design[at, j]
            cross[k + 1, j] -= upper * design[at, j]
            weighted[at, j] = (lower + upper) * design[at, j]

    scaled, length = np.zeros((cuts, size + 1)), 0.0
    for k in range(1, cuts - 1):
        diagonal[k] = max(diagonal[k], 1e-12)  # A cut in a wide gap between groups is free.
        diagonal[k + 1] -= beside[k] ** 2 / diagonal[k]
        for j in range(size + 1):
            scaled[k, j] = cross[k, j] / diagonal[k]
            cross[k + 1, j] -= beside[k] * scaled[k, j]
        length += cross[k, size] * scaled[k, size]
    direct, through_cuts = np.dot(design.T, weighted), np.dot(cross.T, scaled)
    information, gradient = np.empty((size, size)), np.empty(size)
    for j in range(size):
        gradient[j] = direct[j, size] - through_cuts[j, size] - ridge * slopes[j]
        for k in range(size):
            information[j, k] = direct[j, k] - through_cuts[j, k] + ridge * (j == k)

    slope_step, cut_step = gradient.copy(), np.zeros(cuts)
    if not small_cholesky(information, size):
        return slope_step, cut_step, 0.0
    solve_lower(information, slope_step, ZERO, size)
    solve_upper(information, slope_step, size)
    for k in range(cuts - 2, 0, -1):
        cut_step[k] = scaled[k, size] - beside[k] / diagonal[k] * cut_step[k + 1]
        for j in range(size):
            cut_step[k] -= scaled[k, j] * slope_step[j]
    return slope_step, cut_step, length + dot(gradient, slope_step, size)


@inner_kernel
def _mass(low: float, high: float) -> float:
    """The normal probability of an interval, from the tail in which it is exact."""
    if low + high < 0:
        low, high = -high, -low
    return (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2))) / 2


@inner_kernel
def _density(x: float) -> float:
    return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)

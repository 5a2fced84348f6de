"""A move of one knot of every latent column at once.

Nearly collinear columns pin each other, so that their common shape can change only together. With
the weights of ``latent`` as the rows of Phi, the steps d of all the knots have the log density

    g' d - d' (W o Phi Phi') d / 2 + sum_j sum_sides (count - 1) log(1 + slope d_j),

where o is the entrywise product. Phi does not change along the move, so neither does the curvature
P that shapes its Langevin proposal.
"""

import math

import numpy as np

from bayescorr.numerics.algebra import accepts
from bayescorr.numerics.compiled import inner_kernel, kernel
from bayescorr.numerics.lapack import cholesky_in_place
from bayescorr.numerics.triangles import add_multiple, dot, solve_lower, solve_upper
from bayescorr.samplers.selection.kernels.latent import Ranks

# The distance between the knots, as normal scores, is log-uniform on this range.
NARROWEST, WIDEST = 0.3, 2.0


@kernel
def joint_knot_move(
    rng: np.random.Generator,
    latent: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    units: np.ndarray,
    ranks: Ranks,
    signs: np.ndarray,
) -> bool:
    """Knots lie at the same quantile of each column, or its mirror image where ``signs`` is -1."""
    p, n = latent.shape
    width = NARROWEST * (WIDEST / NARROWEST) ** rng.random()
    score = (2 * rng.random() - 1) * math.sqrt(2 * math.log(n) - 2)
    weights, slopes, counts = np.zeros((p, n)), np.zeros((p, 2)), np.zeros((p, 2))
    for j in range(p):
        _hat(latent[j], ranks, j, signs[j] * score, width, weights[j], slopes[j], counts[j])
    curvature, pull, deviation = np.zeros((p, p)), np.zeros(p), np.empty(n)
    for k in range(p):
        for s in range(n):
            deviation[s] = latent[k, s] - mean[k, s]
        for j in range(p):
            if precision[j, k] != 0:
                entry = precision[j, k] / (units[j] * units[k])
                pull[j] -= entry * dot(weights[j], deviation, n)
                curvature[j, k] = (
                    curvature[k, j] if j < k else entry * dot(weights[j], weights[k], n)
                )
    root = curvature.copy()
    for j in range(p):
        root[j, j] += (1 + counts[j, 0] + counts[j, 1]) / width**2
    if not cholesky_in_place(root, p):
        return False

    # In the coordinates L' d, with L L' = P: new = (1 - kept) gradient + sqrt(1 - kept^2) noise.
    kept, step, gradient, whitened = 1 - rng.random() ** 2, np.zeros(p), np.empty(p), np.empty(p)
    _log_density(step, pull, curvature, slopes, counts, gradient)
    solve_lower(root, gradient, 0, p)
    log_ratio = 0.0
    for j in range(p):
        noise = rng.standard_normal()
        step[j] = whitened[j] = (1 - kept) * gradient[j] + math.sqrt(1 - kept**2) * noise
        log_ratio += noise**2 / 2
    solve_upper(root, step, p)
    log_ratio += _log_density(step, pull, curvature, slopes, counts, gradient)
    solve_lower(root, gradient, 0, p)
    for j in range(p):
        log_ratio -= (whitened[j] + (1 - kept) * gradient[j]) ** 2 / (2 * (1 - kept**2))
    if not accepts(rng, log_ratio):
        return False
    for j in range(p):
        add_multiple(latent[j], step[j], weights[j], n)
    return True


@inner_kernel
def _hat(
    column: np.ndarray,
    ranks: Ranks,
    j: int,
    score: float,
    width: float,
    weights: np.ndarray,
    slopes: np.ndarray,
    counts: np.ndarray,
) -> None:
    """A column's weights, and each side's slope and number of stretched values.

    The knot is the top of the group at the quantile of ``score``. A column with no group above
    that has weights of zero, and stays.
    """
    order, stops = ranks.order[j], ranks.group_stops[j, : ranks.groups[j]]
    knot = _group_at(stops, score)
    if knot >= len(stops) - 1:
        return
    below = min(_group_at(stops, score - width) - 1, knot - 1)
    above = max(_group_at(stops, score + width), knot + 1)
    here = _top(column, order, stops, knot)
    start, stop = stops[below] if below >= 0 else 0, stops[above]
    if below >= 0:
        slopes[0], counts[0] = (
            1 / (here - _top(column, order, stops, below)),
            stops[knot] - start - 1,
        )
    if above < len(stops) - 1:
        slopes[1], counts[1] = (
            1 / (here - _top(column, order, stops, above)),
            stop - stops[knot] - 1,
        )
    for at in range(start, stop):
        weights[order[at]] = 1 + slopes[int(at >= stops[knot])] * (column[order[at]] - here)


@inner_kernel
def _group_at(stops: np.ndarray, score: float) -> int:
    rank, group = stops[-1] * math.erfc(-score / math.sqrt(2)) / 2, 0
    for stop in stops[:-1]:
        group += stop < rank
    return group


@inner_kernel
def _top(column: np.ndarray, order: np.ndarray, stops: np.ndarray, group: int) -> float:
    top = -np.inf
    for at in range(stops[group - 1] if group else 0, stops[group]):
        top = max(top, column[order[at]])
    return top


@inner_kernel
def _log_density(
    step: np.ndarray,
    pull: np.ndarray,
    curvature: np.ndarray,
    slopes: np.ndarray,
    counts: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """The log density above, which is NaN past a next knot. Its gradient is written too."""
    total = 0.0
    for j in range(len(step)):
        bend = dot(curvature[j], step, len(step))
        total, gradient[j] = total + step[j] * (pull[j] - bend / 2), pull[j] - bend
        for side in range(2):
            stretch = 1 + slopes[j, side] * step[j]
            total += counts[j, side] * math.log(stretch)
            gradient[j] += counts[j, side] * slopes[j, side] / stretch
    return total

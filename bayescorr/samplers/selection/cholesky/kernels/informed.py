"""Choosing one parent from all candidates at once.

A link that pays only beside certain others is seldom proposed blindly, and so, once found, is
seldom given up. Weighing every candidate costs a few passes over a row of correlations.
"""

import math

import numpy as np

from bayescorr.numerics.algebra import accepts, random_index, weighted_index
from bayescorr.numerics.compiled import inner_kernel
from bayescorr.samplers.selection.cholesky.kernels.chain import (
    LOG_ODDS_LIMIT,
    Scratch,
    Target,
    link_odds,
)
from bayescorr.samplers.selection.cholesky.kernels.graph import (
    Graph,
    edited_parents,
    key_ceiling,
    key_floor,
)
from bayescorr.samplers.selection.cholesky.kernels.pattern_moves import commit
from bayescorr.samplers.selection.cholesky.kernels.surrogate import evidence, score

DROP_SHARE = 0.7  # This share of the moves reopens a parent's place; the rest open a new one.
# These keep every weight positive and finite. The ratio uses the weights as they are bounded.
TINY = 1e-100
LEAST_VARIANCE = 1e-12
LOG_WEIGHT_LIMIT = 200


@inner_kernel
def choose_parent(
    rng: np.random.Generator, target: Target, graph: Graph, work: Scratch, child: int
) -> bool:
    """Keep all parents or all but one, and fill the open place with any variable or with none.

    Given the kept parents this is an independence proposal, close to the Gibbs draw. The child's
    key is drawn with it. A candidate i has the weight

        (share of the key's range that lies below i) * exp(best) * fit_i,

    where exp(best) * fit_i stands in for its posterior odds against an empty place. The key's range
    and the chance of opening that place cancel, so the ratio is the new choice's true odds over
    their stand-in, divided by the same for the old choice.
    """
    old, members = -1, work.new_parents
    if rng.random() < DROP_SHARE:
        if graph.size[child] == 0:
            return False
        old = graph.parents[child, random_index(rng, graph.size[child])]
    count = edited_parents(graph, child, old, -1, members)
    if count + 1 >= len(target.evidence):
        return False
    without = score(target, child, members, count, work.block)
    floor, ceiling = graph.keys[child], graph.keys[child] + TINY
    room = TINY
    if target.free_order:
        floor, ceiling = key_floor(graph, child, -1), key_ceiling(graph, members, count, -1)
        room = ceiling - floor

    candidates = work.candidates
    unexplained, fit, weights = candidates.unexplained, candidates.fit, candidates.weight
    _unexplained_shares(target.correlation, work, child, members, count)
    for other in range(len(unexplained)):
        weights[other] = min(max((graph.keys[other] - floor) / room, 0.0), 1.0)
    weights[child] = 0
    for at in range(count):
        weights[members[at]] = 0
    least = _relative_fits(
        unexplained, weights, int(target.dof - count - 1 - 2 * target.eta) // 2, fit
    )
    total = 0.0
    for other in range(len(unexplained)):
        weights[other] *= fit[other]
        total += weights[other]
    # The log posterior odds that the proposal gives the best candidate, over none.
    best = evidence(target, count + 1, work.block[count, count] * least) - without
    best += min(max(target.odds[0], -LOG_ODDS_LIMIT), LOG_ODDS_LIMIT)
    best = min(max(best, -LOG_WEIGHT_LIMIT), LOG_WEIGHT_LIMIT)
    none = math.exp(-best) * (count + 1) * (1 - DROP_SHARE) / DROP_SHARE

    new = weighted_index(weights, rng.random() * (total + none))
    if new == old or not total + none > 0:
        return False
    after, log_ratio = without, -work.score[child]
    if old >= 0:
        log_ratio += best + math.log(fit[old]) - link_odds(target, child, old)
    if new >= 0:
        members[count] = new
        count, ceiling = count + 1, min(ceiling, graph.keys[new])
        after = score(target, child, members, count, work.block)
        log_ratio -= best + math.log(fit[new]) - link_odds(target, child, new)
    if not accepts(rng, log_ratio + after):
        return False
    commit(graph, work, child, members, count, after)
    if target.free_order:
        graph.keys[child] = floor + (ceiling - floor) * rng.random()
    return True


@inner_kernel
def _unexplained_shares(
    correlation: np.ndarray, work: Scratch, child: int, members: np.ndarray, count: int
) -> None:
    """Work out one minus each variable's squared partial correlation with the child.

    Adding a variable to the members multiplies the child's 1 - R^2 by this share. The members'
    block must be eliminated already, and the elimination is carried on along their whole rows.
    """
    block, candidates, p = work.block, work.candidates, len(correlation)
    variance, covariance, own = candidates.variance, candidates.covariance, correlation[child]
    for other in range(p):
        variance[other], covariance[other] = 1.0, own[other]
    for at in range(count):
        row, source = candidates.eliminated[at], correlation[members[at]]
        for other in range(p):
            row[other] = source[other]
        for before in range(at):
            earlier, ratio = candidates.eliminated[before], block[at, before]
            for other in range(p):
                row[other] -= ratio * earlier[other]
        inverse, slope = 1 / block[at, at], block[count, at]
        for other in range(p):
            variance[other] -= inverse * row[other] ** 2
            covariance[other] -= slope * row[other]
    rest = block[count, count]
    for other in range(p):
        share = 1 - covariance[other] ** 2 / (rest * max(variance[other], LEAST_VARIANCE))
        candidates.unexplained[other] = max(share, LEAST_VARIANCE)


@inner_kernel
def _relative_fits(
    unexplained: np.ndarray, allowed: np.ndarray, power: int, fit: np.ndarray
) -> float:
    """Write ``(least / unexplained) ** power`` into ``fit``, and return the least allowed share.

    That is the main term of each candidate's evidence over the best one's. The power is taken by
    repeated squaring, which overwrites ``unexplained``.
    """
    least = 1.0
    for other in range(len(unexplained)):
        share = unexplained[other] if allowed[other] > 0 else 1.0
        least = share if share < least else least
    for other in range(len(unexplained)):
        unexplained[other], fit[other] = min(least / unexplained[other], 1.0), 1.0
    while power > 0:
        if power & 1:
            for other in range(len(unexplained)):
                fit[other] = max(fit[other] * unexplained[other], TINY)
        power >>= 1
        for other in range(len(unexplained) if power else 0):
            unexplained[other] = max(unexplained[other] ** 2, TINY)
    return least

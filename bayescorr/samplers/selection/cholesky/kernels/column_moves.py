"""Mukhopadhyay and Dass's three column moves, under the real prior and for any number of parents.

Given g ~ InverseGamma(eta, 1/2), a column's slopes are Normal(0, g d Sigma_II^-1), so that a
pattern has a closed-form weight. What that leaves out is the change in the other columns' priors.
"""

import math

import numpy as np

from bayescorr.numerics.algebra import (
    accepts,
    back_substitute,
    eliminate,
    log_determinant,
    random_index,
)
from bayescorr.numerics.compiled import inner_kernel
from bayescorr.samplers.selection.cholesky.kernels.chain import (
    ADD_ZERO,
    REMOVE_ZERO,
    Scratch,
    Target,
    draw_partner,
    link_odds,
    partner_chance,
)
from bayescorr.samplers.selection.cholesky.kernels.column_prior import draw_g
from bayescorr.samplers.selection.cholesky.kernels.covariance import (
    Loadings,
    column_priors,
    covariance_block,
)
from bayescorr.samplers.selection.cholesky.kernels.graph import (
    Graph,
    edited_parents,
    has_parent,
    set_parents,
)


@inner_kernel
def column_move(
    rng: np.random.Generator,
    target: Target,
    graph: Graph,
    work: Scratch,
    loadings: Loadings,
    terms: np.ndarray,
    move: int,
    child: int,
) -> bool:
    """Remove a zero, add one, or leave them unchanged. ``loadings`` and ``terms`` stay current.

    After a draw of g, the move must pass two tests. The first has the ratio of the patterns'
    weights, times odds / (k c) for a new link or its inverse for a dropped one. Here k is the
    larger number of parents and c is the chance of drawing that partner. The move then draws d = Q
    / chi2_m and b ~ Normal(M^-1 S_Ij, d M^-1), in the terms of :func:`_pattern_weight`. The second
    test has the ratio of all other columns' priors.
    """
    size, members, old = graph.size[child], work.new_parents, work.second_parents
    drop, add, log_ratio = -1, -1, 0.0
    if move == REMOVE_ZERO:
        add = draw_partner(rng, work.partners, child)
        if not graph.keys[add] > graph.keys[child] or has_parent(graph, child, add):
            return False
        chance = partner_chance(work.partners, child, add)
        log_ratio = link_odds(target, child, add) - math.log((size + 1) * chance)
    elif move == ADD_ZERO:
        if size == 0:
            return False
        drop = graph.parents[child, random_index(rng, size)]
        chance = partner_chance(work.partners, child, drop)
        log_ratio = math.log(size * chance) - link_odds(target, child, drop)

    g = draw_g(rng, loadings.variance[child] / graph.noise[child], size, target.eta)
    edited_parents(graph, child, -1, -1, old)
    count = edited_parents(graph, child, drop, add, members)
    log_ratio -= _pattern_weight(target, loadings, child, old, size, g, work)
    log_ratio += _pattern_weight(target, loadings, child, members, count, g, work)
    if not accepts(rng, log_ratio):
        return False

    slopes, old_slopes, old_noise = graph.slopes[child], work.old_slopes, graph.noise[child]
    for at in range(size):
        old_slopes[at] = slopes[at]
    graph.noise[child] = work.block[count, count] / rng.chisquare(target.dof)
    for at in range(count):
        sd = math.sqrt(graph.noise[child] / work.block[at, at])
        slopes[at] = work.block[count, at] + sd * rng.standard_normal()
    back_substitute(work.block, count, slopes)
    set_parents(graph, child, members, count)

    others = terms.sum() - terms[child]
    total = column_priors(graph, loadings, target.eta, work.block, terms)
    if accepts(rng, total - terms[child] - others):
        return True
    set_parents(graph, child, old, size)
    for at in range(size):
        slopes[at] = old_slopes[at]
    graph.noise[child] = old_noise
    column_priors(graph, loadings, target.eta, work.block, terms)
    return False


@inner_kernel
def _pattern_weight(
    target: Target,
    loadings: Loadings,
    child: int,
    members: np.ndarray,
    count: int,
    g: float,
    work: Scratch,
) -> float:
    """The log marginal likelihood of a set of parents given g, up to a constant.

    For sums of squares S on m degrees of freedom, it is the log of det(A)^1/2 det(M)^-1/2 Q^-m/2,
    with A = Sigma_II / g, M = S_II + A and Q = S_jj - S_jI M^-1 S_Ij. It leaves M and Q eliminated
    in the block.
    """
    block = work.block
    covariance_block(loadings, members, count, block)
    eliminate(block, count)
    log_prior = log_determinant(block, count) - count * math.log(g)
    covariance_block(loadings, members, count, block)
    members[count] = child
    for row in range(count + 1):
        for column in range(row + 1):
            prior = block[row, column] / g if row < count else 0.0
            block[row, column] = (
                prior + target.dof * target.correlation[members[row], members[column]]
            )
    eliminate(block, count + 1)
    misfit = target.dof * math.log(block[count, count])
    return 0.5 * (log_prior - log_determinant(block, count) - misfit)

"""Reversing a link, while the other parents of its two ends are dealt out again between them.

If both ends took all of those parents, the reversal would change nothing (Shachter's arc
reversal). The proposal starts there, and lets each go by its t statistic.
"""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.numerics.algebra import accepts, random_index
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
    has_parent,
    key_ceiling,
    key_floor,
)
from bayescorr.samplers.selection.cholesky.kernels.pattern_moves import commit
from bayescorr.samplers.selection.cholesky.kernels.surrogate import score

type Rng = np.random.Generator


class Reversal(NamedTuple):
    """A proposal to turn the link u -> v into v -> u.

    The new parents of u are in ``work.new_parents``, and those of v in ``work.second_parents``.
    They hold until the next move, as do ``work.pool`` and ``work.pool_regression``.
    """

    u: int
    v: int
    pool_size: int
    size_u: int
    size_v: int
    score_u: float
    score_v: float
    key_v: float
    floor_u: float  # the largest key among each end's children, apart from the link itself
    floor_v: float
    room_u: float  # the lengths of the intervals from which the new keys come
    room_v: float
    chance: float  # the probability of sharing out the pool in this way; zero if there is none


@inner_kernel
def reverse(rng: Rng, target: Target, graph: Graph, work: Scratch, v: int) -> bool:
    """Try to reverse the link to v from one of its parents, and return whether that was done."""
    proposal = propose_reversal(rng, target, graph, work, v)
    if proposal.chance == 0 or not accepts(rng, reversal_log_ratio(target, graph, work, proposal)):
        return False
    commit_reversal(rng, graph, work, proposal)
    return True


@inner_kernel
def propose_reversal(rng: Rng, target: Target, graph: Graph, work: Scratch, v: int) -> Reversal:
    """Pick a parent u of v, deal the other parents out to u and v, and draw a new key for v.

    Each member of that pool goes independently to both ends, to v alone or to u alone. The key of
    v is uniform between the children of both ends and its new parents. The graph is not changed.
    """
    u = graph.parents[v, random_index(rng, graph.size[v])]
    refused = Reversal(u, v, 0, 0, 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    if has_parent(graph, u, v):  # Only keys that are tied or NaN let a pair be linked both ways.
        return refused
    pool, for_u, for_v = work.pool, work.new_parents, work.second_parents
    count = edited_parents(graph, v, u, -1, pool)
    for at in range(graph.size[u]):
        if not has_parent(graph, v, graph.parents[u, at]):
            pool[count] = graph.parents[u, at]
            count += 1
    if count + 2 > target.dof:  # The pool, which is the same both ways, would fit exactly.
        return refused
    floor_u, floor_v = key_floor(graph, u, v), key_floor(graph, v, -1)
    floor = max(floor_u, floor_v)
    pool[count], pool[count + 1] = u, v
    _regress_on_pool(target.correlation, pool, count, work.pool_regression)

    size_u, size_v, chance = 1, 0, 1.0
    for_u[0] = v
    for at in range(count):
        member, key = pool[at], graph.keys[pool[at]]
        # A member that is itself u's highest child passes here. It would close a cycle, but it
        # leaves no room for the key of u, which makes the ratio zero.
        if key < floor_u:
            return refused
        both, v_alone, u_alone = _shares(target, work, count, at, count + 1, count, key > floor)
        pick = rng.random()
        to_v, to_u = pick < both + v_alone, pick < both or pick >= both + v_alone
        chance *= both if to_u and to_v else v_alone if to_v else u_alone
        for_u[size_u], for_v[size_v] = member, member
        size_u, size_v = size_u + to_u, size_v + to_v

    room_v = key_ceiling(graph, for_v, size_v, -1) - floor
    key_v = floor + room_v * rng.random()
    room_u = min(key_ceiling(graph, for_u, size_u, v), key_v) - floor_u
    score_u = score(target, u, for_u, size_u, work.block)
    score_v = score(target, v, for_v, size_v, work.block)
    return Reversal(
        u,
        v,
        count,
        size_u,
        size_v,
        score_u,
        score_v,
        key_v,
        floor_u,
        floor_v,
        room_u,
        room_v,
        chance,
    )


@inner_kernel
def reversal_log_ratio(target: Target, graph: Graph, work: Scratch, proposal: Reversal) -> float:
    """The log Metropolis-Hastings ratio of the latest proposal. It changes nothing.

    It is the change in the two scores and in the links' log odds, plus log(back / forth). Here

        forth = (turns of v / parents of v) * chance / (room_u * room_v),

    and back is the same for the move that starts at u and restores the present parents and keys.
    """
    u, v, count = proposal.u, proposal.v, proposal.pool_size
    floor = max(proposal.floor_u, proposal.floor_v)
    gain, chance_back = proposal.score_u + proposal.score_v - work.score[u] - work.score[v], 1.0
    for at in range(count):
        member = work.pool[at]
        had_u, had_v = has_parent(graph, u, member), has_parent(graph, v, member)
        fits_above = graph.keys[member] > floor
        both, u_alone, v_alone = _shares(target, work, count, at, count, count + 1, fits_above)
        chance_back *= both if had_u and had_v else u_alone if had_u else v_alone
        # Only links that change are counted, since the log odds of the others may be infinite.
        if _contains(work.new_parents, proposal.size_u, member) != had_u:
            gain += (-1 if had_u else 1) * link_odds(target, member, u)
        if _contains(work.second_parents, proposal.size_v, member) != had_v:
            gain += (-1 if had_v else 1) * link_odds(target, member, v)

    old_room_u = key_ceiling(graph, graph.parents[u], graph.size[u], -1) - floor
    old_room_v = key_ceiling(graph, graph.parents[v], graph.size[v], -1) - proposal.floor_v
    rooms = proposal.room_u * proposal.room_v / (old_room_u * old_room_v)
    picks = work.turn_counts[u] * graph.size[v] / (work.turn_counts[v] * proposal.size_u)
    return gain + math.log(chance_back / proposal.chance * rooms * picks)


@inner_kernel
def commit_reversal(rng: Rng, graph: Graph, work: Scratch, proposal: Reversal) -> None:
    """Make the reversal. The key of u is drawn only now, as the ratio needs only its range."""
    commit(graph, work, proposal.v, work.second_parents, proposal.size_v, proposal.score_v)
    commit(graph, work, proposal.u, work.new_parents, proposal.size_u, proposal.score_u)
    graph.keys[proposal.v] = proposal.key_v
    graph.keys[proposal.u] = proposal.floor_u + proposal.room_u * rng.random()


@inner_kernel
def _contains(members: np.ndarray, count: int, variable: int) -> bool:
    """Whether the variable is among the first ``count`` members."""
    found = False
    for at in range(count):
        found |= members[at] == variable
    return found


@inner_kernel
def _regress_on_pool(matrix: np.ndarray, pool: np.ndarray, count: int, block: np.ndarray) -> None:
    """Sweep the pool out of its block with the two ends, which come last.

    That leaves minus the pool's inverse, the ends' slopes on it, and their residual covariance.
    """
    size = count + 2
    for row in range(size):
        for column in range(size):
            block[row, column] = matrix[pool[row], pool[column]]
    for at in range(count):
        inverse = 1 / block[at, at]
        for row in range(size):
            if row != at:
                ratio = block[row, at] * inverse
                for column in range(size):
                    block[row, column] -= ratio * block[at, column]
                block[row, at] = ratio
        for column in range(size):
            block[at, column] = block[column, at]
        block[at, at] = -inverse


@inner_kernel
def _shares(
    target: Target, work: Scratch, count: int, at: int, upper: int, lower: int, fits_above: bool
) -> tuple[float, float, float]:
    """The chances that a member goes to both ends, to the upper alone, or to the lower alone.

    ``upper`` and ``lower`` are the places of the link's parent and child in the pool. The chances
    are proportional to 1, 1 / B_lower and 1 / B_upper. Each B approximates the posterior odds that
    an end keeps the member, given the rest of a pool of k members:

        B = odds * (1 + t^2 / n)^(n/2) * ((k + 2) / m)^1/2,    n = m - k - 2,

    for the member's t statistic and m degrees of freedom. A member whose key is too small for the
    upper end goes to the lower alone.
    """
    if not fits_above:
        return 0.0, 0.0, 1.0
    block, member = work.pool_regression, work.pool[at]
    upper_odds = link_odds(target, member, work.pool[upper])
    lower_odds = link_odds(target, member, work.pool[lower])
    link = block[upper, lower] / block[upper, upper]
    upper_gain = block[upper, at] ** 2 / (-block[at, at] * block[upper, upper])
    lower_gain = (block[lower, at] - link * block[upper, at]) ** 2 / (
        -block[at, at] * (1 + upper_gain) * (block[lower, lower] - link * block[upper, lower])
    )
    power, cost = max(target.dof - count - 2, 1) / 2, 0.5 * math.log(target.dof / (count + 2))
    upper_score = power * math.log1p(upper_gain) - cost + upper_odds
    lower_score = power * math.log1p(lower_gain) - cost + lower_odds
    upper_score = min(max(upper_score, -LOG_ODDS_LIMIT), LOG_ODDS_LIMIT)
    lower_score = min(max(lower_score, -LOG_ODDS_LIMIT), LOG_ODDS_LIMIT)
    upper_alone, lower_alone = math.exp(-lower_score), math.exp(-upper_score)
    total = 1 + upper_alone + lower_alone
    return 1 / total, upper_alone / total, lower_alone / total

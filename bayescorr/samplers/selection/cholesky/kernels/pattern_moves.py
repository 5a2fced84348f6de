"""Moves of the pattern and the order, each reversible for the surrogate posterior."""

import math

import numpy as np

from bayescorr.numerics.algebra import accepts, random_index
from bayescorr.numerics.compiled import inner_kernel
from bayescorr.samplers.selection.cholesky.kernels.chain import (
    Scratch,
    Target,
    draw_partner,
    link_odds,
    partner_chance,
    remember_partners,
)
from bayescorr.samplers.selection.cholesky.kernels.graph import (
    Graph,
    edited_parents,
    has_parent,
    key_ceiling,
    key_floor,
    set_parents,
)
from bayescorr.samplers.selection.cholesky.kernels.surrogate import score

type Rng = np.random.Generator

# Below this log posterior ratio a rewiring is refused before its proposal ratio is worked out.
HOPELESS = -40


@inner_kernel
def touch(graph: Graph, work: Scratch, child: int) -> None:
    """Note that a column needs new slopes, and what its parents were when the batch began."""
    if not work.touched[child]:
        work.touched[child] = True
        work.saved_size[child] = edited_parents(graph, child, -1, -1, work.saved_parents[child])


@inner_kernel
def commit(
    graph: Graph, work: Scratch, child: int, members: np.ndarray, count: int, new_score: float
) -> None:
    """Give a column the parents of an accepted move."""
    touch(graph, work, child)
    set_parents(graph, child, members, count)
    work.score[child] = new_score


@inner_kernel
def slide_key(rng: Rng, graph: Graph, variable: int) -> None:
    """Redraw a key without crossing a linked variable, which changes nothing else.

    This is a Gibbs draw: the key is uniform between those of the children and of the parents.
    """
    floor = key_floor(graph, variable, -1)
    ceiling = key_ceiling(graph, graph.parents[variable], graph.size[variable], -1)
    graph.keys[variable] = floor + (ceiling - floor) * rng.random()


@inner_kernel
def remove_zero(
    rng: Rng, target: Target, graph: Graph, work: Scratch, a: int, tuning: bool
) -> bool:
    """Link ``a`` to a partner, in the direction that their keys allow.

    The ratio is exp(change in score) * odds / (k c), where the child has k parents with the new
    one, and c is :func:`_pair_chance`.
    """
    b = draw_partner(rng, work.partners, a)
    child, parent = (a, b) if graph.keys[a] < graph.keys[b] else (b, a)
    if a == b or has_parent(graph, child, parent):
        return False
    count = edited_parents(graph, child, -1, parent, work.new_parents)
    new = score(target, child, work.new_parents, count, work.block)
    gain = new - work.score[child] + link_odds(target, a, b)
    if not accepts(rng, gain - math.log(count * _pair_chance(work, child, parent))):
        return False
    commit(graph, work, child, work.new_parents, count, new)
    if tuning:
        remember_partners(rng, work.partners, a, b)
    return True


@inner_kernel
def add_zero(rng: Rng, target: Target, graph: Graph, work: Scratch, child: int) -> bool:
    """Drop one of a column's parents: the reverse of :func:`remove_zero`.

    The ratio is exp(change in score) * k c / odds, where the child has k parents before the move,
    and c is :func:`_pair_chance`.
    """
    before = graph.size[child]
    parent = graph.parents[child, random_index(rng, before)]
    count = edited_parents(graph, child, parent, -1, work.new_parents)
    new = score(target, child, work.new_parents, count, work.block)
    gain = new - work.score[child] - link_odds(target, child, parent)
    if not accepts(rng, gain + math.log(before * _pair_chance(work, child, parent))):
        return False
    commit(graph, work, child, work.new_parents, count, new)
    return True


@inner_kernel
def rewire(rng: Rng, target: Target, graph: Graph, work: Scratch, child: int, tuning: bool) -> bool:
    """Keep one end of a link, and move the other to a partner of either.

    The ratio is exp(change in scores) * (new odds / old odds) * back / forth. With P(a, b) the
    chance that b is drawn as a partner of a,

        forth = (turns of the child / its number of parents) * (P(kept, new) + P(old, new)),

    and back is the same for the new link's child after the move, with old and new exchanged.
    """
    parent = graph.parents[child, random_index(rng, graph.size[child])]
    kept, old = (child, parent) if rng.random() < 0.5 else (parent, child)
    new = draw_partner(rng, work.partners, kept if rng.random() < 0.5 else old)
    low, high = (kept, new) if graph.keys[kept] < graph.keys[new] else (new, kept)
    if new == kept or has_parent(graph, low, high):
        return False
    first, second, same = work.new_parents, work.second_parents, low == child
    count = edited_parents(graph, low, parent if same else -1, high, first)
    gainer_score = score(target, low, first, count, work.block)
    gain = (
        gainer_score - work.score[low] + link_odds(target, kept, new) - link_odds(target, kept, old)
    )
    left, loser_score = 0, 0.0
    if not same:
        left = edited_parents(graph, child, parent, -1, second)
        loser_score = score(target, child, second, left, work.block)
        gain += loser_score - work.score[child]
    if gain < HOPELESS:
        return False
    forth = partner_chance(work.partners, kept, new) + partner_chance(work.partners, old, new)
    back = partner_chance(work.partners, kept, old) + partner_chance(work.partners, new, old)
    forth *= work.turn_counts[child] / graph.size[child]
    if not accepts(rng, gain + math.log(back * work.turn_counts[low] / count / forth)):
        return False
    commit(graph, work, low, first, count, gainer_score)
    if not same:
        commit(graph, work, child, second, left, loser_score)
    if tuning:
        remember_partners(rng, work.partners, kept, new)
    return True


@inner_kernel
def exchange(rng: Rng, target: Target, graph: Graph, work: Scratch, a: int) -> bool:
    """Let two variables trade places and all their links, as near duplicates can.

    The proposal is its own inverse and the choice of the pair ignores the graph. So the ratio is
    that of the surrogate posteriors, in which only the pair and the children of one of them change
    their scores.
    """
    b = draw_partner(rng, work.partners, a)
    if a == b:
        return False
    affected, count = work.affected, 2
    affected[0], affected[1] = a, b
    for variable, other in ((a, b), (b, a)):
        for at in range(graph.child_count[variable]):
            child = graph.children[variable, at]
            if child != other and not has_parent(graph, child, other):
                affected[count] = child
                count += 1
    gain, scores, members = 0.0, work.affected_scores, work.new_parents
    for at in range(count):
        child, donor = affected[at], _traded(affected[at], a, b)
        size = _traded_parents(graph, donor, a, b, members)
        scores[at] = score(target, child, members, size, work.block)
        gain += scores[at] - work.score[child]
        if len(target.named_odds):
            gain += _traded_odds(target, graph, donor, a, b)
    if not accepts(rng, gain):
        return False
    size_of_b = _traded_parents(graph, a, a, b, work.second_parents)
    for at in range(count):
        child = affected[at]
        if child == b:
            commit(graph, work, b, work.second_parents, size_of_b, scores[at])
        else:
            size = _traded_parents(graph, _traded(child, a, b), a, b, members)
            commit(graph, work, child, members, size, scores[at])
    graph.keys[a], graph.keys[b] = graph.keys[b], graph.keys[a]
    return True


@inner_kernel
def _pair_chance(work: Scratch, child: int, parent: int) -> float:
    """How often a link is proposed, from either end, for each turn of its child.

    It is P(child, parent) + P(parent, child) t_parent / t_child, for the partner chances P and the
    turn counts t.
    """
    turns = work.turn_counts[parent] / work.turn_counts[child]
    from_parent = turns * partner_chance(work.partners, parent, child)
    return partner_chance(work.partners, child, parent) + from_parent


@inner_kernel
def _traded(variable: int, a: int, b: int) -> int:
    """The variable's label once ``a`` and ``b`` have traded places."""
    return b if variable == a else a if variable == b else variable


@inner_kernel
def _traded_parents(graph: Graph, child: int, a: int, b: int, members: np.ndarray) -> int:
    """Write a column's parents with ``a`` and ``b`` traded, and return their number."""
    for at in range(graph.size[child]):
        members[at] = _traded(graph.parents[child, at], a, b)
    return graph.size[child]


@inner_kernel
def _traded_odds(target: Target, graph: Graph, child: int, a: int, b: int) -> float:
    """The change in the log prior odds of a column's links when ``a`` and ``b`` are traded."""
    gain = 0.0
    for at in range(graph.size[child]):
        parent = graph.parents[child, at]
        before = link_odds(target, child, parent)
        after = link_odds(target, _traded(child, a, b), _traded(parent, a, b))
        gain += 0.0 if after == before else after - before
    return gain

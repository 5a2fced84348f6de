"""One draw of the selection sampler with estimated scales.

A batch of cheap moves is reversible for the surrogate posterior, and so serves as one proposal for
the real posterior. The ratio of the two, taken once for each batch, makes the chain exact.
"""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.numerics.algebra import (
    accepts,
    gather,
    log_ball_volume,
    quadratic_form,
    random_index,
)
from bayescorr.numerics.compiled import inner_kernel, kernel
from bayescorr.samplers.selection.cholesky.kernels import chain
from bayescorr.samplers.selection.cholesky.kernels.chain import (
    ACCEPTED,
    TRIED,
    Scratch,
    Target,
    link_odds,
)
from bayescorr.samplers.selection.cholesky.kernels.column_moves import column_move
from bayescorr.samplers.selection.cholesky.kernels.covariance import Loadings, column_priors
from bayescorr.samplers.selection.cholesky.kernels.graph import Graph, set_parents
from bayescorr.samplers.selection.cholesky.kernels.informed import choose_parent
from bayescorr.samplers.selection.cholesky.kernels.pattern_moves import (
    add_zero,
    exchange,
    remove_zero,
    rewire,
    slide_key,
    touch,
)
from bayescorr.samplers.selection.cholesky.kernels.reversal import reverse
from bayescorr.samplers.selection.cholesky.kernels.surrogate import (
    draw_column,
    log_importance_weight,
    score,
)

type Rng = np.random.Generator

# The shares of the cheap moves that are not informed. The remainder slides a key. Any shares give
# the same posterior, but removing and adding a zero share one, since their ratios assume it.
FLIP_SHARE = 0.11
REWIRE_SHARE = 0.15
REDRAW_SHARE = 0.01
REVERSE_SHARE = 0.30
EXCHANGE_SHARE = 0.02


class Schedule(NamedTuple):
    """How much one draw does."""

    batches: int
    batch_moves: int
    informed: float  # the share of them that weigh all candidates
    fresh: float  # how much of its randomness a changed column draws anew
    column_moves: int
    free_pairs: int  # the pairs that psi governs, or -1 to leave psi as it is
    tuning: bool
    corrected: bool  # false only while a chain looks for its start


@kernel
def sweep(
    rng: Rng, target: Target, graph: Graph, work: Scratch, loadings: Loadings, schedule: Schedule
) -> float:
    """Advance the graph and psi, and return the log density of the data and L given psi."""
    p = len(graph.keys)
    terms, saved_slopes = np.empty(p), np.empty(p)
    for child in range(p):
        work.score[child] = score(
            target, child, graph.parents[child], graph.size[child], work.block
        )
    priors = column_priors(graph, loadings, target.eta, work.block, terms)
    for _ in range(schedule.batches):
        needed = graph.size.sum()
        if len(saved_slopes) < needed:
            saved_slopes = np.empty(2 * needed)
        priors = _batch(rng, target, graph, work, loadings, schedule, priors, terms, saved_slopes)
        if schedule.free_pairs >= 0:
            _draw_psi(rng, target, graph, schedule.free_pairs)

    column_priors(graph, loadings, target.eta, work.block, terms)
    for _ in range(schedule.column_moves):
        move, child = random_index(rng, 3), random_index(rng, p)
        work.tally[move, TRIED] += 1
        work.tally[move, ACCEPTED] += column_move(
            rng, target, graph, work, loadings, terms, move, child
        )
    return terms.sum() + _own_terms(target, graph, work)


@inner_kernel
def _batch(
    rng: Rng,
    target: Target,
    graph: Graph,
    work: Scratch,
    loadings: Loadings,
    schedule: Schedule,
    priors: float,
    terms: np.ndarray,
    saved_slopes: np.ndarray,
) -> float:
    """Make a batch of moves, keep or undo it whole, and return the sum of the columns' priors.

    The moves change the pattern and the keys, and the columns that they touch then get new slopes.
    The log ratio is the change in ``column_priors`` plus the change in the touched columns'
    ``log_importance_weight``.
    """
    p = len(graph.keys)
    for j in range(p):
        work.saved_keys[j], work.saved_noise[j] = graph.keys[j], graph.noise[j]
        work.saved_score[j] = work.score[j]
        work.touched[j] = False
    for _ in range(schedule.batch_moves):
        _random_move(rng, target, graph, work, schedule)

    log_ratio, used = -priors, 0
    for j in range(p):
        if work.touched[j]:
            log_ratio -= log_importance_weight(
                target, j, work.saved_parents[j], work.saved_size[j], graph, work.block
            )
            for at in range(work.saved_size[j]):
                saved_slopes[used + at] = graph.slopes[j, at]
            used += work.saved_size[j]
            draw_column(rng, target, graph, work, j, schedule.fresh)
            log_ratio += log_importance_weight(
                target, j, graph.parents[j], graph.size[j], graph, work.block
            )
    proposed = column_priors(graph, loadings, target.eta, work.block, terms)
    work.tally[chain.BATCH, TRIED] += 1
    if not schedule.corrected or accepts(rng, log_ratio + proposed):
        work.tally[chain.BATCH, ACCEPTED] += 1
        return proposed

    used = 0
    for j in range(p):
        graph.keys[j], graph.noise[j] = work.saved_keys[j], work.saved_noise[j]
        work.score[j] = work.saved_score[j]
        if work.touched[j]:
            set_parents(graph, j, work.saved_parents[j], work.saved_size[j])
            for at in range(graph.size[j]):
                graph.slopes[j, at] = saved_slopes[used + at]
            used += graph.size[j]
    return priors


@inner_kernel
def _random_move(rng: Rng, target: Target, graph: Graph, work: Scratch, schedule: Schedule) -> None:
    """Make one cheap move. Its kind and its variable are drawn without regard to the graph."""
    u, j = rng.random(), work.turns[random_index(rng, len(work.turns))]
    u = (u - schedule.informed) / (1 - schedule.informed)
    linked, tuning = graph.size[j] > 0, schedule.tuning
    pattern_share = 2 * FLIP_SHARE + REWIRE_SHARE
    fixed_order_share = pattern_share + REDRAW_SHARE
    if u < 0:
        move, done = chain.CHOOSE_PARENT, choose_parent(rng, target, graph, work, j)
    elif u < FLIP_SHARE:
        move, done = chain.REMOVE_ZERO, remove_zero(rng, target, graph, work, j, tuning)
    elif u < 2 * FLIP_SHARE:
        move, done = chain.ADD_ZERO, linked and add_zero(rng, target, graph, work, j)
    elif u < pattern_share:
        move, done = chain.REWIRE, linked and rewire(rng, target, graph, work, j, tuning)
    elif u < fixed_order_share:
        if not np.isnan(work.score[j]):
            touch(graph, work, j)  # The zeros are unchanged; the batch's test decides.
        return
    elif not target.free_order:
        return
    elif u < fixed_order_share + REVERSE_SHARE:
        move, done = chain.REVERSE, linked and reverse(rng, target, graph, work, j)
    elif u < fixed_order_share + REVERSE_SHARE + EXCHANGE_SHARE:
        move, done = chain.EXCHANGE, exchange(rng, target, graph, work, j)
    else:
        slide_key(rng, graph, j)
        return
    work.tally[move, TRIED] += 1
    work.tally[move, ACCEPTED] += done


@inner_kernel
def _draw_psi(rng: Rng, target: Target, graph: Graph, free_pairs: int) -> None:
    """Draw psi ~ Beta(1 + h, 1 + H - h) for h links among H free pairs, and store its log odds."""
    links = 0
    for child in range(len(graph.keys)):
        for at in range(graph.size[child]):
            named = target.named_odds
            links += len(named) == 0 or np.isnan(named[child, graph.parents[child, at]])
    ones, zeros = rng.chisquare(2.0 + 2 * links), rng.chisquare(2.0 + 2 * (free_pairs - links))
    target.odds[0] = math.log(ones / zeros)


@inner_kernel
def _own_terms(target: Target, graph: Graph, work: Scratch) -> float:
    """The part of the log density that ``column_priors`` leaves out.

    A column with slopes b and noise d adds -m/2 (log d + w' C w / d) - log V, for w = (b, -1) and
    the sample correlations C. Each link adds its log prior odds, if they are finite.
    """
    total, weights = 0.0, work.residual_weights
    for child in range(len(graph.keys)):
        count, noise = graph.size[child], graph.noise[child]
        gather(target.correlation, graph.parents[child], count, child, work.block)
        weights[count] = -1
        for at in range(count):
            weights[at] = graph.slopes[child, at]
            odds = link_odds(target, child, graph.parents[child, at])
            total += odds if np.isfinite(odds) else 0.0
        misfit = quadratic_form(work.block, count + 1, weights) / noise
        total -= target.dof / 2 * (math.log(noise) + misfit) + log_ball_volume(count, target.eta)
    return total

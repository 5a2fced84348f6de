"""One round of moves on W and psi."""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.numerics.algebra import weighted_index
from bayescorr.numerics.compiled import allocating_inner_kernel, kernel
from bayescorr.samplers.selection.precision.kernels.block import block_move
from bayescorr.samplers.selection.precision.kernels.column import Regression, column_move
from bayescorr.samplers.selection.precision.kernels.state import State, Target, draw_slab, invert

MOVES = ("remove_zero", "add_zero", "zero_unchanged", "block_slide", "block_flip", "group_flip")
REMOVE_ZERO, ADD_ZERO, ZERO_UNCHANGED, BLOCK_MOVES = range(4)
# An inversion costs about as much as a sweep over all columns.
SWEEPS_BETWEEN_INVERSIONS = 16
# A learned slab is drawn once in a sweep, but never after fewer column moves than this.
SLAB_GAP = 40


class Schedule(NamedTuple):
    """What one round does. Once the warm-up is over, none of it depends on the state."""

    turns: np.ndarray  # the variables in the order of their column moves, with repeats
    column_moves: int
    slot_draws: np.ndarray  # for each variable, in each of its column moves
    redraw_chance: float  # of a column's values, if its edges are unchanged
    block_rates: np.ndarray  # the moves of each kind of block for one column move
    block_seeds: np.ndarray  # the first members of each kind, padded with -1
    block_sizes: np.ndarray
    affinity: np.ndarray  # how strongly each variable draws each other into a block
    slides: int  # in each block move
    flip_share: float  # the share of its pairs for which a block move tries a flip
    groups: np.ndarray  # edges that come and go together, as group x edge x end
    free_pairs: int  # the pairs that psi governs, or -1 to leave psi as it is


@kernel
def sweep(
    rng: np.random.Generator,
    target: Target,
    state: State,
    regression: Regression,
    schedule: Schedule,
    tally: np.ndarray,
) -> bool:
    """Advance the state and count each move's tries and successes. False if W turns singular."""
    block_rate = 0.0
    for rate in schedule.block_rates:
        block_rate += rate
    if not math.isfinite(block_rate):
        return False
    for _ in range(schedule.column_moves):
        j = schedule.turns[state.column_moves[0] % len(schedule.turns)]
        draws = schedule.slot_draws[j]
        if draws > 0:
            added, removed, changed = column_move(
                rng, target, state, regression, j, draws, schedule.redraw_chance
            )
            tally[REMOVE_ZERO, 0] += draws
            tally[REMOVE_ZERO, 1] += added
            tally[ADD_ZERO, 0] += draws
            tally[ADD_ZERO, 1] += removed
            tally[ZERO_UNCHANGED, 0] += added + removed == 0
            tally[ZERO_UNCHANGED, 1] += added + removed == 0 and changed
        for _ in range(int(block_rate + rng.random())):
            _random_block_move(rng, target, state, schedule, block_rate, tally[BLOCK_MOVES:])
        if schedule.free_pairs >= 0:  # psi ~ Beta(1 + h, 1 + H - h)
            edges = state.free_edges[0]
            gaps = schedule.free_pairs - edges
            state.odds[0] = rng.standard_gamma(1.0 + edges) / rng.standard_gamma(1.0 + gaps)
        state.column_moves[0] += 1
        if len(target.slabs) and state.column_moves[0] % max(len(state.degree), SLAB_GAP) == 0:
            draw_slab(rng, target.slabs, state)
        due = state.column_moves[0] % (SWEEPS_BETWEEN_INVERSIONS * len(state.degree)) == 0
        if due and not invert(state):
            return False
    return True


@allocating_inner_kernel
def _random_block_move(
    rng: np.random.Generator,
    target: Target,
    state: State,
    schedule: Schedule,
    block_rate: float,
    tally: np.ndarray,
) -> None:
    """Choose a kind of block and its members, without regard to the state, and move it."""
    kind = weighted_index(schedule.block_rates, rng.random() * block_rate)
    if kind < 0:
        return
    seeds, size = schedule.block_seeds[kind], schedule.block_sizes[kind]
    members = _grow_block(rng, schedule.affinity, seeds, size)
    flips = int(schedule.flip_share * len(members) * (len(members) - 1) / 2)
    block_move(rng, target, state, members, schedule.slides, flips, schedule.groups, tally)


@allocating_inner_kernel
def _grow_block(
    rng: np.random.Generator, affinity: np.ndarray, seeds: np.ndarray, size: int
) -> np.ndarray:
    """Add variables to the seeds, with chances as the square of their affinity to those before.

    The block stays smaller than ``size`` if no other variable has a chance.
    """
    p = len(affinity)
    members, pull, weights = np.empty(size, np.int64), np.zeros(p), np.empty(p)
    for count in range(size):
        if count < len(seeds) and seeds[count] >= 0:
            members[count] = seeds[count]
        else:
            total = 0.0
            for c in range(p):
                weights[c] = pull[c] ** 2
                total += weights[c]
            members[count] = weighted_index(weights, rng.random() * total)
            if members[count] < 0:
                return members[:count]
        for c in range(p):
            pull[c] += affinity[members[count], c]
        for at in range(count + 1):
            pull[members[at]] = 0
    return members

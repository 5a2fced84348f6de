"""Reversible jumps on L itself, which need nothing of the likelihood but its value."""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.numerics.algebra import (
    accepts,
    back_substitute,
    eliminate,
    gather,
    log_ball_volume,
    log_determinant,
    quadratic_form,
    random_index,
)
from bayescorr.numerics.compiled import FALSE, TRUE, allocating_inner_kernel, inner_kernel, kernel
from bayescorr.samplers.selection.cholesky.kernels.chain import (
    ACCEPTED,
    ADD_ZERO,
    REMOVE_ZERO,
    REVERSE,
    TRIED,
    ZERO_UNCHANGED,
)
from bayescorr.samplers.selection.cholesky.kernels.column_prior import log_unnormalised_prior

type Rng = np.random.Generator

# The data may pin an entry tightly or hardly at all, so steps are log-uniform between these.
SMALLEST_STEP, LARGEST_STEP = 0.02, 3.0
# Half of the moves keep the links, and this share of all moves redraws a key if the order is free.
KEY_SHARE = 0.2
# Of the steps within a column, this share stretches it, which crosses the prior's long tails.
STRETCH_SHARE = 0.3


class Prior(NamedTuple):
    """The selection prior at the current psi."""

    odds: np.ndarray  # the log odds of each pair's link
    eta: float
    free_order: bool


class State(NamedTuple):
    """L, and what follows from it."""

    factor: np.ndarray
    keys: np.ndarray
    correlation: np.ndarray
    log_prior: float  # of the values of L, given its pattern
    log_jacobian: float  # from the linked pairs' correlations to the values of L


@kernel
def complete(factor: np.ndarray, keys: np.ndarray, eta: float, from_correlations: bool) -> State:
    """Fill in the diagonal that gives R a unit one, working from the last column to the first.

    A column with k entries l has L_jj = (1 + q)^1/2 for q = l' R_II l, and gives R the row R_j. =
    -l' R_I. / L_jj. ``factor`` is changed in place.

    If ``from_correlations``, the entries come in as the correlations r of the linked pairs. Then 1
    + q = 1 / (1 - r' R_II^-1 r) and l = -L_jj R_II^-1 r. The Jacobian of that map is (1 + q)^(k/2 +
    1) / det(R_II).
    """
    p = len(keys)
    correlation, block, slopes = np.zeros((p, p)), np.empty((p, p)), np.empty(p)
    members, done = np.empty(p, np.int32), np.zeros(p, np.bool_)
    log_prior = log_jacobian = 0.0
    for child in np.argsort(-keys):
        count = _parents(factor, child, members)
        correlation[child, child] = 1.0
        for at in range(count):
            slopes[at] = correlation[child, members[at]] = factor[members[at], child]
        gather(correlation, members, count, child, block)
        q = quadratic_form(block, count, slopes)
        eliminate(block, count + from_correlations)
        if from_correlations:
            q = 1 / block[count, count] - 1
            for at in range(count):
                slopes[at] = -block[count, at] * math.sqrt(1 + q)
            back_substitute(block, count, slopes)
        factor[child, child] = math.sqrt(1 + q)
        for at in range(count):
            factor[members[at], child] = slopes[at]
        for other in range(p):
            if done[other]:
                total = 0.0
                for at in range(count):
                    total -= slopes[at] * correlation[members[at], other]
                correlation[child, other] = correlation[other, child] = total / factor[child, child]
        done[child] = True
        log_det, log1p_q = log_determinant(block, count), math.log1p(q)
        log_prior += log_unnormalised_prior(log_det, log1p_q, count, eta) - log_ball_volume(
            count, eta
        )
        log_jacobian += (count / 2 + 1) * log1p_q - log_det
    return State(factor, keys, correlation, log_prior, log_jacobian)


@kernel
def propose(rng: Rng, state: State, prior: Prior) -> tuple[int, State, float]:
    """A move, its new state, and the log acceptance ratio but for the likelihood."""
    p = len(state.keys)
    scale = SMALLEST_STEP * (LARGEST_STEP / SMALLEST_STEP) ** rng.random()
    a, u = random_index(rng, p), rng.random()
    if prior.free_order and u < KEY_SHARE:
        return _move_key(rng, state, prior, a)
    if u < 0.5:
        return _zero_unchanged(rng, state, prior, a, scale / 2)
    # Links are few among the pairs, so half of the time one of them is picked directly.
    # The ratio in _flip_zero relies on those halves being equal.
    b = (a + 1 + random_index(rng, p - 1)) % p
    child, parent = (a, b) if state.keys[a] < state.keys[b] else (b, a)
    if u < 0.75:
        members = np.empty(p, np.int32)
        count = _parents(state.factor, a, members)
        if count == 0:
            return ADD_ZERO, state, -np.inf
        child, parent = a, members[random_index(rng, count)]
    return _flip_zero(rng, state, prior, child, parent, scale)


@allocating_inner_kernel
def normal_log_likelihood(factor: np.ndarray, scatter: np.ndarray, samples: float) -> float:
    """The log likelihood, up to a constant, of rows from N(0, R) with this sum of squares.

    For n samples with the sum of squares S, it is n sum(log L_jj) - trace(L' S L) / 2.
    """
    members, total = np.empty(len(factor), np.int32), 0.0
    for child in range(len(factor)):
        count = _parents(factor, child, members)
        members[count] = child
        total += samples * math.log(factor[child, child])
        for a in members[: count + 1]:
            for b in members[: count + 1]:
                total -= 0.5 * factor[a, child] * scatter[a, b] * factor[b, child]
    return total


@kernel
def normal_sweep(
    rng: Rng,
    state: State,
    prior: Prior,
    scatter: np.ndarray,
    samples: float,
    moves: int,
    tally: np.ndarray,
) -> tuple[State, float]:
    """Make moves under :func:`normal_log_likelihood`; return the last state and its value."""
    current = normal_log_likelihood(state.factor, scatter, samples)
    for _ in range(moves):
        move, proposal, log_ratio = propose(rng, state, prior)
        new = normal_log_likelihood(proposal.factor, scatter, samples)
        tally[move, TRIED] += 1
        if accepts(rng, log_ratio + new - current):
            state, current = proposal, new
            tally[move, ACCEPTED] += 1
    return state, current


@allocating_inner_kernel
def _flip_zero(
    rng: Rng, state: State, prior: Prior, child: int, parent: int, scale: float
) -> tuple[int, State, float]:
    """Remove or add a zero, along the part of the parent that the other parents do not explain.

    A new entry is z ~ Normal(0, scale^2 / v), where v is the parent's residual variance given the k
    other parents. Their entries fall by z times its slopes on them, a shear with Jacobian 1. The
    ratio is that of the priors, times

        odds * (1 + (p - 1) / (2 (k + 1))) / density(z),

    in which the middle term is the chance of picking the pair when linked over that when not.
    Dropping an entry has the inverse ratio.
    """
    p, factor = len(state.keys), state.factor.copy()
    entry, factor[parent, child] = factor[parent, child], 0.0
    members, block = np.empty(p, np.int32), np.empty((p, p))
    count = _parents(factor, child, members)
    gather(state.correlation, members, count, parent, block)
    eliminate(block, count + 1)
    shear = block[count].copy()
    back_substitute(block, count, shear)
    sd = scale / math.sqrt(block[count, count])
    sign = 1.0 if entry == 0 else -1.0
    if entry == 0:
        entry = factor[parent, child] = sd * rng.standard_normal()
    for at in range(count):
        factor[members[at], child] -= sign * entry * shear[at]
    density = -0.5 * (entry / sd) ** 2 - math.log(sd * math.sqrt(2 * math.pi))
    choice = math.log1p((p - 1) / (2 * (count + 1)))
    new = complete(factor, state.keys, prior.eta, FALSE)
    jump = sign * (prior.odds[child, parent] + choice - density)
    return REMOVE_ZERO if sign > 0 else ADD_ZERO, new, jump + new.log_prior - state.log_prior


@allocating_inner_kernel
def _zero_unchanged(
    rng: Rng, state: State, prior: Prior, child: int, scale: float
) -> tuple[int, State, float]:
    """Stretch a column's entries, or step them in the shape of R_II^-1.

    The step l + Normal(0, scale^2 R_II^-1) is symmetric. The stretch of k entries by exp(s), with s
    ~ Normal(0, scale^2), has the Jacobian exp(k s).
    """
    p, factor = len(state.keys), state.factor.copy()
    members, block, step = np.empty(p, np.int32), np.empty((p, p)), np.zeros(p)
    count, log_stretch = _parents(factor, child, members), 0.0
    if rng.random() < STRETCH_SHARE:
        log_stretch = scale * rng.standard_normal()
    else:
        gather(state.correlation, members, count, child, block)
        eliminate(block, count)
        for at in range(count):
            step[at] = scale * rng.standard_normal() / math.sqrt(block[at, at])
        back_substitute(block, count, step)
    for at in range(count):
        factor[members[at], child] = factor[members[at], child] * math.exp(log_stretch) + step[at]
    new = complete(factor, state.keys, prior.eta, FALSE)
    return ZERO_UNCHANGED, new, count * log_stretch + new.log_prior - state.log_prior


@allocating_inner_kernel
def _move_key(rng: Rng, state: State, prior: Prior, variable: int) -> tuple[int, State, float]:
    """Redraw a key and reverse the links that it crosses; linked pairs keep their correlation.

    The proposal is symmetric in the keys and those correlations. So the ratio is that of the priors
    as densities of the correlations, which brings in the Jacobian of :func:`complete`.
    """
    keys, links = state.keys.copy(), np.zeros_like(state.factor)
    keys[variable] = rng.random()
    for a in range(len(keys)):
        for b in range(len(keys)):
            if keys[a] > keys[b] and (state.factor[a, b] != 0 or state.factor[b, a] != 0):
                links[a, b] = state.correlation[a, b]
    new = complete(links, keys, prior.eta, TRUE)
    return REVERSE, new, new.log_prior + new.log_jacobian - state.log_prior - state.log_jacobian


@inner_kernel
def _parents(factor: np.ndarray, child: int, members: np.ndarray) -> int:
    """Write the rows of a column's non-zero entries off the diagonal, and return their number."""
    count = 0
    for parent in range(len(factor)):
        if factor[parent, child] != 0 and parent != child:
            members[count] = parent
            count += 1
    return count

"""The block move: edges come or go while all other entries of their block shift to make room.

Among nearly collinear variables each entry of W is pinned by the others, so that no column can
change much by itself. Each proposal here is reversible for the approximation q of
``linear_model``, and is accepted with the ratio of the real density to q.
"""

import math

import numpy as np

from bayescorr.numerics.algebra import accepts, random_index
from bayescorr.numerics.compiled import allocating_inner_kernel, inner_kernel
from bayescorr.numerics.lapack import invert_in_place
from bayescorr.numerics.triangles import add_multiple, small_cholesky, solve_upper
from bayescorr.samplers.selection.precision.kernels.inverse import exchange, read_row
from bayescorr.samplers.selection.precision.kernels.linear_model import (
    Block,
    commit,
    factor,
    marginal,
    new_block,
    shear,
)
from bayescorr.samplers.selection.precision.kernels.state import (
    State,
    Target,
    degree_factor,
    edge_odds,
    log_scale_prior,
    log_slab_ratio,
    log_slab_ratios,
    set_entry,
    slab_at_zero,
)


@allocating_inner_kernel
def block_move(
    rng: np.random.Generator,
    target: Target,
    state: State,
    members: np.ndarray,
    slides: int,
    flips: int,
    groups: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Try slides of all values, flips of one edge, and a flip of each group within the block.

    ``groups`` is group x edge x end, padded with -1. ``tally`` counts the tries and the successes
    of these three, in that order.
    """
    size = len(members)
    rows, inverse = np.empty((size, len(state.degree))), np.empty((size, size))
    for a in range(size):
        read_row(state.covariance, members[a], rows[a])
        for b in range(a + 1):
            inverse[a, b] = rows[a, members[b]]
    old_root = inverse.copy()
    if not small_cholesky(old_root, size) or np.isnan(invert_in_place(inverse)):
        return
    block, count = new_block(rng, target, state, members, inverse)
    if not factor(block, count):
        return
    first = current = _log_density(target, state, block, block.values, count)
    for turn in range(slides + flips + len(groups) if first > -np.inf else 0):
        before, kind = current, int(turn >= slides) + int(turn >= slides + flips)
        if kind == 0:
            current = _slide(rng, target, state, block, count, current)
        elif kind == 1:
            a = random_index(rng, size)
            b = (a + 1 + random_index(rng, size - 1)) % size
            count, current = _flip(rng, target, state, block, count, max(a, b), min(a, b), current)
        else:
            edges = _within(groups[turn - slides - flips], members)
            if len(edges) == 0:
                continue
            count, current = _flip_group(rng, target, state, block, count, edges, current)
        tally[kind, 0] += 1
        tally[kind, 1] += current != before
    _log_density(target, state, block, block.values, count)
    if current != first:
        _update_covariance(state, rows, old_root, block.factored)


@inner_kernel
def _log_density(
    target: Target, state: State, block: Block, values: np.ndarray, count: int
) -> float:
    """Write these values into W, and return log |A|^(m/2) exp(-tr(TA)/2) g(W), or -inf."""
    members, matrix, total = block.members, block.factored, 0.0
    for a in range(len(members)):
        for b in range(a + 1):
            matrix[a, b] = -block.offset[a, b]
    for at in range(count):
        a, b = block.ends[at, 0], block.ends[at, 1]
        matrix[a, b] += values[at] * (1 + (a == b))
        total -= block.scatter[a, b] * values[at]
        if state.precision[members[a], members[b]] != values[at] * (1 + (a == b)):
            set_entry(target, state, members[a], members[b], values[at] * (1 + (a == b)))
    if not small_cholesky(matrix, len(members)):
        return -np.inf
    for a in range(len(members)):
        total += target.dof * math.log(matrix[a, a]) + log_scale_prior(target, state, members[a])
    return total + log_slab_ratios(target, state, members)


@inner_kernel
def _slide(
    rng: np.random.Generator, target: Target, state: State, block: Block, count: int, current: float
) -> float:
    """Move all values with the zeros unchanged, by a Crank-Nicolson step: it is reversible for q.

    The error of q has a variance that grows as |B|^3 / m, and sets the size of the step.
    """
    step = min(1.0, 3 * rng.random() * math.sqrt(target.dof / len(block.members) ** 3))
    noise, log_q_ratio = block.direction, 0.0
    for at in range(count):  # L' theta - L^-1 h is standard normal under q.
        noise[at] = -block.whitened[at]
    for at in range(count):
        add_multiple(noise, block.values[at], block.root[at], at + 1)
    for at in range(count):
        new = math.sqrt(1 - step**2) * noise[at] + step * rng.standard_normal()
        log_q_ratio -= (new**2 - noise[at] ** 2) / 2
        block.proposal[at] = new - noise[at]
    solve_upper(block.root, block.proposal, count)
    add_multiple(block.proposal, 1.0, block.values, count)
    proposed = _log_density(target, state, block, block.proposal, count)
    if not accepts(rng, proposed - current - log_q_ratio):
        return current
    for at in range(count):
        block.values[at] = block.proposal[at]
    return proposed


@inner_kernel
def _log_odds(target: Target, state: State, block: Block, at: int, mean: float, sd: float) -> float:
    """The log odds under q of the edge at this place, with all values integrated out."""
    a, b = block.ends[at, 0], block.ends[at, 1]
    i, j = block.members[a], block.members[b]
    present = state.precision[i, j] != 0
    odds = edge_odds(target, state, i, j) * slab_at_zero(target.eta) * math.sqrt(2 * math.pi) * sd
    odds *= degree_factor(block.rates[a], state.degree[i] - present)
    odds *= degree_factor(block.rates[b], state.degree[j] - present)
    return math.log(odds) + (mean / sd) ** 2 / 2


@inner_kernel
def _log_slab_guess(target: Target, state: State, block: Block, at: int, mean: float) -> float:
    """What an edge will add to log g under a learned slab. A flip and its reverse guess alike."""
    i, j = block.members[block.ends[at, 0]], block.members[block.ends[at, 1]]
    partial = mean * state.typical_sd[i] * state.typical_sd[j]
    return log_slab_ratio(target, state, partial) if len(target.slabs) else 0.0


@inner_kernel
def _flip(
    rng: np.random.Generator,
    target: Target,
    state: State,
    block: Block,
    count: int,
    a: int,
    b: int,
    current: float,
) -> tuple[int, float]:
    """Add or drop the edge (a, b). Return the number of free entries, and the log density."""
    at, mean, sd = marginal(block, count, a, b)
    sign, guess = 1 if at == count else -1, _log_slab_guess(target, state, block, at, mean)
    if not accepts(rng, sign * (_log_odds(target, state, block, at, mean, sd) + guess)):
        return count, current
    value = mean + sd * rng.standard_normal() if at == count else 0.0
    log_q_ratio = shear(block, count, at, mean, sd, value) + sign * guess
    proposed = _log_density(target, state, block, block.proposal, max(count, at + 1))
    if accepts(rng, proposed - current - log_q_ratio):
        return commit(block, count, at), proposed
    set_entry(target, state, block.members[a], block.members[b], block.values[at])
    return count, current


@allocating_inner_kernel
def _flip_group(
    rng: np.random.Generator,
    target: Target,
    state: State,
    block: Block,
    count: int,
    edges: np.ndarray,
    current: float,
) -> tuple[int, float]:
    """Flip several edges in one proposal. Its reverse flips them in the opposite order."""
    ends, old_values, root = block.ends.copy(), block.values.copy(), block.root[:count].copy()
    whitened, entries = block.whitened.copy(), np.empty(len(edges))
    new_count, log_odds, log_q_ratio, backwards = count, 0.0, 0.0, rng.random() < 0.5
    for turn in range(len(edges)):
        which = len(edges) - 1 - turn if backwards else turn
        a, b = edges[which, 0], edges[which, 1]
        at, mean, sd = marginal(block, new_count, a, b)
        entries[which], absent = block.values[at], at == new_count
        log_odds += _log_odds(target, state, block, at, mean, sd) * (1 if absent else -1)
        value = mean + sd * rng.standard_normal() if absent else 0.0
        log_q_ratio += shear(block, new_count, at, mean, sd, value)
        set_entry(target, state, block.members[a], block.members[b], value)
        new_count = commit(block, new_count, at)
    if accepts(rng, log_odds):
        proposed = _log_density(target, state, block, block.values, new_count)
        if accepts(rng, proposed - current - log_q_ratio):
            return new_count, proposed
    for which in range(len(edges)):
        i, j = block.members[edges[which, 0]], block.members[edges[which, 1]]
        set_entry(target, state, i, j, entries[which])
    for at in range(count):
        block.ends[at, 0], block.ends[at, 1] = ends[at, 0], ends[at, 1]
        block.values[at], block.whitened[at] = old_values[at], whitened[at]
        for column in range(at + 1):
            block.root[at, column] = root[at, column]
    return count, current


@allocating_inner_kernel
def _within(group: np.ndarray, members: np.ndarray) -> np.ndarray:
    """A group's edges by their places in the block, or none unless all of them lie in it."""
    edges, count = np.empty((len(group), 2), np.int64), 0
    while count < len(group) and group[count, 0] >= 0:
        a = b = -1
        for place in range(len(members)):
            a = place if members[place] == group[count, 0] else a
            b = place if members[place] == group[count, 1] else b
        if min(a, b) < 0:
            return edges[:0]
        edges[count, 0], edges[count, 1] = max(a, b), min(a, b)
        count += 1
    return edges[:count]


@allocating_inner_kernel
def _update_covariance(
    state: State, rows: np.ndarray, old_root: np.ndarray, new_root: np.ndarray
) -> None:
    """Sigma += X' (A_new^-1 - A^-1) X, with X = A Sigma_B.

    ``rows`` holds Sigma_B. and the roots are the Cholesky factors of A^-1 and of A_new.
    """
    size, p = rows.shape
    _solve_rows(old_root, rows)
    added = rows.copy()
    for a in range(size - 1, -1, -1):
        for c in range(p):
            added[a, c] /= old_root[a, a]
        for b in range(a):
            add_multiple(added[b], -old_root[a, b], added[a], p)
    _solve_rows(new_root, added)
    for a in range(size):
        state.log_determinant[0] += 2 * math.log(new_root[a, a] * old_root[a, a])
        exchange(state.covariance, added[a], rows[a])


@inner_kernel
def _solve_rows(root: np.ndarray, rows: np.ndarray) -> None:
    size, p = rows.shape
    for a in range(size):
        for b in range(a):
            add_multiple(rows[a], -root[a, b], rows[b], p)
        for c in range(p):
            rows[a, c] /= root[a, a]

"""A normal approximation to the conditional posterior of one block of W.

For a block B, A = (Sigma_BB)^-1 is W_BB less a constant, and given the rates u its density is
|A|^(m/2) exp(-tr(TA)/2), with T = S_BB + 2 diag(u). The approximation

    log q(A) = -tr[(T A - nu I)^2] / (4 nu) = h' theta - theta' F theta / 2 + constant

makes the free entries theta of W_BB a linear model, in which an edge can be added or dropped with
the others integrated out. If theta holds half of each diagonal entry, then
F_(ij),(kl) = (T_ik T_jl + T_il T_jk) / nu and h = T + T (W_BB - A) T / nu.
"""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.numerics.compiled import allocating_inner_kernel, inner_kernel
from bayescorr.numerics.lapack import cholesky_in_place
from bayescorr.numerics.triangles import (
    add_multiple,
    delete_variable,
    dot,
    solve_lower,
    solve_upper,
)
from bayescorr.samplers.selection.precision.kernels.state import State, Target, draw_rate

# F has the square of the condition number of T, which this keeps within double precision.
RIDGE = 1e-6


class Block(NamedTuple):
    """A block of variables, and the linear model of its free entries."""

    members: np.ndarray  # B
    rates: np.ndarray  # u
    scatter: np.ndarray  # T
    offset: np.ndarray  # W_BB - A
    metric: np.ndarray  # T / sqrt(nu), with a ridge
    linear: np.ndarray  # h, for every entry
    ends: np.ndarray  # the row and column of each free entry
    values: np.ndarray  # theta
    root: np.ndarray  # L, the Cholesky factor of F
    whitened: np.ndarray  # L^-1 h
    direction: np.ndarray
    proposal: np.ndarray
    factored: np.ndarray  # scratch space for the Cholesky factor of A
    rotations: np.ndarray


@allocating_inner_kernel
def new_block(
    rng: np.random.Generator, target: Target, state: State, members: np.ndarray, inverse: np.ndarray
) -> tuple[Block, int]:
    """Draw the rates and set up the linear model, given A. Also count its free entries."""
    size, count = len(members), 0
    room, nu = size * (size + 1) // 2 + 1, target.dof + 2 + size / 2
    rates, ends, values = np.empty(size), np.empty((room, 2), np.int64), np.empty(room)
    scatter, offset, metric = np.empty((size, size)), np.empty((size, size)), np.empty((size, size))
    for a in range(size):
        rates[a] = draw_rate(rng, state, members[a])
        for b in range(a + 1):
            entry = state.precision[members[a], members[b]]
            total = target.scatter[members[a], members[b]] + (2 * rates[a] if a == b else 0)
            scatter[a, b] = scatter[b, a] = total
            metric[a, b] = metric[b, a] = total * (1 + RIDGE * (a == b)) / math.sqrt(nu)
            offset[a, b] = offset[b, a] = entry - inverse[a, b]
            if entry != 0:
                ends[count, 0], ends[count, 1], values[count] = a, b, entry / (1 + (a == b))
                count += 1
    linear, half = scatter.copy(), np.zeros((size, size))
    for a in range(size):
        for b in range(size):
            add_multiple(half[a], metric[a, b], offset[b], size)
        for b in range(size):
            add_multiple(linear[a], half[a, b], metric[b], size)
    block = Block(
        members,
        rates,
        scatter,
        offset,
        metric,
        linear,
        ends,
        values,
        np.empty((room, room)),
        np.empty(room),
        np.empty(room),
        np.empty(room),
        half,
        np.empty((room, 2)),
    )
    return block, count


@inner_kernel
def _information(block: Block, a: int, b: int, count: int, row: np.ndarray) -> None:
    """The row of F between the entry (a, b) and the first free entries."""
    first, second = block.metric[a], block.metric[b]
    for at in range(count):
        c, d = np.uint64(block.ends[at, 0]), np.uint64(block.ends[at, 1])
        row[at] = first[c] * second[d] + first[d] * second[c]


@inner_kernel
def factor(block: Block, count: int) -> bool:
    """Compute L and L^-1 h. False if F is numerically singular."""
    for at in range(count):
        _information(block, block.ends[at, 0], block.ends[at, 1], at + 1, block.root[at])
    if not cholesky_in_place(block.root, count):
        return False
    _whiten(block, count)
    return True


@inner_kernel
def _whiten(block: Block, count: int) -> None:
    for at in range(count):
        block.whitened[at] = block.linear[block.ends[at, 0], block.ends[at, 1]]
    solve_lower(block.root, block.whitened, 0, count)


@inner_kernel
def marginal(block: Block, count: int, a: int, b: int) -> tuple[int, float, float]:
    """The place of the entry (a, b) in theta, and its mean and sd under q with the edge present.

    An absent edge is written after the ``count`` free entries, with the value zero.
    """
    at, column = 0, block.direction
    while at < count and (block.ends[at, 0] != a or block.ends[at, 1] != b):
        at += 1
    if at < count:
        for other in range(count):
            column[other] = other == at
        solve_lower(block.root, column, at, count)
        return at, dot(column, block.whitened, count), math.sqrt(dot(column, column, count))
    row, block.ends[at, 0], block.ends[at, 1] = block.root[at], a, b
    _information(block, a, b, count + 1, row)
    solve_lower(block.root, row, 0, count)
    sd = 1 / math.sqrt(row[at] - dot(row, row, count))
    mean = sd**2 * (block.linear[a, b] - dot(row, block.whitened, count))
    row[at], block.whitened[at], block.values[at] = 1 / sd, mean / sd, 0.0
    return at, mean, sd


@inner_kernel
def shear(block: Block, count: int, at: int, mean: float, sd: float, value: float) -> float:
    """After :func:`marginal`, propose this value for the entry. Return the change in log q.

    The other entries keep their residuals from their regression on it, so the Jacobian is 1.
    """
    width, old = max(count, at + 1), block.values[at]
    for other in range(width if at == count else 0):
        block.direction[other] = sd * (other == at)
    solve_upper(block.root, block.direction, width)  # The entry's column of F^-1.
    for other in range(width):
        block.proposal[other] = block.values[other] + (value - old) * block.direction[other] / sd**2
    block.proposal[at] = value
    return ((old - mean) ** 2 - (value - mean) ** 2) / (2 * sd**2)


@inner_kernel
def commit(block: Block, count: int, at: int) -> int:
    """Take the proposal of :func:`shear` that flips an edge. Return the number of free entries."""
    remaining = count - 1 if at < count else count + 1
    for other in range(remaining):
        source = other + (at < count and other >= at)
        block.values[other] = block.proposal[source]
        block.ends[other, 0], block.ends[other, 1] = block.ends[source, 0], block.ends[source, 1]
    if at < count:
        delete_variable(block.root, at, count, block.rotations)
        _whiten(block, remaining)
    return remaining

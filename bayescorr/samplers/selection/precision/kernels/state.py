"""The posterior that the moves on W share, and the state of one chain.

With S the sums of squares on m degrees of freedom and k_i the degree of variable i, the density in
the free entries of a positive definite W is proportional to

    |W|^(m/2) exp(-tr(SW)/2) prod_edges (odds_ij f(0)) prod_i w_ii^-(1 + k_i/2) g(W),

where f is the density of a partial correlation. Each move is reversible for g = 1, which is eta = 1
with flat priors on the log scales, and is then accepted with the ratio of

    g = prod_edges (f(rho_ij) / f(0)) prod_i exp(-precision_i (log w_ii - mean_i)^2 / 2).

A learned slab has eta = 1, and its ratio to the uniform density is part of g.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bayescorr.numerics.compiled import inner_kernel, kernel
from bayescorr.numerics.lapack import invert_in_place
from bayescorr.numerics.slabs import next_slab
from bayescorr.samplers.selection.precision.kernels.inverse import Inverse


class Target(NamedTuple):
    """The data and the prior."""

    scatter: np.ndarray  # S
    dof: float  # m
    eta: float
    slabs: np.ndarray  # the family of a learned slab, or no rows
    named_odds: np.ndarray  # the odds of edges, NaN where psi applies; 0 x 0 if it always does
    log_diagonal_mean: np.ndarray  # each log w_ii is normal with this mean
    log_diagonal_precision: np.ndarray  # and this precision, which is 0 for a flat prior


class State(NamedTuple):
    """W, and what is kept in step with it."""

    precision: np.ndarray  # W
    covariance: Inverse  # Sigma, the inverse of W
    degree: np.ndarray
    conditional_sd: np.ndarray  # w_ii^-1/2
    odds: np.ndarray  # psi / (1 - psi), in an array so that it can change
    free_edges: np.ndarray  # how many of the edges psi governs, likewise
    log_determinant: np.ndarray  # of W, likewise
    column_moves: np.ndarray  # how many there have been, likewise
    slab: np.ndarray  # f(rho) / f(0) is about slab[1] exp(-slab[0] rho^2 / 2) + slab[2]
    slab_place: np.ndarray  # where a learned slab stands in its family
    typical_sd: np.ndarray  # a guess at w_ii^-1/2 for proposals, which the warm-up fixes
    link_sums: np.ndarray  # row i sums its pairs' conditional probabilities of an edge
    visits: np.ndarray  # the number of terms in each row of those sums

    @classmethod
    def of(cls, precision: np.ndarray, named_odds: np.ndarray) -> Self:
        """The state at this W. It is whole once :func:`invert` has run."""
        degree = np.count_nonzero(precision, axis=1) - 1
        named = np.count_nonzero(precision[~np.isnan(named_odds)]) if len(named_odds) else 0
        return cls(
            precision=np.array(precision, order="C"),
            covariance=Inverse.empty(len(precision)),
            degree=degree,
            conditional_sd=np.diag(precision) ** -0.5,
            odds=np.ones(1),
            free_edges=np.array([(degree.sum() - named) // 2]),
            log_determinant=np.zeros(1),
            column_moves=np.zeros(1, np.int64),
            slab=np.array([0.0, 0.0, 1.0]),
            slab_place=np.zeros(2, np.int64),
            typical_sd=np.diag(precision) ** -0.5,
            link_sums=np.zeros(precision.shape),
            visits=np.zeros(len(precision), np.int64),
        )


@kernel
def invert(state: State) -> bool:
    """Invert W afresh, which clears rounding errors. False if it is numerically singular."""
    covariance = state.covariance
    for i in range(len(state.degree)):
        for j in range(i + 1):
            covariance.settled[i, j] = state.precision[i, j]
    state.log_determinant[0], covariance.pending[0] = invert_in_place(covariance.settled), 0
    for i in range(len(state.degree)):
        covariance.diagonal[i] = covariance.settled[i, i]
    return math.isfinite(state.log_determinant[0])


@kernel
def change_units(state: State, units: np.ndarray) -> None:
    """Measure each variable in ``units`` times its present unit."""
    covariance, shrink = state.covariance, np.empty(len(units))
    for i in range(len(units)):
        shrink[i] = 1 / units[i]
    for i in range(len(units)):
        for j in range(len(units)):
            state.precision[i, j] *= units[i] * units[j]
        for j in range(i + 1):
            covariance.settled[i, j] *= shrink[i] * shrink[j]
        for at in range(covariance.pending[0]):
            covariance.added[at, i] *= shrink[i]
            covariance.removed[at, i] *= shrink[i]
        covariance.diagonal[i] *= shrink[i] ** 2
        state.conditional_sd[i] *= shrink[i]
        state.log_determinant[0] += 2 * math.log(units[i])


@kernel
def write_precision(state: State, units: np.ndarray, matrix: np.ndarray) -> None:
    """Write W into a matrix of zeros, for variables whose present units are ``units``."""
    for i in range(len(units)):
        for j in range(i + 1):
            if state.precision[i, j] != 0:
                matrix[i, j] = matrix[j, i] = state.precision[i, j] / (units[i] * units[j])


@inner_kernel
def is_named(target: Target, i: int, j: int) -> bool:
    """Whether a pair has a prior probability of its own."""
    return len(target.named_odds) > 0 and not np.isnan(target.named_odds[i, j])


@inner_kernel
def edge_odds(target: Target, state: State, i: int, j: int) -> float:
    """The prior odds of an edge."""
    return target.named_odds[i, j] if is_named(target, i, j) else state.odds[0]


@inner_kernel
def slab_at_zero(eta: float) -> float:
    """f(0), the density of a Beta(eta, eta) on (-1, 1) at its centre."""
    return math.exp(math.lgamma(eta + 0.5) - math.lgamma(eta)) / math.sqrt(math.pi)


@inner_kernel
def log_slab_ratio(target: Target, state: State, partial: float) -> float:
    """What an edge with this partial correlation adds to log g."""
    if len(target.slabs):
        return math.log(state.slab[1] * math.exp(-state.slab[0] * partial**2 / 2) + state.slab[2])
    return (target.eta - 1) * math.log1p(-(partial**2))


@kernel
def draw_slab(rng: np.random.Generator, slabs: np.ndarray, state: State) -> None:
    """The Gibbs draw of a learned slab, given the partial correlations of the edges."""
    sd, count = state.conditional_sd, 0
    squares = np.empty(len(sd) * (len(sd) - 1) // 2)  # A sparse graph touches little of it.
    for i in range(len(sd)):
        for j in range(i):
            if state.precision[i, j] != 0:
                squares[count] = (state.precision[i, j] * sd[i] * sd[j]) ** 2
                count += 1
    noise, place = np.empty(slabs.shape[0] + slabs.shape[1]), state.slab_place
    for at in range(len(noise)):
        noise[at] = rng.standard_exponential()
    next_slab(slabs, place, squares[:count], noise)
    state.slab[0], state.slab[2] = slabs[place[0], 0, 0] ** -2, slabs[0, place[1], 1]
    state.slab[1] = (1 - state.slab[2]) * math.sqrt(2 * state.slab[0] / math.pi)


@inner_kernel
def draw_rate(rng: np.random.Generator, state: State, i: int) -> float:
    """u_i ~ Gamma(1 + k_i/2, rate w_ii), given which W is Wishart on its graph, with S + 2 diag(u).

    This writes w^-(1 + k/2) as the integral of u^(k/2) exp(-u w) / Gamma(1 + k/2).
    """
    return rng.standard_gamma(1 + state.degree[i] / 2) / state.precision[i, i]


@inner_kernel
def degree_factor(rate: float, degree: int) -> float:
    """What one more edge multiplies u^(k/2) / Gamma(1 + k/2) by."""
    return math.sqrt(rate) * math.exp(math.lgamma(1 + degree / 2) - math.lgamma(1.5 + degree / 2))


@inner_kernel
def set_entry(target: Target, state: State, i: int, j: int, value: float) -> None:
    """Write an entry of W and its mirror image. The covariance is left to the caller."""
    if i == j:
        state.conditional_sd[i] = 1 / math.sqrt(value)
    else:
        change = np.int64(value != 0) - np.int64(state.precision[i, j] != 0)
        state.degree[i] += change
        state.degree[j] += change
        state.free_edges[0] += 0 if is_named(target, i, j) else change
    state.precision[i, j] = state.precision[j, i] = value


@inner_kernel
def log_scale_prior(target: Target, state: State, i: int) -> float:
    """What a variable's scale adds to log g: -precision_i (log w_ii - mean_i)^2 / 2."""
    if target.log_diagonal_precision[i] == 0:
        return 0.0
    distance = -2 * math.log(state.conditional_sd[i]) - target.log_diagonal_mean[i]
    return -target.log_diagonal_precision[i] * distance**2 / 2


@inner_kernel
def log_slab_ratios(target: Target, state: State, members: np.ndarray) -> float:
    """What the edges of these variables add to log g. An edge between two of them counts once."""
    if target.eta == 1 and len(target.slabs) == 0:
        return 0.0
    total, sd = 0.0, state.conditional_sd
    for place in range(len(members)):
        i = members[place]
        for j in range(len(sd)):
            if state.precision[i, j] == 0 or j == i:
                continue
            counted = False
            for earlier in range(place):
                counted |= members[earlier] == j
            if not counted:
                total += log_slab_ratio(target, state, state.precision[i, j] * sd[i] * sd[j])
    return total


@kernel
def log_density(target: Target, state: State) -> float:
    """The log density of the data, the partial correlations and the log w_ii, less a constant.

    It holds the finite prior odds of the edges, but not the factor (1 - psi)^H.
    """
    total = target.dof / 2 * state.log_determinant[0]
    for i in range(len(state.degree)):
        total -= target.scatter[i, i] * state.precision[i, i] / 2
        total += log_scale_prior(target, state, i)
        for j in range(i):
            if state.precision[i, j] != 0:
                odds = edge_odds(target, state, i, j)
                partial = state.precision[i, j] * state.conditional_sd[i] * state.conditional_sd[j]
                total += math.log(slab_at_zero(target.eta) * (odds if odds < np.inf else 1.0))
                total -= target.scatter[i, j] * state.precision[i, j]
                total += log_slab_ratio(target, state, partial)
    return total

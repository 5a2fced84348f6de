"""The column move: a Gibbs draw of one variable's edges and their values, given the rest of W.

For column j with neighbours I, let M be the inverse of W without j, b = W_Ij and t = S_jj + 2u_j.
Then gamma = w_jj - b' M_II b is Gamma(m/2 + 1, rate t/2), and b is
Normal(-M_II^-1 S_Ij / t, M_II^-1 / t). The neighbours are drawn with b integrated out.

Under a learned slab each edge belongs to its normal part or to its uniform one, and is drawn with
that label. The normal part adds the ridge d_c = 1 / (s^2 w_cc w_jj t) to the diagonal of M_II. The
proposal puts a fixed guess in the place of w_jj there, which the last test corrects.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bayescorr.numerics.algebra import accepts, quick_exp, random_index, weighted_index
from bayescorr.numerics.compiled import ZERO, inner_kernel
from bayescorr.numerics.triangles import add_multiple, dot, small_cholesky, solve_lower, solve_upper
from bayescorr.samplers.selection.precision.kernels.inverse import exchange, read_row
from bayescorr.samplers.selection.precision.kernels.state import (
    State,
    Target,
    degree_factor,
    draw_rate,
    edge_odds,
    log_scale_prior,
    log_slab_ratios,
    set_entry,
    slab_at_zero,
)

# A variable with k edges has k slots and some empty ones, of which each draw frees and fills one.
# The weak edges of a learned slab come and go in numbers, and get more than this many empty slots.
EMPTY_SLOTS = 2
# A candidate whose v_c is a smaller share of its variance is lost in rounding.
SINGULAR = 1e-13


class Regression(NamedTuple):
    """Column j's regression on its neighbours I, and what each other variable c would add."""

    neighbours: np.ndarray  # I
    covariance_row: np.ndarray  # Sigma_j. / sqrt(Sigma_jj), so that M = Sigma less its square
    slopes: np.ndarray  # M_II^-1 M_I.
    inverse: np.ndarray  # M_II^-1
    solution: np.ndarray  # M_II^-1 S_Ij
    variance: np.ndarray  # v_c = M_cc - M_cI M_II^-1 M_Ic
    residual: np.ndarray  # r_c = S_cj - M_cI M_II^-1 S_Ij
    prior: np.ndarray  # odds_c / sqrt(w_cc) for a candidate, and 0 for any other variable
    exponent: np.ndarray  # r_c^2 / (2 t v_c)
    weight: np.ndarray
    narrow_weight: np.ndarray
    narrow_ridge: np.ndarray  # d_c
    ridge: np.ndarray  # d_c for a neighbour in the normal part, and 0 for any other
    new_values: np.ndarray  # b
    old_column: np.ndarray
    update: np.ndarray

    @classmethod
    def empty(cls, p: int) -> Self:
        """Room for any degree, of which a sparse graph touches little."""
        neighbours, (slopes, inverse) = np.zeros(p, np.int64), np.zeros((2, p, p))
        return cls(neighbours, np.zeros(p), slopes, inverse, *np.zeros((12, p)))


@inner_kernel
def column_move(
    rng: np.random.Generator,
    target: Target,
    state: State,
    fit: Regression,
    j: int,
    slot_draws: int,
    redraw_chance: float,
) -> tuple[int, int, bool]:
    """Return the numbers of edges added and removed, and whether the column changed.

    If no edge changes, the values are drawn again only with probability ``redraw_chance``.
    """
    rate = draw_rate(rng, state, j)
    t = target.scatter[j, j] + 2 * rate
    size, added, removed = _regress(rng, target, state, fit, j, t), 0, 0
    common = slab_at_zero(target.eta) * math.sqrt(2 * math.pi / t)
    before = _log_correction(target, state, fit, j, size, t)
    _add_link_probabilities(target, state, fit, j, size, t, common, rate)
    spare = max(slot_draws * (len(target.slabs) > 0), EMPTY_SLOTS)
    for _ in range(slot_draws):
        slot = random_index(rng, size + spare)
        old = fit.neighbours[slot] if slot < size else -1
        if old >= 0 and np.isinf(edge_odds(target, state, j, old)):
            continue
        others = size - (old >= 0)
        if old >= 0:
            fit.prior[old] = edge_odds(target, state, j, old) * state.conditional_sd[old]
        # The chances of freeing this slot again, with it filled and with it empty.
        filled, empty = 1 / (others + 1 + spare), spare / (others + spare)
        factor = common * degree_factor(rate, others) * filled / empty
        new = _choose(rng, target, state, fit, slot if old >= 0 else -1, t, factor)
        ridge, fresh = 0.0, new != old
        if new >= 0 and len(target.slabs):
            ridge = _draw_ridge(rng, state, fit, new, fit.narrow_weight[new])
        if old >= 0 and (new != old or ridge != fit.ridge[old]):
            size, removed, old = _drop(fit, slot, size), removed + (new != old), -1
        if new != old and new >= 0:
            fit.ridge[new] = ridge
            size, added = _add(state, fit, new, size), added + fresh
        if new >= 0:
            fit.prior[new] = 0
    if added + removed == 0 and rng.random() >= redraw_chance:
        return 0, 0, False
    if not _draw_values(rng, target, state, fit, j, size, t, before):
        return 0, 0, False
    return added, removed, True


@inner_kernel
def _regress(
    rng: np.random.Generator, target: Target, state: State, fit: Regression, j: int, t: float
) -> int:
    """Set up the regression on the present neighbours, and return their number."""
    row, p, size = fit.covariance_row, len(state.degree), ZERO
    read_row(state.covariance, j, row)
    scale = 1 / math.sqrt(row[j])
    for c in range(p):
        row[c] *= scale
        fit.variance[c] = state.covariance.diagonal[c] - row[c] ** 2
        fit.residual[c] = target.scatter[j, c]
        fit.narrow_ridge[c] = (
            state.slab[0] * (state.conditional_sd[c] * state.typical_sd[j]) ** 2 / t
        )
    for c in range(p):
        fit.prior[c] = 0
        if c == j:
            continue
        if state.precision[j, c] == 0:
            fit.prior[c] = edge_odds(target, state, j, c) * state.conditional_sd[c]
        else:
            if len(target.slabs):
                partial = state.precision[j, c] * state.conditional_sd[j] * state.conditional_sd[c]
                narrow = state.slab[1] * math.exp(-state.slab[0] * partial**2 / 2)
                fit.ridge[c] = _draw_ridge(rng, state, fit, c, narrow)
            size = _add(state, fit, c, size)
    return size


@inner_kernel
def _draw_ridge(
    rng: np.random.Generator, state: State, fit: Regression, c: int, narrow: float
) -> float:
    """Put an edge in the normal part of the slab, which has this weight, or in the uniform one."""
    return fit.narrow_ridge[c] * (rng.random() * (narrow + state.slab[2]) < narrow)


@inner_kernel
def _narrow_weight(height: float, variance: float, ridge: float, exponent: float) -> float:
    """A candidate's weight in the normal part, as a multiple of that under a uniform slab."""
    kept = variance / (variance + ridge)
    return height * math.sqrt(kept) * quick_exp(exponent * (kept - 1))


@inner_kernel
def _add_link_probabilities(
    target: Target,
    state: State,
    fit: Regression,
    j: int,
    size: int,
    t: float,
    common: float,
    rate: float,
) -> None:
    """Add each pair's probability of an edge, given the column's other edges, to its sum."""
    sums, factor = state.link_sums[j], common * degree_factor(rate, size)
    slab, variances, residuals = (state.slab[1], state.slab[2]), fit.variance, fit.residual
    prior, ridges = fit.prior, fit.narrow_ridge
    for c in range(len(sums)):
        odds, ridge = factor * prior[c], ridges[c]
        probability = _link_probability(slab, odds, variances[c], residuals[c], ridge, t)
        sums[c] += probability if (odds > 0) & (variances[c] > 0) else 0.0
    for slot in range(size):
        c, pivot = fit.neighbours[slot], 1 / fit.inverse[slot, slot]
        odds = (
            common
            * degree_factor(rate, size - 1)
            * edge_odds(target, state, j, c)
            * state.conditional_sd[c]
        )
        variance, residual = pivot - fit.ridge[c], pivot * fit.solution[slot]
        probability = _link_probability(slab, odds, variance, residual, fit.narrow_ridge[c], t)
        sums[c] += 1.0 if np.isinf(odds) else probability
    state.visits[j] += 1


@inner_kernel
def _link_probability(
    slab: tuple[float, float], odds: float, variance: float, residual: float, ridge: float, t: float
) -> float:
    exponent = residual**2 / (2 * t * variance)
    weight = odds * (slab[1] + _narrow_weight(slab[0], variance, ridge, exponent))
    return 1 / (1 + quick_exp(-exponent) * math.sqrt(variance) / (weight + 1e-300))


@inner_kernel
def _log_correction(
    target: Target, state: State, fit: Regression, j: int, size: int, t: float
) -> float:
    """The log of the column's real density over that which it is proposed from."""
    fit.neighbours[size] = j
    total = log_scale_prior(target, state, j)
    if len(target.slabs) == 0:
        total += log_slab_ratios(target, state, fit.neighbours[size : size + 1])
    excess = (state.conditional_sd[j] / state.typical_sd[j]) ** 2 - 1
    for c in fit.neighbours[:size]:
        total -= t * fit.ridge[c] * state.precision[j, c] ** 2 * excess / 2
    return total


@inner_kernel
def _add(state: State, fit: Regression, new: int, size: int) -> int:
    """Sweep a variable into the regression."""
    row, p = fit.slopes[size], len(fit.variance)
    read_row(state.covariance, new, row)
    add_multiple(row, -fit.covariance_row[new], fit.covariance_row, p)
    row[new] += fit.ridge[new]
    for at in range(size):
        fit.update[at] = row[fit.neighbours[at]]
    for at in range(size):
        add_multiple(row, -fit.update[at], fit.slopes[at], p)
    pivot, residual = 1 / row[new], fit.residual[new]
    for c in range(p):
        fit.variance[c] -= pivot * row[c] ** 2
        row[c] *= pivot
        fit.residual[c] -= residual * row[c]
    fit.solution[size], fit.inverse[size, size] = pivot * residual, pivot
    for at in range(size):
        fit.update[at] = fit.slopes[at, new]
    for at in range(size):
        slope = fit.update[at]
        add_multiple(fit.slopes[at], -slope, row, p)
        add_multiple(fit.inverse[at], slope * pivot, fit.update, size)
        fit.inverse[at, size] = fit.inverse[size, at] = -slope * pivot
        fit.solution[at] -= slope * fit.solution[size]
    fit.neighbours[size] = new
    return size + 1


@inner_kernel
def _drop(fit: Regression, slot: int, size: int) -> int:
    """Sweep a neighbour out of the regression. The last one takes its place."""
    row, p, pivot, last = fit.slopes[slot], len(fit.variance), 1 / fit.inverse[slot, slot], size - 1
    for c in range(p):
        fit.variance[c] += pivot * row[c] ** 2
        fit.residual[c] += pivot * fit.solution[slot] * row[c]
    for at in range(size):
        if at != slot:
            share = -pivot * fit.inverse[at, slot]
            add_multiple(fit.slopes[at], share, row, p)
            add_multiple(fit.inverse[at], share, fit.inverse[slot], size)
            fit.solution[at] += share * fit.solution[slot]
    for c in range(p):
        row[c] = fit.slopes[last, c]
    for at in range(size):
        fit.inverse[slot, at] = fit.inverse[last, at]
    for at in range(size):
        fit.inverse[at, slot] = fit.inverse[at, last]
    fit.solution[slot], fit.neighbours[slot] = fit.solution[last], fit.neighbours[last]
    return last


@inner_kernel
def _choose(
    rng: np.random.Generator,
    target: Target,
    state: State,
    fit: Regression,
    freed: int,
    t: float,
    factor: float,
) -> int:
    """The variable that fills a slot, or -1 for none. ``freed`` is -1 for a slot that was empty.

    Against 1 for none, c has the weight factor odds_c (w_cc v_c)^-1/2 exp(r_c^2 / (2 t v_c)),
    summed over the parts of a learned slab.
    """
    row, pivot = fit.slopes[max(freed, 0)], 1 / fit.inverse[freed, freed] if freed >= 0 else 0.0
    shift = pivot * fit.solution[freed] if freed >= 0 else 0.0
    exponent, weight, diagonal = fit.exponent, fit.weight, state.covariance.diagonal
    variances, residuals, prior = fit.variance, fit.residual, fit.prior
    for c in range(len(weight)):
        variance = variances[c] + pivot * row[c] ** 2
        usable = (prior[c] > 0) & (variance > SINGULAR * diagonal[c])
        inverse_sd = 1 / math.sqrt(variance)
        exponent[c] = ((residuals[c] + shift * row[c]) * inverse_sd) ** 2 / (2 * t) if usable else 0
        weight[c] = prior[c] * inverse_sd if usable else 0
    narrow, ridges, height, wide = fit.narrow_weight, fit.narrow_ridge, state.slab[1], state.slab[2]
    for c in range(len(weight) if len(target.slabs) else 0):
        variance = variances[c] + pivot * row[c] ** 2
        narrow[c] = _narrow_weight(height, variance, ridges[c], exponent[c])
        weight[c] = weight[c] * (wide + narrow[c]) if weight[c] > 0 else 0
    best = _largest(exponent)
    total = 0.0
    for c in range(len(weight)):
        weight[c] *= quick_exp(exponent[c] - best)
        total += weight[c]
    amount = rng.random() * (total + math.exp(-best) / factor)
    return weighted_index(weight, amount) if amount < total else -1


@inner_kernel
def _largest(values: np.ndarray) -> float:
    """The largest of non-negative numbers, which sort as their bits do. Integers vectorise."""
    bits, most = values.view(np.int64), 0
    for at in range(len(bits)):
        most = max(most, bits[at])
    return np.int64(most).view(np.float64)


@inner_kernel
def _draw_values(
    rng: np.random.Generator,
    target: Target,
    state: State,
    fit: Regression,
    j: int,
    size: int,
    t: float,
    before: float,
) -> bool:
    """Draw b and gamma, and accept by :func:`_log_correction`. Sigma becomes M + z z' / gamma,
    where z = M_.I b but z_j = -1.
    """
    p, values, image = len(fit.variance), fit.new_values, fit.solution
    if not small_cholesky(fit.inverse, size):
        return False
    for at in range(size):
        fit.update[at] = rng.standard_normal() / math.sqrt(t)
    for at in range(size):
        values[at] = image[at] = dot(fit.inverse[at], fit.update, at + 1) - fit.solution[at] / t
    solve_lower(fit.inverse, image, 0, size)
    solve_upper(fit.inverse, image, size)  # M_II b
    gamma = 2 / t * rng.standard_gamma(target.dof / 2 + 1)

    fit.neighbours[size], values[size] = j, gamma + dot(values, image, size)
    for at in range(size):
        values[size] -= fit.ridge[fit.neighbours[at]] * values[at] ** 2
    for c in range(p):
        fit.old_column[c], fit.update[c] = state.precision[j, c], 0
    for at in range(size + 1):
        fit.update[fit.neighbours[at]] = values[at]
    _set_column(target, state, j, fit.update)
    if not accepts(rng, _log_correction(target, state, fit, j, size, t) - before):
        _set_column(target, state, j, fit.old_column)
        return False
    for c in range(p):
        fit.update[c] = 0
    for at in range(size):
        add_multiple(fit.update, image[at] / math.sqrt(gamma), fit.slopes[at], p)
        fit.update[fit.neighbours[at]] -= (
            fit.ridge[fit.neighbours[at]] * values[at] / math.sqrt(gamma)
        )
    fit.update[j] = -1 / math.sqrt(gamma)
    state.log_determinant[0] += math.log(gamma * fit.covariance_row[j] ** 2)
    exchange(state.covariance, fit.update, fit.covariance_row)
    return True


@inner_kernel
def _set_column(target: Target, state: State, j: int, column: np.ndarray) -> None:
    present = state.precision[j]
    for c in range(len(column)):
        if column[c] != present[c]:
            set_entry(target, state, j, c, column[c])

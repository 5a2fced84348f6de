"""A posterior close to the real one, in which columns are independent and slopes integrate out.

It has the sample's correlations where the prior has the model's own Sigma_II. A column's score is
then the Zellner-Siow evidence of a regression, a function of its size and R^2 alone. A column
with too many parents for the data scores NaN, which freezes it for the moves on this surrogate.

In the formulas, C holds the sample correlations and m is their degrees of freedom. A column has k
parents I, slopes b and noise d, and least squares leave the share r = 1 - R^2 unexplained.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from bayescorr.numerics.algebra import (
    back_substitute,
    eliminate,
    gather,
    log_ball_volume,
    log_determinant,
    quadratic_form,
)
from bayescorr.numerics.compiled import inner_kernel
from bayescorr.samplers.selection.cholesky.kernels.chain import MOST_PARENTS, Scratch, Target
from bayescorr.samplers.selection.cholesky.kernels.column_prior import log_g_prior
from bayescorr.samplers.selection.cholesky.kernels.graph import Graph

KNOTS = 32  # The table is linear between this many equal steps of 1 - R^2.
LOG_G_STEP = 0.2  # The spacing of the quadrature over log g.


@lru_cache(maxsize=128)
def evidence_table(p: int, dof: float, eta: float) -> np.ndarray:
    """The log evidence less its main term, by number of parents and 1 - R^2.

    Against a column without parents, the evidence is the mean over g ~ InverseGamma(eta, 1/2) of

        (1 + m g)^-k/2 ((1 + m g r) / (1 + m g))^-m/2,

    and its main term is r^-(m - k - 2 eta)/2. Errors in the table cost only acceptance, since
    :func:`log_importance_weight` accounts for the score as it is.
    """
    size = np.arange(max(min(p - 1, int(dof) - 2, MOST_PARENTS), 0) + 1)[:, None, None]
    unexplained = np.maximum(np.linspace(0, 1, KNOTS + 1), 1e-3)[:, None]
    log_g = np.arange(-8, 18, LOG_G_STEP)
    g = np.exp(log_g)
    prior = log_g_prior(log_g, eta) + np.log(LOG_G_STEP)
    fit = -dof / 2 * np.log((1 + dof * g * unexplained) / (1 + dof * g)) - size / 2 * np.log1p(
        dof * g
    )
    main = -(dof - size - 2 * eta) / 2 * np.log(unexplained)
    return special.logsumexp(prior + fit - main, axis=2)


@inner_kernel
def evidence(target: Target, count: int, unexplained: float) -> float:
    """The score of a regression on ``count`` parents that leaves the share ``unexplained``.

    It is -(m - k - 2 eta) / 2 log r, plus the entry of :func:`evidence_table` interpolated at r.
    """
    if count == 0:
        return 0.0
    if count >= len(target.evidence) or not unexplained > 0:
        return np.nan
    knot = int(min(unexplained * KNOTS, KNOTS - 1.0))
    low, high = target.evidence[count, knot], target.evidence[count, knot + 1]
    main = -(target.dof - count - 2 * target.eta) / 2 * math.log(unexplained)
    return main + low + (high - low) * (unexplained * KNOTS - knot)


@inner_kernel
def score(target: Target, child: int, members: np.ndarray, count: int, block: np.ndarray) -> float:
    """The log evidence of a column with these parents, for r = 1 - C_jI C_II^-1 C_Ij.

    The eliminated block of the parents and the child is left in ``block``.
    """
    gather(target.correlation, members, count, child, block)
    eliminate(block, count + 1)
    return evidence(target, count, block[count, count])


@inner_kernel
def draw_column(
    rng: np.random.Generator, target: Target, graph: Graph, work: Scratch, child: int, fresh: float
) -> None:
    """Move a column's slopes and noise to new parents, reversibly for their conjugate posterior.

    With s and Q from :func:`_shrinkage`, that posterior is d = Q / chi2_m and

        b = C_II^-1 (s C_Ij + (s d / m)^1/2 e),    e ~ Normal(0, C_II).

    All but the share ``fresh`` of the chi-square and of the errors e is carried over from the saved
    parents, so that Sigma, on which the other columns' priors depend, changes as little as it can.
    The errors take an autoregressive step, and the chi-square a beta-gamma step.
    """
    count, slopes = graph.size[child], graph.slopes[child]
    block, errors = work.block, work.errors
    chi_square = rng.chisquare(fresh * target.dof)
    if fresh < 1:
        left = rng.chisquare((1 - fresh) * target.dof)
        share = left / (left + rng.chisquare(fresh * target.dof))
        chi_square += share * _recover_errors(rng, target, graph, work, child)
    score(target, child, graph.parents[child], count, block)
    kept, misfit = _shrinkage(target, count, block[count, count])
    graph.noise[child] = misfit / chi_square
    sd = math.sqrt(kept * graph.noise[child] / target.dof)
    for at in range(count):
        slopes[at] = errors[graph.parents[child, at]] if fresh < 1 else 0.0
        for before in range(at):
            slopes[at] -= block[at, before] * slopes[before]
    for at in range(count):
        new = math.sqrt(fresh * block[at, at]) * rng.standard_normal()
        error = (math.sqrt(1 - fresh) * slopes[at] + new) / block[at, at]
        slopes[at] = kept * block[count, at] + sd * error
    back_substitute(block, count, slopes)


@inner_kernel
def _recover_errors(
    rng: np.random.Generator, target: Target, graph: Graph, work: Scratch, child: int
) -> float:
    """Invert :func:`draw_column` for the saved column, and return its chi-square, Q / d.

    The errors e go to ``work.errors``. Those of new parents are drawn given those of the old.
    """
    old, count = work.saved_parents[child], work.saved_size[child]
    block, pool, errors, innovations = work.block, work.pool, work.errors, work.innovations
    score(target, child, old, count, block)
    kept, misfit = _shrinkage(target, count, block[count, count])
    sd = math.sqrt(kept * graph.noise[child] / target.dof)
    for at in range(count):
        pool[at], slope = old[at], graph.slopes[child, at]
        for after in range(at + 1, count):
            slope += block[after, at] * graph.slopes[child, after]
        innovations[at] = (slope - kept * block[count, at]) * block[at, at] / sd
    size = count
    for at in range(graph.size[child]):
        pool[size], seen = graph.parents[child, at], False
        for before in range(count):
            seen |= old[before] == pool[size]
        size += not seen
    if size > count:
        gather(target.correlation, pool, size - 1, pool[size - 1], block)
        eliminate(block, size)
    for at in range(size):
        if at >= count:
            innovations[at] = math.sqrt(block[at, at]) * rng.standard_normal()
        errors[pool[at]] = innovations[at]
        for before in range(at):
            errors[pool[at]] += block[at, before] * innovations[before]
    return misfit / graph.noise[child]


@inner_kernel
def _shrinkage(target: Target, count: int, unexplained: float) -> tuple[float, float]:
    """The share s of the least-squares slopes that is kept, and the sum of squares Q that is left.

    For the plug-in g, they are s = g / (1 + g) and Q = m (1 + g r) / (1 + g).
    """
    g = _plug_in_g(target, count, unexplained)
    return g / (1 + g), target.dof * (1 + g * unexplained) / (1 + g)


@inner_kernel
def log_importance_weight(
    target: Target, child: int, members: np.ndarray, count: int, graph: Graph, block: np.ndarray
) -> float:
    """The log of a column's real density over its surrogate's, but for ``column_priors``.

    The surrogate gives a column exp(score) times the conjugate posterior of b and d. That posterior
    is the likelihood times the prior Normal(b; 0, g d (m C_II)^-1) / d over its evidence Z, so the
    likelihood cancels from the ratio, as does d^-k/2. What remains is

        log Z - log(d^k/2 Normal(b; 0, g d (m C_II)^-1)) - log V - score,

    where Z = (1 + g)^-k/2 ((1 + g r) / (1 + g))^-m/2 for the plug-in g.
    """
    gather(target.correlation, members, count, child, block)
    explained = quadratic_form(block, count, graph.slopes[child]) / graph.noise[child]
    eliminate(block, count + 1)
    unexplained = block[count, count]
    g = _plug_in_g(target, count, unexplained)
    conjugate_evidence = -count / 2 * math.log1p(g) - target.dof / 2 * math.log(
        (1 + g * unexplained) / (1 + g)
    )
    conjugate_prior = 0.5 * (
        log_determinant(block, count)
        - count * math.log(2 * math.pi * g / target.dof)
        - target.dof * explained / g
    )
    volume = log_ball_volume(count, target.eta)
    return conjugate_evidence - conjugate_prior - volume - evidence(target, count, unexplained)


@inner_kernel
def _plug_in_g(target: Target, count: int, unexplained: float) -> float:
    """A typical value of Zellner's g, m / (r (k + 2 eta)). It is m times the prior's own g."""
    return target.dof / (unexplained * (count + 2 * target.eta))

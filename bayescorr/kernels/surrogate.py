"""A posterior close to the real one, in which columns are independent and slopes integrate out.

It has the sample's correlations where the prior has the model's own Sigma_II. A column's score is
then the Zellner-Siow evidence of a regression, a function of its size and R^2 alone. A column
with too many parents for the data scores NaN, which freezes it for the moves on this surrogate.
"""

import math

import numpy as np
from scipy import special

from bayescorr.kernels.algebra import (
    back_substitute,
    eliminate,
    gather,
    log_ball_volume,
    log_determinant,
    quadratic_form,
)
from bayescorr.kernels.chain import Target
from bayescorr.kernels.compiled import inner_kernel
from bayescorr.kernels.graph import Graph

KNOTS = 32
MOST_PARENTS = 200


def evidence_table(p: int, dof: float, eta: float) -> np.ndarray:
    """The log evidence less its main term, by number of parents and 1 - R^2.

    Errors in it cost only acceptance, since :func:`excess` accounts for the score as it is.
    """
    size = np.arange(max(min(p - 1, int(dof) - 2, MOST_PARENTS), 0) + 1)[:, None, None]
    rest = np.maximum(np.linspace(0, 1, KNOTS + 1), 1e-3)[:, None]
    log_g = np.linspace(-8, 20, 281)
    g = np.exp(log_g)
    prior = -eta * (log_g + np.log(2)) - 0.5 / g - special.gammaln(eta) + np.log(0.1)
    fit = -dof / 2 * np.log((1 + dof * g * rest) / (1 + dof * g)) - size / 2 * np.log1p(dof * g)
    main = -(dof - size - 2 * eta) / 2 * np.log(rest)
    return special.logsumexp(prior + fit - main, axis=2)


@inner_kernel
def evidence(target: Target, count: int, rest: float) -> float:
    """The score of a regression on ``count`` parents that leaves the share ``rest``."""
    if count == 0:
        return 0.0
    if count >= len(target.evidence) or not rest > 0:
        return np.nan
    knot = min(int(rest * KNOTS), KNOTS - 1)
    low, high = target.evidence[count, knot], target.evidence[count, knot + 1]
    main = -(target.dof - count - 2 * target.eta) / 2 * math.log(rest)
    return main + low + (high - low) * (rest * KNOTS - knot)


@inner_kernel
def score(target: Target, child: int, members: np.ndarray, count: int, block: np.ndarray) -> float:
    """The score of a column with these parents. It leaves their eliminated block behind."""
    gather(target.correlation, members, count, child, block)
    eliminate(block, count + 1)
    return evidence(target, count, block[count, count])


@inner_kernel
def draw_column(
    rng: np.random.Generator, target: Target, graph: Graph, child: int, block: np.ndarray
) -> None:
    """Draw a column's slopes and noise from the conjugate posterior at a plug-in g."""
    count, slopes = graph.size[child], graph.slopes[child]
    score(target, child, graph.parents[child], count, block)
    g = _plug_in_g(target, count, block[count, count])
    kept = g / (1 + g)
    noise = target.dof * (1 - kept * (1 - block[count, count])) / rng.chisquare(target.dof)
    for at in range(count):
        sd = math.sqrt(kept * noise / (target.dof * block[at, at]))
        slopes[at] = kept * block[count, at] + sd * rng.standard_normal()
    back_substitute(block, count, slopes)
    graph.noise[child] = noise


@inner_kernel
def excess(
    target: Target, child: int, members: np.ndarray, count: int, graph: Graph, block: np.ndarray
) -> float:
    """The log of a column's real density over its surrogate's, but for ``column_priors``."""
    gather(target.correlation, members, count, child, block)
    explained = quadratic_form(block, count, graph.slopes[child]) / graph.noise[child]
    eliminate(block, count + 1)
    rest = block[count, count]
    g = _plug_in_g(target, count, rest)
    conjugate_evidence = -count / 2 * math.log1p(g) - target.dof / 2 * math.log(
        (1 + g * rest) / (1 + g)
    )
    conjugate_prior = 0.5 * (
        log_determinant(block, count)
        - count * math.log(2 * math.pi * g / target.dof)
        - target.dof * explained / g
    )
    volume = log_ball_volume(count, target.eta)
    return conjugate_evidence - conjugate_prior - volume - evidence(target, count, rest)


@inner_kernel
def _plug_in_g(target: Target, count: int, rest: float) -> float:
    return target.dof / (rest * (count + 2 * target.eta))

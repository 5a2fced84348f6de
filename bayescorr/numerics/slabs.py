"""The learned slab: the prior of an edge's partial correlation, as a finite family.

Each member is (1 - w) Normal(0, s^2) + w Uniform(-1, 1), and all are equally probable. The normal
part holds the many weak dependencies of a real table, and the uniform part its few strong ones.
"""

import math
from functools import cache

import numpy as np

from bayescorr.numerics.algebra import quick_exp
from bayescorr.numerics.compiled import allocating_inner_kernel, inner_kernel


@cache
def slab_family(p: int) -> np.ndarray:
    """The members (s, w) for p variables, as sd x share x 2.

    Both are evenly spaced on a log scale, so finely that a chain moves from one to the next. The
    least s grows from 0.05 at 25 variables to 0.2 at 400. Among so many pairs the data can neither
    find weaker links nor count them, and thousands would come and go to no purpose.
    """
    sds = np.geomspace(np.clip(np.sqrt(p) / 100, 0.05, 0.2), 0.5, 96)
    return np.stack(np.meshgrid(sds, np.geomspace(0.02, 1, 16), indexing="ij"), axis=-1)


@allocating_inner_kernel
def next_slab(slabs: np.ndarray, place: np.ndarray, squares: np.ndarray, noise: np.ndarray) -> None:
    """Draw the ``place`` of s and then of w anew, given the edges' squared partial correlations.

    ``noise`` is standard exponential, one for each s and each w. Less its log, the largest log
    probability is a draw.
    """
    scores, bells, sds = -np.log(noise), np.empty(len(squares)), len(slabs)
    for at in range(sds):
        _normal_densities(squares, slabs[at, 0, 0], bells)
        scores[at] += _log_mixture(bells, slabs[0, place[1], 1])
    place[0] = scores[:sds].argmax()
    _normal_densities(squares, slabs[place[0], 0, 0], bells)
    for at in range(slabs.shape[1]):
        scores[sds + at] += _log_mixture(bells, slabs[0, at, 1])
    place[1] = scores[sds:].argmax()


@inner_kernel
def _normal_densities(squares: np.ndarray, sd: float, bells: np.ndarray) -> None:
    for edge in range(len(squares)):
        bells[edge] = quick_exp(-squares[edge] / (2 * sd**2)) / (sd * math.sqrt(2 * math.pi))


@inner_kernel
def _log_mixture(bells: np.ndarray, wide: float) -> float:
    total = 0.0
    for first in range(0, len(bells), 64):  # A product of so few cannot underflow.
        density = 1.0
        for bell in bells[first : first + 64]:
            density *= (1 - wide) * bell + wide / 2
        total += math.log(density)
    return total

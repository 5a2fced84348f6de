"""The low-rank part that hidden factors add to each draw of a matrix.

By Woodbury's identity the inverse of W^-1 + Lambda' Lambda is W - U U', where
U = W Lambda' (I + Lambda W Lambda')^-1/2.
"""

import math

import numpy as np

from bayescorr.numerics.compiled import inner_kernel, kernel
from bayescorr.numerics.triangles import add_multiple, dot, small_cholesky
from bayescorr.posteriors.selection.kernels.roots import Stacked

# So many draws are visited for each pair in turn, which fills one line of the processor's cache.
DRAWS_AT_ONCE = 16


@kernel
def woodbury(lower: Stacked, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each draw: U with its rows over the roots of the diagonal of W - U U', that diagonal,
    and log |I + Lambda W Lambda'|. ``loadings`` is draw x factor x variable.
    """
    draws, k, p = loadings.shape
    scaled, diagonals = np.empty((draws, p, k), np.float32), np.empty((draws, p))
    log_determinants, inner = np.zeros(draws), np.empty((k, k))
    for draw in range(draws):
        own, pulled = loadings[draw].astype(np.float64), np.zeros((k, p))
        for at in range(lower.starts[draw], lower.starts[draw + 1]):
            i, j, entry = lower.row[at], lower.column[at], lower.value[at]
            if i == j:
                diagonals[draw, i] = entry
            for a in range(k):
                pulled[a, i] += entry * own[a, j]
                pulled[a, j] += entry * own[a, i] * (i != j)
        for a in range(k):
            for b in range(a + 1):
                inner[a, b] = dot(pulled[a], own[b], p) + (a == b)
        small_cholesky(inner, k)
        for a in range(k):
            log_determinants[draw] += 2 * math.log(inner[a, a])
            for b in range(a):
                add_multiple(pulled[a], -inner[a, b], pulled[b], p)
            for i in range(p):
                pulled[a, i] /= inner[a, a]
                diagonals[draw, i] -= pulled[a, i] ** 2
        for i in range(p):
            shrink = 1 / math.sqrt(diagonals[draw, i])
            for a in range(k):
                scaled[draw, i, a] = pulled[a, i] * shrink
    return scaled, diagonals, log_determinants


@kernel
def add_products(
    vectors: np.ndarray, source: np.ndarray, target: np.ndarray, found: np.ndarray
) -> None:
    """Add to pair x draw the products of ``vectors``, which is draw x variable x factor."""
    for first in range(0, len(vectors), DRAWS_AT_ONCE):
        for at in range(len(source)):
            for draw in range(first, min(first + DRAWS_AT_ONCE, len(vectors))):
                found[at, draw] += _product(vectors[draw, source[at]], vectors[draw, target[at]])


@inner_kernel
def _product(left: np.ndarray, right: np.ndarray) -> float:
    total = np.float32(0)
    for at in range(len(left)):
        total += left[at] * right[at]
    return float(total)

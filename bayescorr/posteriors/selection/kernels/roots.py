"""What follows from sparse roots L of the draws of W = L L'.

A root has its columns one after another, each with its diagonal entry first, and with other entries
only in the rows of later columns.
"""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.numerics.algebra import eliminate, log_determinant
from bayescorr.numerics.compiled import inner_kernel, kernel
from bayescorr.numerics.triangles import add_multiple

# So many columns of the inverse are found together, which keeps them in the processor's cache.
WIDTH = 64


class Stacked(NamedTuple):
    """The non-zero entries of a matrix, draw after draw."""

    starts: np.ndarray  # one more than there are draws
    row: np.ndarray
    column: np.ndarray
    value: np.ndarray


@kernel
def inverse_entries(
    roots: Stacked,
    size: int,
    columns: np.ndarray,
    place: np.ndarray,
    row: np.ndarray,
    found: np.ndarray,
) -> None:
    """Add the entries (``row``, ``columns[place]``) of the inverse of W to ``found``.

    ``place`` must be sorted. ``found`` has a row for each draw, or one row for their sum.
    """
    block, reached = np.empty((size, min(WIDTH, len(columns)))), np.empty(size, np.bool_)
    for draw in range(len(roots.starts) - 1):
        at, total = 0, found[draw % len(found)]
        for first in range(0, len(columns), WIDTH):
            _solve(roots, draw, columns[first : first + WIDTH], block, reached)
            while at < len(place) and place[at] < first + WIDTH:
                total[at] += block[row[at], place[at] - first]
                at += 1


@inner_kernel
def _solve(
    roots: Stacked, draw: int, columns: np.ndarray, block: np.ndarray, reached: np.ndarray
) -> None:
    """Write these columns of the inverse into the block, by substitution forwards and back."""
    width, first, last = len(columns), roots.starts[draw], roots.starts[draw + 1]
    for i in range(len(block)):
        reached[i] = False
        for k in range(width):
            block[i, k] = 0
    for k in range(width):
        block[columns[k], k], reached[columns[k]] = 1, True
    for at in range(first, last):
        if reached[roots.column[at]]:
            reached[roots.row[at]] = True
            _substitute(block, roots.row[at], roots.column[at], roots.value[at], width)
    for at in range(last - 1, first - 1, -1):
        _substitute(block, roots.column[at], roots.row[at], roots.value[at], width)


@inner_kernel
def _substitute(block: np.ndarray, unknown: int, known: int, entry: float, width: int) -> None:
    if unknown == known:
        for k in range(width):
            block[unknown, k] *= 1 / entry
    else:
        add_multiple(block[unknown], -entry, block[known], width)


@kernel
def generations(factors: Stacked, size: int) -> np.ndarray:
    """For each entry of the draws of L, the longest line of ancestors that its column has."""
    found, depth = np.empty(len(factors.row), np.int64), np.empty(size, np.int64)
    for draw in range(len(factors.starts) - 1):
        depth[:], changed = 0, True
        while changed:
            changed = False
            for at in range(factors.starts[draw], factors.starts[draw + 1]):
                parent, child = factors.row[at], factors.column[at]
                if parent != child and depth[child] <= depth[parent] < size:
                    depth[child], changed = depth[parent] + 1, True
                found[at] = depth[child]
    return found


@kernel
def row_log_densities(
    roots: Stacked, draw: int, values: np.ndarray, mean: np.ndarray, sd: np.ndarray
) -> np.ndarray:
    """The log density of each sample's observed cells. The arrays are variable x sample.

    For a standardised row z it is sum(log L_jj) - |L' z|^2 / 2 - sum(log(sd (2 pi)^1/2)). Missing
    cells are put at their means and left out of the last sum; :func:`missing_cell_terms` then
    completes the density.
    """
    p, n = values.shape
    standard, noise, found = np.empty((p, n)), np.zeros((p, n)), np.zeros(n)
    for j in range(p):
        log_sd = math.log(sd[j] * math.sqrt(2 * math.pi))
        for s in range(n):
            missing = np.isnan(values[j, s])
            standard[j, s] = 0.0 if missing else (values[j, s] - mean[j, s]) / sd[j]
            found[s] -= 0.0 if missing else log_sd
    log_diagonal = 0.0
    for at in range(roots.starts[draw], roots.starts[draw + 1]):
        i, j, value = roots.row[at], roots.column[at], roots.value[at]
        log_diagonal += math.log(value) if i == j else 0.0
        for s in range(n):
            noise[j, s] += value * standard[i, s]
    for j in range(p):
        for s in range(n):
            found[s] += log_diagonal / p - 0.5 * noise[j, s] ** 2
    return found


@kernel
def missing_cell_terms(precision: np.ndarray, standard: np.ndarray) -> np.ndarray:
    """What integrating out each sample's missing cells adds to its log density at their means.

    With missing cells M and observed cells O, it is (h' W_MM^-1 h - log det W_MM) / 2 for
    h = W_MO z_O.
    """
    found, block = np.zeros(len(standard)), np.empty((len(precision) + 1, len(precision) + 1))
    for s, row in enumerate(standard):
        gaps = np.flatnonzero(np.isnan(row))
        for a, i in enumerate(gaps):
            for b in range(a + 1):
                block[a, b] = precision[i, gaps[b]]
            block[len(gaps), a] = 0.0
            for j in range(len(row)):
                block[len(gaps), a] += 0.0 if np.isnan(row[j]) else precision[i, j] * row[j]
        eliminate(block, len(gaps) + 1)
        for a in range(len(gaps)):
            found[s] += 0.5 * block[len(gaps), a] ** 2 * block[a, a]
        found[s] -= 0.5 * log_determinant(block, len(gaps))
    return found

"""Sorting sample correlations into narrow cells."""

import numpy as np

from bayescorr.numerics.algebra import weighted_index
from bayescorr.numerics.compiled import kernel

# A prime, so that the simple fractions that discrete data give never fall between two cells.
HALF = 32749
CELLS = 2 * HALF + 1


@kernel
def cells_of(r: np.ndarray) -> np.ndarray:
    """The cell of each of a vector of correlations. Cell ``k`` is centred on ``k / HALF - 1``.

    Cells serve as indices, so a value beyond 1 gets the last cell, and NaN gets that of zero.
    """
    cells = np.empty(len(r), np.int32)
    for at in range(len(r)):
        value = 0.0 if np.isnan(r[at]) else min(max(r[at], -1.0), 1.0)
        cells[at] = np.int32(value * HALF + (HALF + 0.5))
    return cells


@kernel
def count_cells(cells: np.ndarray, offset: int, counts: np.ndarray) -> None:
    """Add a tile's pairs to the counts. Its first column lies ``offset`` right of the diagonal."""
    for row in range(cells.shape[0]):
        for cell in cells[row, max(row + 1 - offset, 0) :]:
            counts[np.uint32(cell)] += 1


@kernel
def add_weights(
    cells: np.ndarray, offset: int, weights: np.ndarray, by_row: np.ndarray, by_column: np.ndarray
) -> None:
    """Add the weight of each pair's cell to the sums of both its ends."""
    for row in range(cells.shape[0]):
        total = 0.0
        for column in range(np.uint64(max(row + 1 - offset, 0)), np.uint64(cells.shape[1])):
            weight = weights[np.uint32(cells[row, column])]
            total += weight
            by_column[column] += weight
        by_row[row] += total


@kernel
def find_cells(cells: np.ndarray, offset: int, wanted: np.ndarray) -> np.ndarray:
    """Flat positions of a tile's pairs that lie in wanted cells."""
    found = np.empty(cells.size, np.int32)
    count = 0
    for row in range(cells.shape[0]):
        first = max(row + 1 - offset, 0)
        for column, cell in enumerate(cells[row, first:]):
            if wanted[np.uint32(cell)]:
                found[count] = row * cells.shape[1] + first + column
                count += 1
    return found[:count].copy()


@kernel
def row_products(a: np.ndarray, b: np.ndarray, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """``a[rows[k]] @ b[others[k]]`` for each ``k``."""
    products = np.empty(len(rows))
    for at in range(len(rows)):
        left, right = a[rows[at]], b[others[at]]
        total = 0.0
        for sample in range(len(left)):
            total += left[sample] * right[sample]
        products[at] = total
    return products


@kernel
def places_at_ends(source: np.ndarray, target: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """How many pairs came before each one at its less busy end. ``seen`` counts them by end."""
    places = np.empty(len(source), np.int64)
    for at in range(len(source)):
        places[at] = min(seen[source[at]], seen[target[at]])
        seen[source[at]] += 1
        seen[target[at]] += 1
    return places


@kernel
def draw_cells(masses: np.ndarray, first: int, weights: np.ndarray, u: np.ndarray) -> np.ndarray:
    """For each row, the quantile u of its masses from the cell ``first`` on, times the weights."""
    cells, products = np.empty(len(u), np.int64), np.empty(len(weights))
    for row in range(len(u)):
        total = 0.0
        for cell in range(len(weights)):
            products[cell] = masses[row, first + cell] * weights[cell]
            total += products[cell]
        cell = weighted_index(products, u[row] * total)
        cells[row] = first + (cell if cell >= 0 else len(weights) - 1)
    return cells

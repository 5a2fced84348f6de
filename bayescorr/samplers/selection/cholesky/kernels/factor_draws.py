"""From stored draws of L to the correlations and partial correlations of chosen pairs."""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.numerics.algebra import eliminate, log_determinant
from bayescorr.numerics.compiled import inner_kernel, kernel
from bayescorr.samplers.selection.cholesky.kernels.covariance import (
    Loadings,
    covariance_with,
    spread_out,
    trace_loadings,
)
from bayescorr.samplers.selection.cholesky.kernels.graph import Graph


class Factors(NamedTuple):
    """The non-zero entries of L, draw after draw."""

    starts: np.ndarray  # one more than there are draws
    row: np.ndarray
    column: np.ndarray
    value: np.ndarray


@kernel
def pair_correlations(
    factors: Factors, graph: Graph, loadings: Loadings, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Entries of R as pair x draw. It is quickest if equal sources are adjacent."""
    found = np.empty((len(factors.starts) - 1, len(source)), np.float32)
    for draw in range(len(found)):
        _load_draw(factors, draw, graph)
        trace_loadings(graph, loadings)
        for at in range(len(source)):
            if at == 0 or source[at] != source[at - 1]:
                spread_out(loadings, source[at], 1.0)
            found[draw, at] = covariance_with(loadings, target[at])
            if at == len(source) - 1 or source[at] != source[at + 1]:
                spread_out(loadings, source[at], 0.0)
    return found.T


@kernel
def mean_correlation(
    factors: Factors, graph: Graph, loadings: Loadings, columns: np.ndarray
) -> np.ndarray:
    """The mean of R over the draws, for these variables."""
    total, draws = np.zeros((len(columns), len(columns))), len(factors.starts) - 1
    for draw in range(draws):
        _load_draw(factors, draw, graph)
        trace_loadings(graph, loadings)
        for a in range(len(columns)):
            spread_out(loadings, columns[a], 1.0)
            for b in range(a):
                total[a, b] += covariance_with(loadings, columns[b])
            spread_out(loadings, columns[a], 0.0)
    return (total + total.T) / draws + np.eye(len(columns))


@kernel
def row_log_densities(
    factors: Factors, draw: int, values: np.ndarray, mean: np.ndarray, sd: np.ndarray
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
    for at in range(factors.starts[draw], factors.starts[draw + 1]):
        i, j, value = factors.row[at], factors.column[at], factors.value[at]
        log_diagonal += math.log(value) if i == j else 0.0
        for s in range(n):
            noise[j, s] += value * standard[i, s]
    for j in range(p):
        for s in range(n):
            found[s] += log_diagonal / p - 0.5 * noise[j, s] ** 2
    return found


@kernel
def missing_cell_terms(factor: np.ndarray, standard: np.ndarray) -> np.ndarray:
    """What integrating out each sample's missing cells adds to its log density at their means.

    With W = L L', missing cells M and observed cells O, it is (h' W_MM^-1 h - log det W_MM) / 2 for
    h = W_MO z_O.
    """
    precision = factor @ factor.T
    found, block = np.zeros(len(standard)), np.empty((len(factor) + 1, len(factor) + 1))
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


@inner_kernel
def _load_draw(factors: Factors, draw: int, graph: Graph) -> None:
    """Set the graph to one stored draw, with the slopes -L_ij / L_jj and the noise L_jj^-2."""
    for variable in range(len(graph.size)):
        graph.size[variable] = graph.child_count[variable] = 0
    for at in range(factors.starts[draw], factors.starts[draw + 1]):
        if factors.row[at] == factors.column[at]:
            graph.noise[factors.row[at]] = factors.value[at] ** -2
    for at in range(factors.starts[draw], factors.starts[draw + 1]):
        parent, child = factors.row[at], factors.column[at]
        if parent != child:
            graph.parents[child, graph.size[child]] = parent
            graph.slopes[child, graph.size[child]] = -factors.value[at] * np.sqrt(
                graph.noise[child]
            )
            graph.children[parent, graph.child_count[parent]] = child
            graph.size[child] += 1
            graph.child_count[parent] += 1

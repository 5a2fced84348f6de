"""From stored draws of L to the correlations and partial correlations of chosen pairs."""

from typing import NamedTuple

import numpy as np

from bayescorr.kernels.compiled import inner_kernel, kernel
from bayescorr.kernels.covariance import Loadings, covariance_with, spread_out, trace_loadings
from bayescorr.kernels.graph import Graph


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


@inner_kernel
def _load_draw(factors: Factors, draw: int, graph: Graph) -> None:
    for variable in range(len(graph.size)):
        graph.size[variable] = graph.brood[variable] = 0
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
            graph.children[parent, graph.brood[parent]] = child
            graph.size[child] += 1
            graph.brood[parent] += 1

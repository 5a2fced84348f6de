"""Entries of the covariance that a graph implies, at a cost that follows its sparsity."""

import math
from typing import NamedTuple, Self

import numpy as np

from bayescorr.numerics.algebra import eliminate, log_determinant
from bayescorr.numerics.compiled import ZERO, inner_kernel
from bayescorr.samplers.selection.cholesky.kernels.column_prior import log_unnormalised_prior
from bayescorr.samplers.selection.cholesky.kernels.graph import Graph


class Loadings(NamedTuple):
    """Each variable as a sparse sum of its ancestors' independent unit noises."""

    start: np.ndarray
    stop: np.ndarray
    ancestor: np.ndarray
    weight: np.ndarray
    variance: np.ndarray
    order: np.ndarray  # parents before children
    waiting: np.ndarray  # how many of each variable's parents are still to be visited
    spread: np.ndarray  # one variable's weights in full; zero between uses
    listed: np.ndarray  # whether each ancestor is among them yet; false between uses
    dense: np.ndarray  # all of Sigma, which for few variables is quicker; otherwise 0 x 0

    @classmethod
    def empty(cls, p: int, dense: bool = False) -> Self:
        """Room for the densest graph, of which a sparse one touches little."""
        start, stop, order, waiting = np.zeros((4, p), np.int64)
        room = p * (p + 1) // 2 + 1
        ancestor, weight = np.zeros(room, np.uint32), np.zeros(room)
        variance, spread = np.zeros((2, p))
        matrix = np.zeros((p, p) if dense else (0, 0))
        listed = np.zeros(p, np.bool_)
        return cls(start, stop, ancestor, weight, variance, order, waiting, spread, listed, matrix)


@inner_kernel
def trace_loadings(graph: Graph, loadings: Loadings) -> bool:
    """Recompute the loadings, the variances and the order. False if the graph has a cycle.

    The variables are visited with parents before children. From x_j = b' x_I + d^1/2 e_j, the
    loadings of j are b' times those of its parents, together with d^1/2 on its own noise e_j.
    """
    order, ready, used = loadings.order, 0, ZERO
    for variable in range(len(order)):
        loadings.waiting[variable] = graph.size[variable]
        if graph.size[variable] == 0:
            order[ready] = variable
            ready += 1
    for place in range(len(order)):
        if place == ready:
            return False
        variable = order[place]
        if len(loadings.dense):
            _fill_row(graph, loadings, variable, place)
        else:
            used = _load_variable(graph, loadings, variable, used)
        for at in range(graph.child_count[variable]):
            child = graph.children[variable, at]
            loadings.waiting[child] -= 1
            if loadings.waiting[child] == 0:
                order[ready] = child
                ready += 1
    return True


@inner_kernel
def _fill_row(graph: Graph, loadings: Loadings, variable: int, place: int) -> None:
    """Fill in a row of the dense Sigma, by Sigma_j. = b' Sigma_I. and Sigma_jj = d + b' Sigma_Ij.

    Whole rows are quickest. The entries of variables still to come are rewritten in their turn.
    """
    dense, row = loadings.dense, loadings.spread
    for at in range(graph.size[variable]):
        above, slope = dense[graph.parents[variable, at]], graph.slopes[variable, at]
        for other in range(len(row)):
            row[other] += slope * above[other]
    variance = graph.noise[variable]
    for at in range(graph.size[variable]):
        variance += graph.slopes[variable, at] * row[graph.parents[variable, at]]
    for earlier in range(place):
        done = np.uint64(loadings.order[earlier])
        dense[done, variable] = dense[variable, done] = row[done]
    for other in range(len(row)):
        row[other] = 0
    dense[variable, variable] = loadings.variance[variable] = variance


@inner_kernel
def _load_variable(graph: Graph, loadings: Loadings, variable: int, used: int) -> int:
    """Append one variable's loadings after the first ``used`` entries, and return the new total."""
    ancestor, weight, spread = loadings.ancestor, loadings.weight, loadings.spread
    end = np.uint64(used)
    for at in range(graph.size[variable]):
        parent, slope = graph.parents[variable, at], graph.slopes[variable, at]
        for entry in range(np.uint64(loadings.start[parent]), np.uint64(loadings.stop[parent])):
            source = ancestor[entry]
            ancestor[end] = source
            end += np.uint64(not loadings.listed[source])
            loadings.listed[source] = True
            spread[source] += slope * weight[entry]
    variance = graph.noise[variable]
    for entry in range(np.uint64(used), end):
        weight[entry] = spread[ancestor[entry]]
        spread[ancestor[entry]], loadings.listed[ancestor[entry]] = 0, False
        variance += weight[entry] ** 2
    ancestor[end], weight[end] = variable, math.sqrt(graph.noise[variable])
    loadings.start[variable], loadings.stop[variable] = used, np.int64(end) + 1
    loadings.variance[variable] = variance
    return loadings.stop[variable]


@inner_kernel
def spread_out(loadings: Loadings, variable: int) -> None:
    """Lay out one variable for :func:`covariance_with`."""
    for entry in range(np.uint64(loadings.start[variable]), np.uint64(loadings.stop[variable])):
        loadings.spread[loadings.ancestor[entry]] = loadings.weight[entry]


@inner_kernel
def clear_spread(loadings: Loadings, variable: int) -> None:
    """Undo :func:`spread_out`."""
    for entry in range(np.uint64(loadings.start[variable]), np.uint64(loadings.stop[variable])):
        loadings.spread[loadings.ancestor[entry]] = 0


@inner_kernel
def covariance_with(loadings: Loadings, other: int) -> float:
    """The covariance of the spread-out variable with another: their loadings' inner product."""
    total = 0.0
    for entry in range(np.uint64(loadings.start[other]), np.uint64(loadings.stop[other])):
        total += loadings.spread[loadings.ancestor[entry]] * loadings.weight[entry]
    return total


@inner_kernel
def covariance_block(
    loadings: Loadings, members: np.ndarray, count: int, block: np.ndarray
) -> None:
    """The lower triangle of the members' covariance."""
    for row in range(count):
        block[row, row] = loadings.variance[members[row]]
        if len(loadings.dense):
            for column in range(row):
                block[row, column] = loadings.dense[members[row], members[column]]
        elif row:
            spread_out(loadings, members[row])
            for column in range(row):
                block[row, column] = covariance_with(loadings, members[column])
            clear_spread(loadings, members[row])


@inner_kernel
def column_priors(
    graph: Graph, loadings: Loadings, eta: float, block: np.ndarray, terms: np.ndarray
) -> float:
    """Write each column's share of the log prior into ``terms``, and return their sum.

    The share is det(Sigma_II)^1/2 (1 + q)^-(k/2 + eta) for k parents, where 1 + q = Sigma_jj / d.
    Times d^-k/2 / V, which concerns that column alone, it is the prior of ``column_prior`` as a
    density of the slopes. It ties a column to its ancestors, and is what the cheap moves leave out.
    The loadings are brought up to date first.
    """
    if not trace_loadings(graph, loadings):
        return np.nan
    total = 0.0
    for child in range(len(terms)):
        count, terms[child] = graph.size[child], 0.0
        if count:
            covariance_block(loadings, graph.parents[child], count, block)
            eliminate(block, count)
            log_det = log_determinant(block, count)
            log1p_q = math.log(loadings.variance[child] / graph.noise[child])
            terms[child] = log_unnormalised_prior(log_det, log1p_q, count, eta)
            total += terms[child]
    return total

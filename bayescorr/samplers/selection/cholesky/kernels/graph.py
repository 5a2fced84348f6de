"""The pattern of L as a directed graph: column j is a regression of variable j on its parents."""

from typing import NamedTuple, Self

import numpy as np

from bayescorr.numerics.compiled import inner_kernel, kernel


class Graph(NamedTuple):
    """``x[j] = slopes[j] @ x[parents[j]] + Normal(0, noise[j])``; parents have larger keys.

    Each row has room for every variable, but only its first entries are ever touched.
    """

    size: np.ndarray  # the number of parents
    parents: np.ndarray
    slopes: np.ndarray
    noise: np.ndarray  # the residual variances
    keys: np.ndarray
    child_count: np.ndarray
    children: np.ndarray

    @classmethod
    def empty(cls, p: int) -> Self:
        """A graph without links."""
        counts, lists = np.zeros((2, p), np.int32), np.zeros((2, p, p), np.int32)
        return cls(
            counts[0], lists[0], np.zeros((p, p)), np.ones(p), np.zeros(p), counts[1], lists[1]
        )


@inner_kernel
def has_parent(graph: Graph, child: int, parent: int) -> bool:
    """Whether the link from ``parent`` to ``child`` is there."""
    found = False
    for at in range(graph.size[child]):
        found |= graph.parents[child, at] == parent
    return found


@inner_kernel
def set_parents(graph: Graph, child: int, members: np.ndarray, count: int) -> None:
    """Make the first ``count`` members a variable's parents, leaving its slopes as they are."""
    for at in range(graph.size[child]):
        parent = graph.parents[child, at]
        place = 0
        while graph.children[parent, place] != child:
            place += 1
        graph.child_count[parent] -= 1
        graph.children[parent, place] = graph.children[parent, graph.child_count[parent]]
    graph.size[child] = count
    for at in range(count):
        parent = members[at]
        graph.parents[child, at] = parent
        graph.children[parent, graph.child_count[parent]] = child
        graph.child_count[parent] += 1


@inner_kernel
def edited_parents(graph: Graph, child: int, drop: int, add: int, members: np.ndarray) -> int:
    """Write the parents with one dropped and one added (-1: none), and return their number."""
    count = 0
    for at in range(graph.size[child]):
        if graph.parents[child, at] != drop:
            members[count] = graph.parents[child, at]
            count += 1
    if add >= 0:
        members[count] = add
        count += 1
    return count


@inner_kernel
def key_floor(graph: Graph, variable: int, ignored: int) -> float:
    """The largest key among a variable's children other than ``ignored``, or 0 if there is none."""
    floor = 0.0
    for at in range(graph.child_count[variable]):
        if graph.children[variable, at] != ignored:
            floor = max(floor, graph.keys[graph.children[variable, at]])
    return floor


@inner_kernel
def key_ceiling(graph: Graph, members: np.ndarray, count: int, ignored: int) -> float:
    """The smallest key among some parents other than ``ignored``, or 1 if there is none."""
    ceiling = 1.0
    for at in range(count):
        if members[at] != ignored:
            ceiling = min(ceiling, graph.keys[members[at]])
    return ceiling


@kernel
def load(graph: Graph, factor: np.ndarray, keys: np.ndarray, sd: np.ndarray) -> None:
    """Set the graph to the covariance with inverse correlation ``factor @ factor.T``.

    Column j has the slopes b_i = -(L_ij / L_jj) sd_j / sd_i and the noise d = (sd_j / L_jj)^2.
    """
    graph.size[:] = 0
    graph.child_count[:] = 0
    for parent in range(len(keys)):
        graph.keys[parent] = keys[parent]
        graph.noise[parent] = (sd[parent] / factor[parent, parent]) ** 2
        for child in range(len(keys)):
            if factor[parent, child] != 0 and child != parent:
                at = graph.size[child]
                slope = -factor[parent, child] / factor[child, child]
                graph.parents[child, at] = parent
                graph.slopes[child, at] = slope * sd[child] / sd[parent]
                graph.children[parent, graph.child_count[parent]] = child
                graph.size[child] += 1
                graph.child_count[parent] += 1


@kernel
def factor_entries(graph: Graph, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and values of the non-zero entries of L.

    This undoes :func:`load`: L_jj = sd_j / d^1/2, and L_ij = -b_i sd_i / d^1/2.
    """
    count = len(sd) + graph.size.sum()
    rows, columns, values = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count)
    for child in range(len(sd)):
        root = np.sqrt(graph.noise[child])
        for at in range(graph.size[child] + 1):
            count -= 1
            own = at == graph.size[child]
            rows[count], columns[count] = child if own else graph.parents[child, at], child
            values[count] = (1.0 if own else -graph.slopes[child, at]) * sd[rows[count]] / root
    return rows, columns, values


@kernel
def draw_rows(rng: np.random.Generator, graph: Graph, order: np.ndarray, count: int) -> np.ndarray:
    """Rows from the graph's normal distribution; ``order`` has parents before children."""
    rows = np.empty((count, len(order)))
    for row in rows:
        for child in order:
            row[child] = np.sqrt(graph.noise[child]) * rng.standard_normal()
            for at in range(graph.size[child]):
                row[child] += graph.slopes[child, at] * row[graph.parents[child, at]]
    return rows

"""Where the nodes of a network go."""

from collections.abc import Hashable, Mapping

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, spatial
from scipy.sparse import csgraph

from bayescorr.data.labels import as_labels
from bayescorr.messages import listing

# Stress majorization holds the distances of all pairs of a component's nodes.
MAX_STRESS_NODES = 3000
PIVOTS = 50
MOST_ROUNDS, FEWEST_ROUNDS, STRESS_WORK = 300, 15, 5e7
# An edge is as long as the inverse root of its strength, which counts as at least this.
LEAST_STRENGTH = 0.05

type Positions = pd.DataFrame | Mapping[Hashable, ArrayLike]


def packed_layout(edges: pd.DataFrame, strength: ArrayLike, nodes: pd.Index) -> pd.DataFrame:
    """Lay out each component alone, with an area that follows its size, and pack them in rows."""
    ends = nodes.get_indexer(edges["source"]), nodes.get_indexer(edges["target"])
    lengths = np.maximum(np.abs(strength), LEAST_STRENGTH) ** -0.5
    graph = sparse.csr_array((lengths, ends), (len(nodes),) * 2)
    labels = csgraph.connected_components(graph, directed=False)[1]
    components = sorted(pd.Series(labels).groupby(labels).indices.values(), key=len, reverse=True)
    drawings = [_drawing(graph[members][:, members]) for members in components]
    boxes = [drawing.max(axis=0) + 1.2 for drawing in drawings]
    width = max([1.25 * np.sqrt(sum(box.prod() for box in boxes)), *(box[0] for box in boxes[:1])])
    places, x, y, tallest = np.empty((len(nodes), 2)), 0.0, 0.0, 0.0
    for members, drawing, box in zip(components, drawings, boxes, strict=True):
        if x + box[0] > width:
            x, y, tallest = 0.0, y - tallest, 0.0
        places[members] = drawing * [1, -1] + [x, y]
        x, tallest = x + box[0], max(tallest, box[1])
    return pd.DataFrame(places, nodes.rename("variable"), ["x", "y"])


def given_layout(pos: Positions, needed: pd.Index) -> pd.DataFrame:
    """A user's positions as a table, from such a table, from a table of edges or from a dict."""
    if not isinstance(pos, pd.DataFrame):
        pos = pd.DataFrame.from_dict(dict(pos), orient="index", columns=["x", "y"])
    elif "source_x" in pos:
        ends = (pos.set_index(end)[[f"{end}_x", f"{end}_y"]] for end in ("source", "target"))
        pos = pd.concat(x.set_axis(["x", "y"], axis=1) for x in ends).groupby(level=0).first()
    places = pos.reindex(columns=["x", "y"]).set_axis(as_labels(pos.index)).astype(float).dropna()
    absent = needed.difference(places.index)
    if len(absent):
        raise ValueError(
            f"pos has no x and y for {listing(absent)}. plots.layout(fit_a, fit_b) places the "
            "variables of several fits."
        )
    return places


def _drawing(graph: sparse.csr_array) -> np.ndarray:
    """Points with their long axis level, from the origin, about one unit apart."""
    size = graph.shape[0]
    if size <= 2:
        return np.array([[0.0, 0], [1.2, 0]])[:size]
    if size <= MAX_STRESS_NODES:
        points = _least_stress(csgraph.dijkstra(graph, directed=False).astype(np.float32))
    else:
        found = nx.spring_layout(nx.Graph(graph), weight=None, seed=0, method="force")
        points = np.array([found[node] for node in range(size)])
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    points = _spread(points * 0.5 * np.sqrt(size) / np.sqrt((points**2).sum(axis=1).mean()))
    return points - points.min(axis=0)


def _least_stress(distances: np.ndarray) -> np.ndarray:
    """Kamada and Kawai's stress, lowered by majorization from a classical scaling on pivots."""
    size, rng = len(distances), np.random.default_rng(0)
    squares = distances[:, rng.permutation(size)[:PIVOTS]] ** 2
    squares -= squares.mean(axis=0)
    axes = np.linalg.svd(squares - squares.mean(axis=1, keepdims=True), full_matrices=False)[0]
    points = axes[:, :2] * np.sqrt(size) + rng.normal(0, 0.05, (size, 2))
    points = (points * distances.mean() / 2).astype(np.float32)
    inverse = np.divide(1, distances, out=np.zeros_like(distances), where=distances > 0)
    weights = inverse**2
    totals = weights.sum(axis=1, keepdims=True)
    for _ in range(int(np.clip(STRESS_WORK / size**2, FEWEST_ROUNDS, MOST_ROUNDS))):
        norms = (points**2).sum(axis=1)
        push = inverse / np.sqrt(np.maximum(norms[:, None] + norms - 2 * points @ points.T, 1e-4))
        points = ((weights - push) @ points + push.sum(axis=1, keepdims=True) * points) / totals
    return points.astype(float)


def _spread(points: np.ndarray, least: float = 0.7, rounds: int = 20) -> np.ndarray:
    """Push apart the points that are so near that their marks would overlap."""
    for _ in range(rounds):
        first, second = spatial.KDTree(points).query_pairs(least, output_type="ndarray").T
        gaps = points[first] - points[second]
        steps = 0.3 * gaps * (least / np.linalg.norm(gaps, axis=1, keepdims=True).clip(1e-9) - 1)
        np.add.at(points, first, steps)
        np.add.at(points, second, -steps)
    return points

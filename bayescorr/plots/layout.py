"""Where the nodes of a network go."""

import networkx as nx
import numpy as np

MAX_STRESS_NODES = 300


def packed_layout(graph: nx.Graph) -> dict[str, np.ndarray]:
    """Lay out each component alone, with an area that follows its size, and pack them in rows."""
    components = sorted(map(sorted, nx.connected_components(graph)), key=lambda c: (-len(c), c))
    drawings = [_drawing(graph, members) for members in components]
    boxes = [drawing.max(axis=0) + 1.2 for drawing in drawings]
    width = max(boxes[0][0], 1.25 * np.sqrt(sum(box.prod() for box in boxes)))
    places: dict[str, np.ndarray] = {}
    x = y = tallest = 0.0
    for members, drawing, box in zip(components, drawings, boxes, strict=True):
        if x + box[0] > width:
            x, y, tallest = 0.0, y - tallest, 0.0
        places |= dict(zip(members, drawing * [1, -1] + [x, y], strict=True))
        x, tallest = x + box[0], max(tallest, box[1])
    return places


def _drawing(graph: nx.Graph, members: list[str]) -> np.ndarray:
    """Points with their long axis level, from the origin, about one unit apart."""
    part = nx.Graph()
    part.add_nodes_from(members)
    part.add_edges_from(graph.edges(members, data=True))
    if len(members) <= MAX_STRESS_NODES:
        found = nx.kamada_kawai_layout(part, weight="length")
    else:
        found = nx.spring_layout(
            part, k=2 / np.sqrt(len(members)), seed=0, method="force", iterations=80
        )
    points = np.array([found[name] for name in members])
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    points *= 0.5 * np.sqrt(len(members)) / np.sqrt((points**2).sum(axis=1).mean())
    return points - points.min(axis=0)

"""Graphs derived from the training rows. Memory grows with the nodes, not with their pairs."""

from collections.abc import Sequence

import numpy as np

from gnl_data.graph import Graph
from gnl_data.task.subsample import spread_evenly

_BLOCK = 512


def lead_graph(
    nodes: Sequence[str], signals: Sequence[np.ndarray], surprise: np.ndarray, neighbours: int
) -> Graph:
    """For each node, the others whose signals correlate best with what it does next.

    Each signal is `[origin, node]`. `surprise` is, for the same origins, the part of the coming
    change that the node's own past does not explain, with NaN where unknown. The weight is the
    squared correlation.
    """
    count = len(nodes)
    keep = min(neighbours, count - 1)
    if keep < 1:
        return Graph(tuple(nodes), *np.zeros((3, 0)))
    leading, following = [_unit_columns(s) for s in signals], _unit_columns(surprise)
    sources, weights = [], []
    for start in range(0, count, _BLOCK):
        block = following[:, start : start + _BLOCK].T
        strength = np.max([np.square(block @ signal) for signal in leading], axis=0)
        strength[np.arange(len(block)), start + np.arange(len(block))] = -1
        best = np.argpartition(-strength, keep - 1, axis=1)[:, :keep]
        sources.append(best)
        weights.append(np.take_along_axis(strength, best, axis=1))
    target = np.repeat(np.arange(count), keep)
    return Graph(
        tuple(nodes), np.concatenate(sources).ravel(), target, np.concatenate(weights).ravel()
    )


def own_surprise(own: np.ndarray, target: np.ndarray) -> np.ndarray:
    """What is left of `target [origin, node]` after each node's regression on its own features.

    `own` is `[feature, origin, node]`. Missing targets stay NaN.
    """
    seen = ~np.isnan(target)
    design = np.concatenate([own, np.ones_like(own[:1])]) * seen
    design = np.ascontiguousarray(design.transpose(2, 0, 1), np.float64)
    response = np.where(seen, target, 0).T[:, :, None]
    gram = design @ design.transpose(0, 2, 1) + 1e-3 * np.eye(design.shape[1])
    fitted = np.linalg.solve(gram, design @ response).transpose(0, 2, 1) @ design
    return target - fitted[:, 0].T


def _unit_columns(values: np.ndarray) -> np.ndarray:
    seen = ~np.isnan(values)
    mean = np.nansum(values, axis=0) / np.maximum(seen.sum(axis=0), 1)
    centred = np.where(seen, values - mean, 0).astype(np.float32)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-6)


def is_directed(graph: Graph) -> bool:
    """Whether any edge weighs differently from its reverse."""
    return bool((graph.matrix() != graph.reversed().matrix()).nnz)


def two_hops(graph: Graph, neighbours: int) -> Graph:
    """Each node's strongest sources at two steps, without itself and its direct ones.

    Paths run over each node's strongest edges only, or one hub would link every pair.
    """
    near = _strongest(graph, neighbours).matrix()
    paths = near @ near
    paths = paths - paths.multiply(graph.matrix() > 0)
    return _strongest(Graph.from_matrix(graph.nodes, paths), neighbours)


def far_ring(graph: Graph, neighbours: int) -> Graph:
    """The best-connected nodes three or four steps away, either way along the edges, all alike."""
    both = graph.undirected()
    near = _strongest(both, neighbours // 4).matrix() > 0
    within_two = (near + two_hops(both, neighbours // 2).matrix() > 0).astype(np.float64)
    paths = within_two @ within_two
    paths = paths - paths.multiply(within_two + both.matrix() > 0)
    ring = _strongest(Graph.from_matrix(graph.nodes, paths), neighbours)
    return Graph(graph.nodes, ring.source, ring.target, np.ones(len(ring.source)))


def all_hops(graph: Graph, neighbours: int) -> Graph:
    """All nodes that any path leads to, or where they are too many an even sample of them."""
    from scipy.sparse.csgraph import connected_components  # Slow to import.

    _, part = connected_components(graph.matrix(), directed=False)
    parts = np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part))[:-1])
    pairs = [np.meshgrid(spread_evenly(members, neighbours), members) for members in parts]
    source, target = (np.concatenate([pair[end].ravel() for pair in pairs]) for end in (0, 1))
    return Graph(graph.nodes, source, target, np.ones(len(source)))


def _strongest(graph: Graph, count: int) -> Graph:
    order = np.lexsort((-graph.weight, graph.target))
    target = graph.target[order]
    kept = order[np.arange(len(order)) - np.searchsorted(target, target) < count]
    return Graph(graph.nodes, graph.source[kept], graph.target[kept], graph.weight[kept])

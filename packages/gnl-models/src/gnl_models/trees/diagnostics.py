"""What the graph looks like, and how much of it the trees' features hold."""

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components

from gnl_data.graph import Graph


def graph_facts(graph: Graph) -> pl.DataFrame:
    """One row on the size, density and concentration of a graph with at least one edge."""
    nodes, edges = len(graph.nodes), len(graph.weight)
    linked = len(np.union1d(graph.source, graph.target))
    heaviest = np.sort(graph.weight)[-max(edges // 10, 1) :]
    facts = {
        "nodes": nodes,
        "edges": edges,
        "density": edges / (nodes * (nodes - 1)),
        "reciprocity": graph.reciprocity(),
        "isolated": nodes - linked,
        "components": connected_components(graph.matrix(), directed=False)[0] - (nodes - linked),
        "median_degree": float(np.median(np.bincount(graph.target, minlength=nodes))),
        "weight": float(graph.weight.sum()),
        "heaviest_share": float(heaviest.sum() / graph.weight.sum()),
    }
    return pl.DataFrame([facts])


def reconstruction(graph: Graph, embedding: np.ndarray) -> float | None:
    """The correlation of the decoded score with the weight, over edges and as many random pairs."""
    linked = np.union1d(graph.source, graph.target)
    drawn = np.random.default_rng(0).choice(linked, (2, len(graph.weight)))
    source, target = np.hstack([[graph.source, graph.target], drawn[:, drawn[0] != drawn[1]]])
    scores = (embedding[source] * embedding[target]).sum(axis=1)
    weights = np.asarray(graph.matrix()[target, source]).ravel()
    if min(np.ptp(scores), np.ptp(weights)) == 0:
        return None
    return float(np.corrcoef(scores, weights)[0, 1])

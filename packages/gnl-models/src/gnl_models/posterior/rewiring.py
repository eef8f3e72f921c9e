"""A fitted model on another graph, without training it again."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from gnl_data.graph import Graph
from gnl_data.panel import Panel
from gnl_data.task.builders import two_hops
from gnl_data.task.summaries import Neighbours
from gnl_models.base import prefixed
from gnl_models.neural.model import NeuralModel
from gnl_models.streams.neighbourhoods import (
    FAR_RING,
    INCOMING,
    LONG_RANGE,
    OUTGOING,
    SECOND_NEIGHBOURS,
    TWO_HOPS,
    Neighbourhoods,
    wide_rings,
)

Fitted = TypeVar("Fitted", bound=NeuralModel)

# What a stream learns for each link, by the array's last name, and what a new link starts with.
_BY_LINK = {"logits": 0.0, "kept": 1.0}


def graph_of(model: NeuralModel, nodes: tuple[str, ...]) -> Graph | None:
    """The graph that a model reads, be it given or derived; None if it reads none."""
    edges, shape = getattr(model, "edges", None), getattr(model, "shape", None)
    if edges and (shape is None or (shape.is_active and shape.sees_neighbours)):
        return _relation(edges, edges.relations.index(INCOMING), nodes)
    neighbours = model.design.preparation.neighbours
    return replace(neighbours.graph, nodes=nodes) if neighbours else None


def rewired(model: Fitted, graph: Graph, like: Panel) -> Fitted:
    """The same weights, with every neighbourhood that came from the graph built from this one.

    Learned long-range neighbours stay, and so does what was learned for an edge that remains.
    """
    meta, arrays = model.state()
    if model.design.preparation.neighbours:
        arrays |= prefixed("design", Neighbours(graph).state())
    if old := getattr(model, "edges", None):
        new = _rebuilt(old, graph)
        arrays |= prefixed("edges", new.state()[1])
        # Links are sorted by neighbourhood and then source, and so by these keys.
        before, after = (edges.bag * len(graph.nodes) + edges.source for edges in (old, new))
        _, old_rows, new_rows = np.intersect1d(before, after, True, return_indices=True)
        for name, learned in arrays.items():
            if (start := _BY_LINK.get(name.rpartition(".")[2])) is not None:
                arrays[name] = np.full(len(after), start, learned.dtype)
                arrays[name][new_rows] = learned[old_rows]
    return type(model).from_state(meta, arrays, like, str(model.encoder.device))


def _rebuilt(edges: Neighbourhoods, graph: Graph) -> Neighbourhoods:
    built = {INCOMING: graph, OUTGOING: graph.reversed()}
    hops = (two_hops(built[name], SECOND_NEIGHBOURS) for name in (INCOMING, OUTGOING))
    if FAR_RING in edges.relations:
        built |= wide_rings(graph)

    def anew(relation: int, name: str) -> Graph:
        if name == LONG_RANGE:
            return _relation(edges, relation, graph.nodes)
        return next(hops) if name == TWO_HOPS else built[name]

    graphs = [(name, anew(relation, name)) for relation, name in enumerate(edges.relations)]
    return Neighbourhoods.of(graphs, edges.derived)


def _relation(edges: Neighbourhoods, relation: int, nodes: tuple[str, ...]) -> Graph:
    own = edges.relation == relation
    return Graph(nodes, edges.source[own], edges.target[own], edges.weight[own])

"""Who each node listens to. No neighbourhood holds the node itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gnl_data.graph import Graph
from gnl_data.task.builders import (
    all_hops,
    far_ring,
    is_directed,
    lead_graph,
    own_surprise,
    two_hops,
)
from gnl_data.task.task import Task
from gnl_models.base import Arrays
from gnl_models.batching import sample_origins
from gnl_models.neural.design import Course, Design

INCOMING, OUTGOING, TWO_HOPS, LONG_RANGE = "incoming", "outgoing", "two hops", "long-range"
FAR_RING, ALL_HOPS = "three or four hops", "all hops"
_DERIVED_NEIGHBOURS, SECOND_NEIGHBOURS, _FAR_NEIGHBOURS = 8, 16, 64
# All hops hold every connected node while that takes no more edges than this; then a sample.
_ALL_HOPS_EDGES, _ALL_HOPS_LEAST = 40_000, 32
_SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Edges `source -> target` under numbered relations, sorted by target and then relation.

    `derived` says that the incoming edges come from the training rows, for want of a graph.
    """

    relations: tuple[str, ...]
    derived: bool
    source: np.ndarray
    target: np.ndarray
    relation: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, graphs: Sequence[tuple[str, Graph]], derived: bool) -> "Neighbourhoods":
        """Join a graph for each relation."""
        source, target, weight = (
            np.concatenate([getattr(graph, field) for _, graph in graphs])
            for field in ("source", "target", "weight")
        )
        relation = np.repeat(np.arange(len(graphs)), [len(graph.source) for _, graph in graphs])
        order = np.lexsort((source, relation, target))
        edges = (column[order] for column in (source, target, relation, weight))
        return cls(tuple(name for name, _ in graphs), derived, *edges)

    @property
    def bag(self) -> np.ndarray:
        """For each edge, the number of the neighbourhood that it belongs to."""
        return self.target * len(self.relations) + self.relation

    @property
    def shares(self) -> np.ndarray:
        """The weights, scaled to sum to one in each neighbourhood."""
        totals = np.bincount(self.bag, self.weight)[self.bag]
        return np.maximum(self.weight / totals, 1e-20).astype(np.float32)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain JSON values and named arrays."""
        arrays = {name: getattr(self, name) for name in ("source", "target", "relation", "weight")}
        return {"relations": self.relations, "derived": self.derived}, arrays

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays) -> "Neighbourhoods":
        """Undo `state`."""
        return cls(tuple(meta["relations"]), meta["derived"], **arrays)


def find_neighbourhoods(
    task: Task, design: Design, course: Course, long_range: int, heads: int, second: bool
) -> Neighbourhoods:
    """The given edges both ways, perhaps their second hop, and `heads` long-range relations.

    For counts, wider rings follow the second hop: a few neighbours' cases say little of a wave.
    """
    if task.is_regression and task.graph is None:
        return Neighbourhoods.of([(INCOMING, Graph(task.panel.nodes, *np.zeros((3, 0))))], False)
    graph = task.graph or _leaders(task, design, course, _DERIVED_NEIGHBOURS)
    graphs = [(INCOMING, graph)]
    if task.graph is not None and is_directed(graph):
        graphs.append((OUTGOING, graph.reversed()))
    if second:
        graphs += [(TWO_HOPS, two_hops(g, SECOND_NEIGHBOURS)) for _, g in list(graphs)]
        if design.preparation.scaler.transform == "log_rate":
            graphs += wide_rings(graph).items()
    if long_range:
        graphs += [(LONG_RANGE, _leaders(task, design, course, long_range))] * heads
    return Neighbourhoods.of(graphs, derived=task.graph is None)


def wide_rings(graph: Graph) -> dict[str, Graph]:
    """The neighbourhoods beyond the second hop, by relation."""
    sampled = max(_ALL_HOPS_EDGES // len(graph.nodes), _ALL_HOPS_LEAST)
    return {FAR_RING: far_ring(graph, _FAR_NEIGHBOURS), ALL_HOPS: all_hops(graph, sampled)}


def _leaders(task: Task, design: Design, course: Course, count: int) -> Graph:
    """The nodes whose recent change, or distance from their usual level, foretells a node's own."""
    horizon = task.horizons[len(task.horizons) // 2]
    inputs = course.practice
    origins = sample_origins(course.origins[horizon], design.nodes, _SAMPLE_CELLS)
    level = inputs.level[origins]
    change = level - np.mean([inputs.level[np.maximum(origins - k, 0)] for k in (1, 2, 3)], axis=0)
    slow = level - inputs.level[np.maximum(origins - 12, 0)]
    own, signals = [level, change, slow], [change, level]
    if design.preparation.profiles is not None:
        signals[1] = level - inputs.usual(origins)
        own += [signals[1], inputs.usual(origins + horizon)]
    seen = ~np.isnan(task.targets[origins + horizon])
    coming = np.where(seen, course.real.level[origins + horizon], np.nan)
    return lead_graph(task.panel.nodes, signals, own_surprise(np.stack(own), coming), count)

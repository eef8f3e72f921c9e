"""Edges as a file lists them, and how their values become weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.ids import positions

WHICH_KIND = (
    "Say --graph-kind weights (larger is closer), distances (larger is further) or unweighted."
)


@dataclass(frozen=True, eq=False)
class Edges:
    """Edges as listed, with self-loops. The ends are positions in `nodes`."""

    nodes: tuple[str, ...]
    source: np.ndarray
    target: np.ndarray
    value: np.ndarray
    kind: str
    note: str | None = None


def to_graph(edges: Edges, among: Sequence[str] | None, source: str) -> Graph:
    """Turn distances into weights, scaled by those `among` these nodes, or else by all."""
    weight = edges.value
    if edges.kind == "unweighted":
        weight = (weight != 0).astype(np.float64)
    if edges.kind == "distances":
        inside = positions(edges.nodes, among=edges.nodes if among is None else among) >= 0
        listed = weight[inside[edges.source] & inside[edges.target] & np.isfinite(weight)]
        spread = listed.std() if len(listed) else 0.0
        weight = np.exp(-np.square(weight / spread)) if spread else np.zeros_like(weight)
        weight[weight < 0.1] = 0
        between = edges.source != edges.target
        if between.any() and not weight[between].any():
            raise DataError(
                f"{source}: the distances are too alike for exp(-(d / s)^2), where s is their "
                "spread, to leave any edge. Give weights, or say --graph-kind unweighted."
            )
    try:
        return Graph(edges.nodes, edges.source, edges.target, weight)
    except DataError as error:
        raise DataError(f"{source}: {error}") from None

"""Plain summaries of a node's neighbours: weighted means that nothing has to learn."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gnl_data.graph import Graph

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SIDES = {"in": "incoming", "out": "outgoing"}
_FIELDS = ("source", "target", "weight")


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Means over the sources of a node's edges (`in`) or their targets (`out`), never itself.

    A node with no neighbour on a side gets 0, which in standard units is the overall mean.
    """

    graph: Graph

    @cached_property
    def _shares(self) -> "dict[str, csr_array]":
        def shares(graph: Graph) -> "csr_array":
            weight = graph.weight / np.bincount(graph.target, graph.weight)[graph.target]
            return Graph(graph.nodes, graph.source, graph.target, weight).matrix()

        return {"in": shares(self.graph), "out": shares(self.graph.reversed())}

    def mean(self, side: str, values: np.ndarray) -> np.ndarray:
        """The weighted mean of `values [origin, node]`."""
        return (self._shares[side] @ values.T).T

    def spread(self, side: str, values: np.ndarray) -> np.ndarray:
        """Their weighted standard deviation."""
        exact = values.astype(np.float64)
        variance = self.mean(side, exact**2) - self.mean(side, exact) ** 2
        return np.sqrt(np.where(variance > 1e-12, variance, 0))

    def state(self) -> dict[str, np.ndarray]:
        """Named arrays."""
        return {f"neighbours_{name}": getattr(self.graph, name) for name in _FIELDS}

    @classmethod
    def from_state(cls, arrays: Mapping[str, np.ndarray], nodes: int) -> "Neighbours | None":
        """Undo `state`, if the arrays hold one."""
        if "neighbours_source" not in arrays:
            return None
        edges = (arrays[f"neighbours_{name}"] for name in _FIELDS)
        return cls(Graph(tuple(map(str, range(nodes))), *edges))

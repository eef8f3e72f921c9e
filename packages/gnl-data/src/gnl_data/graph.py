"""A weighted, directed graph whose nodes have ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from gnl_data.errors import DataError
from gnl_data.ids import check_ids, positions

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Graph:
    """Edges `source[k] -> target[k]`, as positions in `nodes`, each carrying the source's signal.

    Self-loops and edges of weight zero are dropped, and the rest are sorted by source and target.
    """

    nodes: tuple[str, ...]
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray

    def __post_init__(self) -> None:
        nodes = check_ids(self.nodes)
        source, target = (np.asarray(ends, np.int64) for ends in (self.source, self.target))
        weight = np.asarray(self.weight, np.float64)
        if not source.shape == target.shape == weight.shape == (source.size,):
            raise DataError("A graph needs one source, one target and one weight for each edge.")
        if ((np.minimum(source, target) < 0) | (np.maximum(source, target) >= len(nodes))).any():
            raise DataError(f"An edge points outside the graph's {len(nodes)} nodes.")

        def name(edge: int) -> str:
            return f"The edge {nodes[source[edge]]!r} -> {nodes[target[edge]]!r}"

        for edge in np.flatnonzero(~(np.isfinite(weight) & (weight >= 0)))[:1]:
            raise DataError(f"{name(edge)} has weight {weight[edge]:g}. Give a number, 0 or more.")
        keys = source * len(nodes) + target
        kept = np.flatnonzero((source != target) & (weight > 0))
        kept = kept[np.argsort(keys[kept], kind="stable")]
        for edge in kept[1:][np.diff(keys[kept]) == 0][:1]:
            raise DataError(f"{name(edge)} is listed twice. Keep one.")
        object.__setattr__(self, "nodes", nodes)
        for field, values in (("source", source), ("target", target), ("weight", weight)):
            object.__setattr__(self, field, values[kept])

    @classmethod
    def from_matrix(cls, nodes: Sequence[str], matrix: Any) -> "Graph":
        """Undo `matrix`: read a dense or sparse array indexed `[target, source]`."""
        if np.shape(matrix) != (len(nodes), len(nodes)):
            raise DataError(
                f"A matrix of shape {np.shape(matrix)} does not fit {len(nodes)} nodes."
            )
        if hasattr(matrix, "tocoo"):
            entries = matrix.tocsr().tocoo()
            return cls(tuple(nodes), entries.col, entries.row, entries.data)
        target, source = np.nonzero(matrix)
        return cls(tuple(nodes), source, target, np.asarray(matrix)[target, source])

    def matrix(self) -> "csr_array":
        """Weights indexed `[target, source]`, so `matrix @ x` is what each node receives."""
        from scipy.sparse import csr_array  # Slow to import, and reading never needs it.

        return csr_array((self.weight, (self.target, self.source)), shape=(len(self.nodes),) * 2)

    def select(self, nodes: Sequence[str]) -> "Graph":
        """The graph on these ids, in this order. An id that it lacks has no edges."""
        moved = positions(self.nodes, among=nodes)
        source, target = moved[self.source], moved[self.target]
        kept = (source >= 0) & (target >= 0)
        return Graph(tuple(nodes), source[kept], target[kept], self.weight[kept])

    def reversed(self) -> "Graph":
        """The graph with every edge turned round."""
        return Graph(self.nodes, self.target, self.source, self.weight)

    def undirected(self) -> "Graph":
        """Every edge in both directions. Where both are there already, the larger weight wins."""
        source, target = np.r_[self.source, self.target], np.r_[self.target, self.source]
        keys, edge = np.unique(source * len(self.nodes) + target, return_inverse=True)
        weight = np.zeros(len(keys))
        np.maximum.at(weight, edge, np.tile(self.weight, 2))
        return Graph(self.nodes, keys // len(self.nodes), keys % len(self.nodes), weight)

    def reciprocity(self) -> float:
        """The share of edges whose reverse is an edge too; 1 if there are none."""
        size = len(self.nodes)
        mutual = np.isin(self.source * size + self.target, self.target * size + self.source)
        return float(mutual.mean()) if len(mutual) else 1.0

    def to_frame(self) -> pl.DataFrame:
        """The edge list: `source`, `target` (as ids) and `weight`."""
        ids = pl.Series(self.nodes, dtype=pl.String)
        ends = {"source": ids.gather(self.source), "target": ids.gather(self.target)}
        return pl.DataFrame({**ends, "weight": self.weight})

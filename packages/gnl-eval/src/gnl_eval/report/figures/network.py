"""Where each node is drawn: at its coordinates, or else near its neighbours in the graph."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

_PIVOTS = 50


@dataclass(frozen=True)
class Network:
    """Nodes placed on a plane.

    Attributes:
        nodes: The ids.
        xy: [N, 2]; NaN for a node that lacks the coordinates that most have.
        fixed: [E, 2] positions of the source and target of the given or derived edges.
        placement: A sentence on what the positions mean.
    """

    nodes: list[str]
    xy: np.ndarray
    fixed: np.ndarray
    placement: str

    @classmethod
    def place(cls, nodes: pl.DataFrame, edges: pl.DataFrame | None) -> "Network":
        """From a run's node table and edges."""
        ids = nodes["node"].to_list()
        fixed = np.empty((0, 2), int)
        if edges is not None:
            fixed = positions(ids, edges.filter(pl.col("kind") != "learned"))
        xy = nodes.select(pl.col("x", "y").cast(pl.Float64)).to_numpy()
        unplaced = int(np.isnan(xy).any(axis=1).sum())
        if unplaced > len(ids) / 2:
            placement = "Nodes have no coordinates, so they are laid out near their neighbours."
            return cls(ids, graph_layout(len(ids), fixed), fixed, placement)
        left_out = f", leaving out {unplaced:,} with none" if unplaced else ""
        return cls(ids, xy, fixed, f"Nodes are at their coordinates{left_out}.")

    def arrange(self, nodes: list[str], values: list[float]) -> np.ndarray:
        """Values given by id, in this network's order."""
        known = dict(zip(nodes, values, strict=True))
        return np.array([known.get(node, np.nan) for node in self.nodes], dtype=float)


def positions(nodes: list[str], edges: pl.DataFrame) -> np.ndarray:
    """[E, 2]: where each edge's source and target stand among `nodes`."""
    ends = pl.col("source", "target").cast(pl.Enum(nodes)).to_physical().cast(pl.Int64)
    return edges.select(ends).to_numpy()


def graph_layout(count: int, edges: np.ndarray) -> np.ndarray:
    """Pivot MDS (Brandes and Pich, 2007) on hop counts, spread so that no two nodes coincide."""
    pivots = np.random.default_rng(0).permutation(count)[:_PIVOTS]
    links = coo_array((np.ones(len(edges)), edges.T.astype(np.int32)), shape=(count, count))
    hops = shortest_path(links.tocsr(), directed=False, unweighted=True, indices=pivots).T
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    squares = hops**2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    vectors = np.linalg.svd(squares, full_matrices=False)[0][:, :2]
    xy = np.pad(vectors, ((0, 0), (0, 2 - vectors.shape[1])))
    xy = (xy - xy.min(axis=0)) / np.maximum(np.ptp(xy, axis=0), 1e-12)
    # Each node also gets a tile of its own, in the same left-right and up-down order. Mixing the
    # two positions keeps the graph's outline, and a gap of a part of a tile between any two.
    side = math.ceil(math.sqrt(count))
    tiles = np.empty((count, 2))
    for column, members in enumerate(np.array_split(np.argsort(xy[:, 0], kind="stable"), side)):
        upwards = members[np.argsort(xy[members, 1], kind="stable")]
        tiles[upwards, 0] = (column + 0.5) / side
        tiles[upwards, 1] = (np.arange(len(members)) + 0.5) / max(len(members), 1)
    return 0.4 * xy + 0.6 * tiles

"""The table that the trees learn from: a row for each origin and node."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gnl_data.graph import Graph
from gnl_data.panel import Panel
from gnl_data.task.inputs import Inputs
from gnl_data.task.preparation import Preparation
from gnl_data.task.summaries import Neighbours
from gnl_data.task.task import Task
from gnl_models.base import Arrays, prefixed, under

# What stands in for a cycle in a series that shows none.
_PLAIN_WINDOW = 12
_SHORT_WINDOW = 3
_CYCLES = {"day": ("time_of_day",), "week": ("day_of_week", "weekend"), "season": ("season",)}


def lag_lengths(task: Task) -> tuple[int, ...]:
    """The cycles, in steps, that leave at least half of the training rows as targets."""
    cycles, longest = task.cycles, (len(task.split.train) - max(task.horizons)) / 2
    lengths = sorted({round(c) for c in (cycles.day, cycles.week, cycles.season) if c})
    fitting = tuple(length for length in lengths if _SHORT_WINDOW < length <= longest)
    return fitting or ((_PLAIN_WINDOW,) if longest >= _PLAIN_WINDOW else ())


def calendar_names(task: Task) -> tuple[str, ...]:
    """The places in those cycles that training has seen whole."""
    rows = len(task.split.train)
    seen = (cycle for cycle in _CYCLES if 0 < (getattr(task.cycles, cycle) or 0) <= rows)
    return tuple(name for cycle in seen for name in _CYCLES[cycle])


def damped(graph: Graph) -> Graph:
    """Weights as `log1p`, so that one heavy flow does not drown the others."""
    return replace(graph, weight=np.log1p(graph.weight))


def closest(nearby: Graph, count: int) -> Graph:
    """Each node's `count` closest, unweighted. Ties all stay, so borders give every neighbour."""
    order = np.lexsort((-nearby.weight, nearby.target))
    source, target, weight = nearby.source[order], nearby.target[order], nearby.weight[order]
    first, stop = (np.searchsorted(target, target, side) for side in ("left", "right"))
    kept = weight >= weight[np.minimum(first + count, stop) - 1]
    return Graph(nearby.nodes, source[kept], target[kept], np.ones(kept.sum()))


@dataclass(frozen=True, eq=False)
class Features:
    """What was fixed at the fit. `embedding` is `[node, dimension]`."""

    preparation: Preparation
    lengths: tuple[int, ...]
    calendar: tuple[str, ...]
    links: Neighbours | None
    nearest: Neighbours | None
    embedding: np.ndarray | None

    @property
    def depth(self) -> int:
        """The rows, up to the origin, that the features read."""
        return max((*self.lengths, _SHORT_WINDOW))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain JSON values and named arrays."""
        preparation, arrays = self.preparation.state()
        meta = {"preparation": preparation, "lengths": self.lengths, "calendar": self.calendar}
        arrays = prefixed("preparation", arrays)
        for name, neighbours in (("links", self.links), ("nearest", self.nearest)):
            arrays |= prefixed(name, neighbours.state() if neighbours else {})
        return meta, arrays | ({} if self.embedding is None else {"embedding": self.embedding})

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, nodes: int) -> "Features":
        """Undo `state`."""
        return cls(
            Preparation.from_state(meta["preparation"], under("preparation", arrays)),
            tuple(meta["lengths"]),
            tuple(meta["calendar"]),
            Neighbours.from_state(under("links", arrays), nodes),
            Neighbours.from_state(under("nearest", arrays), nodes),
            arrays.get("embedding"),
        )


class Rows:
    """Computes the features of one panel. Lags count back from the target one step ahead."""

    def __init__(self, features: Features, panel: Panel, ahead: int) -> None:
        self.features, self.panel = features, panel
        self.inputs = Inputs(features.preparation, panel, ahead)

    def columns(self, origins: np.ndarray, horizon: int) -> Iterator[tuple[str, np.ndarray]]:
        """Each feature's name, and values that broadcast to `[origin, node]`."""
        features, level, targets = self.features, self.inputs.level, origins + horizon
        yield "node", np.arange(len(self.panel.nodes))
        for name in features.calendar:
            yield name, getattr(self.inputs.calendar, name)[targets, None]
        rows = {"lag_1": origins, "lag_2": origins - 1}
        # The latest known row that lies whole cycles before the target.
        rows |= {f"lag_{k}": origins - -horizon % k for k in features.lengths}
        own = {name: level[np.maximum(each, 0)] for name, each in rows.items()}
        own |= {f"mean_{k}": self._mean(origins, k) for k in (_SHORT_WINDOW, *features.lengths)}
        yield from own.items()
        yield "input_age", self.inputs.age[origins]
        for name, covariate in self.panel.covariates.items():
            values, missing = self.inputs.covariate(
                name, targets if covariate.known_ahead else origins
            )
            yield f"covariate_{name}", values
            yield f"missing_{name}", missing
        if features.nearest:
            yield from _nearest(features.nearest, own["lag_1"])
        if features.links:
            cycle = features.lengths[:1]
            sent = ["lag_1", *(f"{kind}_{k}" for k in cycle for kind in ("lag", "mean"))]
            yield from _messages(features.links, {name: own[name] for name in sent})
        if features.embedding is not None:
            yield from ((f"embedding_{j + 1}", z) for j, z in enumerate(features.embedding.T))

    def table(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """The features as `[origin, node, feature]`."""
        columns = [values for _, values in self.columns(origins, horizon)]
        return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)

    def names(self, origin: int, horizon: int) -> list[str]:
        """The features' names, in the table's order."""
        return [name for name, _ in self.columns(np.array([origin]), horizon)]

    @cached_property
    def _totals(self) -> np.ndarray:
        level = self.inputs.level
        return np.vstack([np.zeros(level.shape[1]), np.cumsum(level, axis=0, dtype=np.float64)])

    def _mean(self, origins: np.ndarray, length: int) -> np.ndarray:
        first = np.maximum(origins + 1 - length, 0)
        return (self._totals[origins + 1] - self._totals[first]) / (origins + 1 - first)[:, None]


def _nearest(nearest: Neighbours, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    graph = nearest.graph
    order = np.argsort(graph.target, kind="stable")
    nodes, starts = np.unique(graph.target[order], return_index=True)
    highest = np.full(values.shape, np.nan)
    highest[:, nodes] = np.maximum.reduceat(values[:, graph.source[order]], starts, axis=1)
    alone = np.isnan(highest)
    yield "nearest_mean", np.where(alone, np.nan, nearest.mean("in", values))
    yield "nearest_spread", np.where(alone, np.nan, nearest.spread("in", values))
    yield "nearest_max", highest


def _messages(links: Neighbours, sent: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Row-normalised means over a node's edges and a self-loop of weight 1."""
    graph = links.graph
    for side, ends in (("in", graph.target), ("out", graph.source)):
        strength = np.bincount(ends, graph.weight, len(graph.nodes))
        for name, values in sent.items():
            yield f"{side}_{name}", (strength * links.mean(side, values) + values) / (strength + 1)

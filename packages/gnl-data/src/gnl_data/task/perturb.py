"""Damage a graph on purpose, to see how much a model owes to its edges."""

from dataclasses import dataclass, replace

import numpy as np

from gnl_data.config.perturbation import Perturbation
from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.task.builders import is_directed

# Each round offers every chosen edge one move, which fails if it would make a loop or a double.
_ROUNDS = 50


@dataclass(frozen=True)
class _Links:
    """Edges among `size` nodes, in random order. If `mutual`, each stands for both directions."""

    size: int
    mutual: bool
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray

    def keys(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        if self.mutual:
            source, target = np.minimum(source, target), np.maximum(source, target)
        return source * self.size + target

    def are_free(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Which proposed edges are no loop, are not there yet, and repeat no earlier proposal."""
        keys, first = self.keys(source, target), np.zeros(len(source), bool)
        first[np.unique(keys, return_index=True)[1]] = True
        return first & (source != target) & ~np.isin(keys, self.keys(self.source, self.target))

    def count(self, level: float) -> int:
        return round(level * len(self.source))


def perturb(graph: Graph | None, how: Perturbation, seed: int) -> Graph:
    """A damaged copy, the same for a seed. A symmetric graph stays symmetric."""
    if graph is None:
        raise DataError(f"There is no graph to damage ({how}). Give --graph.")
    random, mutual = np.random.default_rng([seed, *how.kind.encode()]), not is_directed(graph)
    # The order does not depend on the level, so a higher level hits the same edges and more.
    order = random.permutation(np.flatnonzero((graph.source < graph.target) | (not mutual)))
    edges = (column[order] for column in (graph.source, graph.target, graph.weight))
    links = _Links(len(graph.nodes), mutual, *edges)
    if mutual:
        links = _turned(links, len(order), random)
    links = _DAMAGE[how.kind](links, how.level, random)
    damaged = Graph(graph.nodes, links.source, links.target, links.weight)
    return damaged.undirected() if mutual else damaged


def _turned(links: _Links, count: int, random: np.random.Generator) -> _Links:
    """Turn half of the first `count` mutual edges round, so that neither end is favoured."""
    turn = (random.random(len(links.source)) < 0.5) & (np.arange(len(links.source)) < count)
    source, target = np.where(turn, [links.target, links.source], [links.source, links.target])
    return replace(links, source=source, target=target)


def _drop(links: _Links, level: float, random: np.random.Generator) -> _Links:
    kept = slice(links.count(level), None)
    return replace(
        links, source=links.source[kept], target=links.target[kept], weight=links.weight[kept]
    )


def _add(links: _Links, level: float, random: np.random.Generator) -> _Links:
    """New edges between random nodes, as far as there is room, with weights like the old ones."""
    weights, wanted = links.weight, len(links.source) + links.count(level)
    for _ in range(_ROUNDS):
        if not (missing := wanted - len(links.source)):
            break
        source, target = random.integers(links.size, size=(2, wanted))
        new = np.flatnonzero(links.are_free(source, target))[:missing]
        links = replace(
            links,
            source=np.r_[links.source, source[new]],
            target=np.r_[links.target, target[new]],
            weight=np.r_[links.weight, random.choice(weights, len(new))],
        )
    return links


def _rewire(links: _Links, level: float, random: np.random.Generator) -> _Links:
    """Give edges a random source that their target did not have."""
    source, waiting = links.source.copy(), np.arange(links.count(level))
    for _ in range(_ROUNDS):
        if not len(waiting):
            break
        proposed, target = random.integers(links.size, size=len(waiting)), links.target[waiting]
        free = links.are_free(proposed, target)
        free &= replace(links, source=source).are_free(proposed, target)
        source[waiting[free]] = proposed[free]
        waiting = waiting[~free]
    return replace(links, source=source)


def _noise(links: _Links, level: float, random: np.random.Generator) -> _Links:
    return replace(links, weight=links.weight * random.lognormal(0, level, len(links.weight)))


def _shuffle(links: _Links, level: float, random: np.random.Generator) -> _Links:
    """Pairs of edges trade their sources, so every node keeps its in- and out-degree."""
    count = links.count(level)
    for _ in range(_ROUNDS):
        if links.mutual:
            links = _turned(links, count, random)
        pairs = random.permutation(count)[: count // 2 * 2].reshape(-1, 2)
        free = links.are_free(links.source[pairs[:, ::-1]].ravel(), links.target[pairs].ravel())
        pairs, source = pairs[free.reshape(-1, 2).all(axis=1)], links.source.copy()
        source[pairs] = links.source[pairs[:, ::-1]]
        links = replace(links, source=source)
    # In a dense graph few edges can move, and what it knows lies in the weights.
    weight = np.r_[random.permutation(links.weight[:count]), links.weight[count:]]
    return replace(links, weight=weight)


_DAMAGE = {"drop": _drop, "add": _add, "rewire": _rewire, "noise": _noise, "shuffle": _shuffle}

"""Simulated traffic whose true distribution is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gnl_data.config.data import DataConfig
from gnl_data.dataset import Dataset, load_dataset
from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.grid import check_size
from gnl_data.panel import Panel
from gnl_data.timeline import Timeline

ROWS_PER_DAY = 288
_WARM_UP = 48


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.logaddexp(0.0, x)


def _peak(hour: np.ndarray, at: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * (((hour - at + 12) % 24 - 12) / width) ** 2)


# Each shape takes the speed, its change since the last step, or the hour of the target time.
_SHAPES: dict[str, dict[str, Callable[[np.ndarray], np.ndarray]]] = {
    "mu": {
        "current": lambda y: 1.5 - 0.45 * (y - 55) - 1.8 * _softplus((y - 57) / 3),
        "change_1": lambda change: -1.8 * np.tanh(change / 3),
        "time_of_day": lambda hour: 0.3 - 3.0 * _peak(hour, 8, 1.1) - 3.6 * _peak(hour, 17.5, 1.5),
    },
    "sigma": {
        "current": lambda y: 3.8 - 1.0 * np.tanh((y - 55) / 5),
        "change_1": lambda change: 1.6 * change**2 / (change**2 + 25),
        "time_of_day": lambda hour: 1.5 * _peak(hour, 8, 1.5) + 1.2 * _peak(hour, 17.5, 2.0),
    },
}
# Each takes the weighted mean speed of a node's in-neighbours.
_SPILLOVER: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mu": lambda speed: 3.6 * np.tanh((speed - 55) / 5.5),
    "sigma": lambda speed: -1.9 * np.tanh((speed - 56) / 3.5),
}


@dataclass(frozen=True, eq=False)
class Simulation:
    """A data set, and the truth behind it."""

    dataset: Dataset
    true_shapes: pl.DataFrame
    """`parameter`, `term`, `x` and `value`, uncentred and in link units."""
    mu: np.ndarray
    sigma: np.ndarray
    """The true one-step distribution of each reading, `[time, node]`."""


def road_network(
    nodes: int = 24, days: int = 10, seed: int = 0, spill_mu: float = 1.0, spill_sigma: float = 1.0
) -> Simulation:
    """Five-minute speeds on a ring road with shortcuts, where congestion spills along the edges.

    One step ahead a speed is normal, with

        mu    = y + f(y) + f1(y - previous) + s(hour) + spill_mu * g(m)
        sigma = softplus(h(y) + h1(y - previous) + s2(hour) + spill_sigma * g2(m))

    where `y` is the node's speed and `m` the weighted mean of its in-neighbours'. About 1% of the
    readings are then hidden, some of them in outages of an hour.
    """
    if nodes < 2 or days < 1:
        raise DataError("A road network needs at least 2 nodes and 1 day.")
    rows = days * ROWS_PER_DAY
    check_size(rows, nodes, "The road network")
    random = np.random.default_rng(seed)
    graph, coordinates = _ring_road(nodes, random)
    speed, mu, sigma = _drive(graph, rows, {"mu": spill_mu, "sigma": spill_sigma}, random)
    hidden = random.random(speed.shape) < 0.004
    for _ in range(max(1, nodes * days // 12)):
        start = random.integers(rows)
        hidden[start : start + 12, random.integers(nodes)] = True
    timeline = Timeline.regular("2024-04-01 00:00", "5m", rows)
    panel = Panel(timeline, graph.nodes, np.where(hidden, np.nan, speed), coordinates=coordinates)
    dataset = load_dataset(DataConfig(synthetic=True), {"series": panel, "graph": graph})
    return Simulation(dataset, _true_shapes(speed), mu, sigma)


def traffic_fixture() -> Dataset:
    """Four days of speeds at six sensors, with missing readings. It is the same on every call."""
    dataset = road_network(nodes=6, days=4, seed=7).dataset
    panel = replace(dataset.panel, values=dataset.panel.values.round(1))
    return load_dataset(dataset.config, {"series": panel, "graph": dataset.graph})


def _ring_road(nodes: int, random: np.random.Generator) -> tuple[Graph, np.ndarray]:
    """Each sensor hears the one before it, and every third also hears one further back."""
    ring = np.arange(nodes)
    joined = ring[::3] if nodes > 4 else ring[:0]
    source, target = np.r_[ring - 1, joined - 4] % nodes, np.r_[ring, joined]
    weight = np.r_[random.uniform(0.7, 1.0, nodes), random.uniform(0.2, 0.5, len(joined))].round(2)
    angle = 2 * np.pi * ring / nodes
    radius = 5 + np.cos(3 * angle) + random.normal(0, 0.12, nodes)
    coordinates = np.c_[1.4 * radius * np.cos(angle), radius * np.sin(angle)].round(3)
    ids = tuple(f"S{number + 1:0{len(str(nodes))}}" for number in ring)
    return Graph(ids, source, target, weight), coordinates


def _drive(
    graph: Graph, rows: int, spill: dict[str, float], random: np.random.Generator
) -> np.ndarray:
    """Speeds, and the mu and sigma that each was drawn with, as `[3, time, node]`."""
    nodes = len(graph.nodes)
    share = graph.weight / np.bincount(graph.target, graph.weight)[graph.target]
    hours = np.arange(-_WARM_UP, rows) % ROWS_PER_DAY * 24 / ROWS_PER_DAY
    daily = {name: shapes["time_of_day"](hours) for name, shapes in _SHAPES.items()}
    history = np.empty((3, len(hours), nodes))
    speed = previous = np.full(nodes, 55.0)
    for row, noise in enumerate(random.standard_normal((len(hours), nodes))):
        around = np.bincount(graph.target, share * speed[graph.source])
        location, scale = (
            shapes["current"](speed)
            + shapes["change_1"](speed - previous)
            + daily[name][row]
            + spill[name] * _SPILLOVER[name](around)
            for name, shapes in _SHAPES.items()
        )
        mu, sigma = speed + location, _softplus(scale)
        previous, speed = speed, mu + sigma * noise
        history[:, row] = speed, mu, sigma
    return history[:, _WARM_UP:]


def _true_shapes(speed: np.ndarray) -> pl.DataFrame:
    change = np.diff(speed, axis=0)
    grids = {
        "current": np.linspace(speed.min(), speed.max(), 201),
        "change_1": np.linspace(change.min(), change.max(), 201),
        "time_of_day": np.linspace(0, 24, ROWS_PER_DAY + 1),
    }
    return pl.concat(
        pl.DataFrame({"parameter": name, "term": term, "x": x, "value": shapes[term](x)})
        for name, shapes in _SHAPES.items()
        for term, x in grids.items()
    )

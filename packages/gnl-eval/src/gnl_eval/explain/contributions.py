"""The graph term per node: its typical size, and its signed value at two telling times."""

from typing import Any

import numpy as np

from gnl_eval.explain.decomposition import Decomposition


def graph_contributions(test: list[Decomposition]) -> dict[str, Any]:
    """The content of `graph_contributions.json`; every list in it follows `nodes`."""
    parameters: dict[str, dict[str, Any]] = {}
    for sample in test:
        for parameter in sample.terms:
            if (values := sample.graph(parameter)) is not None and len(sample.time):
                by_horizon = parameters.setdefault(parameter, {})
                by_horizon[str(sample.horizon)] = _reduce(sample, values)
    nodes = list(test[0].nodes) if test else []
    return {"units": "link", "nodes": nodes, "parameters": parameters}


def _reduce(sample: Decomposition, values: np.ndarray) -> dict[str, Any]:
    if sample.time.has_nulls():  # A node table: the term has one value a node.
        snapshot = {"label": "value", "time": None, "values": values[0].tolist()}
        return {"typical": np.abs(values[0]).tolist(), "snapshots": [snapshot]}
    squares = values**2
    # An outage can give the largest values of all, and would show nothing about the network.
    readings = sample.observed.sum(axis=1)
    times = np.flatnonzero(readings >= readings.max() / 2)
    strength = squares[times].mean(axis=1)
    chosen = {"strongest": times[strength.argmax()], "calmest": times[strength.argmin()]}
    return {
        "typical": np.sqrt(squares[times].mean(axis=0)).tolist(),
        "snapshots": [
            {"label": label, "time": str(sample.time[int(row)]), "values": values[row].tolist()}
            for label, row in chosen.items()
        ],
    }

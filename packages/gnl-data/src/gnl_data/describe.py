"""A data set at a glance."""

from typing import Any

import numpy as np

from gnl_data.dataset import Dataset
from gnl_data.errors import listing
from gnl_data.graph import Graph
from gnl_data.panel import Covariate, Panel


def describe(dataset: Dataset) -> dict[str, Any]:
    """Shape, span, missing rates, values, covariates and the graph, as plain JSON values."""
    panel, timeline = dataset.panel, dataset.panel.timeline
    missing = np.isnan(panel.values)
    return {
        "rows": timeline.length,
        "nodes": len(panel.nodes),
        "step": timeline.step_label,
        "start": timeline.label(0),
        "end": timeline.label(timeline.length - 1),
        "timezone": timeline.zone,
        "missing": _missing(panel, missing),
        "values": _values(panel, panel.values[~missing]),
        "covariates": {name: _covariate(each, panel) for name, each in panel.covariates.items()},
        "exposure": _covariate(panel.exposure, panel) if panel.exposure else None,
        "coordinates": panel.coordinates is not None,
        "graph": _graph(dataset.graph) if dataset.graph else None,
        "synthetic": dataset.synthetic,
        "notes": list(dataset.notes),
    }


def _missing(panel: Panel, missing: np.ndarray) -> dict[str, Any]:
    by_node = missing.mean(axis=0)
    empty = missing.all(axis=1)
    runs = np.flatnonzero(np.diff(np.r_[False, empty, False])).reshape(-1, 2)
    return {
        "rate": float(by_node.mean()),
        "worst_node": panel.nodes[by_node.argmax()],
        "worst_node_rate": float(by_node.max()),
        "empty_rows": int(empty.sum()),
        "longest_outage": int(np.diff(runs).max(initial=0)),
    }


def _values(panel: Panel, observed: np.ndarray) -> dict[str, Any]:
    constant = np.fmin.reduce(panel.values) == np.fmax.reduce(panel.values)
    return {
        "min": float(observed.min()),
        "median": float(np.median(observed)),
        "max": float(observed.max()),
        "mean": float(observed.mean()),
        "std": float(observed.std()),
        "zero_rate": float((observed == 0).mean()),
        "whole_numbers": bool((observed == observed.round()).all()),
        "constant_nodes": [panel.nodes[at] for at in np.flatnonzero(constant)],
    }


def _covariate(covariate: Covariate, panel: Panel) -> dict[str, Any]:
    rows, columns = covariate.values.shape
    return {
        "static": rows == 1,
        "shared": columns < len(panel.nodes),
        "known_ahead": covariate.known_ahead,
        "levels": None if covariate.levels is None else list(covariate.levels),
        "missing_rate": float(np.isnan(covariate.values[: panel.timeline.length]).mean()),
    }


def _graph(graph: Graph) -> dict[str, Any]:
    from scipy.sparse.csgraph import connected_components  # Slow to import.

    heard, heeded = (
        np.bincount(e, minlength=len(graph.nodes)) for e in (graph.target, graph.source)
    )
    weights = [float(graph.weight.min()), float(graph.weight.max())] if len(graph.weight) else None
    return {
        "edges": len(graph.weight),
        "mean_in_degree": float(heard.mean()),
        "max_in_degree": int(heard.max()),
        "reciprocity": graph.reciprocity(),
        "weight_range": weights,
        "components": int(connected_components(graph.matrix(), directed=False)[0]),
        "isolated_nodes": [graph.nodes[at] for at in np.flatnonzero(heard + heeded == 0)],
    }


def format_description(description: dict[str, Any]) -> str:
    """The result of `describe` as plain text."""
    missing, values, graph = (description[key] for key in ("missing", "values", "graph"))
    lines = [
        ("Series", "{rows:,} times x {nodes:,} nodes, every {step}".format(**description)),
        (
            "Span",
            "{start} to {end} {zone}".format(**description, zone=description["timezone"] or ""),
        ),
        ("Missing", f"{missing['rate']:.2%} of readings"),
    ]
    timed = description["rows"] > 1
    if not timed:
        lines[:2] = [("Table", "{nodes:,} nodes, with no time axis".format(**description))]
    if missing["rate"] and timed:
        lines.append(("", "worst node {worst_node!r}, {worst_node_rate:.2%}".format(**missing)))
    if missing["empty_rows"]:
        outage = "{empty_rows:,} times without any reading, at most {longest_outage:,} in a row"
        lines.append(("", outage.format(**missing)))
    spread = "min {min:.4g}, median {median:.4g}, max {max:.4g}; mean {mean:.4g}, sd {std:.4g}"
    kind = "whole numbers" if values["whole_numbers"] else "continuous"
    lines += [("Values", spread.format(**values)), ("", f"{kind}, {values['zero_rate']:.2%} zeros")]
    if values["constant_nodes"] and timed:
        lines.append(("", f"constant: {listing(values['constant_nodes'])}"))
    for name, covariate in description["covariates"].items():
        lines.append(("Covariate", f"{name!r}: {_format_covariate(covariate)}"))
    if description["exposure"]:
        lines.append(("Exposure", _format_covariate(description["exposure"])))
    lines += _format_graph(graph) if graph else [("Graph", "none given")]
    lines += [("Note", note) for note in description["notes"]]
    return "\n".join(f"{label:<11}{text}".rstrip() for label, text in lines)


def _format_covariate(covariate: dict[str, Any]) -> str:
    timing = "known ahead" if covariate["known_ahead"] else "lagged"
    parts = [
        "static" if covariate["static"] else timing,
        "shared" if covariate["shared"] else "by node",
    ]
    if covariate["levels"]:
        parts.append(f"{len(covariate['levels'])} levels")
    if covariate["missing_rate"]:
        parts.append(f"{covariate['missing_rate']:.2%} missing")
    return ", ".join(parts)


def _format_graph(graph: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("Graph", "directed edges: {edges:,}; components: {components:,}".format(**graph))]
    if graph["edges"]:
        degrees = "in-degree {mean_in_degree:.1f} on average, at most {max_in_degree:,}"
        weights = "weights {weight_range[0]:.4g} to {weight_range[1]:.4g}"
        mutual = "; {reciprocity:.0%} of edges have their reverse"
        lines += [("", degrees.format(**graph)), ("", (weights + mutual).format(**graph))]
    if graph["isolated_nodes"]:
        lines.append(("", f"no edges: {listing(graph['isolated_nodes'])}"))
    return lines

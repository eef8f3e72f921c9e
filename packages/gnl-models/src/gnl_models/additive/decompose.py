"""Forecasts term by term, in link units, and what each neighbour does to the graph term."""

import numpy as np
import polars as pl
import torch

from gnl_data.panel import Panel, take_rows
from gnl_data.task.inputs import Inputs
from gnl_data.task.scaling import last_seen
from gnl_eval.explain.decomposition import GRAPH_PAIR, GRAPH_SHAPE, Decomposition
from gnl_models.additive.graph_shapes import shape_name
from gnl_models.additive.layout import sum_rows
from gnl_models.additive.model import GraphNamlss
from gnl_models.batching import chunks
from gnl_models.neural.axes import Batch
from gnl_models.neural.layers import state_of

_Terms = dict[str, dict[str, np.ndarray]]


def decompose(
    model: GraphNamlss, inputs: Inputs, origins: np.ndarray, horizon: int
) -> Decomposition:
    """Every term of every parameter, for forecasts from these origins."""
    parts = model.over(lambda batch, offset: _terms(model, batch, offset), inputs, origins, horizon)
    terms = {
        parameter: {
            name: np.concatenate([part[parameter][name] for part in parts]) for name in names
        }
        for parameter, names in parts[0].items()
    }
    # A feature may be smooth in one parameter and linear in another; the first names its kind.
    kinds: dict[str, str] = {
        t.name: t.kind for listed in reversed(model.design.terms.values()) for t in listed
    }
    fixed = {name: name for name in ("offset", "intercept", "graph")}
    if model.shape_streams:
        kind = GRAPH_PAIR if model.shape_streams[0].sees_self else GRAPH_SHAPE
        kinds |= dict.fromkeys(map(shape_name, _state_names(model)), kind)
    panel, targets = inputs.panel, origins + horizon
    y = take_rows(panel.values, 0, max(targets.max() + 1, len(panel.values)))[targets]
    return Decomposition(
        panel.timeline.at(targets), panel.nodes, horizon, {**kinds, **fixed}, terms, ~np.isnan(y)
    )


def _terms(model: GraphNamlss, batch: Batch, offset: np.ndarray) -> _Terms:
    design, layout, own = model.design, model.layout, model.terms[batch.horizon]
    shape = (*batch.knot.shape[:2], len(design.terms))
    # Each as [node, origin, parameter], in raw units.
    raw: dict[object, np.ndarray] = {}
    rows, weights = layout.locate(batch)
    for block in layout.blocks:
        table = model.tables[batch.horizon].shapes
        values = sum_rows(table, rows[:, block.columns], weights[:, block.columns])
        raw[block.term] = values.view(shape).cpu().numpy()
    scaled = batch.scaled.cpu().numpy()
    graph = _graph_terms(model, batch)

    terms: _Terms = {}
    for k, (parameter, listed) in enumerate(design.terms.items()):
        found: dict[str, np.ndarray | float] = {"intercept": 0.0}
        for term in listed:
            if term.kind == "node_intercept":
                found[term.name] = own.levels[:, k] - own.intercept[k]
            elif term.kind == "node_slope":
                j = design.features.names.index(term.features[0])
                found[term.name] = (
                    scaled[..., j].T * own.slopes[:, j, k] - own.slope_centres[:, j, k]
                )
            else:
                found[term.name] = raw[term][..., k].T
        found |= graph.get(k, {})
        unit = design.head.unit(k, batch.horizon)
        found["intercept"] = float(own.intercept[k]) + design.head.shift(k, batch.horizon) / unit
        terms[parameter] = {
            name: np.broadcast_to(unit * np.asarray(values, np.float64), offset.shape)
            for name, values in found.items()
        }
    location = design.head.parameters[0]
    terms[location] = {"offset": offset, **terms[location]}
    return terms


def _graph_terms(model: GraphNamlss, batch: Batch) -> dict[int, dict[str, np.ndarray]]:
    """By the parameter's position, its centred graph terms `[origin, node]` in raw units."""
    if streams := model.shape_streams:
        values = torch.stack([stream.terms(batch) for stream in streams]).mean(dim=0).mT
        names = [shape_name(name) for name in _state_names(model)]
        return {
            k: dict(zip(names, terms, strict=True))
            for k, terms in zip(streams[0].outputs, values.cpu().numpy(), strict=True)
        }
    shape = (*batch.knot.shape[:2], len(model.design.terms))
    graph = model.graph_output(batch).cpu().numpy() if model.streams else np.zeros(shape)
    centres = model.terms[batch.horizon].graph_centres
    outputs = model.shape.outputs if model.shape else ()
    return {k: {"graph": graph[..., k].T - centres[:, k]} for k, on in enumerate(outputs) if on}


def _state_names(model: GraphNamlss) -> list[str]:
    return list(model.design.features.names[: model.design.shared])


def term_inputs(
    model: GraphNamlss, inputs: Inputs, origin: int, horizon: int, node: int
) -> dict[str, str]:
    """For each term, the value of its features at one cell, as text.

    A graph-aware shape's goes by "parameter:term", since parameters may have their own summaries.
    """
    features, shown = model.design.features, {}
    computed = features.compute(inputs, np.array([origin]), horizon)
    values = computed[:, 0, node]
    for (name, feature), value in zip(features.features.items(), values.tolist(), strict=True):
        number = f"{feature.shown(value):.4g}"
        shown[name] = feature.levels[int(value)] if feature.levels else number
    every = (term for terms in model.design.terms.values() for term in terms if term.features)
    texts = {term.name: ", ".join(shown[name] for name in term.features) for term in every}
    if model.shape_streams:
        batch = model.encoder(computed, model.horizons.index(horizon))
        texts |= _summary_inputs(model, batch, node, shown)
    return texts


@torch.inference_mode()
def _summary_inputs(
    model: GraphNamlss, batch: Batch, node: int, own: dict[str, str]
) -> dict[str, str]:
    design, streams, texts = model.design, model.shape_streams, {}
    members = [stream.summarise(state_of(batch, design.shared), batch) for stream in streams]
    summaries = torch.stack(members).mean(dim=0)[..., node].expand(len(streams[0].outputs), -1)
    for k, row in zip(streams[0].outputs, summaries.tolist(), strict=True):
        for name, axis, scaled in zip(_state_names(model), design.axes, row, strict=False):
            text = f"{design.features.features[name].shown(axis.mean + axis.sd * scaled):.4g}"
            key = f"{design.head.parameters[k]}:{shape_name(name)}"
            texts[key] = f"{own[name]}, {text}" if streams[0].sees_self else text
    return texts


@torch.inference_mode()
def neighbour_effects(
    model: GraphNamlss, inputs: Inputs, origin: int, horizon: int, node: int
) -> pl.DataFrame:
    """How much one node's graph terms fall when a neighbour's state is swapped for the average."""
    edges, design, position = model.edges, model.design, model.horizons.index(horizon)
    if not (edges and model.shape and model.streams and (edges.target == node).any()):
        return pl.DataFrame()
    if not model.shape.sees_neighbours:
        return pl.DataFrame()
    incoming = edges.target == node
    # Edges are sorted by relation, so a neighbour goes by the closest relation that it has.
    neighbours, first = np.unique(edges.source[incoming], return_index=True)

    def output(swapped: np.ndarray) -> np.ndarray:
        features = design.features.compute(inputs, np.full(len(swapped), origin), horizon)
        batch = model.encoder(features, position)
        states, real = state_of(batch, design.shared), np.flatnonzero(swapped >= 0)
        states[swapped[real], real] = 0
        members = [stream.from_states(states, batch)[node] for stream in model.streams]
        return torch.stack(members).mean(dim=0).cpu().numpy()

    outputs = np.concatenate([output(c) for c in chunks(np.r_[-1, neighbours], design.nodes)])
    common = {
        "node": [inputs.panel.nodes[j] for j in neighbours],
        "relation": [edges.relations[r] for r in edges.relation[incoming][first]],
        "value": _last_readings(inputs.panel, origin)[neighbours] if horizon else np.nan,
    }
    effects = outputs[0] - outputs[1:]
    return pl.concat(
        pl.DataFrame(
            {"parameter": name, **common, "effect": design.head.unit(k, position) * effects[:, k]}
        )
        for k, name in enumerate(design.terms)
        if model.shape.outputs[k]
    )


def _last_readings(panel: Panel, origin: int) -> np.ndarray:
    values = panel.values[: origin + 1]
    return values[last_seen(values)[-1], np.arange(values.shape[1])]

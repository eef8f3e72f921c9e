"""What a report needs of a freshly fitted additive model: shapes, gates, edges and samples."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl
import torch

from gnl_data.config.terms import Term
from gnl_data.task.task import Task
from gnl_eval.explain.decomposition import GRAPH_PAIR, GRAPH_SHAPE
from gnl_eval.explain.explanation import Explanation
from gnl_models.additive.decompose import decompose
from gnl_models.additive.graph_shapes import shape_name
from gnl_models.additive.identify import Identified
from gnl_models.additive.model import GraphNamlss
from gnl_models.batching import even_positions, sample_origins
from gnl_models.streams.neighbourhoods import INCOMING, LONG_RANGE
from gnl_models.streams.pooling import Pooling

_TRAINING_CELLS, TEST_CELLS = 50_000, 80_000
_SHOWN_HORIZONS, _SHOWN_LONG_RANGE = 3, 3


def explain_fit(model: GraphNamlss, task: Task, training_rows: int) -> Explanation:
    """Summarise a model that learned from the task's first `training_rows` rows."""
    design, inputs = model.design, model.inputs(task.panel)
    testable = [h for h in model.horizons if len(task.origins("test", h))]
    picks = even_positions(len(testable), _SHOWN_HORIZONS)
    shown, training, test = [testable[k] for k in picks], [], []
    for horizon in shown:
        origins = np.arange(design.lookback, training_rows - horizon)
        origins = task.with_readings(origins, horizon)
        training.append(
            decompose(
                model, inputs, sample_origins(origins, design.nodes, _TRAINING_CELLS), horizon
            )
        )
        origins = sample_origins(task.origins("test", horizon), design.nodes, TEST_CELLS)
        test.append(decompose(model, inputs, origins, horizon))
    gates = {
        name: {
            h: design.head.unit(k, p) * model.frozen[p].gates[k]
            for p, h in enumerate(model.horizons)
        }
        for k, name in enumerate(design.terms)
        if model.shape and model.shape.outputs[k]
    }
    frames = [pl.DataFrame(columns) for columns in _shape_columns(model, task.panel.nodes, shown)]
    frames += _graph_shapes(model, shown)
    shapes = pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()
    assert design.head.family_name
    if task.folds:
        test = [replace(each, time=pl.Series([None])) for each in test]
    return Explanation.build(
        design.head.family_name, shapes, gates, training, test, _edges(model, task)
    )


def _shape_columns(
    model: GraphNamlss, nodes: tuple[str, ...], shown: list[int]
) -> Iterator[dict[str, Any]]:
    """Main effects at every horizon; the far larger two-way tables at those that are shown."""
    for position, (horizon, frozen) in enumerate(zip(model.horizons, model.frozen, strict=True)):
        for k, (parameter, terms) in enumerate(model.design.terms.items()):
            unit = model.design.head.unit(k, position)
            for term in terms:
                if not (term.is_main or horizon in shown):
                    continue
                columns = {
                    "parameter": parameter,
                    "term": term.name,
                    "kind": term.kind,
                    "horizon": horizon,
                }
                versions = {"value": frozen.terms, "lower": frozen.lower, "upper": frozen.upper}
                values = {
                    name: unit * _values(model, term, version, frozen.terms, k).astype(np.float64)
                    for name, version in versions.items()
                    if version is not None
                }
                yield _drop_unused({**columns, **_grid(model, term, nodes, frozen.share), **values})


def _graph_shapes(model: GraphNamlss, shown: list[int]) -> Iterator[pl.DataFrame]:
    """Graph-aware shapes, over the range that their summaries took in training."""
    if not model.shape_streams:
        return
    design, stream = model.design, model.shape_streams[0]
    features = list(design.features.features.items())[: design.shared]
    for position, (horizon, frozen) in enumerate(zip(model.horizons, model.frozen, strict=True)):
        if stream.sees_self and horizon not in shown:
            continue
        tables = np.stack([member.tables for member in frozen.graph_shapes])
        shares = np.mean([member.share for member in frozen.graph_shapes], axis=0)
        for (place, k), (j, (name, feature)) in product(
            enumerate(stream.outputs), enumerate(features)
        ):
            reached = np.flatnonzero(shares[place, j].any(axis=0))
            rows = np.arange(len(design.axes[j].knots) if stream.sees_self else 1)
            span = np.arange(reached[0], reached[-1] + 1)
            own, at = np.repeat(rows, len(span)), np.tile(span, len(rows))
            values = design.head.unit(k, position) * tables[:, place, j][:, own, at]
            summary = feature.shown(stream.axes[j].knots)[at]
            label = f"neighbours' {feature.label}"
            columns = {"kind": GRAPH_SHAPE, "feature": label, "x": summary}
            if stream.sees_self:
                x = feature.shown(design.axes[j].knots)[own]
                columns = {"kind": GRAPH_PAIR, "feature": feature.label, "x": x}
                columns |= {"feature2": label, "x2": summary}
            if len(values) > 1:
                columns |= {"lower": values.min(axis=0), "upper": values.max(axis=0)}
            yield pl.DataFrame(
                {
                    "parameter": design.head.parameters[k],
                    "term": shape_name(name),
                    "horizon": horizon,
                    "value": values.mean(axis=0),
                    "share": shares[place, j][own, at],
                    **columns,
                }
            )


def _values(
    model: GraphNamlss, term: Term, terms: Identified, mean: Identified, k: int
) -> np.ndarray:
    if term.kind == "node_intercept":
        return terms.levels[:, k] - mean.intercept[k]
    if term.kind == "node_slope":
        j = model.design.features.names.index(term.features[0])
        per_unit = model.design.axes[j].sd * model.design.features.features[term.features[0]].factor
        return terms.slopes[:, j, k] / per_unit
    return terms.shapes[model.layout.block(term).rows.ravel(), k]


def _grid(
    model: GraphNamlss, term: Term, nodes: tuple[str, ...], share: np.ndarray
) -> dict[str, Any]:
    """Where a term's values lie, in its features' own units."""
    design, ids = model.design, pl.Series(nodes, dtype=pl.String)
    features = [design.features.features[name] for name in term.features]
    labels = dict(zip(("feature", "feature2"), (f.label for f in features), strict=False))
    if term.kind in ("node_intercept", "node_slope"):
        return {**labels, "node": ids}
    block = model.layout.block(term)
    knots = [f.shown(design.axes[j].knots) for f, j in zip(features, block.axes, strict=True)]
    index = [each.ravel() for each in np.indices(block.rows.shape)]
    if term.kind == "node_profile":
        grid = {"node": ids.gather(index.pop(0))}
    else:
        grid = {"share": pl.Series(share[block.rows.ravel()].clip(0))}
    for name, values, at in zip(("x", "x2"), knots, index, strict=False):
        grid[name] = pl.Series(values[at])
    if features[0].levels or term.kind == "categorical":
        grid["label"] = pl.Series(features[0].levels or [f"{x:.6g}" for x in knots[0]]).gather(
            index[0]
        )
    return {**labels, **grid}


def _drop_unused(columns: dict[str, Any]) -> dict[str, Any]:
    """Leave out levels that no training cell has, such as "(missing)"."""
    if columns["kind"] != "categorical":
        return columns
    used = np.flatnonzero(columns["share"].to_numpy() > 1e-7)
    return {name: v if isinstance(v, str | int) else v[used] for name, v in columns.items()}


@torch.inference_mode()
def _edges(model: GraphNamlss, task: Task) -> pl.DataFrame | None:
    """The incoming edges, and each node's strongest learned neighbours beyond the given ones."""
    if model.edges is None or not model.streams:
        return (
            None if task.graph is None else task.graph.to_frame().with_columns(kind=pl.lit("given"))
        )
    pools = [
        pool
        for stream in model.streams
        for name, pool in stream.named_modules()
        if isinstance(pool, Pooling) and "second_pool" not in name
    ]
    if not pools:
        return None
    edges, ids = model.edges, pl.Series(task.panel.nodes, dtype=pl.String)
    shares = torch.stack([pool.shares() for pool in pools]).mean(dim=0)
    table = pl.DataFrame(
        {
            "source": ids.gather(edges.source),
            "target": ids.gather(edges.target),
            "relation": pl.Series(edges.relations).gather(edges.relation),
            "weight": edges.weight,
            "learned_weight": shares.double().cpu().numpy(),
        }
    )
    given = table.filter(relation=INCOMING).with_columns(
        kind=pl.lit("derived" if edges.derived else "given")
    )
    if not (model.shape and model.shape.learn_weights):
        given = given.drop("learned_weight")
    ends = ["source", "target"]
    learned = (
        table.filter(relation=LONG_RANGE)
        .join(
            table.filter(pl.col("relation") != LONG_RANGE),
            on=ends,
            how="anti",
            maintain_order="left",
        )
        .group_by(ends, maintain_order=True)
        .agg(pl.col("learned_weight").mean())
        .filter(
            pl.col("learned_weight").rank("ordinal", descending=True).over("target")
            <= _SHOWN_LONG_RANGE
        )
        .with_columns(kind=pl.lit("learned"))
    )
    return pl.concat([given, learned], how="diagonal_relaxed")

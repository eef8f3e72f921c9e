"""The shapes of an R fit, in the tables that a report draws."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from gnl.r.design import coordinate, effect_values, effects_of, knots_of
from gnl_adapters.r.curves import Curve, Curves, shares
from gnl_data.config.terms import Term
from gnl_data.task.inputs import Inputs
from gnl_data.task.task import Task
from gnl_eval.explain.decomposition import Decomposition
from gnl_eval.explain.explanation import Explanation
from gnl_models.batching import sample_origins
from gnl_models.neural.design import Design

_TRAINING_CELLS = 50_000


def explain_curves(task: Task, design: Design, curves: Mapping[int, Curves]) -> Explanation:
    """Shapes at NAMLSS's knots. A chain gives their mean, and pointwise 95% bands."""
    inputs = design.inputs(task.training)
    shown = sorted({task.horizons[k] for k in (0, len(task.horizons) // 2, -1)})
    samples = [_decompose(task, design, inputs, curves[h].mean(), h) for h in shown]
    frames = [frame for h, fit in curves.items() for frame in _shapes(task, design, fit, h)]
    shapes = pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()
    assert design.head.family_name
    return Explanation.build(design.head.family_name, shapes, {}, samples, [], None)


def _decompose(
    task: Task, design: Design, inputs: Inputs, fit: Curves, horizon: int
) -> Decomposition:
    head, position = design.head, design.horizons.index(horizon)
    origins, _ = task.training_targets(horizon)
    origins = sample_origins(origins[origins >= design.lookback], design.nodes, _TRAINING_CELLS)
    features, offset = design.read(inputs, origins, horizon)
    terms = {
        name: {"intercept": head.unit(k, position) * fit.intercepts[k] + head.shift(k, position)}
        for k, name in enumerate(head.parameters)
    }
    if offset.any():
        terms[head.parameters[0]] = {"offset": offset} | terms[head.parameters[0]]
    kinds = {"offset": "offset", "intercept": "intercept"}
    values = effect_values(design, features)
    for (k, term), curve, x in zip(effects_of(design), fit.curves, values, strict=True):
        terms[head.parameters[k]][term.name] = head.unit(k, position) * curve.at(x)[..., 0]
        kinds.setdefault(term.name, term.kind)
    targets, panel = origins + horizon, task.panel
    observed = ~np.isnan(task.targets[targets])
    return Decomposition(panel.timeline.at(targets), panel.nodes, horizon, kinds, terms, observed)


def _shapes(task: Task, design: Design, fit: Curves, horizon: int) -> Iterator[pl.DataFrame]:
    for (k, term), curve in zip(effects_of(design), fit.curves, strict=True):
        places = coordinate(design, term, knots_of(design, term))
        draws = design.head.unit(k, design.horizons.index(horizon)) * curve.at(places)
        columns: dict[str, Any] = {
            "parameter": design.head.parameters[k],
            "term": term.name,
            "kind": term.kind,
            "horizon": horizon,
            "value": draws.mean(axis=1),
        }
        if draws.shape[1] > 1:
            lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
            columns |= {"lower": lower, "upper": upper, "band": "credible"}
        if term.kind == "node_intercept":
            yield pl.DataFrame(columns | {"node": task.panel.nodes})
            continue
        frame = pl.DataFrame(columns | _axis(design, term, curve, places))
        yield frame.filter(pl.col("share") > 0) if term.kind == "categorical" else frame


def _axis(design: Design, term: Term, curve: Curve, places: np.ndarray) -> dict[str, Any]:
    """The knots in the feature's own units, and the share of the training rows at each."""
    feature = design.features.features[term.features[0]]
    x = feature.shown(knots_of(design, term))
    axis = {"feature": feature.label, "x": x, "share": shares(curve.rows, places)}
    if term.kind == "categorical":
        axis["label"] = feature.levels or [f"{value:.6g}" for value in x]
    return axis

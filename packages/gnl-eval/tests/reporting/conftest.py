"""Simulated runs, with a term of every kind and a known truth."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from gnl_eval.explain.decomposition import Decomposition
from gnl_eval.explain.explanation import Explanation
from gnl_eval.families import get_family
from gnl_eval.forecast import Forecast
from gnl_eval.runs.record import RunRecord, run_metrics

KINDS = {
    "current": "smooth",
    "rain": "linear",
    "time_of_day": "cyclic",
    "day_of_week": "categorical",
    "load": "monotone",
    "current x lag_1": "pair",
    "node": "node_intercept",
    "lag_1 by node": "node_slope",
    "time_of_day by node": "node_profile",
}
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def keys_for(nodes, times, horizon=1):
    start, step = datetime(2024, 3, 1), timedelta(minutes=30)
    time = pl.datetime_range(start, start + (times - 1) * step, step, eager=True).alias("time")
    cells = time.to_frame().join(
        pl.DataFrame({"node": nodes}), how="cross", maintain_order="left_right"
    )
    return cells.with_columns(horizon=pl.lit(horizon, pl.Int64))


def forecast_for(nodes, times, family, horizons, rng):
    """A calibrated forecast: the readings are drawn from it."""
    keys = pl.concat(keys_for(nodes, times, horizon) for horizon in horizons)
    size = len(keys)
    truth = get_family(family or "normal")
    wave = np.sin(np.arange(size) // len(nodes) / 8)
    age = np.where(rng.random(size) < 0.1, rng.integers(1, 40, size), 0)
    eta = dict.fromkeys(truth.names, np.zeros(size))
    eta[truth.names[0]] = 50 + 10 * wave if truth.support == "real" else 1.5 + wave
    if truth.support == "real":
        eta["sigma"] = 1 + keys["horizon"].to_numpy() / 2 + age / 10
    params = truth.from_eta(eta)
    y = np.where(rng.random(size) < 0.05, np.nan, truth.quantile(rng.random(size), params))
    keys = keys.with_columns(y=y, input_age=age)
    return (
        Forecast.parametric(keys, family, params) if family else Forecast.point(keys, params["mu"])
    )


def term_rows(term, kind, nodes, size, rng):
    x = 70 * np.linspace(0, 1, 24) ** 0.5
    rows = {"feature": f"{term} (mph)", "x": x, "value": np.sin(x / 15 + rng.random())}
    if kind == "linear":
        rows |= {"x": [0.0, 4.0], "value": [-0.25 / size, 0.75 / size]}
    elif kind == "categorical":
        rows |= {"x": np.arange(7.0), "label": DAYS, "value": rng.normal(size=7)}
    elif kind == "pair":
        x, x2 = (grid.ravel() for grid in np.meshgrid(x[::2], np.linspace(-2, 2, 12) ** 3))
        rows |= {"x": x, "x2": x2, "feature2": "lag_1 (mph)", "value": (x - 40) * x2 / 300}
    elif kind in ("node_intercept", "node_slope"):
        rows |= {"x": None, "node": nodes, "value": rng.normal(size=len(nodes))}
    elif kind == "node_profile":
        value = np.outer(rng.normal(size=len(nodes)), np.sin(x / 10)).ravel()
        rows |= {"x": np.tile(x, len(nodes)), "node": np.repeat(nodes, len(x)), "value": value}
    value = pl.col("value") * size
    return pl.DataFrame(rows).with_columns(
        term=pl.lit(term),
        kind=pl.lit(kind),
        value=value,
        lower=value - 0.1 * size,
        upper=value + 0.1 * size,
        share=None if "node" in rows else 1 / pl.len(),
    )


def explanation_for(nodes, family, horizons, kinds, graph, rng, times=40):
    names = get_family(family).names
    sizes = {term: 1 / (2 + rank) for rank, term in enumerate(kinds)}
    shapes = pl.concat(
        (
            term_rows(term, kind, nodes, sizes[term], rng).with_columns(
                parameter=pl.lit(name), horizon=horizon
            )
            for name in names
            for horizon in horizons
            for term, kind in kinds.items()
        ),
        how="diagonal_relaxed",
    )
    shape = (times, len(nodes))
    sizes |= {"graph": 0.4} if graph else {}
    samples = [
        Decomposition(
            time=keys_for(["any"], times)["time"],
            nodes=tuple(nodes),
            horizon=horizon,
            kinds=kinds | {"intercept": "intercept", "graph": "graph"},
            terms={
                name: {"intercept": np.full(shape, 0.5)}
                | {term: size * rng.standard_normal(shape) for term, size in sizes.items()}
                for name in names
            },
            observed=np.ones(shape, bool),
        )
        for horizon in horizons[:3]
    ]
    gates = {name: dict.fromkeys(horizons, 0.4) for name in names} if graph else {}
    side = int(len(nodes) ** 0.5)
    given = [
        (nodes[i], nodes[j], "given", 1.0, None)
        for i in range(len(nodes))
        for j in (i + side, i + 1)
        if j < len(nodes) and (j % side or j > i + 1)
    ]
    learned = [
        (a, b, "learned", None, rng.random())
        for a, b in zip(nodes, rng.permutation(nodes), strict=True)
        if a != b
    ]
    columns = ["source", "target", "kind", "weight", "learned_weight"]
    edges = pl.DataFrame(given + learned, schema=columns, orient="row", infer_schema_length=None)
    return Explanation.build(family, shapes, gates, samples, samples, edges if graph else None)


def record_for(
    nodes=("a", "b", "c", "d", "e"),
    times=60,
    family="normal",
    horizons=(1,),
    kinds=None,
    graph=True,
    coordinates=True,
    forecast=None,
    **fit,
):
    """A run; it has an explanation if given `kinds`. Other keywords go into `fit`."""
    nodes, rng = list(nodes), np.random.default_rng(fit.get("seed", 0))
    test = forecast or forecast_for(nodes, times, family, horizons, rng)
    validation = forecast or forecast_for(nodes, times // 2, family, horizons, rng)
    side = int(len(nodes) ** 0.5)
    xy = np.array(divmod(np.arange(len(nodes)), side)) + rng.normal(0, 0.2, (2, len(nodes)))
    part = {"start": "2024-03-01", "end": "2024-03-02", "cells": 300, "missing_rate": 0.0811}
    history = [
        {
            "member": 0,
            "step": step,
            "epoch": step / 100,
            "training_loss": loss - 0.1,
            "validation_loss": loss,
        }
        for step, loss in ((100, 3.0), (200, 2.5), (300, 2.6))
    ]
    return RunRecord(
        config={"model": "graph_namlss"},
        environment={"inputs": {"series": "abc"}},
        fit={
            "model": "graph_namlss",
            "family": family,
            "seed": 0,
            "trained": True,
            "synthetic": False,
        }
        | {
            "loss": "negative log likelihood",
            "split": {"training": part, "test": part},
            "history": history,
        }
        | fit,
        nodes=pl.DataFrame(
            {
                "node": nodes,
                "x": xy[0] if coordinates else None,
                "y": xy[1] if coordinates else None,
            }
        ),
        forecast=test,
        validation_forecast=validation,
        calibrated=None,
        metrics=run_metrics(test, validation),
        explanation=explanation_for(nodes, family, list(horizons), kinds, graph, rng)
        if kinds and family
        else None,
    )


@pytest.fixture(scope="session")
def make_record():
    return record_for


@pytest.fixture(scope="session")
def make_keys():
    return keys_for


@pytest.fixture(scope="session")
def every_kind():
    return KINDS


@pytest.fixture(scope="session")
def record():
    return record_for(kinds=KINDS)

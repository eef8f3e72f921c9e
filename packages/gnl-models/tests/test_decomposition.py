"""The decomposition is exact and identified, and shapes are flat beyond the training range."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gnl_data.config.terms import (
    categorical,
    cyclic,
    linear,
    monotone,
    node_intercept,
    node_profile,
    node_slope,
    pair,
    smooth,
)
from gnl_models.additive import freeze
from gnl_models.additive.decompose import decompose
from gnl_models.additive.identify import Identified

TERMS = {
    "mu": [
        smooth("current"),
        smooth("change_1"),
        linear("change_2"),
        monotone("usual_gap"),
        cyclic("time_of_day"),
        categorical("day_of_week"),
        categorical("weekend"),
        pair("current", "change_1"),
        pair("usual_gap", "time_of_day"),
        node_intercept(),
        node_slope("change_1"),
        node_slope("change_2"),
        node_profile("time_of_day"),
    ],
    "sigma": [linear("current"), node_slope("volatility_3"), node_profile("time_of_day")],
    "tau": [],
}
SETTINGS = {"family": "johnson_su", "terms": TERMS, "horizon": "1,2", "members": 2, "steps": 120}
TRAINING_ROWS = 806


@pytest.fixture(scope="module")
def fitted(fit, traffic):
    return fit(traffic.panel, traffic.graph, **SETTINGS)


@pytest.fixture(scope="module")
def training(fitted, traffic):
    model = fitted.model
    origins = np.arange(model.min_rows - 1, TRAINING_ROWS - 2)
    return decompose(model, model.inputs(traffic.panel), origins, 2)


def test_the_terms_sum_to_each_parameter(fitted, traffic):
    model, origins = fitted.model, np.arange(950, 1050)
    parts = decompose(model, model.inputs(traffic.panel), origins, 2)
    table, head = model.forecast(traffic.panel, {2: origins}).table, model.design.head
    rebuilt = head.family.from_eta(
        {p: parts.eta(p) for p in head.parameters}, np, fitted.facts["scale_units"][1]
    )
    for name, values in rebuilt.items():
        np.testing.assert_allclose(values.ravel(), table[name], rtol=1e-5, atol=1e-5)


def test_the_offset_is_the_current_reading(fitted, traffic):
    origins = np.arange(950, 1050)
    parts = decompose(fitted.model, fitted.model.inputs(traffic.panel), origins, 1)
    seen = ~np.isnan(traffic.panel.values[origins])
    np.testing.assert_allclose(
        parts.term("mu", "offset")[seen], traffic.panel.values[origins][seen], 1e-6
    )


def test_identifying_the_terms_changes_no_forecast(fitted, fit, traffic, monkeypatch):
    def as_trained(design, layout, usage, shapes, slopes, levels):
        return Identified(shapes, slopes, 0 * slopes, levels, 0 * levels[:, 0], 0 * levels)

    monkeypatch.setattr(freeze, "identify", as_trained)
    raw = fit(traffic.panel, traffic.graph, **SETTINGS)
    for name in ("mu", "sigma", "nu", "tau"):
        np.testing.assert_allclose(raw.test.table[name], fitted.test.table[name], 1e-5, 1e-5)


def test_every_term_has_mean_zero_on_the_training_cells(training):
    for parameter in training.terms:
        for term in training.effects(parameter):
            values = training.term(parameter, term)[training.observed]
            assert abs(values.mean()) < 1e-4 * values.std() + 1e-6, (parameter, term)


def test_the_gate_is_the_spread_of_the_graph_term(fitted, training):
    gates = fitted.explanation.gates
    assert set(gates) == {"mu", "sigma", "nu"}  # tau was declared constant.
    for parameter, by_horizon in gates.items():
        spread = training.term(parameter, "graph")[training.observed].std()
        assert by_horizon[2] == pytest.approx(spread, rel=1e-3)
        assert spread > 0
    assert np.ptp(training.eta("tau")) == 0


@pytest.mark.parametrize("term", ["graph", "change_1 by node", "time_of_day by node"])
def test_per_node_means_live_in_the_node_intercept(training, term):
    values = np.where(training.observed, training.term("mu", term), np.nan)
    assert np.abs(np.nanmean(values, axis=0)).max() < 0.02 * np.nanstd(values)


def test_pairs_and_node_curves_hold_no_main_effect(fitted, training):
    table = fitted.explanation.shapes.filter(parameter="mu", horizon=2, term="current x change_1")
    size = training.term("mu", "current x change_1").std()
    for axis in ("x", "x2"):
        margins = table.group_by(axis).agg(
            (pl.col("value") * pl.col("share")).sum(), pl.col("share").sum()
        )
        assert margins["value"].abs().sum() < 0.05 * size
    curves = training.term("mu", "time_of_day by node")
    assert curves.mean(axis=1).std() < 0.05 * curves.std()
    slopes = fitted.explanation.shapes.filter(parameter="mu", horizon=2, term="change_2 by node")
    assert abs(slopes["value"].mean()) < 0.02 * slopes["value"].std()


def test_the_saved_shapes_are_the_terms_in_the_feature_s_own_units(fitted, traffic):
    origins = np.arange(950, 1050)
    parts = decompose(fitted.model, fitted.model.inputs(traffic.panel), origins, 1)
    shape = fitted.explanation.shapes.filter(parameter="mu", horizon=1, term="change_1")
    change = traffic.panel.values[origins] - traffic.panel.values[origins - 1]
    seen = ~np.isnan(change)
    expected = np.interp(change[seen], shape["x"], shape["value"])
    np.testing.assert_allclose(parts.term("mu", "change_1")[seen], expected, atol=1e-4)
    assert shape["share"].sum() == pytest.approx(1)
    assert ((shape["lower"] <= shape["value"]) & (shape["value"] <= shape["upper"])).all()
    assert (shape["upper"] > shape["lower"]).any()


def test_weekend_and_day_of_week_are_one_term(training):
    assert "day_of_week" in training.terms["mu"]
    assert "weekend" not in training.terms["mu"]


def test_beyond_the_training_range_only_the_level_moves(fitted, traffic):
    def forecast(shift):
        panel = replace(traffic.panel, values=traffic.panel.values + shift)
        return fitted.model.forecast(panel, {1: np.array([1000])}).table

    high, higher = forecast(500), forecast(1500)
    np.testing.assert_allclose(higher["mu"] - high["mu"], 1000, rtol=1e-5)
    np.testing.assert_allclose(higher["sigma"], high["sigma"], rtol=1e-3)


@pytest.mark.parametrize("calm", [0, 0.05, 2, np.exp(2 + np.sin(np.arange(300) / 9))[:, None]])
def test_an_outbreak_larger_than_any_seen_still_scales(fit, panel_of, calm):
    counts = np.random.default_rng(0).poisson(calm, (300, 5))
    model = fit(panel_of(counts), family="negative_binomial", name="namlss", steps=100).model

    def mean(level):
        panel = panel_of(np.full((model.history_rows, 5), level))
        return model.forecast(panel, {1: np.array([model.history_rows - 1])}).table["mean"]

    np.testing.assert_allclose(mean(10_000) / mean(1_000), 10, rtol=1e-3)
    np.testing.assert_allclose(mean(1_000), 1_000, rtol=0.5)

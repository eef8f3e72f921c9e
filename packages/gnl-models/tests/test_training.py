"""Checkpoints, refits, horizons, stale inputs and odd data."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from gnl_data import Graph
from gnl_eval.scoring import score
from gnl_models import batching
from gnl_models.additive.decompose import decompose
from gnl_models.errors import ModelError
from gnl_models.neural import finishing
from gnl_models.neural.workers import choose_device


@pytest.fixture(scope="module")
def wandering():
    """An autoregression, whose h-step variance is known."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 12))
    for row in range(1, len(values)):
        values[row] += 0.95 * values[row - 1]
    return values


def true_sigma(steps):
    return np.sqrt((1 - 0.95 ** (2 * steps)) / (1 - 0.95**2))


def test_five_test_times_in_batches_of_two_are_five(fit, panel_of, monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_CELLS", 2)
    assert [len(chunk) for chunk in batching.chunks(np.arange(5), 1)] == [2, 2, 1]
    panel = panel_of(np.sin(np.arange(60)))
    result = fit(panel, name="namlss", test_start=56, batch=2, steps=5)
    assert result.test.table["time"].to_list() == [56, 57, 58, 59, 60]
    assert score(result.test)["n"] == 5


def test_the_best_checkpoint_is_the_one_that_is_kept(fit, panel_of, monkeypatch):
    monkeypatch.setattr(finishing, "_WORTH_WIDENING", np.inf)
    panel = panel_of(np.random.default_rng(0).normal(size=(60, 3)))
    result = fit(panel, name="namlss", shrinkage=0, loss="likelihood")
    losses = {entry["step"]: entry["validation_loss"] for entry in result.facts["history"]}
    assert result.facts["best_step"] == min(losses, key=losses.get) < result.facts["steps"]
    in_units = score(result.validation)["nll"] - np.log(result.model.design.head.units[0])
    assert in_units == pytest.approx(min(losses.values()), abs=1e-3)


def test_a_refit_learns_from_the_newest_rows_and_held_out_scores_stay_honest(fit, panel_of):
    values = np.random.default_rng(0).normal(size=(500, 10))
    values[350:] += 8
    settings = {"name": "namlss", "terms": {"mu": [], "sigma": []}, "recipe": "plain"}
    none, validation, everything = (
        fit(panel_of(values), refit=refit, **settings) for refit in ("none", "validation", "all")
    )

    def deployed(result):
        return result.model.forecast(panel_of(values), {1: np.array([499])}).table["mu"][0]

    assert [*map(deployed, (none, validation, everything))] == pytest.approx([0, 1, 2.4], abs=0.2)
    assert none.validation.table.equals(validation.validation.table)
    assert validation.test.table["mu"][0] == pytest.approx(deployed(validation))
    assert none.test.table.equals(everything.test.table)
    assert fit(panel_of(values), refit=None, steps=1, **settings).facts["refit"] == "validation"


def test_one_fit_serves_several_horizons(fit, panel_of, wandering):
    table = fit(panel_of(wandering), name="namlss", horizon="1,3,12").test.table
    for horizon in (1, 3, 12):
        own = table.filter(horizon=horizon)
        assert own["sigma"].mean() == pytest.approx(true_sigma(horizon), rel=0.06)
        best = 0.95**horizon * wandering[2400 - horizon : -horizon].ravel()
        assert np.std(own["mu"].to_numpy() - best) < 0.2 * true_sigma(horizon)


def test_sharing_a_fit_costs_a_horizon_under_two_percent(fit, traffic):
    shared = fit(traffic.panel, traffic.graph, horizon="1,3,12").test
    for horizon in (1, 12):
        own = score(fit(traffic.panel, traffic.graph, horizon=horizon).test)["crps"]
        assert score(shared.filter(pl.col("horizon") == horizon))["crps"] < 1.02 * own


def test_a_silent_node_of_a_trending_series_does_not_fall_back_to_its_mean(fit, panel_of):
    values = np.random.default_rng(0).normal(1, 1, (500, 4)).cumsum(axis=0)
    model = fit(panel_of(values), name="namlss", refit="all", steps=100).model
    latest = values[-model.history_rows :].copy()
    latest[:, 0] = np.nan
    table = model.forecast(panel_of(latest), {1: np.array([len(latest) - 1])}).table
    assert table["mu"][0] > 0.9 * values[-1, 0]


@pytest.mark.parametrize("family", ["normal", "log_normal", "negative_binomial"])
def test_distributions_that_are_too_narrow_on_validation_are_widened(fit, panel_of, family):
    size = np.where(np.arange(500) < 350, 40, 6)[:, None]
    values = 1 + np.random.default_rng(0).negative_binomial(size, size / (size + 200), (500, 10))
    panel, second = panel_of(values), "size" if family == "negative_binomial" else "sigma"
    result = fit(panel, name="namlss", family=family, terms={"mu": [], second: []})
    assert score(result.test)["coverage"]["0.9"] == pytest.approx(0.9, abs=0.04)
    assert "widened" in result.facts["notes"][0]
    if second == "size":
        parts = decompose(result.model, result.model.inputs(panel), np.array([450]), 1)
        assert np.exp(parts.eta("size")) == pytest.approx(result.test.table["size"][0])


def test_a_weekday_only_series_gets_a_caution(fit, panel_of):
    values = np.where(np.arange(140) % 7 < 5, 1.0, np.nan)
    notes = fit(panel_of(values, "2024-01-01", "1d"), name="last_value").facts["notes"]
    assert "Saturday or Sunday" in notes[0]


def test_intervals_widen_with_the_age_of_the_last_reading(fit, panel_of, wandering):
    model, origins = fit(panel_of(wandering), name="namlss").model, np.arange(2400, 2999, 100)
    widths = []
    for age in (0, 3, 12, 90):
        values = wandering.copy()
        for origin in origins:
            values[origin - age + 1 : origin + 1] = np.nan
        table = model.forecast(panel_of(values), {1: origins}).table
        assert set(table["input_age"]) == {age}
        widths.append(table["sigma"].mean())
        assert widths[-1] == pytest.approx(true_sigma(age + 1), rel=0.25)
    assert widths == sorted(widths)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_units_of_the_data_do_not_matter(fit, traffic, scale):
    plain = fit(traffic.panel, traffic.graph, steps=40)
    scaled = fit(
        replace(traffic.panel, values=traffic.panel.values * scale), traffic.graph, steps=40
    )
    assert score(scaled.test)["crps"] / scale == pytest.approx(score(plain.test)["crps"], rel=0.01)


def test_constant_silent_and_late_nodes_get_sound_forecasts(fit, traffic):
    values = traffic.panel.values.copy()
    values[:, 0], values[:, 1], values[:1000, 2] = 50, np.nan, np.nan
    table = fit(
        replace(traffic.panel, values=values), traffic.graph, family="johnson_su"
    ).test.table
    error = (pl.col("y") - pl.col("median")).abs().mean()
    errors = dict(table.group_by("node").agg(error).rows())
    constant, silent, late, *rest = (errors[node] for node in traffic.panel.nodes)
    assert constant < 0.5
    assert silent is None
    assert late < 1.5 * np.mean(rest)
    assert table["median"].is_between(0, 100).all()


@pytest.mark.parametrize("name", ["graph_namlss", "distributional_gnn"])
@pytest.mark.parametrize("graph", [None, Graph(("n0",), [], [], [])])
def test_a_single_short_series_can_be_fitted(fit, panel_of, name, graph):
    values = 20 + np.random.default_rng(0).normal(size=40)
    table = fit(panel_of(values), graph, name=name, steps=60).test.table
    assert table["mu"].is_between(18, 22).all()


def test_the_loss_is_reported(fit, traffic):
    blend, plain = (
        fit(traffic.panel, traffic.graph, steps=1, loss=k) for k in (None, "likelihood")
    )
    assert plain.facts["loss"] == "likelihood" != blend.facts["loss"]
    assert not fit(traffic.panel, traffic.graph, steps=0).facts["trained"]


def test_a_missing_device_is_named():
    with pytest.raises(ModelError, match="no device 'cuda:63'"):
        choose_device("cuda:63")
    with pytest.raises(ModelError, match="no device 'gpu'"):
        choose_device("gpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("name", ["graph_namlss", "distributional_gnn"])
def test_a_gpu_gives_the_same_scores(fit, traffic, name):
    settings = {"name": name, "stream": {"long_range": 3}}
    cpu, cuda = (fit(traffic.panel, traffic.graph, device=d, **settings) for d in ("cpu", "cuda"))
    assert score(cuda.test)["crps"] == pytest.approx(score(cpu.test)["crps"], rel=0.02)

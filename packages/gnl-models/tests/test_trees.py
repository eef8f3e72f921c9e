import sys
from dataclasses import replace

import numpy as np
import pytest

from gnl_data import Covariate, Graph
from gnl_data.config.model import ModelConfig, TrainingConfig
from gnl_data.config.task import TaskConfig
from gnl_data.task.task import Task
from gnl_eval.scoring import score
from gnl_models.errors import ModelError
from gnl_models.fitting import fit_task
from gnl_models.saving import Saved, from_files, to_files
from gnl_models.trees.diagnostics import graph_facts, reconstruction
from gnl_models.trees.embedding import embed
from gnl_models.trees.features import Rows, closest

QUICK = {"rounds": 40, "rate": 0.2, "leaves": 8}


def graph_of(nodes, *edges):
    return Graph(tuple(f"n{j}" for j in range(nodes)), *zip(*edges, strict=True))


@pytest.fixture(scope="module")
def half_hourly(panel_of):
    """Three weeks and a day of counts, fitted with every kind of feature."""
    values = np.random.default_rng(0).poisson([3, 8, 20, 5], (22 * 48, 4))
    panel = panel_of(values, "2023-01-02 00:00", "30m")
    graph = graph_of(4, (1, 0, 9), (2, 0, 99), (0, 3, 4))
    nearby = graph_of(4, (1, 0, 0.1), (2, 0, 0.5), (3, 0, 0.3))
    task = replace(Task.build(panel, graph, TaskConfig(horizon="1,50")), nearby=nearby)
    trees = {**QUICK, "messages": True, "nearest": 2, "embedding": "gat", "embedding_epochs": 3}
    return panel, fit_task(task, ModelConfig(name="lightgbm", trees=trees), TrainingConfig())


def test_half_hourly_features_are_the_documented_ones(half_hourly):
    panel, fitted = half_hourly
    features, y, target = fitted.model.features, panel.values, 500
    scaler, rows = features.preparation.scaler, Rows(features, panel, 50)

    def at(horizon):
        row = rows.table(np.array([target - horizon]), horizon)[0, 0]
        return dict(zip(rows.names(target, horizon), row, strict=True))

    own = {f"lag_{k}": y[target - k] for k in (1, 2, 48, 336)}
    own |= {f"mean_{k}": y[target - k : target].mean(axis=0) for k in (3, 48, 336)}
    expected = {name: values[0] for name, values in own.items()}
    expected |= {"nearest_mean": own["lag_1"][2:].mean(), "nearest_max": own["lag_1"][2:].max()}
    for name in ("lag_1", "lag_48", "mean_48"):
        expected[f"in_{name}"] = np.average(own[name], weights=[1, np.log(10), np.log(100), 0])
        expected[f"out_{name}"] = np.average(own[name], weights=[1, 0, 0, np.log(5)])
    found = at(1)
    for name, value in expected.items():
        assert found.pop(name) == pytest.approx(scaler.apply(value), abs=1e-5), name
    assert found.pop("nearest_spread") * scaler.spread == pytest.approx(own["lag_1"][2:].std())
    calendar = {"node": 0, "time_of_day": 10, "day_of_week": 3, "weekend": 0, "input_age": 0}
    assert {name: found.pop(name) for name in calendar} == calendar
    assert list(found) == [f"embedding_{j}" for j in range(1, 9)]
    assert at(50)["lag_48"] == pytest.approx(scaler.apply(y[target - 96, 0]))


def test_trees_with_graph_features_save_and_forecast_the_same(half_hourly):
    panel, fitted = half_hourly
    loaded = from_files(to_files(Saved("lightgbm", fitted.model, panel.window(0, 2), {}))).model
    origins = {1: np.arange(900, 920), 50: np.array([1007])}
    assert loaded.forecast(panel, origins).table.equals(fitted.model.forecast(panel, origins).table)
    assert fitted.facts["loss"] == "Poisson deviance"
    means = fitted.test.table["mean"].to_numpy().reshape(-1, 4).mean(axis=0)
    np.testing.assert_allclose(means, [3, 8, 20, 5], rtol=0.1)


def test_borders_all_count_as_nearest():
    borders = graph_of(8, *((j, 0, 1) for j in range(1, 8)))
    assert len(closest(borders, 5).weight) == 7


def test_messages_find_what_only_a_neighbour_knows(fit, panel_of):
    lead = np.random.default_rng(0).normal(size=801)
    panel, graph = panel_of(np.c_[lead[1:], lead[:-1]]), graph_of(2, (0, 1, 1000))
    errors = []
    for messages in (False, True):
        fitted = fit(panel, graph, name="lightgbm", trees=QUICK, summaries=messages)
        table = fitted.test.table.filter(node="n1")
        errors.append((table["y"] - table["mean"]).abs().mean())
        assert bool(fitted.facts["notes"]) != messages
    assert errors[1] < errors[0] / 2


def test_a_trend_is_followed_beyond_the_training_range(fit, panel_of):
    fitted = fit(panel_of(np.arange(300) * 1.5), name="lightgbm", trees=QUICK, horizon="1,4")
    assert score(fitted.test)["mae"] < 0.01


def test_exposure_scales_the_mean_and_a_coming_covariate_moves_it(fit, panel_of):
    rng = np.random.default_rng(0)
    event, people = rng.integers(2, size=(600, 2)), np.array([[1000.0, 4000.0]])
    truth = people * np.where(event, 0.03, 0.01)
    known = {"event": Covariate(event, ("no", "yes"), known_ahead=True)}
    panel = panel_of(rng.poisson(truth), covariates=known, exposure=Covariate(people))
    model = fit(panel, name="lightgbm", family="auto", trees=QUICK).model
    doubled = replace(panel, values=2 * panel.values, exposure=Covariate(2 * people))
    once, twice = (
        model.forecast(each, {1: np.arange(500, 599)}).table["mean"].to_numpy()
        for each in (panel, doubled)
    )
    np.testing.assert_allclose(twice, 2 * once)
    assert np.abs(once / truth[501:].ravel() - 1).mean() < 0.08


@pytest.mark.parametrize("encoder", ["graphsage", "gat"])
def test_embeddings_are_seeded_and_recover_heavy_blocks_of_a_complete_graph(encoder):
    block = np.arange(12) // 6
    weights = np.where(block[:, None] == block, 8.0, 0.5)
    graph = Graph.from_matrix([f"n{j}" for j in range(12)], weights)
    assert reconstruction(graph, embed(graph, encoder, 8, 100, seed=0)) > 0.8
    first, again, other = (embed(graph, encoder, 8, 3, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_graph_facts_of_a_small_graph():
    facts = graph_facts(graph_of(5, (0, 1, 6), (1, 0, 3), (2, 3, 1))).row(0, named=True)
    assert facts == pytest.approx(
        {"nodes": 5, "edges": 3, "density": 0.15, "reciprocity": 2 / 3, "isolated": 1}
        | {"components": 2, "median_degree": 1, "weight": 10, "heaviest_share": 0.6}
    )


def test_what_is_missing_is_named(fit, panel_of, monkeypatch):
    with pytest.raises(ModelError, match="need a graph"):
        fit(panel_of(np.arange(100)), name="lightgbm", trees={"messages": True})
    with pytest.raises(ModelError, match="nothing but zeros"):
        fit(panel_of(np.zeros(100)), name="lightgbm", family="poisson")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ModelError, match=r"extra 'lightgbm'\. Run: pip install lightgbm"):
        fit(panel_of(np.arange(100)), name="lightgbm")

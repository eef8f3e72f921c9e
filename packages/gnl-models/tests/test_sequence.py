"""BR-MTGNN and its baselines, against closed forms and planted truths."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from gnl_data.graph import Graph
from gnl_data.panel import Covariate
from gnl_eval.scoring import score
from gnl_models.errors import ModelError
from gnl_models.sequence import mtgnn
from gnl_models.sequence.intervals import Intervals
from gnl_models.sequence.objective import change_penalty

QUICK = {"name": "br_mtgnn", "steps": 8, "batch": 8}
FEW = {"passes": 10}
KINDS = [("RMD_", "_NoM"), ("PT_", "_NoM"), ("RMD_", "_NoP")]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize(("steps", "layer"), [(10, 0), (10, 1), (10, 2), (43, 0), (43, 2)])
def test_the_products_are_dilated_causal_convolutions(steps, layer):
    inception, dilation = mtgnn.Inception(), 2**layer
    series = torch.tensor(noise(3, 32, steps), dtype=torch.float32)
    expected = []
    for size, kernel in zip(mtgnn.KERNELS, inception.kernels, strict=True):
        weight = kernel.weight.view(16, size, 32).permute(0, 2, 1).flip(2)
        padded = torch.nn.functional.pad(series, ((size - 1) * dilation, 0))
        signal, gate = torch.conv1d(padded, weight, kernel.bias, dilation=dilation).chunk(2, 1)
        expected.append(signal.tanh() * gate.sigmoid())

    def newest_first(values, stride):
        return values.flip(2)[:, :, ::stride].permute(0, 2, 1)[:, None]

    torch.testing.assert_close(
        inception(newest_first(series, dilation)),
        newest_first(torch.cat(expected, 1), 2 * dilation),
    )


@pytest.mark.parametrize("dense_nodes", [0, 600])
def test_hops_are_means_over_given_and_ten_learned_edges(monkeypatch, dense_nodes):
    monkeypatch.setattr(mtgnn, "DENSE_NODES", dense_nodes)
    edges = mtgnn.Edges(Graph(tuple(map(str, range(40))), [0, 1], [1, 5], [4.0, 2.0]))
    first, second = np.tanh(3 * (edges.embeddings @ edges.maps).detach().double().numpy())
    learned = np.maximum(np.tanh(3 * (first @ second.T - second @ first.T)), 0)
    matrix = np.eye(40) + learned * (learned >= np.sort(learned)[:, [-10]])
    matrix[[1, 5], [0, 1]] += [1, 0.5]
    for hop, weights in zip(edges(), (matrix, matrix.T), strict=True):
        expected = weights / weights.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(hop(torch.eye(40)).detach(), expected, atol=1e-5)


def test_the_penalties_by_hand():
    change = torch.tensor([[1.0, 3.0, -1.0]])
    assert change_penalty(change, [1, 2, 3]) == pytest.approx(0.02 * 5 / 3 + 0.2 + 0.05 * 3)
    assert change_penalty(change[:, :1], [4]) == pytest.approx(0.02 + 0.2 / 4)


def test_the_margin_is_the_conformal_quantile_of_what_the_spread_leaves():
    errors, spread = np.abs(noise(99, 2, 2)) * [[1, 10], [3, 30]], np.abs(noise(99, 2, 2, seed=1))
    intervals = Intervals.fit(errors, spread / 9, [1, 12], ["a", "b"])
    margins = np.sort(errors - 1.96 * spread / 9, axis=0)[94]  # ceil(100 * 0.95)
    for block, margin in zip(["1", "12"], margins, strict=True):
        found = intervals.quantiles(np.full((1, 2), 5.0), np.full((1, 2), 0.5), 3.0, block)
        np.testing.assert_allclose(found[0.975][0], 5 + 1.96 * 0.5 + 3 * margin)
        np.testing.assert_allclose(found[0.025][0], 5 - 1.96 * 0.5 - 3 * margin)


def test_before_training_the_forecast_is_the_last_value(fit, panel_of):
    panel = panel_of(np.exp(3 + noise(120, 3)))
    ours, last = (
        fit(panel, name=name, steps=0, horizon="1-3").test.table["median"]
        for name in ("br_mtgnn", "last_value")
    )
    np.testing.assert_allclose(ours, last, rtol=1e-9)


def test_each_group_and_horizon_gets_its_coverage(fit, panel_of):
    nodes = [f"{kind}{j}{end}" for kind, end in KINDS for j in range(8)]
    walks = 6 + (noise(900, 24) * np.repeat([0.002, 0.01, 0.03], 8)).cumsum(axis=0)
    panel = replace(panel_of(np.expm1(walks)), nodes=tuple(nodes))
    fitted = fit(panel, horizon="1,8", val_start=200, test_start=700, sequence=FEW, **QUICK)
    inside = pl.col("y").is_between("q0.025", "q0.975").mean()
    cells = fitted.test.table.group_by("horizon", pl.col("node").str.replace(r"\d", "")).agg(inside)
    assert len(cells) == 6
    assert cells["y"].is_between(0.92, 0.98).all()


def test_a_calm_series_does_not_inherit_the_margin_of_a_wild_one(fit, panel_of):
    panel = panel_of(np.expm1(6 + noise(400, 2) * [0.02, 0.4]))

    def width_ratio(margins):
        table = fit(panel, sequence=FEW | {"margins": margins}, **QUICK | {"steps": 0}).test.table
        widths = np.log1p(table["q0.975"].to_numpy()) - np.log1p(table["median"].to_numpy())
        calm, wild = widths.reshape(-1, 2).mean(axis=0)
        return calm / wild * np.divide(*np.log1p(panel.values[:280].max(axis=0))[::-1])

    assert width_ratio("group") == pytest.approx(1)
    assert width_ratio("series") < 0.35


def test_each_target_serves_only_the_part_that_holds_its_own_time(fit, panel_of):
    values = np.exp(2 + noise(160, 4) / 3)
    settings = {"horizon": "1-12", "val_start": 101, "test_start": 141, "sequence": FEW, **QUICK}

    def losses_and_margins(first_changed):
        changed = values * np.where(np.arange(160)[:, None] < first_changed, 1, 5)
        facts = fit(panel_of(changed), **settings).facts
        names = ("training_loss", "validation_loss")
        return *([entry[name] for entry in facts["history"]] for name in names), facts["intervals"]

    plain = losses_and_margins(160)
    for first, same in ((99, 0), (100, 1), (119, 1), (120, 2), (139, 2), (140, 3)):
        agree = [a == b for a, b in zip(plain, losses_and_margins(first), strict=True)]
        assert agree == [True] * same + [False] * (3 - same)


def test_it_learns_from_a_neighbour_and_from_a_shared_covariate(fit, panel_of):
    values, news = noise(1200, 4), noise(1200, 1, seed=1)
    values[1:, 1] = values[:-1, 0]
    values[1:] += news[:-1]
    panel = panel_of(values, covariates={"news": Covariate(news)})
    graph = Graph(panel.nodes, [0], [1], [1.0])
    table = fit(panel, graph, name="br_mtgnn", steps=200, batch=32, sequence=FEW).test.table
    errors = dict(table.group_by("node").agg((pl.col("y") - pl.col("mean")).std()).rows())
    # Without the covariate no error is under 1.41, and without the neighbour none is under 1.
    assert errors["n2"] < 1.25
    assert errors["n1"] < 0.85
    assert table["q0.025"].min() < 0


def test_paths_give_the_mean_and_a_refit_keeps_the_margins(fit, panel_of):
    panel = panel_of(np.exp(3 + noise(150, 3) / 3))
    fitted = fit(panel, horizon="1-4", refit="all", sequence={"smoothing": {}}, **QUICK)
    assert fitted.model is not fitted.tested
    assert fitted.model.intervals == fitted.tested.intervals
    paths = fitted.model.paths(panel, 149)
    forecast = fitted.model.forecast(panel, {h: np.array([149]) for h in range(1, 5)})
    assert paths.shape == (100, 4, 3)
    assert (paths.std(axis=0) > 0).all()
    centre = np.expm1(np.log1p(paths).mean(axis=0))
    np.testing.assert_allclose(centre.ravel(), forecast.table["median"], rtol=1e-6)


def awkward_series():
    gaps = np.abs(noise(80, 4)).round()
    gaps[:20, 0] = gaps[:, 1] = gaps[50:75, 2] = gaps[58:62] = np.nan
    yield pytest.param(gaps, id="gaps and zeros")
    yield pytest.param(np.zeros((60, 2)), id="constant")
    yield pytest.param(5 + noise(16, 1), id="sixteen rows")
    yield pytest.param(1e12 + noise(60, 2), id="huge")
    yield pytest.param(np.arange(45.0, -15, -1), id="falls below zero")


@pytest.mark.parametrize("values", [*awkward_series()])
def test_awkward_series_get_sensible_intervals(fit, panel_of, values):
    table = fit(panel_of(values), sequence=FEW | {"smoothing": {"alpha": 1}}, **QUICK).test.table
    reach = 10 * (np.nanmax(values) - np.nanmin(values)) + 1e-9
    assert table["q0.975"].max() <= np.nanmax(values) + reach
    assert table["q0.025"].min() >= np.nanmin(values) - reach
    assert (table["median"].min() >= 0) == (np.nanmin(values) >= 0)


def test_few_calibration_readings_are_noted(fit, panel_of):
    notes = fit(panel_of(5 + noise(60)), sequence=FEW, **QUICK).facts["notes"]
    assert any("calibrated on only 3 readings" in note for note in notes)


def test_nothing_to_learn_from_is_refused(fit, panel_of):
    values = np.ones(100)
    values[:69] = np.nan
    with pytest.raises(ModelError, match="nothing to learn from"):
        fit(panel_of(values), **QUICK)


@pytest.mark.parametrize("name", ["mtgnn", "lstm", "transformer"])
def test_the_baselines_learn_a_wave(fit, panel_of, name):
    waves = 10 + 3 * np.sin(np.arange(300)[:, None] * 0.9 + np.arange(3))
    forecast = fit(panel_of(waves), name=name, steps=60, batch=16, horizon=2).test
    assert forecast.kind == "point"
    assert score(forecast)["rae"] < 0.25


def test_the_recent_median_skips_gaps_and_outlives_them(fit, panel_of):
    values = noise(100, 2)
    values[[83, 85, 86], 0] = values[80:95, 1] = np.nan
    table = fit(panel_of(values), name="recent_median", period=6, horizon=2).test.table
    found = table["median"].to_numpy().reshape(-1, 2)
    expected = [np.nanmedian(values[origin - 5 : origin + 1, 0]) for origin in range(78, 98)]
    np.testing.assert_allclose(found[:, 0], expected)
    assert found[12, 1] == values[79, 1]


@pytest.mark.parametrize("name", ["lstm", "br_mtgnn"])
def test_a_node_without_a_training_reading_is_forecast_at_the_others_size(fit, panel_of, name):
    values = 50 + noise(160, 6)
    values[:140, 2] = values[:, 1] = np.nan
    result = fit(panel_of(values), name=name, steps=8, sequence={"passes": 0})
    assert (result.test.table["mean"] - 50).abs().max() < 8
    assert "2 nodes, such as 'n1', had no training reading" in result.facts["notes"][0]

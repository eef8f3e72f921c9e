"""Pooled and grouped scores of forecast tables."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import gnl_eval as ge
from gnl_eval import Forecast


def test_every_score_of_a_normal_forecast_against_plain_formulas(cells):
    random = np.random.default_rng(0)
    mu, sigma = random.normal(size=75_000), random.uniform(1, 2, 75_000)
    y = random.normal(mu, 1.3 * sigma)
    scores = ge.score(Forecast.parametric(cells(y), "normal", {"mu": mu, "sigma": sigma}))
    peer, error = stats.norm(mu, sigma), y - mu
    low, high = peer.interval(0.9)
    expected = {
        "n": 75_000,
        "nll": -peer.logpdf(y).mean(),
        "crps": ge.crps_normal(y, mu, sigma).mean(),
        "mae": np.abs(error).mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "rae": np.abs(error).sum() / np.abs(y - y.mean()).sum(),
        "rse": np.sqrt(np.mean(error**2) / y.var()),
        "correlation": np.corrcoef(y, mu)[0, 1],
        "pit_ks": stats.ks_1samp(peer.cdf(y), stats.uniform.cdf, method="asymp").statistic,
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    assert list(scores["coverage"]) == ["0.5", "0.8", "0.9", "0.95"]
    assert scores["coverage"]["0.9"] == np.mean((low <= y) & (y <= high))
    assert scores["width"]["0.9"] == pytest.approx(np.mean(high - low))
    miss = (low - y) * (y < low) + (y - high) * (y > high)
    assert scores["interval_score"]["0.9"] == pytest.approx(np.mean(high - low + 20 * miss))
    assert scores["pinball"]["0.5"] == pytest.approx(expected["mae"] / 2)
    levels = np.array(list(scores["pinball"]), dtype=float)
    assert scores["wis"] == pytest.approx(ge.wis(y, peer.ppf(levels[:, None]).T, levels).mean())
    assert scores["pit_histogram"] == pytest.approx(
        np.histogram(peer.cdf(y), 20, (0, 1))[0] / len(y)
    )
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores


def test_scores_pool_cells_and_never_batch_means(cells):
    batches = [Forecast.point(cells(y), 0) for y in ([1, np.nan], [3, 5])]
    scores = ge.score(Forecast.concat(batches))
    assert (scores["n"], scores["missing"], scores["mae"]) == (3, 1, 3)
    assert scores["rmse"] == pytest.approx(3.4157, abs=1e-4)
    assert scores["nll"] is scores["crps"] is scores["coverage"] is scores["pit_ks"] is None


def test_mae_scores_the_median_and_rmse_the_mean(cells):
    scores = ge.score(Forecast.parametric(cells([1]), "log_normal", {"mu": 0, "sigma": 1}))
    assert (scores["mae"], scores["rmse"]) == pytest.approx((0, np.exp(0.5) - 1))


def test_true_sparse_counts_look_calibrated_by_their_pit(cells):
    y = np.random.default_rng(0).poisson(0.2, 20_000)
    scores = ge.score(Forecast.parametric(cells(y), "poisson", {"mu": 0.2}))
    assert max(scores["pit_ks"], scores["pit_ks_randomised"]) < 0.012
    assert scores["coverage"]["0.5"] == np.mean(y == 0)
    assert scores["pit_coverage"]["0.5"] == pytest.approx(0.5, abs=0.01)


def test_a_few_true_samples_look_calibrated_by_their_pit(cells):
    draws = np.random.default_rng(0).poisson(3, (20_000, 5))
    forecast = Forecast.samples(cells(draws[:, 0]), draws[:, 1:])
    assert ge.score(forecast)["pit_ks"] < 0.012
    assert stats.kstest(forecast.pit(), stats.uniform.cdf).statistic < 0.012
    assert forecast.quantile(0.3) == pytest.approx(np.quantile(draws[:, 1:], 0.3, axis=1))


@pytest.mark.parametrize("by", ["node", "time_of_day", ["horizon", "wet"]])
def test_a_group_scores_as_its_rows_alone(by, cells):
    random = np.random.default_rng(0)
    y = np.where(random.random(300) < 0.1, np.nan, random.poisson(4, 300))
    keys = cells(y, horizon=random.integers(1, 3, 300)).with_columns(wet=random.random(300) < 0.5)
    forecast = Forecast.parametric(keys, "poisson", {"mu": random.uniform(3, 5, 300)})
    table = ge.score_by(forecast, by)
    assert table["n"].sum() == np.isfinite(y).sum()
    row = table.row(-1, named=True)
    members = {
        "node": pl.col("node") == "c",
        "time_of_day": pl.col("time").dt.hour() == 23,
        "['horizon', 'wet']": (pl.col("horizon") == 2) & pl.col("wet"),
    }
    alone = ge.score(forecast.filter(members[str(by)]))
    for key in ("n", "nll", "crps", "wis", "mae", "rse", "pit_ks"):
        assert row[key] == pytest.approx(alone[key])
    assert row["width_0.9"] == pytest.approx(alone["width"]["0.9"])


def test_an_impossible_observation_is_named_and_never_skipped(cells):
    scores = ge.score(Forecast.parametric(cells([1, 2, 0]), "gamma", {"mu": 1, "shape": 2}))
    assert scores["nll"] is None and scores["n"] == 3
    assert "infinite" in scores["notes"][0] and "node c" in scores["notes"][0]


def test_densities_and_masses_are_not_pooled():
    table = pl.DataFrame({"y": [1, 2], "family": ["normal", "poisson"], "mu": 1, "sigma": 1})
    scores = ge.score(Forecast.from_table(table))
    assert scores["nll"] is None and "don't pool" in scores["notes"][0]
    assert scores["crps"] == pytest.approx((ge.crps_normal(1, 1, 1) + ge.crps_poisson(2, 1)) / 2)


def test_nothing_to_score_and_unknown_groups_are_errors(cells):
    with pytest.raises(ge.EvalError, match="nothing to score"):
        ge.score(Forecast.point(cells([np.nan]), 1))
    with pytest.raises(ge.EvalError, match="needs the column 'region'"):
        ge.score_by(Forecast.point(cells([1]), 1), "region")
    with pytest.raises(ge.EvalError, match="time column of timestamps"):
        ge.score_by(Forecast.point(pl.DataFrame({"time": [1], "y": 1}), 1), "time_of_day")


def test_pooling_several_models_is_said():
    table = pl.DataFrame({"model_id": ["a", "b"], "y": [1, 2], "mean": 0})
    assert "pool 2 values of model_id" in ge.score(Forecast.from_table(table))["notes"][0]

"""Paired tests, and the matching of two forecasts."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import fft, signal, stats

import gnl_eval as ge
from gnl_eval import Forecast
from gnl_eval.paired import t_test

# A filter of white noise, the horizon, and the spread of further noise on top.
PROCESSES = {
    "independent": ([1], [1], 1, 0),
    "AR(1) 0.5": ([1], [1, -0.5], 1, 0),
    "AR(1) 0.9": ([1], [1, -0.9], 1, 0),
    "AR(1) 0.9 under noise": ([1], [1, -0.9], 1, 3),
    "overlap of six steps": ([1] * 6, [1], 6, 0),
}


def rejection_rates(process, runs, standard_errors=0.0, times=1000):
    """How often the interval, DM and the t-test see a difference, at the 5% level."""
    moving, auto, horizon, noise = PROCESSES[process]
    random = np.random.default_rng(0)
    series = signal.lfilter(moving, auto, random.normal(size=(runs, times + 200)))[:, 200:]
    series += noise * random.normal(size=series.shape)
    series += standard_errors * np.sqrt(((sum(moving) / sum(auto)) ** 2 + noise**2) / times)
    tests = [
        ge.paired_test(d, horizon=horizon, replicates=500, seed=k) for k, d in enumerate(series)
    ]
    return np.mean(
        [(t.verdict != "not distinguishable", t.dm_p < 0.05, t.t_p < 0.05) for t in tests], 0
    )


@pytest.mark.parametrize("process", PROCESSES)
def test_the_robust_tests_hold_their_level_and_the_t_test_does_not(process):
    interval, dm, t = rejection_rates(process, runs=2000)
    print(f"{process}: interval {interval:.1%}, DM {dm:.1%}, t {t:.1%}")
    assert 0.03 < interval < 0.075
    assert 0.03 < dm < 0.075
    assert 0.03 < t < 0.075 if process == "independent" else t > 0.2


@pytest.mark.parametrize("process", PROCESSES)
def test_a_real_difference_is_found(process):
    assert rejection_rates(process, runs=100, standard_errors=4).min() > 0.8


def test_the_statistics_agree_with_scipy():
    d = np.random.default_rng(0).normal(0.2, 1, 101)
    test, peer = ge.paired_test(d), stats.ttest_1samp(d, 0)
    assert (test.t, test.t_p) == pytest.approx((peer.statistic, peer.pvalue))
    assert test.dz == pytest.approx(d.mean() / d.std(ddof=1))
    variance = np.mean(fft.dct(d, norm="ortho")[1 : test.dm_df + 1] ** 2)
    assert test.dm == pytest.approx(d.mean() / np.sqrt(variance / 101))


@pytest.mark.parametrize("repeats", [2, 4, 6, 50])
def test_alternating_differences_have_a_positive_long_run_variance(repeats):
    test = ge.paired_test([2, 0] * repeats, horizon=2)
    assert test.long_run_variance > 0
    assert test.interval[0] < 1 < test.interval[1]


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([0] * 9, "no difference"),
        ([-0.1] * 9, "lower"),
        ([1, 2], "too few times"),
        ([0] * 30 + [5], "not distinguishable"),
    ],
)
def test_degenerate_differences_give_a_verdict_and_no_nan(differences, verdict):
    saved = ge.paired_test(differences).to_json()
    assert json.loads(json.dumps(saved, allow_nan=False))["verdict"] == verdict


def normal(keys, sigma):
    return Forecast.parametric(keys, "normal", {"mu": 0, "sigma": sigma})


def test_cells_match_by_key_and_the_rest_are_named(cells):
    keys = cells(np.random.default_rng(0).normal(size=600))
    shuffled = keys[2:].sample(fraction=1, shuffle=True, seed=0)
    shuffled = shuffled.with_columns(
        pl.col("time").dt.cast_time_unit("ms"), pl.col("y").cast(pl.Float32)
    )
    result = ge.compare(normal(keys[:-1], 1), normal(shuffled, 3))
    assert (result["n"], result["times"]) == (597, 200)
    assert result["unmatched"]["a"]["count"] == 2
    assert result["unmatched"]["b"] == {
        "count": 1,
        "cells": ["time 2024-03-09 07:00:00, node c, horizon 1"],
    }
    y, nll = keys["y"][2:-1], result["losses"]["nll"]
    assert nll["mean"] == pytest.approx(np.mean(stats.norm.logpdf(y, 0, 3) - stats.norm.logpdf(y)))
    assert nll["mean"] == pytest.approx(nll["a"] - nll["b"])
    assert nll["verdict"] == result["losses"]["crps"]["verdict"] == "lower"
    assert result["losses"]["absolute_error"]["verdict"] == "no difference"


def test_a_density_is_never_compared_with_a_mass(cells):
    keys = cells([0, 1, 2] * 5)
    result = ge.compare(normal(keys, 1), Forecast.parametric(keys, "poisson", {"mu": 1}))
    assert list(result["losses"]) == ["crps", "absolute_error", "squared_error"]
    assert "NLL is left out" in result["notes"][0]


def test_quantiles_meet_a_distribution_on_their_own_levels(cells):
    keys = cells(np.arange(15))
    whole = normal(keys, 2)
    quantiles = Forecast.quantiles(keys, {q: whole.quantile(q) for q in (0.2, 0.7)})
    result = ge.compare(whole, quantiles)
    assert result["wis_levels"] == [0.2, 0.7]
    assert {name: loss["verdict"] for name, loss in result["losses"].items()} == {
        "wis": "no difference"
    }


def test_tables_without_keys_pair_by_row():
    keys = pl.DataFrame({"y": np.arange(8.0)})
    assert ge.compare(normal(keys, 1), normal(keys, 2))["times"] == 8
    with pytest.raises(ge.EvalError, match="no key in common"):
        ge.compare(normal(keys, 1), normal(keys[1:], 2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("y") * 1.6, "disagree about y in 5 of their cells, first at .*node \\[b\\]x"),
        (pl.col("node") + "!", "No cell is in both"),
        (pl.lit("c").alias("node"), "second forecast has several rows for time"),
        (pl.col("time").dt.replace_time_zone("UTC"), "time zone"),
    ],
)
def test_forecasts_that_do_not_pair_are_refused(change, message, cells):
    keys = cells(np.arange(6))
    with pytest.raises(ge.EvalError, match=message):
        ge.compare(normal(keys, 1), normal(keys.with_columns(change), 1))


def test_the_t_test_is_scipy_s():
    differences = np.random.default_rng(0).normal(0.5, 1, 30)
    found, truth = t_test(differences, level=0.9), stats.ttest_1samp(differences, 0)
    assert (found.t, found.t_p) == pytest.approx((truth.statistic, truth.pvalue))
    assert found.interval == pytest.approx(truth.confidence_interval(0.9))
    assert (found.verdict, t_test([1, 2, 3]).verdict) == ("higher", "too few times")

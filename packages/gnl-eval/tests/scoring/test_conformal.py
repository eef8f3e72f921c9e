"""Split-conformal calibration."""

import json

import numpy as np
import polars as pl
import pytest

import gnl_eval as ge
from gnl_eval import Conformal, Forecast

OVERCONFIDENT = {
    "parametric": lambda keys: Forecast.parametric(keys, "normal", {"mu": 1, "sigma": 0.3}),
    "mixture": lambda keys: Forecast.parametric(
        keys, "normal", {"mu": np.tile([0, 1], (len(keys), 1)), "sigma": 0.3}
    ),
    "samples": lambda keys: Forecast.samples(keys, np.tile([0, 0.1, 0.2], (len(keys), 1))),
    "quantiles": lambda keys: Forecast.quantiles(keys, {0.05: 0, 0.95: 0}),
    "point": lambda keys: Forecast.point(keys, 2),
}


def test_the_finite_sample_quantile():
    assert ge.conformal_quantile(np.arange(19, 0, -1), 0.9) == 18
    assert ge.conformal_quantile(np.arange(1, 100), 0.07) == 7
    with pytest.raises(ge.EvalError, match=r"too few scores .* 5, where it needs 9"):
        ge.conformal_quantile(range(5), 0.9)


@pytest.mark.parametrize("kind", OVERCONFIDENT)
def test_any_kind_is_calibrated_in_each_group_and_horizon(kind, cells):
    random, n = np.random.default_rng(0), 24_000
    horizon, wild = random.integers(1, 3, n), np.resize([1, 1, 10], n)
    held_out, test = (
        OVERCONFIDENT[kind](cells(random.standard_t(3, n) * horizon * wild, horizon)) for _ in "ab"
    )
    groups = {"03401": "calm", "[b]x[/b]": "calm", "c": "wild"}
    fitted = Conformal.fit(held_out, [0.05, 0.95], groups=groups)
    saved = Conformal.from_json(json.loads(json.dumps(fitted.to_json())))
    assert saved == fitted
    calibrated = saved.apply(test)
    assert calibrated.kind == "quantiles"
    coverage = ge.score_by(calibrated, ["node", "horizon"])["coverage_0.9"]
    assert coverage.to_numpy() == pytest.approx(0.9, abs=0.025)


def test_coverage_is_exact_on_average_with_few_cells():
    y = np.random.default_rng(0).normal(size=20)
    inside = 0
    for left_out in range(20):
        held_out = Forecast.point(pl.DataFrame({"y": np.delete(y, left_out)}), 0)
        test = Forecast.point(pl.DataFrame({"y": [y[left_out]]}), 0)
        calibrated = Conformal.fit(held_out, [0.1, 0.9]).apply(test)
        inside += ge.score(calibrated)["coverage"]["0.8"]
    assert inside == 16


def test_widths_follow_the_forecast_and_ignore_the_new_observations(cells):
    random = np.random.default_rng(0)
    sigma = np.resize([1.0, 1.0, 20.0], 6000)
    keys = cells(random.normal(0, 2 * sigma))
    params = {"mu": 0, "sigma": sigma}
    fitted = Conformal.fit(Forecast.parametric(keys, "normal", params))
    upper = fitted.apply(Forecast.parametric(keys, "normal", params)).quantile(0.95)
    assert upper == pytest.approx(2 * 1.645 * sigma, rel=0.06)
    blind = fitted.apply(Forecast.parametric(keys.drop("y"), "normal", params))
    assert (blind.quantile(0.95) == upper).all()


def test_counts_stay_counts(cells):
    random = np.random.default_rng(0)
    mu = 10 ** random.uniform(-2, 2, 6000)
    held_out, test = (
        Forecast.parametric(cells(random.negative_binomial(1, 1 / (1 + mu))), "poisson", {"mu": mu})
        for _ in "ab"
    )
    calibrated = Conformal.fit(held_out).apply(test)
    values = calibrated.table.select("^q0.*$").to_numpy()
    assert (values >= 0).all() and (values % 1 == 0).all()
    assert ge.score(test)["coverage"]["0.9"] < 0.8 < 0.89 < ge.score(calibrated)["coverage"]["0.9"]


def test_small_and_unseen_groups_are_named(cells):
    forecast = Forecast.point(cells(np.arange(30)), 0)
    with pytest.raises(ge.EvalError, match="For horizon 1, node 03401: There are too few"):
        Conformal.fit(forecast, [0.95], by=["horizon", "node"])
    with pytest.raises(ge.EvalError, match="no observed cell with horizon 2"):
        Conformal.fit(forecast, [0.9]).apply(Forecast.point(cells([1], horizon=2), 0))
    with pytest.raises(ge.EvalError, match="'03401' is in no group"):
        Conformal.fit(forecast, [0.9], groups={"c": "one"})


def test_a_point_forecast_of_counts_gets_no_negative_quantile():
    y = np.random.default_rng(0).poisson(2, 400).astype(float)
    forecast = Forecast.point(pl.DataFrame({"y": y[1:]}), y[:-1])
    saved = Conformal.fit(forecast).to_json()
    assert Conformal.from_json(saved).apply(forecast).quantile(0.025).min() == 0
    del saved["counts"]  # As earlier releases wrote it.
    assert Conformal.from_json(saved).apply(forecast).quantile(0.025).min() < 0

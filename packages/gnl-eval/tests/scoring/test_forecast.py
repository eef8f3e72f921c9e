"""Forecast tables: their layouts, their files and their faults."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import gnl_eval as ge
from gnl_eval import Forecast
from gnl_eval.files import atomic_path, read_table, write_json

KINDS = {
    "parametric": lambda k, x: Forecast.parametric(
        k, "student_t", {"mu": x[:, 0], "sigma": 2, "nu": 4}
    ),
    "mixture": lambda k, x: Forecast.parametric(k, "negative_binomial", {"mu": x, "size": 3}),
    "samples": Forecast.samples,
    "quantiles": lambda k, x: Forecast.quantiles(k, {0.05: x[:, 0], 0.5: x[:, 1], 0.95: x[:, 2]}),
    "point": lambda k, x: Forecast.point(k, x[:, 0]),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_survives_a_file(kind, keyed, suffix, cells, tmp_path):
    keys = cells([1, np.nan, 3, 3, 0, 2])
    draws = np.sort(np.random.default_rng(0).uniform(1, 4, (6, 3)))
    forecast = KINDS[kind](keys if keyed else keys.select("y"), draws)
    forecast.write(tmp_path / f"f[1].{suffix}")
    again = Forecast.from_table(read_table(tmp_path / f"f[1].{suffix}"))
    assert forecast.kind == again.kind == kind
    assert ge.score(again) == ge.score(forecast)
    assert_frame_equal(again.keys.drop("cell", strict=False), forecast.keys, check_dtypes=False)


def test_a_table_needs_only_y_family_and_parameters():
    table = pl.DataFrame({" Y": [0], "Family": "gamma", "mu": 2, "shape": 1, "mean": 99})
    row = Forecast.from_table(table).table.row(0, named=True)
    assert (row["mean"], row["median"]) == pytest.approx((2, 2 * np.log(2)))


def test_samples_come_wide_long_or_as_lists():
    tables = [
        {"y": [2], "sample_1": [1], "sample_2": [3]},
        {"y": [2, 2], "sample": [1, 2], "value": [1, 3]},
        {"observed": [2, 2], "sample_id": [1, 2], "predicted": [1, 3]},
        {"y": [2], "samples": [[1, 3]]},
    ]
    for table in tables:
        forecast = Forecast.from_table(pl.DataFrame(table))
        for estimator, crps in (("empirical", 0.5), ("fair", 0)):
            scores = ge.score(forecast, estimator)
            assert (scores["crps"], scores["crps_estimator"]) == (crps, estimator)


def test_a_level_with_float_noise_is_that_level():
    noisy = 0.35000000000000003
    wide = {"y": [1.0, 1.0], f"q{noisy}": [3.0, 5.0], "q0.9": [4.0, 6.0]}
    long = {
        "time": [1, 1, 2, 2],
        "y": 1.0,
        "quantile_level": [0.9, noisy, float(np.float32(0.35)), 0.9],
        "value": [4, 3, 5, 6],
    }
    for table in (wide, long):
        forecast = Forecast.from_table(pl.DataFrame(table))
        assert forecast.quantile(0.35).tolist() == forecast.quantile(noisy).tolist() == [3, 5]
        assert list(ge.score(forecast)["pinball"]) == ["0.35", "0.9"]


def test_families_may_differ_by_row():
    table = pl.DataFrame(
        {"y": [1, 2, 3], "family": ["normal", "gamma", "normal"], "mu": 2, "sigma": [1, None, 2]}
    ).with_columns(shape=pl.Series([None, 3, None]))
    losses = ge.cell_losses(Forecast.from_table(table))
    expected = [
        stats.norm(2).logpdf(1),
        stats.gamma(3, scale=2 / 3).logpdf(2),
        stats.norm(2, 2).logpdf(3),
    ]
    assert losses["nll"].to_numpy() == pytest.approx(-np.array(expected))
    with pytest.raises(ge.EvalError, match="row 3: sigma is -2"):
        Forecast.from_table(table.with_columns(sigma=pl.Series([1, None, -2])))


def test_exceedance_of_a_count_is_strict_on_both_sides(cells):
    forecast = Forecast.parametric(cells([0]), "poisson", {"mu": 3})
    row = forecast.with_exceedance(above=2, below=2).with_quantiles([0.9]).table.row(0, named=True)
    assert row["p_above_2"] == pytest.approx(stats.poisson.sf(2, 3))
    assert row["p_below_2"] == pytest.approx(stats.poisson.cdf(1, 3))
    assert row["q0.9"] == stats.poisson.ppf(0.9, 3)


def test_concat_undoes_filter(cells):
    forecast = Forecast.parametric(cells(range(6)), "normal", {"mu": np.arange(6), "sigma": 1})
    parts = [forecast.filter(pl.col("y") < 2), forecast.filter(pl.col("y") >= 2)]
    assert_frame_equal(Forecast.concat(parts).table, forecast.table)
    with pytest.raises(ge.EvalError, match="one kind"):
        Forecast.concat([forecast, Forecast.point(cells([1]), 1)])


def test_a_nan_forecast_is_an_error_even_where_y_is_missing(cells):
    keys = cells([1, 1, np.nan])
    with pytest.raises(ge.EvalError, match="time 2024-03-01 00:00:00, node c, horizon 1: mu is"):
        Forecast.parametric(keys, "normal", {"mu": [0, 0, np.nan], "sigma": 1})
    with pytest.raises(ge.EvalError, match="node c"):
        Forecast.point(keys, [0, 0, np.nan])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"y": [1], "family": "normal", "mu": 0}, "normal family needs the column 'sigma'"),
        ({"y": [1], "mu": 0, "sigma": 1, "mean": 0}, "no family column"),
        ({"y": [1, 1], "family": ["poisson", None], "mu": 1}, "row 2: family is empty"),
        ({"y": [1.0, -0.4], "family": "poisson", "mu": 1}, "row 2: y is -0.4"),
        ({"y": [np.inf], "mean": 1}, "row 1: y is inf"),
        ({"y": ["1", "2,5"], "mean": 1}, "row 2: y is '2,5', which is no number"),
        ({"y;mean": ["1;2"]}, "semicolons"),
        ({"y": [1], "guess": 1}, "No forecast was found"),
        ({"y": [], "mean": []}, "no rows"),
        ({"y": [1], "q0.1": 2, "q0.9": 1}, "Sort each forecast's quantiles"),
        ({"y": [1, 1], "samples": [[1, 2], [1]]}, "row 2: samples has 1 values"),
        ({"y": [1, 1], "samples": [[1, 2], [1, None]]}, "row 2: a sample is missing"),
        ({"y": 1, "sample": [1, 1], "value": [1, 2]}, "appears twice"),
        ({"y": 1, "id": [7, 8], "sample": [1, 2], "value": 1}, "Drop the columns"),
        ({"time": [1, 1, 2], "quantile": [0.1, 0.9, 0.1], "value": 1}, "time 2: the 0.9 quantile"),
    ],
)
def test_faults_are_named(table, message):
    with pytest.raises(ge.EvalError, match=message):
        Forecast.from_table(pl.DataFrame(table))


def test_hub_tables_out_and_in():
    keys = pl.DataFrame(
        {"time": date(2024, 1, 13), "origin": date(2024, 1, 6), "node": ["01", "02"], "horizon": 1}
    )
    forecast = Forecast.parametric(keys, "poisson", {"mu": [4, 50]})
    hub = ge.to_hubverse(forecast, target="wk inc flu hosp")
    assert hub.columns == [
        *("reference_date", "target", "horizon", "target_end_date", "location"),
        *("output_type", "output_type_id", "value"),
    ]
    assert hub["location"].to_list() == ["01"] * 23 + ["02"] * 23
    assert hub["value"][23:].to_list() == stats.poisson.ppf(hub["output_type_id"][23:], 50).tolist()

    means = hub.filter(output_type_id=0.5).with_columns(
        output_type=pl.lit("mean"), output_type_id=None, value=pl.Series([4.0, 50.0])
    )
    other = means.with_columns(output_type=pl.lit("pmf"), output_type_id=pl.lit("increase"))
    text = pl.concat([part.cast(pl.String) for part in (hub, means, other)]).sample(
        50, shuffle=True, seed=0
    )
    truth = pl.DataFrame({"date": "2024-01-13", "location": ["02", "01"], "value": [53, 0]})
    again = ge.from_hubverse(text, truth)
    assert again.table.sort("node")["y"].to_list() == [0, 53]
    scores = ge.score(again)
    direct = ge.score(forecast.with_observations(truth), levels=hub["output_type_id"])
    assert (scores["wis"], scores["rmse"]) == pytest.approx((direct["wis"], direct["rmse"]))
    assert len(scores["coverage"]) == 11


def test_hub_samples_and_points(cells):
    hub = ge.to_hubverse(Forecast.point(cells([0, 0]), [1, 2]))
    assert ge.from_hubverse(hub).table["median"].to_list() == [1, 2]
    samples = pl.concat(
        hub.with_columns(output_type=pl.lit("sample"), output_type_id=k, value=pl.col("value") * k)
        for k in (1, 3)
    )
    assert ge.from_hubverse(samples).table["samples"].to_list() == [[1, 3], [2, 6]]


def test_observations_that_disagree_or_match_nothing_are_refused():
    forecast = Forecast.point(pl.DataFrame({"time": [1]}), 0)
    with pytest.raises(ge.EvalError, match="time 1: the observations disagree"):
        forecast.with_observations(pl.DataFrame({"time": 1, "y": [1, 2]}))
    with pytest.raises(ge.EvalError, match="No observation matches"):
        forecast.with_observations(pl.DataFrame({"time": [2], "y": 1}))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.json"
    write_json(path, [1])
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text().split() == ["[", "1", "]"]


def test_times_in_a_zone_match_their_own_csv(cells, tmp_path):
    keys = cells(range(30)).with_columns(pl.col("time").dt.replace_time_zone("Europe/Berlin"))
    forecast = Forecast.point(keys, 0)
    forecast.write(tmp_path / "f.csv")
    assert ge.compare(forecast, Forecast.from_table(read_table(tmp_path / "f.csv")))["n"] == 30


def test_day_and_month_are_never_guessed():
    forecast = Forecast.from_table(pl.DataFrame({"time": ["01/02/2024"], "y": 1, "mean": 1}))
    assert ge.score(forecast)["mae"] == 0
    with pytest.raises(ge.EvalError, match="can't be put in order"):
        ge.compare(forecast, forecast)


def test_time_of_day_is_the_local_hour_in_a_csv_too(tmp_path):
    times = pl.Series(["2023-10-28 08:00", "2023-10-30 08:00"]).str.to_datetime()
    keys = pl.DataFrame({"time": times.dt.replace_time_zone("Europe/Berlin"), "y": 1.0})
    forecast = Forecast.parametric(keys, "poisson", {"mu": 2})
    for _ in range(2):
        forecast.write(tmp_path / "f.csv")
        forecast = Forecast.from_table(read_table(tmp_path / "f.csv"))
        assert ge.score_by(forecast, "time_of_day").select("time_of_day", "n").rows() == [(8, 2)]


@pytest.mark.parametrize("name", ["node", "target"])
def test_one_observation_does_not_serve_two_series(name):
    table = pl.DataFrame({"time": 5, name: ["a", "b"], "mean": [1.0, 30.0]})
    truth = pl.DataFrame({"time": [5], "y": [2.0]})
    with pytest.raises(ge.EvalError, match=f"differ by {name}"):
        Forecast.from_table(table).with_observations(truth)
    assert Forecast.from_table(table.head(1)).with_observations(truth).y.tolist() == [2]


def test_a_spread_that_is_not_scored_is_named():
    table = pl.DataFrame({"y": [1, 2], "mean": 0, "sd": 1, "q05": -2, "quarter": 1})
    (note,) = ge.score(Forecast.from_table(table))["notes"]
    assert "point forecasts, without sd, q05." in note

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import norm

import gnl
from gnl_data import DataError

END = datetime(2024, 4, 4, 23, 55)


@pytest.fixture
def predict(cli, saved, tmp_path):
    def call(frame, *flags, status=0):
        frame.write_csv(tmp_path / "latest.csv")
        output = tmp_path / "next.parquet"
        printed = cli(
            "predict",
            saved,
            "--series",
            tmp_path / "latest.csv",
            "--output",
            output,
            *flags,
            status=status,
        )
        return printed.err if status else pl.read_parquet(output)

    return call


def test_it_forecasts_past_the_end_from_the_last_rows_alone(predict, files, saved):
    table = predict(files.frame, "--above", 60, "--below", 40)
    assert set(table["origin"]) == {END}
    assert set(table["time"]) == {END + timedelta(minutes=5), END + timedelta(minutes=15)}
    assert (len(table), table["y"].null_count()) == (12, 12)
    truth = norm(table["mu"], table["sigma"])
    np.testing.assert_allclose(table["q0.95"], truth.ppf(0.95))
    np.testing.assert_allclose(table["p_above_60"], truth.sf(60), atol=1e-12)
    np.testing.assert_allclose(table["p_below_40"], truth.cdf(40), atol=1e-12)
    latest = files.frame.tail(gnl.load(saved).history_rows)
    shuffled = latest.select("time", *latest.columns[:0:-1]).reverse()
    assert_frame_equal(predict(shuffled, "--above", 60, "--below", 40), table)


def test_a_replay_repeats_the_run_s_own_forecasts_and_can_be_scored(
    predict, cli, files, saved, tmp_path
):
    keys = ["time", "node", "horizon"]
    replay = predict(files.frame, "--from", "2024-04-04 12:00", "--terms")
    assert replay["origin"].min() == datetime(2024, 4, 4, 12)
    both = replay.join(pl.read_parquet(saved / "forecast.parquet"), on=keys)
    assert len(both) == 6 * (143 + 141)
    np.testing.assert_allclose(both["mu"], both["mu_right"], rtol=1e-6)
    total = replay.select(pl.sum_horizontal(pl.col("^mu:.*$"))).to_series()
    np.testing.assert_allclose(total, replay["mu"], rtol=1e-6)
    scores = json.loads(cli("score", tmp_path / "next.parquet", "--json").out)
    assert (scores["n"], scores["kind"]) == (both["y"].count(), "parametric")


def test_stale_and_absent_nodes_are_still_forecast(predict, files):
    stale = pl.when(pl.col("time") <= END - timedelta(hours=1)).then("S1").alias("S1")
    table = predict(files.frame.tail(200).with_columns(stale).drop("S2")).filter(horizon=1)
    assert table["input_age"].to_list()[:3] == [12, None, 0]
    assert table["median"].is_between(20, 90).all()


def test_times_that_the_model_was_fitted_to_are_flagged(cli, files, saved, tmp_path):
    for time, fitted in (("2024-04-02 12:00", True), ("2024-04-04 12:00", False)):
        replay = cli(
            "predict",
            saved,
            "--series",
            files.series,
            "--from",
            time,
            "--output",
            tmp_path / "r.csv",
        )
        assert ("flatter" in replay.err) == fitted
        assert gnl.load(saved).explain("S1", time, series=files.series)["in_sample"] == fitted


def test_the_hub_layout(predict, files):
    table = predict(files.frame, "--format", "hubverse")
    assert {"location", "horizon", "output_type", "output_type_id", "value"} <= set(table.columns)
    assert len(table) == 12 * 23


def test_bad_series_are_refused_and_the_last_output_stays(predict, files, tmp_path):
    before = predict(files.frame)
    assert "looks back" in predict(files.frame.tail(3), status=2)
    assert "S99" in predict(files.frame.with_columns(S99=1.0), status=2)
    assert "5 minutes" in predict(files.frame.gather_every(12), status=2)
    assert "no origin" in predict(files.frame, "--from", "2030-01-01", status=2)
    assert_frame_equal(pl.read_parquet(tmp_path / "next.parquet"), before)


def test_the_output_never_replaces_an_input(cli, files, saved):
    for output in (files.series, saved / "forecast.parquet"):
        printed = cli("predict", saved, "--series", files.series, "--output", output, status=2)
        assert "inputs" in printed.err


def test_values_known_ahead_come_from_the_future_table():
    rng = np.random.default_rng(0)
    event = rng.integers(2, size=301)
    table = pl.DataFrame(
        {"time": range(301), "a": 10 * event + rng.normal(size=301), "event": event}
    )
    run = gnl.fit(
        table.head(300),
        model="namlss",
        family="normal",
        global_columns="event",
        known_ahead="event",
    )
    with pytest.raises(DataError, match="--future"):
        run.predict(table.head(300))
    for coming in (0, 1):
        future = pl.DataFrame({"time": [300], "event": [coming]})
        assert run.predict(table.head(300), future=future).table["mu"][0] == pytest.approx(
            10 * coming, abs=1.5
        )
    assert run.predict(table.head(300), since=290).table["time"].to_list() == list(range(291, 300))


def test_explain_agrees_with_the_saved_forecast(cli, files, saved):
    where = ["--node", "S2", "--time", "2024-04-04 17:30", "--horizon", 3]
    cell = json.loads(cli("explain", saved, *where, "--json").out)
    forecast = pl.read_parquet(saved / "forecast.parquet")
    row = forecast.filter(node="S2", time=datetime(2024, 4, 4, 17, 30), horizon=3).row(
        0, named=True
    )
    mu = cell["parameters"]["mu"]
    assert sum(term["value"] for term in mu["terms"]) == pytest.approx(row["mu"], rel=1e-6)
    relations = {each["node"]: each["relation"] for each in mu["neighbours"]}
    assert (relations["S1"], relations["S3"], "S2" in relations) == ("incoming", "outgoing", False)
    assert json.loads(cli("explain", saved, *where, "--json", "--series", files.series).out) == cell
    assert "neighbour" in cli("explain", saved, *where).out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--node", "S9", "--time", "2024-04-04 17:30"], "no node 'S9'"),
        (["--node", "S1", "--time", "2024-04-01 17:30"], "--series"),
        (["--node", "S1", "--time", "2024-04-04 17:31"], "nearest"),
        (["--node", "S1", "--time", "2024-04-04 17:30", "--horizon", 2], "only 1, 3"),
    ],
)
def test_explain_says_what_it_lacks(cli, saved, flags, words):
    assert words in cli("explain", saved, *flags, status=2).err


def test_ids_like_formulas_stay_text_in_csv_and_score_as_themselves(cli, tmp_path):
    ids = ["-12", "=1+1", "@x"]
    series = pl.DataFrame({"time": range(60), **{node: range(60) for node in ids}})
    series.write_csv(tmp_path / "series.csv")
    gnl.fit(series, model="last_value").save(tmp_path / "run", report=False)
    flags = ["--series", tmp_path / "series.csv", "--from", 50, "--output", tmp_path / "next.csv"]
    cli("predict", tmp_path / "run", *flags)
    written = pl.read_csv(tmp_path / "next.csv", infer_schema=False)["node"]
    assert set(written) == {"-12", "'=1+1", "'@x"}
    compared = cli("compare", tmp_path / "next.csv", tmp_path / "run", "--json").out
    assert json.loads(compared)["n"] == 9 * len(ids)

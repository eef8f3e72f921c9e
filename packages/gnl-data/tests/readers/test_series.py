from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from gnl_data import DataConfig, DataError, load_dataset
from gnl_data.dataset import load_panel
from gnl_data.describe import describe, format_description

NAN = np.nan
SPRING = "time,a\n2024-03-31 00:00,1\n2024-03-31 01:00,2\n2024-03-31 03:00,3\n2024-03-31 04:00,4\n"
AUTUMN = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]


def column(values, **options):
    frame = pl.DataFrame({"t": np.arange(len(values)), "a": values})
    return load_dataset(DataConfig(**options), {"series": frame}).panel.values[:, 0]


@pytest.mark.parametrize(
    ("zone", "values", "hours"),
    [(None, [1, 2, NAN, 3, 4], [0, 1, 2, 3, 4]), ("Europe/Berlin", [1, 2, 3, 4], [0, 1, 3, 4])],
)
def test_the_hour_skipped_in_spring(load, zone, values, hours):
    panel = load(SPRING, timezone=zone).panel
    assert_array_equal(panel.values[:, 0], values)
    assert [time.hour for time in panel.timeline.wall(range(len(hours))).tolist()] == hours


@pytest.mark.parametrize("order", [range(6), range(5, -1, -1), (0, 1, 3, 2, 4, 5), range(3, 6)])
def test_the_hour_repeated_in_autumn_with_a_zone(load, order):
    text = "time,a\n" + "".join(f"2024-10-27 {AUTUMN[n]},{n + 1}\n" for n in order)
    values = load(text, timezone="Europe/Berlin").panel.values
    assert values[:, 0].tolist() == sorted(n + 1 for n in order)


def test_the_repeated_hour_in_a_long_table(load):
    rows = [f"2024-10-27 {time},{node},{n + 1}\n" for n, time in enumerate(AUTUMN) for node in "ab"]
    panel = load("time,node,value\n" + "".join(rows), timezone="Europe/Berlin").panel
    assert panel.values.T.tolist() == [[1, 2, 3, 4, 5, 6]] * 2


def test_the_repeated_hour_without_a_zone_is_named(load):
    with pytest.raises(DataError, match=r"2024-10-27 02:00 is repeated .* --timezone"):
        load("time,a\n" + "".join(f"2024-10-27 {time},{n}\n" for n, time in enumerate(AUTUMN)))


def test_utc_offsets_keep_the_local_time_of_day(load):
    assert (
        load("time,a\n2024-01-01T08:00+01:00,1\n2024-01-01T09:00+01:00,2\n")
        .panel.timeline.wall([0])
        .item()
        .hour
        == 8
    )
    changing = "time,a\n2024-03-31T01:00+01:00,1\n2024-03-31T03:00+02:00,2\n"
    assert load(changing, timezone="Europe/Berlin").panel.timeline.step_label == "1 hour"
    with pytest.raises(DataError, match="--timezone"):
        load(changing)


def test_date_and_clock_in_two_columns(load):
    panel = load("date,time,a\n2024-01-01,23:30,1\n2024-01-02,00:00,2\n").panel
    assert (panel.nodes, panel.timeline.step_label) == (("a",), "30 minutes")


def series_with(step, extra):
    times = [datetime(2012, 3, 1) + n * step for n in range(300)] + extra
    return load_dataset(DataConfig(), {"series": pl.DataFrame({"time": times, "a": 1.0})})


@pytest.mark.parametrize("step", [timedelta(minutes=5), timedelta(days=1)])
@pytest.mark.parametrize("year", [2102, 1912, 2014])
def test_a_mistyped_year_is_named(step, year):
    with pytest.raises(DataError, match=rf"row 301, column 'time': {year}-03-01.* mistyped"):
        series_with(step, [datetime(year, 3, 1)])


def test_a_gap_of_days_is_missing_rows():
    dataset = series_with(timedelta(hours=1), [datetime(2012, 4, 1)])
    assert dataset.panel.timeline.length == 31 * 24 + 1
    assert describe(dataset)["missing"]["longest_outage"] == 31 * 24 - 300
    assert "444 of 745 times have no row" in dataset.notes[0]


def test_a_stray_time_does_not_change_the_step():
    with pytest.raises(DataError, match=r"row 301.* off the series' step of 5 minutes"):
        series_with(timedelta(minutes=5), [datetime(2012, 3, 1, 0, 1)])


def test_too_many_cells_are_refused_before_they_are_allocated():
    frame = pl.DataFrame({"time": np.arange(30_000), "node": np.arange(30_000), "value": 1})
    frame = pl.concat([frame, frame.with_columns(pl.col("time").reverse())])
    with pytest.raises(DataError, match="30,000 times x 30,000 nodes is over the limit"):
        load_dataset(DataConfig(), {"series": frame})


def test_zero_is_missing_only_when_said():
    forecasts = np.array([58, 55])
    for said, error in ((0, 2), ("none", 28.5)):
        assert np.nanmean(np.abs(column([60, 0], missing_value=said) - forecasts)) == error
    assert np.isnan(column(np.float32([1, -999.9]), missing_value=-999.9)[1])


@pytest.mark.parametrize("digits", [0, 3])
def test_a_detached_spike_of_zeros_raises_the_question(digits):
    speeds = np.random.default_rng(0).normal(60, 8, 1000).round(digits)
    speeds[::20] = 0
    with pytest.raises(DataError, match=r"50 of 1,000 .* --missing-value 0.* --missing-value none"):
        column(speeds)


def test_zeros_that_belong_raise_no_question():
    random = np.random.default_rng(0)
    counts = (random.poisson(0.05, 2000), random.negative_binomial(0.5, 0.01, 2000))
    rain = random.exponential(3, 2000).round(1) * (random.random(2000) < 0.3)
    for values in (*counts, rain, random.normal(0, 1, 2000).round(1)):
        assert_array_equal(column(values), values)


def test_odd_nodes_are_kept_and_reported(load):
    dataset = load("t,flat,void,wild\n1,7,,1e9\n2,7,,inf\n3,7,,1e-9\n")
    assert_array_equal(dataset.panel.values[:, 2], [1e9, NAN, 1e-9])
    text = format_description(describe(dataset))
    for words in ("constant: 'flat'", "no readings: 'void'", "node 'wild' at 2", "44.44% of"):
        assert words in text


def test_columns_can_be_named(load):
    text = "id,when,place,cases,note\n1,1,x,3,ok\n2,2,x,4,ok\n"
    options = {"time_column": "WHEN", "node_column": "place", "value_column": "cases"}
    panel = load(text, **options, ignore="id,note").panel
    assert (panel.nodes, panel.values.tolist(), panel.covariates) == (("x",), [[3], [4]], {})


def test_nodes_named_like_a_time_or_an_id_stay_nodes(load):
    assert load("week,t,ID\n1,5,2\n2,9,2\n").panel.nodes == ("t", "ID")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t,a\n1,\n2,\n", {}, "every reading is missing"),
        ("a,b\n50,1\n51,2\n90,3\n", {}, "too many gaps to be taken for the time"),
        ("date,a\n9999-12-30,1\n9999-12-31,1\n", {}, "year 9999 must be mistyped"),
        ("t,a\n1,1\n", {}, "only one time"),
        ("t,year,a\n1,2001,1\n2,2001,1\n", {}, "'year' would be read as nodes"),
        ("t,place,cases\n1,x,1\n2,x,1\n", {}, "--node-column"),
        ("t,fips,cases\n1,7,1\n1,8,1\n2,7,1\n2,8,1\n", {}, "--node-column"),
        ("t,node,cases,deaths\n1,x,1,1\n2,x,1,1\n", {}, "--value-column"),
        ("t,node,value\n1,x,1\n2,x,1\n1,x,2\n", {}, "line 4.* repeated from line 2"),
        ("week,a\n1,1\n2,1\n", {"time_column": "weak"}, "Did you mean 'week'"),
        ("time,a\n2024-03-31 01:00,1\n2024-03-31 02:00,1\n", {"timezone": "Europe/Berlin"}, "skip"),
        ("year,week,a\n2014,52,1\n2014,53,1\n", {}, "line 3.* 2014 has no ISO week 53"),
        ("year,week,a\n2014,51,1\n2014,,1\n", {}, "line 3.* the time is empty"),
        ("t,node,value\n1,Ulm,1\n2,Ulm,1\n3,ULM,1\n", {}, "line 4.* differ only in letter case"),
        ("t,a\n" + "".join(f"{t},1\n" for t in [*range(2001, 2021), 2102]), {}, "2102 lies 82"),
        ("date,a\n01/02/2024,1\n01/03/2024,1\n", {}, "--day-first or --month-first"),
        ("nowhere.csv", {}, "no such file"),
        (None, {}, "--series"),
    ],
)
def test_faults_say_the_mend(load, text, options, message):
    with pytest.raises(DataError, match=message):
        load(text, **options)


def test_named_sets(load, tmp_path, monkeypatch):
    monkeypatch.setenv("GNL_DATA_DIR", str(tmp_path))
    with pytest.raises(DataError, match="gnl data fetch metr-la"):
        load(None, name="metr-la")
    (tmp_path / "chickenpox").mkdir()
    files = {
        "counts": "t,a,b\n1,0,1\n2,1,1",
        "edges": "a,b",
        "nodes": "node,population_2016\na,1\nb,2",
    }
    for name, text in files.items():
        (tmp_path / "chickenpox" / f"{name}.csv").write_text(text)
    assert len(load(None, name="chickenpox").graph.weight) == 2
    assert len(load(None, name="chickenpox", undirected=False).graph.weight) == 1
    own = load("t,a,b\n1,0,1\n2,1,1\n", graph="source,target\na,b\n", name="metr-la")
    assert own.config.name is None
    assert own.panel.values[0, 0] == 0


@pytest.mark.parametrize("code", [-1, -999, -999.9, 9999])
def test_a_code_for_missing_raises_the_question(code):
    counts = np.random.default_rng(0).poisson(40, 100).astype(float)
    counts[10::30] = code
    with pytest.raises(DataError, match=f"3 of the readings .* --missing-value {code},"):
        column(counts)
    assert np.isnan(column(counts, missing_value=code)).sum() == 3
    assert_array_equal(column(counts, missing_value="none"), counts)


def test_a_code_among_its_like_is_a_reading():
    for values in (
        [3, 0, -1, 5],
        [-1, -1, -1, 0, 1, -0.5],
        [999, 999, 999, 700, 20],
        [-99, -80, 9],
    ):
        assert_array_equal(column(np.float64(values)), values)


def test_row_numbers_are_not_taken_for_nodes(load):
    text = "id,date,value\n" + "".join(f"{day},2020-01-0{day},5\n" for day in range(1, 6))
    with pytest.raises(DataError, match=r"every row has an id of its own.*--ignore"):
        load(text)
    assert load(text, ignore="id").panel.values.shape == (5, 1)


@pytest.mark.parametrize(
    ("header", "times", "first", "step"),
    [
        ("year,week", "2020,52 2020,53 2021,1", "2020-12-21", "1 week"),
        ("Week,Year", "W52,2020 W53,2020 W01,2021", "2020-12-21", "1 week"),
        ("year_week", "2021-01 2021-02 2021-03", "2021-01-04", "1 week"),
        ("week", "KW1/2021 KW2/2021 KW3/2021", "2021-01-04", "1 week"),
        ("year,month", "2020,11 2020,12.0 2021,1", "2020-11-01", "1 month"),
        ("year,month", "2020,Nov 2020,Dec 2021,Jan", "2020-11-01", "1 month"),
        ("year,quarter", "2020,Q3 2020,4 2021,1", "2020-07-01", "3 months"),
        ("year,month,day,hour", "2020,1,1,22 2020,1,1,23 2020,1,2,0", "2020-01-01 22:00", "1 hour"),
    ],
)
@pytest.mark.parametrize(("columns", "cells"), [("a", ""), ("node,value", "a,")])
def test_a_time_in_parts(load, header, times, first, step, columns, cells):
    rows = (f"{time},{cells}{n}\n" for n, time in enumerate(times.split(), 1))
    panel = load(f"{header},{columns}\n" + "".join(rows)).panel
    assert (panel.timeline.label(0), panel.timeline.step_label) == (first, step)
    assert (panel.nodes, panel.values.tolist(), panel.covariates) == (("a",), [[1], [2], [3]], {})


def test_a_week_that_counts_on_is_the_time_by_itself(load):
    panel = load("year,week,node,value\n2020,53,a,1\n2021,54,a,2\n").panel
    assert (panel.timeline.label(0), list(panel.covariates)) == ("53", ["year"])


@pytest.mark.parametrize(("last", "first"), [(202352, "2024-01-08"), (202312, "2024-02-01")])
def test_packed_weeks_and_months_are_known_from_the_fitted_model(load, last, first):
    fitted = load(f"t,a\n{last},1\n202401,1\n202402,1\n")
    latest = pl.DataFrame({"t": [202402, 202403], "a": 1})
    assert (
        load_panel(fitted.config, {"series": latest}, like=fitted.panel).timeline.label(0) == first
    )


def test_ids_that_differ_in_case_and_share_times_are_two_nodes(load):
    assert load("t,node,value\n1,a,1\n1,A,2\n2,a,1\n").panel.nodes == ("A", "a")


def test_empty_weekends_are_pointed_out(load):
    days = (day for day in range(1, 20) if day % 7 not in (6, 0))
    dataset = load("date,a\n" + "".join(f"2024-01-{day:02},1\n" for day in days))
    assert "Monday is horizon 3 from Friday" in dataset.notes[1]

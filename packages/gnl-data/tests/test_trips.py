import gzip
import os
from collections import Counter
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gnl_data import DataConfig, DataError, load_dataset
from gnl_data.config.trips import TripsConfig
from gnl_data.trips.demand import read_trips

PICKUP, DROPOFF = "tpep_pickup_datetime", "tpep_dropoff_datetime"


def records(start="2023-01-01", days=6, trips=3000, seed=0):
    """Trips among the zones 1 to 4. One from a to b takes a + 2b minutes."""
    rng = np.random.default_rng(seed)
    pickup = np.datetime64(start, "us") + rng.integers(days * 86400, size=trips) * 10**6
    origin, destination = rng.integers(1, 5, (2, trips))
    dropoff = pickup + (origin + 2 * destination) * 60 * 10**6
    zones = {"PULocationID": origin, "DOLocationID": destination}
    return pl.DataFrame({PICKUP: pickup, DROPOFF: dropoff, **zones, "fare_amount": 9.5})


def with_rows(trips, *changes):
    return pl.concat(
        [trips, pl.DataFrame([trips.row(0, named=True) | c for c in changes], trips.schema)]
    )


def read(*sources, **settings):
    return read_trips(sources, TripsConfig(**settings))


def totals(demand):
    """Pickups over all zones, by time."""
    timeline = demand.panel.timeline
    return dict(zip(timeline.at(range(timeline.length)), demand.panel.values.sum(1), strict=True))


def test_pickups_flows_and_travel_times_match_a_plain_count():
    trips, boundary = records(), datetime(2023, 1, 5, 6, 10)
    demand = read(trips, graph_before=boundary)
    pickups, flows = Counter(), Counter()
    for time, _, origin, destination, _ in trips.rows():
        pickups[(time - datetime(2023, 1, 1)) // timedelta(minutes=30), origin - 1] += 1
        if time < boundary:
            flows[time.date(), str(origin), str(destination)] += 1
    assert demand.panel.nodes == ("1", "2", "3", "4")
    assert demand.panel.values.shape == (6 * 48, 4)
    assert {cell: n for cell, n in np.ndenumerate(demand.panel.values) if n} == pickups
    assert {row[:3]: row[3] for row in demand.flows.rows()} == flows
    assert all(m == int(a) + 2 * int(b) for _, a, b, m in demand.travel_times.rows())


def test_each_dropped_row_has_one_reason():
    trips = with_rows(
        records(),
        {PICKUP: None},
        {PICKUP: datetime(2008, 12, 31)},
        {PICKUP: datetime(2088, 1, 1)},
        {PICKUP: datetime(2022, 12, 31, 23, 58)},
        {"PULocationID": 264, "fare_amount": -3.0},
        {"PULocationID": None},
        {"fare_amount": -9.5},
        {"DOLocationID": 265},
        {DROPOFF: datetime(2001, 1, 1)},
    )
    demand = read(trips)
    assert {reason.split(",")[0]: n for reason, n in demand.dropped.items()} == {
        "no readable pickup time": 1,
        "unknown pickup zone": 2,
        "negative fare": 1,
        "stray timestamp": 3,
    }
    assert (demand.rows, demand.panel.values.sum(), demand.flows["trips"].sum()) == (
        3009,
        3002,
        3001,
    )
    assert demand.panel.timeline.label(0) == "2023-01-01 00:00"
    assert demand.travel_times["minutes"].min() == 3
    assert "unknown or unlisted zone" in demand.notes[0]


@pytest.mark.parametrize(
    ("trips", "stray"), [(12, datetime(2009, 1, 1)), (300, datetime(2023, 1, 20))]
)
def test_a_stray_goes_even_among_few_trips(trips, stray):
    demand = read(with_rows(records(trips=trips), {PICKUP: stray}))
    assert demand.panel.values.sum() == trips
    assert demand.panel.timeline.length <= 6 * 48


def test_only_tlc_records_have_unknown_zones_by_default():
    trips = with_rows(records(), {"PULocationID": 264})
    other = trips.rename({"PULocationID": "origin", "DOLocationID": "destination"})
    assert "264" in read(other).panel.nodes
    assert read(other, unknown_zones="264,4").panel.nodes == ("1", "2", "3")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.csv", {"datetime_format": "%F %T"}),
        ("a.csv.gz", {}),
        ("portal.csv", {"datetime_format": "%m/%d/%Y %I:%M:%S %p"}),
        (
            "european.csv",
            {"datetime_format": "%d.%m.%Y %T", "separator": ";", "decimal_comma": True},
        ),
    ],
)
def test_text_files_read_as_the_frame_does(tmp_path, name, options):
    trips = with_rows(records(trips=600), {PICKUP: None}, {"fare_amount": -2.5})
    text = trips.write_csv(**options).encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    ours, truth = read(tmp_path / name), read(trips)
    np.testing.assert_array_equal(ours.panel.values, truth.panel.values)
    assert_frame_equal(ours.travel_times, truth.travel_times)
    assert ours.dropped == truth.dropped


def test_zones_as_pandas_writes_them(tmp_path):
    trips = with_rows(records(trips=600), {"PULocationID": 264}, {"PULocationID": None})
    trips.cast({"PULocationID": pl.Float64}).write_csv(tmp_path / "a.csv", null_value="NaN")
    demand = read(tmp_path / "a.csv")
    assert demand.panel.nodes == ("1", "2", "3", "4")
    assert demand.dropped == {"unknown pickup zone": 2}


def test_files_of_both_colours_add_up_and_a_month_between_them_is_missing(tmp_path):
    green = records("2023-03-01").rename(lambda name: name.replace("tpep", "lpep"))
    green.cast({"PULocationID": pl.Float64}).write_parquet(tmp_path / "green.parquet")
    demand = read(records(), tmp_path / "green.parquet", step="1d")
    by_day = totals(demand)
    assert demand.panel.nodes == ("1", "2", "3", "4")
    assert np.isnan(by_day[date(2023, 2, 10)])
    assert np.nansum(list(by_day.values())) == 6000


def test_counted_rows_give_what_their_trips_give():
    trips = records()
    counted = trips.group_by(
        "PULocationID", "DOLocationID", slot_start=pl.col(PICKUP).dt.truncate("30m")
    ).len("trips")
    faulty = with_rows(counted.cast({"trips": pl.Float64}), {"trips": -1}, {"trips": 0.5})
    ours, truth = read(faulty, step="1h"), read(trips, step="1h")
    np.testing.assert_array_equal(ours.panel.values, truth.panel.values)
    assert_frame_equal(ours.flows, truth.flows)
    assert list(ours.dropped.values()) == [2]
    assert ours.travel_times.is_empty()
    with pytest.raises(DataError, match="counted every 30 minutes"):
        read(counted, step="45m")
    with pytest.raises(DataError, match=r"'rides'.*--count-column"):
        read(counted.rename({"trips": "rides"}))


@pytest.mark.parametrize("changed", [datetime(2023, 3, 12, 2), datetime(2023, 11, 5, 1)])
def test_the_hour_that_the_clocks_change_is_missing(changed):
    trips = records(str(changed.date() - timedelta(2)))
    by_time = totals(read(trips))
    missing = [time for time, total in by_time.items() if np.isnan(total)]
    assert missing == [changed, changed + timedelta(minutes=30)]
    assert sum(totals(read(trips, step="1d")).values()) == len(trips)


def test_utc_timestamps_are_counted_on_the_local_clock():
    trips = records()
    stamps = pl.col(PICKUP, DROPOFF).dt.replace_time_zone("America/New_York")
    utc = trips.with_columns(stamps.dt.convert_time_zone("UTC"))
    spelled = utc.with_columns(pl.col(PICKUP, DROPOFF).dt.to_string("%FT%TZ"))
    for source in (utc, spelled):
        assert totals(read(source, timezone="America/New_York")) == totals(read(trips))


def test_a_span_and_a_zone_table_select_trips(tmp_path):
    (tmp_path / "zones.csv").write_text("LocationID,Zone\n1,a\n2,b\n9,c\n264,unknown\n")
    trips = records()
    demand = read(trips, start="2023-01-02", end="2023-01-03", nodes=tmp_path / "zones.csv")
    inside = trips.filter(pl.col(PICKUP).dt.day().is_in([2, 3]), pl.col("PULocationID") < 3)
    assert demand.panel.nodes == ("1", "2", "9")
    assert demand.panel.values.sum() == len(inside) == len(trips) - sum(demand.dropped.values())
    assert demand.flows["trips"].sum() == len(inside.filter(pl.col("DOLocationID") < 3))


def test_a_flood_of_later_trips_changes_no_edge():
    early = pl.concat([records(days=2, trips=40), records("2023-01-03", 4, 2000)])
    few, many = (
        read(early, records("2023-01-07", 2, trips), graph_before="2023-01-07")
        for trips in (40, 40_000)
    )
    assert_frame_equal(few.flows, many.flows)


@pytest.mark.parametrize("days", [1, 8])
def test_the_reader_stops_at_the_training_part_whatever_the_boundary(days):
    trips = records(days=days)
    demand, stop = read(trips), days * 36
    frames = {"series": demand.panel, "graph": demand.flows, "nearby": demand.travel_times}
    dataset = load_dataset(DataConfig(), frames, graph_until=lambda timeline: stop)
    seen = pl.col(PICKUP) < datetime(2023, 1, 1) + stop * timedelta(minutes=30)
    between = trips.filter(seen, pl.col("PULocationID") != pl.col("DOLocationID"))
    assert dataset.graph.weight.sum() == len(between)
    # From 2 to 1 takes 4 minutes, and the way back takes 5.
    assert dataset.nearby.matrix()[0, 1] == dataset.nearby.matrix()[1, 0] == 1 / (1 + 4)


def test_nearby_takes_borders_and_never_guesses_at_a_number():
    panel, borders = read(records()).panel, pl.DataFrame({"source": [1], "target": [3]})
    nearby = load_dataset(DataConfig(), {"series": panel, "nearby": borders}).nearby
    assert nearby.to_frame().rows() == [("1", "3", 1), ("3", "1", 1)]
    with pytest.raises(DataError, match="--nearby takes borders"):
        load_dataset(DataConfig(), {"series": panel, "nearby": borders.with_columns(weight=2)})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"step": "7m"}, "does not divide a day"),
        ({"step": "soon"}, "is not a step"),
        ({"graph_before": "2022-01-21"}, "no trip is picked up before"),
        ({"graph_before": "Tuesday"}, "--graph-before: 'Tuesday' is not a time"),
        ({"start": "2024-01-01"}, "no trip is left to count. Dropped 3,000: outside"),
        ({"origin_column": "PULocation"}, "Did you mean 'PULocationID'"),
    ],
)
def test_bad_settings_name_the_mend(settings, message):
    with pytest.raises(DataError, match=message):
        read(records(), **settings)


def test_bad_files_are_named(tmp_path):
    good, cut = tmp_path / "good.parquet", tmp_path / "cut.parquet"
    records().write_parquet(good)
    cut.write_bytes(good.read_bytes()[:-20])
    with pytest.raises(DataError, match=r"cut\.parquet: not a readable Parquet"):
        read(cut)
    with pytest.raises(DataError, match="named twice"):
        read(good, good)
    with pytest.raises(DataError, match="Name it with --destination-column"):
        read(records().drop("DOLocationID"))


def test_a_named_set_is_counted_as_it_is_read_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("GNL_DATA_DIR", str(tmp_path))
    with pytest.raises(DataError, match=r"taxi-green needs trips\.parquet"):
        load_dataset(DataConfig(name="taxi-green"))
    (tmp_path / "taxi-green").mkdir()
    records().write_parquet(tmp_path / "taxi-green" / "trips.parquet")
    dataset = load_dataset(DataConfig(name="taxi-green"))
    assert dataset.panel.values.sum() == 3000
    assert len(dataset.graph.weight) == len(dataset.nearby.weight) == 12
    assert load_dataset(dataset.config).digests == dataset.digests
    assert [path.name for path in tmp_path.rglob("*.*")] == ["trips.parquet"]


@pytest.mark.skipif("GNL_DATA_DIR" not in os.environ, reason="needs the data in GNL_DATA_DIR")
def test_manhattan_has_the_known_last_value_error():
    panel = load_dataset(DataConfig(name="taxi-manhattan")).panel
    assert panel.values.shape == (31 * 48, 69)
    steps = np.diff(panel.values[20 * 48 - 1 : 24 * 48], axis=0)
    assert np.abs(steps).mean() == pytest.approx(10.95, abs=0.005)

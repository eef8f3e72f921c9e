import json
import shlex
import shutil
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import yaml
from scipy import stats

import gnl
from gnl.settings import shipped_configs
from gnl.trips import prepare_trips
from gnl_eval.report.study import study_page

TREES = {"rounds": 30, "rate": 0.2, "leaves": 8, "embedding_epochs": 5}


def trips_of(seed=0):
    """Ten days in four zones. Zone 1 is busy at random, and its trips make zone 2 busy next."""
    rng = np.random.default_rng(seed)
    busy = rng.choice([2, 30], 481)
    counts = rng.poisson(np.c_[busy[1:], busy[:-1], np.full((480, 2), 3)])
    slot, zone = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 4)
    seconds = slot * 1800 + rng.integers(1800, size=len(slot))
    pickup = np.datetime64("2023-01-01", "us") + seconds * 10**6
    columns = {
        "lpep_pickup_datetime": pickup,
        "lpep_dropoff_datetime": pickup + rng.integers(120, 900, len(slot)) * 10**6,
        "PULocationID": zone + 1,
        "DOLocationID": np.array([2, 3, 4, 3])[zone],
    }
    return pl.DataFrame(columns)


def test_the_printed_command_fits_and_the_run_predicts(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trips = trips_of()
    pl.concat([trips, trips.head(2).with_columns(PULocationID=pl.lit(264, pl.Int64))]).write_csv(
        "t.csv"
    )
    command = ["data", "trips", "t.csv", "--graph-before", "2023-01-09", "--output", "my trips"]
    printed = cli(*command).out
    assert "2  unknown pickup zone" in printed
    fit = next(line for line in printed.splitlines() if "gnl fit" in line)
    cli(*shlex.split(fit)[1:], "--model", "lightgbm", "--no-report")
    run = gnl.load("runs/demand")
    assert run.record.fit["split"]["test"]["start"] == "2023-01-09 00:00"
    assert "nearest_max" in run.record.tables["tree_gain"]["feature"]
    assert run.predict("my trips/series.parquet").table["time"][0] == datetime(2023, 1, 11)
    assert "--force" in cli(*command, status=2).err
    assert json.loads(cli(*command, "--force", "--json").out)["pickups"] == len(trips)
    assert "does not divide" in cli(*command[:-1], "other", "--step", "7m", status=2).err
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(("encoder", "boundary"), [("graphsage", "2023-01-08"), ("gat", None)])
def test_trips_after_the_boundary_change_no_edge_weight_or_embedding(tmp_path, encoder, boundary):
    """Without `--graph-before`, the end of the training part is the boundary."""
    trips, early = trips_of(), pl.col("lpep_pickup_datetime") < datetime(2023, 1, 8)
    # The later trips go elsewhere, one to a new zone, and take no time at all.
    later = (
        trips_of(1)
        .filter(~early)
        .with_columns(
            pl.col("PULocationID") * 5,
            lpep_dropoff_datetime=pl.col("lpep_pickup_datetime").dt.offset_by("1m"),
            DOLocationID=pl.lit(1, pl.Int64),
        )
    )
    found = []
    for name, each in {"a": trips, "b": pl.concat([trips.filter(early), later])}.items():
        options = prepare_trips(each, tmp_path / name, graph_before=boundary).options
        options |= {"val_start": "2023-01-08", "test_start": "2023-01-09"}
        trees = {**TREES, "messages": True, "embedding": encoder}
        run = gnl.fit(model="lightgbm", trees=trees, **options)
        features, nodes = run.model.features, run.record.nodes["node"].to_list()
        found.append(
            (
                features.links.graph.to_frame().rows(),
                features.nearest.graph.to_frame().rows(),
                features.embedding[[nodes.index(zone) for zone in "1234"]].tolist(),
            )
        )
    assert found[0] == found[1]
    assert all(np.any(part) for part in (found[0][2], len(found[0][0]), len(found[0][1])))
    files = [(tmp_path / name / "graph.parquet").read_bytes() for name in "ab"]
    assert (files[0] == files[1]) == bool(boundary)


def test_the_study_reports_a_planted_gain_and_survives_lost_runs(tmp_path):
    config = yaml.safe_load(shipped_configs()["taxi_demand"].read_text())
    config["base"]["model"] |= {"trees": TREES | {"nearest": 0}}
    config["base"]["training"] = {"steps": 20, "members": 1, "refit": "none"}
    options = prepare_trips(trips_of(), tmp_path / "data", graph_before="2023-01-09").options
    study = tmp_path / "study"
    page = gnl.run_study(config, study, seeds=1, jobs=1, **options)
    report = page.with_suffix(".md").read_text()
    assert "Messages help: lightgbm_messages against lightgbm" in report
    assert "| directed edges | 4 |" in report
    assert "Its distributions are" in report

    plain, messages = (
        pl.read_parquet(study / "runs" / f"{arm}-seed0" / "forecast.parquet")
        .select((pl.col("y") - pl.col("mean")).abs())
        .to_numpy()
        .reshape(-1, 4)
        .mean(axis=1)
        for arm in ("lightgbm", "lightgbm_messages")
    )
    truth, gain = stats.ttest_rel(plain, messages), plain - messages
    row = next(line for line in report.splitlines() if "| lightgbm_messages over" in line)
    mean, interval, t, p, dz = row.split(" | ")[1:6]
    found = [float(each) for each in (mean, *interval.split(" to "), t, dz)]
    expected = [
        gain.mean(),
        *truth.confidence_interval(),
        truth.statistic,
        gain.mean() / gain.std(ddof=1),
    ]
    assert found == pytest.approx(expected, rel=0.05)
    assert float(p) < 0.001

    for run in (study / "runs").glob("lightgbm*"):
        shutil.rmtree(run)
    study_page(study).save(tmp_path / "partial")
    assert "There is nothing to compare" in (tmp_path / "partial" / "report.md").read_text()

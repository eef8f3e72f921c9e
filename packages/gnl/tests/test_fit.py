import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gnl
from gnl import cyclic, linear, smooth

QUICK = ["--steps", 20, "--family", "normal"]


def test_fit_writes_a_whole_run_that_the_other_commands_read(cli, files, tmp_path):
    run = tmp_path / "run"
    assert "CRPS" in cli("fit", *files.flags, *QUICK, "--output", run).out
    names = ["resolved_config.json", "environment.json", "forecast.parquet", "shapes.parquet"]
    names += ["validation_forecast.parquet", "graph_gates.json", "graph_contributions.json"]
    assert all(
        (run / name).is_file() for name in [*names, "report/report.md", "report/report.html"]
    )
    environment = json.loads((run / "environment.json").read_text())
    assert {"python", "torch", "torch_geometric", "accelerator"} <= set(environment)
    assert set(environment["inputs"]) == {"series", "graph"}

    metrics = json.loads((run / "metrics.json").read_text())
    table = pl.read_parquet(run / "forecast.parquet").drop_nulls("y")
    assert metrics["mae"] == pytest.approx((table["y"] - table["median"]).abs().mean())
    rescored = json.loads(cli("score", run / "forecast.parquet", "--json").out)
    assert rescored["crps"] == pytest.approx(metrics["crps"])
    validation = json.loads(cli("score", run, "--part", "validation", "--json").out)
    assert validation["nll"] == pytest.approx(metrics["validation"]["nll"])
    assert "concurvity" in cli("summary", run).out
    page = (run / "report" / "report.md").read_text()
    (run / "report" / "report.md").unlink()
    cli("report", run)
    assert (run / "report" / "report.md").read_text() == page


def test_a_finished_run_is_replaced_only_with_force(cli, files, tmp_path):
    command = ["fit", *files.flags, "--model", "last_value", "--no-report", "--output", tmp_path]
    cli(*command)
    (tmp_path / "notes.txt").write_text("mine")
    assert "--force" in cli(*command, status=2).err
    assert "holds a run" in cli("dry-run", "--output", tmp_path, status=2).err
    cli(*command, "--force", "--horizon", 2)
    assert gnl.load(tmp_path).model.horizons == (2,)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_bad_input_leaves_no_output(cli, files, tmp_path):
    printed = cli(
        "fit", *files.flags, "--family", "poisson", "--output", tmp_path / "run", status=2
    )
    assert "whole numbers" in printed.err
    assert "Traceback" not in printed.err
    assert not list(tmp_path.iterdir())


def test_files_polars_and_pandas_give_the_same_fit(files):
    wide = pd.read_csv(files.series, index_col="time", parse_dates=True)
    long = files.frame.unpivot(index="time", variable_name="node")
    sources = [(files.series, files.graph), (long, files.edges), (wide, pd.read_csv(files.graph))]
    first, *others = (
        gnl.fit(s, graph=g, family="normal", steps=10).forecast.table for s, g in sources
    )
    for table in others:
        assert_frame_equal(table, first)


def test_nodes_match_by_id_not_by_position(files):
    def crps(series, edges):
        return gnl.fit(series, graph=edges, family="normal", recipe="plain", steps=40).metrics[
            "crps"
        ]

    turned = files.frame.select("time", *files.frame.columns[:0:-1])
    assert crps(turned, files.edges.reverse()) == pytest.approx(
        crps(files.frame, files.edges), rel=1e-3
    )


def test_the_epidemiologist_s_few_lines(tmp_path):
    rng, ids = np.random.default_rng(0), [f"0{k}" for k in range(10, 30)]
    districts = pl.DataFrame(
        {"id": ids, "population": rng.uniform(5e4, 2e5, 20), "vaccinated": rng.uniform(0.5, 1, 20)}
    )
    rate = 1e-3 * np.exp(
        np.cos(np.arange(260) * 2 * np.pi / 52)[:, None] - 2 * districts["vaccinated"].to_numpy()
    )
    cases = pl.DataFrame(rng.poisson(rate * districts["population"].to_numpy()), schema=ids)
    cases = cases.with_row_index("time")
    borders = pl.DataFrame({"source": ids[:-1], "target": ids[1:]})
    terms = {"mu": [smooth("lag_1"), cyclic("season"), linear("vaccinated")], "size": []}
    run = gnl.fit(
        cases, graph=borders, nodes=districts, exposure="population", period=52, terms=terms
    )
    assert "negative_binomial" in run.summary()
    line = run.record.explanation.shapes.filter(parameter="mu", term="vaccinated")
    assert np.polyfit(line["x"], line["value"], 1)[0] == pytest.approx(-2, abs=0.25)
    assert len(run.plot_shapes().axes) >= 3
    upper = (
        gnl.load(run.save(tmp_path / "flu", report=False))
        .predict(cases.tail(run.history_rows))
        .quantile(0.95)
    )
    assert (upper > rate[0] * districts["population"].to_numpy()).all()


def test_calibration_stands_beside_the_plain_scores_and_reaches_predict(cli, files, tmp_path):
    # Untrained, the model is far too narrow, so only the calibration can cover.
    run, replay = tmp_path / "run", tmp_path / "replay.parquet"
    whole_days = ["--val-start", "2024-04-03", "--test-start", "2024-04-04"]
    untrained = ["--family", "normal", "--steps", 0, "--calibrate", "--no-report"]
    cli("fit", *files.flags, *whole_days, *untrained, "--output", run)
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["coverage"]["0.9"] < 0.8
    assert metrics["calibrated"]["coverage"]["0.9"] == pytest.approx(0.9, abs=0.04)
    for levels, low, high, share in (
        (None, "q0.05", "q0.95", 0.9),
        ("0.2,0.8", "q0.2", "q0.8", 0.6),
    ):
        flags = ["--quantiles", levels] if levels else []
        cli(
            "predict",
            run,
            "--series",
            files.series,
            "--from",
            "2024-04-04",
            "--output",
            replay,
            *flags,
        )
        inside = pl.read_parquet(replay).select(
            pl.col("y").is_between(pl.col(low), pl.col(high)).mean()
        )
        assert inside.item() == pytest.approx(share, abs=0.05)


def test_a_calibration_that_cannot_work_is_refused_before_training(cli, files, tmp_path):
    printed = cli("fit", *files.flags, "--calibrate-by", "rain", "--output", tmp_path, status=2)
    assert "rain" in printed.err
    assert "Training" not in printed.err


def test_inspect_describes_what_was_read(cli, files):
    assert "5 minutes" in cli("data", "inspect", files.series).out
    assert "5 minutes" in json.dumps(json.loads(cli("data", "inspect", *files.flags, "--json").out))

import json
from dataclasses import replace
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gnl
from gnl.loading import load_task
from gnl.priorities import rank_priorities
from gnl.settings import resolve_run
from gnl_data.errors import DataError
from gnl_eval.errors import EvalError
from gnl_eval.priorities.indices import CAVEAT
from gnl_eval.report.canvas import styled
from gnl_eval.report.page import Page
from gnl_eval.report.priorities import words
from gnl_eval.report.sections import outlook
from gnl_models.naive import LastValue

ODD = "<b>x</b> a$b_c$"
LAST = {"model": "last_value", "horizon": "1-6"}


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    """Three needs, each followed by one response. The first response fades as its need grows."""
    rng, months = np.random.default_rng(0), 200
    shocks, slope = 0.3 * rng.normal(size=(months + 2, 3)), np.linspace(0, 2, months)
    dates = pl.date_range(date(2004, 1, 1), date(2020, 8, 1), "1mo", eager=True)

    def counts(level, which, lag=0):
        noise = 0.05 * rng.normal(size=months)
        return np.exp(level + shocks[2 - lag : months + 2 - lag, which] + noise).round()

    frame = pl.DataFrame(
        {
            "Month-Year": dates.dt.strftime("%b-%y"),
            f"RMD_{ODD}_NoM": counts(4 + slope, 0),
            f"RMD_{ODD}_NoP": counts(3 + slope, 0),
            "RMD_b_NoM": counts(4, 1),
            "RMD_b_NoP": counts(3, 1),
            "RMD_c_NoM": counts(5 - slope, 2),
            "PT_x_NoM": counts(5 - slope, 0, lag=2),
            "PT_y_NoM": counts(4 - slope / 2, 1, lag=1),
            "PT_z_NoM": counts(4 + slope, 2),
            "GLOBAL_holidays": rng.normal(size=months),
            "WAR_all": rng.normal(size=months),
        }
    )
    folder = tmp_path_factory.mktemp("layout")
    frame.write_csv(folder / "series.csv")
    return SimpleNamespace(frame=frame, series=folder / "series.csv", folder=folder)


@pytest.fixture(scope="module")
def point(layout):
    return gnl.fit(layout.series, **LAST)


def linked(result):
    return set(result.pairs.filter(pl.col("correlation") > 0.7)["need", "response", "lag"].rows())


def test_the_layout_from_file_to_figures(layout, cli, tmp_path):
    run, out = tmp_path / "run", tmp_path / "out"
    fitted = gnl.fit(layout.series, model="namlss", family="normal", horizon="1-6", steps=30)
    fitted.save(run, report=False)
    printed = cli("priorities", run, "--output", out, "--top-k", 2)
    assert printed.out.startswith(f"The highest priority is {ODD} with x.")
    assert "not refitted on all rows" in printed.err and CAVEAT in printed.out

    tables = {path.stem: pl.read_csv(path) for path in (out / "tables").iterdir()}
    assert all(table["caveat"].unique().to_list() == [CAVEAT] for table in tables.values())
    pairs, manifest = tables["priority_matrix"], json.loads((out / "manifest.json").read_text())
    assert pairs["top_probability"].sum() == pytest.approx(2)
    assert pairs["brgi_lower"][0] < pairs["brgi"][0] < pairs["brgi_upper"][0]
    assert manifest["merged"]["links"] == manifest["merged"]["with_decision"] == len(pairs)
    assert manifest["draws"]["coupled_by"] == "the ranks of validation residuals"
    assert tables["monthly_gaps"]["time"].unique().sort()[[0, -1]].to_list() == [
        "2020-09-01",
        "2021-02-01",
    ]
    assert set(tables["errors_by_horizon"]["group"]) == {"RMD", "NoP", "PT"}
    for suffix, start in ((".pdf", b"%PDF"), (".png", b"\x89PNG")):
        files = [path.read_bytes() for path in (out / "figures").glob(f"*{suffix}")]
        assert len(files) == 7 and all(content.startswith(start) for content in files)
    assert all(CAVEAT in path.read_text() for path in (out / "report/assets").iterdir())
    page = (out / "report/report.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt; a$b_c$" in page and "<b>" not in page
    assert "--force" in cli("priorities", run, "--output", out, status=2).err


def test_a_point_forecast_against_the_file_itself(layout, point):
    result = rank_priorities(point)
    assert linked(result) == {(f"RMD_{ODD}", "PT_x", 2), ("RMD_b", "PT_y", 1), ("RMD_c", "PT_z", 0)}
    logs = layout.frame.select(pl.col("^.*_No[MP]$").log1p())
    scaled = {name: logs[name][-1] / logs[name][:140].max() for name in logs.columns}
    burden = scaled[f"RMD_{ODD}_NoM"] + scaled[f"RMD_{ODD}_NoP"]
    assert result.pairs["brgi"][0] == pytest.approx(burden / 2 - scaled["PT_x_NoM"])
    assert result.pairs["brgi_lower"].count() == result.pairs["top_probability"].count() == 0
    assert "no intervals" in words.summary(result) and not result.notes
    assert result.errors["mae"].to_list() == pytest.approx(
        result.errors["last_value_mae"].to_list()
    )


def test_the_links_are_those_of_the_runs_derived_graph(layout, tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text("forbid:\n  - [RMD_b, PT_y]\n")
    config = {"rules": str(rules), "task": {"derive": {"threshold": "published", "keep": 1}}}
    _, task = load_task(resolve_run(config, {"series": layout.series, **LAST}))
    edges = task.graph.to_frame().with_columns(pl.col("source", "target").str.head(-4)).unique()
    run = gnl.fit(layout.series, config=config, **LAST)
    result = rank_priorities(run)
    assert set(result.pairs["need", "response", "correlation"].rows()) == set(edges.rows())
    assert "published floor" in words.summary(result)
    links = pl.DataFrame({"need": ["b", "c"], "response": ["y", "z"]})
    assert rank_priorities(run, links=links).pairs["need"].to_list() == ["RMD_c"]


def test_any_two_groups(layout):
    frame = layout.frame.select("Month-Year", **{"=1+1": "RMD_b_NoM", "a,b": "PT_y_NoM"})
    run = gnl.fit(frame, **LAST)
    with pytest.raises(DataError, match="--needs and --responses"):
        rank_priorities(run)
    assert linked(rank_priorities(run, responses="a,b")) == {("=1+1", "a,b", 1)}


def test_no_link_is_an_answer(layout, tmp_path):
    frame = layout.frame.select("Month-Year", pl.col("RMD_b_NoM").alias("=1+1"), flat=5)
    result = rank_priorities(gnl.fit(frame, **LAST), tmp_path / "out", needs="=1+1")
    assert result.pairs.is_empty()
    assert "No pair is linked" in (tmp_path / "out/report/report.md").read_text()
    assert "1,'=1+1," in (tmp_path / "out/tables/needs.csv").read_text()


def test_a_models_paths_take_the_calibrated_spread(layout, monkeypatch):
    # Every node rises and falls together, so gaps vary less than if the groups were opposed.
    widths = []
    for signs in (np.ones(8), np.repeat([1, -1], [5, 3])):
        paths = np.arange(50)[:, None, None] * np.ones((6, 1)) * signs * 1e-3
        monkeypatch.setattr(LastValue, "paths", lambda *_, paths=paths: paths)
        run = gnl.fit(layout.series, config={"calibration": {"enabled": True}}, **LAST)
        result = rank_priorities(run)
        widths.append(result.pairs["brgi_upper"][0] - result.pairs["brgi_lower"][0])
    assert result.about["draws"] == {"count": 500, "coupled_by": "the model's own paths"}
    assert widths[1] > 1.2 * widths[0] > 0.1
    calibrated = run.quantiles(run.predict(layout.series), [0.025, 0.975]).table
    assert_frame_equal(result.outlook.forecast["time", "q0.975"], calibrated["time", "q0.975"])


def test_a_covariate_with_no_future_does_not_fail_the_fit(layout):
    options = {"model": "namlss", "family": "normal", "horizon": "1-4", "steps": 5}
    run = gnl.fit(layout.series, known_ahead="GLOBAL_holidays", refit="none", **options)
    with pytest.raises(EvalError, match=r"GLOBAL_holidays.*2020-09-01.*fit again"):
        rank_priorities(run)


def test_runs_without_an_outlook_say_why(layout, point, cli, tmp_path):
    with pytest.raises(EvalError, match="one horizon"):
        rank_priorities(gnl.fit(layout.series, model="last_value"))
    earlier = SimpleNamespace(record=replace(point.record, tables={}))
    with pytest.raises(EvalError, match=r"earlier gnl.*Fit it again"):
        rank_priorities(earlier)
    assert "does not exist" in cli("priorities", "none", "--output", tmp_path / "o", status=2).err
    assert not list(tmp_path.iterdir())


def test_the_run_report_shows_the_forecast_past_the_end(point, tmp_path):
    page = Page("run")
    with styled():
        outlook.add(page, point.record)
    page.save(tmp_path)
    assert "last row, 2020-08-01" in (tmp_path / "report.md").read_text()
    assert "the highest forecast" in page.attachments["assets/outlook.svg"]


def test_a_study_gives_its_production_run_and_baselines(layout, tmp_path):
    arms = {
        "seasonal": {"model": {"name": "seasonal_naive"}},
        "earlier": {"model": {"name": "last_value"}, "task": {"test_start": "2016-01"}},
    }
    config = {"name": "trial", "seeds": 1, "arms": arms}
    flags = {"series": layout.series, "horizon": "1-3", "jobs": 1}
    gnl.run_study(config, tmp_path, **flags)
    with pytest.raises(EvalError, match=r"no arm was refitted.*'seasonal-seed0', 'earlier-seed0'"):
        rank_priorities(tmp_path)
    arms["final"] = {
        "model": {"name": "namlss", "family": "normal"},
        "training": {"refit": "all", "steps": 5},
    }
    gnl.run_study(config, tmp_path, **flags)
    result = rank_priorities(tmp_path)
    assert Path(result.about["run"]["path"]).name == "final-seed0" and not result.notes
    scores = dict(result.baselines["model", "mae"].rows())
    assert set(scores) == {"final", "seasonal", "last_value"}
    naive = gnl.fit(layout.series, model="last_value", horizon="1-3")
    assert scores["last_value"] == pytest.approx(naive.metrics["mae"])


def test_series_without_readings_are_left_out_or_named(layout):
    early = pl.int_range(pl.len()) < 150
    frame = layout.frame.with_columns(
        RMD_empty_NoM=pl.lit(None, pl.Float64), PT_z_NoM=pl.when(early).then("PT_z_NoM")
    )
    result = gnl.rank_priorities(gnl.fit(frame, **LAST))
    assert "RMD_empty" not in result.network.needs
    assert "Left out for want of readings: 'RMD_empty'." in result.notes
    assert any("old readings" in note and "PT_z" in note for note in result.notes)

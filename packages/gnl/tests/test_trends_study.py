"""The rmd_pt study on generated data, from the file to the report."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import polars as pl
import pytest

import gnl
from gnl.studies import runner
from gnl_eval.runs.layout import SavedRun

NAMES = ["RMD_a_NoM", "RMD_a_NoP", "RMD_<b>x</b>_NoM", "PT_c_NoM", "PT_$d$_NoM", "GLOBAL_news"]


@pytest.fixture(autouse=True)
def inline(monkeypatch):
    monkeypatch.setenv("GNL_DATA_DIR", "anywhere")  # So that it is restored after the jobs.
    monkeypatch.setattr(runner, "processes", lambda jobs: ThreadPoolExecutor(1))


def months(count):
    return [date(2004 + month // 12, month % 12 + 1, 1) for month in range(count)]


def test_the_study_runs_on_the_published_layout(tmp_path):
    counts = np.random.default_rng(0).poisson(np.linspace(20, 60, 264), (len(NAMES), 264))
    columns = {"Month-Year": [f"{month:%b-%y}" for month in months(264)]}
    pl.DataFrame(columns | dict(zip(NAMES, counts, strict=True))).write_csv(tmp_path / "s.csv")
    output, quick = tmp_path / "study", {"steps": 4, "batch": 8, "members": 1, "family": "normal"}
    page = gnl.run_study("rmd_pt", output, series=tmp_path / "s.csv", seeds=1, **quick)

    results = pl.read_csv(output / "results.csv")
    assert results["status"].to_list() == ["finished"] * 19
    # Origins from 2023-09 give 27 + 26 + ... cells a series, and from 2022-12, 36 + 35 + ...
    assert set(results["n"]) == {5 * 27 * 28 // 2, 5 * 36 * 37 // 2}
    split = SavedRun.open(output / "runs/br_mtgnn_back_test-seed0").document("fit")["split"]
    assert [split[part]["end"][:7] for part in split] == ["2018-07", "2022-12", "2025-12"]

    scores = pl.read_csv(page.parent / "trend_scores.csv", infer_schema_length=None)
    last = scores.filter(cells="Headline", arm="last_value")
    assert set(last.filter(cut="group")["value"]) == {"RMD", "PT", "NoP"}
    longest = last.filter(cut="horizon", value="27")
    assert longest["n"].item() == 5
    assert longest["mae"].item() == pytest.approx(np.abs(counts[:5, 263] - counts[:5, 236]).mean())
    errors = [abs(counts[1, t] - counts[1, o]) for o in range(236, 263) for t in range(o + 1, 264)]
    assert last.filter(cut="group", value="NoP")["mae"].item() == pytest.approx(np.mean(errors))

    forecast = pl.read_csv(page.parent / "production_forecast.csv")
    assert (forecast["time"].min()[:7], forecast["time"].max()[:7]) == ("2026-01", "2028-12")
    assert (forecast["q0.025"] < forecast["q0.975"]).all()
    html = page.read_text(encoding="utf-8")
    assert "Against smoothed targets" in html
    assert "<b>x</b>" not in html


def report(tmp_path, values, arms, **options):
    frame = pl.DataFrame({"month": months(len(values)), "a": values, "b": 2 * values})
    frame.write_csv(tmp_path / "s.csv")
    arms = {arm: {"model": {"name": arm}} for arm in arms}
    arms["earlier"] = {"model": {"name": "last_value"}, "task": {"back_test": True}}
    config = {"name": "own", "kind": "trends", "seeds": 1, "arms": arms}
    page = gnl.run_study(config, tmp_path / "study", series=tmp_path / "s.csv", **options)
    return page.with_suffix(".md").read_text(encoding="utf-8")


def test_a_naive_win_is_said_first(tmp_path):
    season = np.tile(np.arange(1.0, 13) ** 2, 10) + np.arange(120) / 100
    text = report(tmp_path, season, ["lstm", "seasonal_naive"], horizon="1-3", steps=2)
    first = next(line for line in text.splitlines() if line.startswith(">"))
    assert first.startswith("> **A naive forecast wins on the headline cells: seasonal_naive.**")
    assert "is not a gain of 5% or more" in first
    assert "## Back-test" not in text


def test_a_model_that_wins_is_named_beside_an_arm_that_failed(tmp_path):
    wave = 10 + np.sin(np.arange(120) * 2.0)
    arms = ["lstm", "last_value", "seasonal_naive"]
    text = report(tmp_path, wave, arms, steps=60, batch=16, period=200)
    assert "**lstm beats every naive forecast on the headline cells.**" in text
    assert "is a gain of 5% or more" in text
    assert "seasonal_naive has no finished run" in text


def test_predict_writes_the_calibrated_interval(cli, files, tmp_path):
    run = gnl.fit(files.series, model="br_mtgnn", steps=4, batch=8, refit="none")
    folder = run.save(tmp_path / "run")
    files.frame[:-1].write_csv(tmp_path / "latest.csv")
    cli("predict", folder, "--series", tmp_path / "latest.csv", "--output", tmp_path / "f.csv")
    columns = ["median", "q0.025", "q0.975"]
    found = pl.read_csv(tmp_path / "f.csv").select(columns)
    np.testing.assert_allclose(found, run.forecast.table.tail(len(found)).select(columns), 1e-5)

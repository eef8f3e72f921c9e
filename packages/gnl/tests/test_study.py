import signal
import subprocess
import sys
import time

import polars as pl
import pytest

import gnl
from gnl import api, study
from gnl.settings import resolve_run
from gnl_data import DataError
from gnl_eval.runs.folder import is_run
from gnl_models.errors import TrainingError

CONTRACT = """
name: small
base: {model: {recipe: plain, family: normal}, training: {steps: 150}}
seeds: 3
arms:
  namlss: {model: {name: namlss}}
  last_value: {model: {name: last_value}}
"""


def test_an_interrupted_study_resumes_without_repeating_finished_fits(cli, files, tmp_path):
    (tmp_path / "study.yaml").write_text(CONTRACT)
    output = tmp_path / "study"
    arguments = [
        "study",
        "run",
        "--config",
        tmp_path / "study.yaml",
        *files.flags,
        "--output",
        output,
    ]
    first = output / "runs" / "namlss-seed0"
    command = [sys.executable, "-m", "gnl", *map(str, arguments), "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not first.exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert not is_run(output / "runs" / "namlss-seed2")
    written = (first / "metrics.json").stat().st_mtime_ns

    cli(*arguments, "--jobs", 2)
    assert (first / "metrics.json").stat().st_mtime_ns == written
    results = pl.read_csv(output / "results.csv")
    assert set(results.select("model", "seed", "status").rows()) == {
        (arm, seed, "finished") for arm in ("namlss", "last_value") for seed in range(3)
    }
    alone = gnl.fit(
        files.series, model="namlss", recipe="plain", family="normal", steps=150, seed=2
    )
    assert results.filter(model="namlss", seed=2)["crps"].item() == pytest.approx(
        alone.metrics["crps"], rel=1e-4
    )
    assert "other settings" in cli(*arguments, "--horizon", 2, status=2).err


def test_a_failed_fit_is_reported_but_changed_data_stop_the_study(files, tmp_path, monkeypatch):
    def diverge(*_):
        raise TrainingError("the loss is not a number")

    monkeypatch.setattr(api, "fit_run", diverge)
    config = resolve_run(None, {"series": files.series})
    digests = study._check_data({"arm": config})
    assert study._fit_job(config, tmp_path / "run", digests) == "the loss is not a number"
    with pytest.raises(DataError, match="changed"):
        study._fit_job(config, tmp_path / "run", {"series": "another digest"})


def test_with_no_data_the_probe_names_the_command_that_fetches_it(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GNL_DATA_DIR", str(tmp_path / "empty"))
    printed = cli("probe", "run", "--output", tmp_path / "probe", status=2)
    assert "gnl data fetch metr-la" in printed.err
    assert not (tmp_path / "probe").exists()

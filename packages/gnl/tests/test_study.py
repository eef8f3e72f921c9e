import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import polars as pl
import pytest

import gnl
from gnl import api
from gnl.settings import resolve_run
from gnl.studies import runner
from gnl.studies.jobs import Job, check_data, run_job
from gnl.studies.processes import processes
from gnl_data import DataError
from gnl_eval.errors import EvalError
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


@pytest.fixture
def inline(monkeypatch):
    """Fit in this process, and list the (model, seed) of each job."""
    fitted = []

    def record(job):
        fitted.append((job.config.model.name, job.config.training.seed))
        return run_job(job)

    monkeypatch.setenv("GNL_DATA_DIR", "anywhere")  # So that it is restored after the jobs.
    monkeypatch.setattr(runner, "run_job", record)
    monkeypatch.setattr(runner, "processes", lambda jobs: ThreadPoolExecutor(1))
    return fitted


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


def test_a_failed_fit_is_reported_but_changed_data_stop_the_study(files, monkeypatch):
    def diverge(*_):
        raise TrainingError("the loss is not a number")

    monkeypatch.setattr(api, "fit_run", diverge)
    monkeypatch.setenv("GNL_DATA_DIR", "anywhere")
    config = resolve_run(None, {"series": files.series})
    digests = check_data({"arm": config})
    assert run_job(Job(config, digests, "")) == "the loss is not a number"
    with pytest.raises(DataError, match="changed"):
        run_job(Job(config, {"series": "another digest"}, ""))


def test_a_rerun_fits_only_what_is_missing_or_changed_and_loses_no_run(files, tmp_path, inline):
    def run(arms, seeds):
        inline.clear()
        contract = {"name": "naive", "arms": arms, "once": ["steady"]}
        gnl.run_study(contract, tmp_path, seeds=seeds, series=files.series)
        table = pl.read_csv(tmp_path / "results.csv")
        return dict(table.select("run", "status").rows())

    last, daily = ({"model": {"name": name}} for name in ("last_value", "seasonal_naive"))
    hopeless = {"model": {"name": "namlss", "terms": {"mu": [{"smooth": "no_such_feature"}]}}}
    statuses = run({"steady": last, "other": last, "hopeless": hopeless}, 1)
    assert list(statuses.values()) == ["finished", "finished", "failed"]
    earlier = (tmp_path / "runs/other-seed0/metrics.json").read_text()

    run({"steady": last, "other": last, "hopeless": hopeless}, 1)
    assert inline == [("namlss", 0)]
    statuses = run({"steady": last, "other": daily}, 2)
    assert inline == [("seasonal_naive", 0), ("seasonal_naive", 1)]
    assert statuses == dict.fromkeys(["steady-seed0", "other-seed0", "other-seed1"], "finished")
    assert (tmp_path / "superseded/other-seed0.1/metrics.json").read_text() == earlier
    assert len(run({"steady": last, "other": daily}, 1)) == 2
    assert len(run({"steady": last, "other": daily}, 2)) == 3
    assert inline == []


def test_a_killed_local_worker_costs_no_fit(files, tmp_path):
    def kill_once(stage, done, total):
        if (stage, done) == ("Fits", 1):
            multiprocessing.active_children()[0].kill()

    contract = {"name": "naive", "arms": {"last_value": {"model": {"name": "last_value"}}}}
    gnl.run_study(contract, tmp_path, seeds=5, jobs=1, series=files.series, progress=kill_once)
    assert pl.read_csv(tmp_path / "results.csv")["status"].to_list() == ["finished"] * 5


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="A named pipe holds the job back.")
def test_a_death_spares_the_job_of_another_worker(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with processes(2) as pool:
        held = pool.submit(pipe.read_text)
        with pipe.open("w") as opened:  # It opens once the job has begun.
            assert isinstance(pool.submit(int, "x").exception(), ValueError)
            assert isinstance(pool.submit(os._exit, 1).exception(), BrokenExecutor)
            assert isinstance(pool.submit(int).exception(), BrokenExecutor)
            opened.write("finished")
        assert held.result() == "finished"
    assert not multiprocessing.active_children()


def test_more_seeds_do_not_hide_that_the_file_of_one_arm_changed(files, tmp_path, inline):
    files.frame.write_csv(copy := tmp_path / "copy.csv")
    base = {"data": {"series": str(files.series)}, "model": {"name": "last_value"}}
    arms = {"first": {}, "copy": {"data": {"series": str(copy)}}}
    contract = {"name": "naive", "base": base, "arms": arms}
    gnl.run_study(contract, tmp_path / "study", seeds=1)
    files.frame.tail(-50).write_csv(copy)
    with pytest.raises(EvalError, match=r"data\.copy\.series"):
        gnl.run_study(contract, tmp_path / "study", seeds=2)


def test_a_study_too_refuses_to_calibrate_on_nodes_that_it_tests(tmp_path):
    table = pl.DataFrame({"node": [f"n{j}" for j in range(60)], "value": range(1, 61)})
    table.write_csv(path := tmp_path / "table.csv")
    contract = {"name": "table", "arms": {"namlss": {"model": {"name": "namlss"}}}}
    data = {"series": path, "value_column": "value", "horizon": 0}
    with pytest.raises(DataError, match="Leave --calibrate out"):
        gnl.run_study(contract, tmp_path / "study", calibrate=True, **data)


def test_a_replication_needs_a_passed_probe_of_other_data(files, tmp_path, inline):
    probe = {
        "name": "probe",
        "kind": "probe",
        "base": {"model": {"recipe": "plain", "family": "normal"}, "training": {"steps": 80}},
        "seeds": 2,
        "arms": {"graph_namlss": {}, "namlss": {"model": {"name": "namlss"}}},
        "gate": {"candidate": "graph_namlss", "reference": "namlss", "min_seeds": 2},
    }
    later, other = probe | {"after": "metr-la"}, tmp_path / "other.csv"
    files.frame.tail(-50).write_csv(other)
    data = {"graph": files.graph, "refit": "none"}
    gnl.run_study(probe, tmp_path / "first", series=files.series, **data)
    gnl.run_study(probe, tmp_path / "weak", series=files.series, seeds=1, **data)
    for series, after, message in (
        (other, None, "--after DIR"),
        (other, tmp_path / "weak", "inconclusive, so there is no finding"),
        (files.series, tmp_path / "first", "same series"),
    ):
        with pytest.raises(EvalError, match=message):
            gnl.run_study(later, tmp_path / "second", series=series, after=after, **data)
        assert not (tmp_path / "second").exists()
    page = gnl.run_study(later, tmp_path / "second", series=other, after=tmp_path / "first", **data)
    text = page.with_suffix(".md").read_text()
    assert "replicates a probe that passed on series.csv" in text
    assert "Next: Run the matrix" in text


def test_with_no_data_the_probe_names_the_command_that_fetches_it(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GNL_DATA_DIR", str(tmp_path / "empty"))
    printed = cli("probe", "run", "--output", tmp_path / "probe", status=2)
    assert "gnl data fetch metr-la" in printed.err
    assert not (tmp_path / "probe").exists()

import errno
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

from gnl_eval.errors import EvalError
from gnl_eval.runs.folder import check_writable, is_run, read_model_files, read_run, write_run
from gnl_eval.runs.manifest import describe
from gnl_eval.runs.publish import publishing

OLD, NEW = {"weights": b"old", "gone": b"old"}, {"weights": b"new"}


def write(path, record, files=OLD, force=False):
    return write_run(path, record, files, force=force, report=False)


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and p.name != ".gnl-lock")
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in files}


def test_a_run_reads_back_as_written(tmp_path, record):
    back = read_run(write(tmp_path / "deep" / "run", record))
    assert (back.config, back.environment) == (record.config, record.environment)
    assert (back.fit, back.metrics) == (record.fit, record.metrics)
    assert_frame_equal(back.forecast.table, record.forecast.table)
    assert_frame_equal(back.validation_forecast.table, record.validation_forecast.table)
    for table in ("shapes", "importance", "concurvity", "fixed", "edges"):
        assert_frame_equal(getattr(back.explanation, table), getattr(record.explanation, table))
    assert back.explanation.gates == record.explanation.gates
    assert back.explanation.contributions == record.explanation.contributions
    assert read_model_files(tmp_path / "deep" / "run") == OLD
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["run"]


def test_metrics_by_horizon_pool_to_the_whole(make_record):
    metrics = make_record(horizons=(1, 4)).metrics
    parts = metrics["by_horizon"].values()
    assert list(metrics["by_horizon"]) == ["1", "4"]
    assert sum(p["crps"] * p["n"] for p in parts) / metrics["n"] == pytest.approx(metrics["crps"])


def test_a_finished_run_needs_force(tmp_path, record):
    before = contents(write(tmp_path, record))
    for attempt in (lambda: check_writable(tmp_path), lambda: write(tmp_path, record, NEW)):
        with pytest.raises(EvalError, match="--force"):
            attempt()
    assert contents(tmp_path) == before


def test_force_removes_only_what_gnl_wrote(tmp_path, make_record, record):
    run = write_run(tmp_path / "run", make_record(family=None), OLD)
    mine = {"notes.txt": b"1", "report/assets/mine.svg": b"2", "model/mine": b"3"}
    for name, content in mine.items():
        (run / name).write_bytes(content)
    write(run, record, NEW, force=True)
    assert contents(run) == contents(write(tmp_path / "fresh", record, NEW)) | mine


@pytest.mark.parametrize("name", ["metrics.json", "manifest.json", "report/report.md", "report"])
def test_others_files_are_never_overwritten(tmp_path, make_record, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(EvalError, match="in the way"):
        check_writable(tmp_path, force=True)
    with pytest.raises(EvalError, match="in the way"):
        write_run(tmp_path, make_record(family=None), OLD, force=True)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_run_may_follow_a_dry_run_and_a_log_in_the_working_folder(tmp_path, record, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.txt").write_text("mine")
    Path("resolved_config.json").write_text("{}")
    check_writable(".")
    assert read_run(write(".", record)).config == record.config
    assert Path("log.txt").read_text() == "mine"


def test_a_file_is_no_place_for_a_run(tmp_path):
    (tmp_path / "file").write_text("mine")
    for path in (tmp_path / "file", tmp_path / "file" / "run"):
        with pytest.raises(EvalError, match="is a file"):
            check_writable(path, force=True)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_fault_while_writing_leaves_the_earlier_run_or_nothing(
    tmp_path, record, monkeypatch, fault
):
    write(tmp_path / "earlier", record)
    before, real = contents(tmp_path), Path.write_bytes

    def failing(path, content):
        if path.name == "shapes.parquet":
            raise fault
        real(path, content)

    monkeypatch.setattr(Path, "write_bytes", failing)
    for name in ("earlier", "new"):
        with pytest.raises(type(fault)):
            write(tmp_path / name, record, NEW, force=True)
    assert contents(tmp_path) == before
    assert [path.name for path in tmp_path.iterdir()] == ["earlier"]


def test_a_kill_at_any_step_of_a_replacement_leaves_one_whole_run(tmp_path, record, monkeypatch):
    run, steps = write(tmp_path / "run", record), count()
    (run / "notes.txt").write_text("mine")
    newer = replace(record, config={"model": "newer"})

    def copying_first(real):
        def step(path, *args, **options):
            shutil.copytree(run, tmp_path / "killed" / str(next(steps)))  # all that a kill leaves
            return real(path, *args, **options)

        return step

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(Path, name, copying_first(getattr(Path, name)))
        write(run, newer, NEW, force=True)
    found = []
    for state in (tmp_path / "killed").iterdir():
        found.append((read_run(state).config, read_model_files(state)))
        assert (state / "notes.txt").read_text() == "mine"
    whole = [(record.config, OLD), (newer.config, NEW)]
    assert all(state in whole for state in found)
    assert all(state in found for state in whole)


def test_a_killed_writer_leaves_no_run_and_no_obstacle(tmp_path, record):
    script = (
        "import os, pathlib, sys; from gnl_eval.runs.publish import publishing\n"
        "with publishing(pathlib.Path(sys.argv[1]), 'run', False) as staging:\n"
        "    (staging / 'half').write_text('x'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "run"]).returncode == 9
    assert not (tmp_path / "run").exists()
    assert "half" not in contents(write(tmp_path / "run", record))
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize("name", ["new", "."])
def test_two_writers_do_not_mix(tmp_path, record, name):
    with publishing(tmp_path / name, "run", False) as staging, ThreadPoolExecutor(1) as pool:
        (staging / "first").write_text("x")
        with pytest.raises(EvalError, match="Another gnl command"):
            pool.submit(write, tmp_path / name, record, force=True).result()
        describe(staging, "run")
    assert set(contents(tmp_path / name)) == {"first", "manifest.json"}


def test_damaged_and_missing_model_files_are_refused(tmp_path, record):
    weights = write(tmp_path, record) / "model" / "weights"
    weights.write_bytes(b"ol")
    with pytest.raises(EvalError, match="weights is damaged"):
        read_model_files(tmp_path)
    weights.unlink()
    with pytest.raises(EvalError, match="weights is missing"):
        read_model_files(tmp_path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [({"format": 2}, "format 2"), ({"later": ["../mine"]}, "damaged"), ({"files": 1}, "damaged")],
)
def test_a_manifest_that_is_newer_or_unsound_is_refused(tmp_path, record, edit, message):
    (tmp_path / "mine").write_text("mine")
    manifest = write(tmp_path / "run", record) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | edit))
    with pytest.raises(EvalError, match=message):
        write(tmp_path / "run", record, force=True)
    assert (tmp_path / "mine").exists()


def test_a_folder_that_is_no_run_says_so(tmp_path):
    assert not is_run(tmp_path)
    with pytest.raises(EvalError, match="not a gnl run"):
        read_run(tmp_path)
    with pytest.raises(EvalError, match="does not exist"):
        read_run(tmp_path / "absent")


def test_loading_a_model_needs_no_matplotlib():
    script = (
        "import sys, gnl_eval.runs.study, gnl_eval.runs.folder; print('matplotlib' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"

"""A real scheduler and two workers, on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import polars as pl
import pytest
from distributed import Client
from polars.testing import assert_frame_equal

import gnl
from gnl_adapters import cluster

CONTRACT = {
    "name": "small",
    "base": {"model": {"recipe": "plain", "family": "normal"}, "training": {"steps": 60}},
    "seeds": 3,
    "arms": {"graph_namlss": {}, "namlss": {"model": {"name": "namlss"}}},
}


@pytest.fixture
def dask(tmp_path):
    """The scheduler's address and the workers' processes, in a folder that holds no data."""
    folder, local = tmp_path / "elsewhere", ["--host", "127.0.0.1", "--no-dashboard"]
    folder.mkdir()
    local += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler, file = start("scheduler", "--port", "0", "--scheduler-file", "s"), folder / "s"
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=300)
        yield address, workers


def test_a_cluster_gives_the_local_results_and_survives_a_killed_worker(
    dask, files, tmp_path, monkeypatch
):
    address, workers = dask
    monkeypatch.chdir(files.series.parent)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def kill_one(stage, done, total):
        if (stage, done) == ("Fits", 1):
            workers[0].kill()

    data = {"series": files.series.name, "graph": files.graph.name}
    gnl.run_study(CONTRACT, tmp_path / "far", scheduler=address, progress=kill_one, **data)
    gnl.run_study(CONTRACT, tmp_path / "near", jobs=1, **data)
    assert workers[0].wait() != 0
    far, near = (
        pl.read_csv(tmp_path / name / "results.csv").drop("seconds", "fit_seconds")
        for name in ("far", "near")
    )
    assert far["status"].to_list() == ["finished"] * 6
    assert_frame_equal(far, near, check_exact=True)


def test_an_address_where_no_scheduler_listens_is_named(cli, files, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        arguments = [*files.flags, "--scheduler", address, "--output", tmp_path / "probe"]
        assert (
            f"No Dask scheduler answers at {address}"
            in cli("probe", "run", *arguments, status=2).err
        )
    assert not (tmp_path / "probe").exists()


def test_without_dask_the_message_says_how_to_get_it(cli, files, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    arguments = [*files.flags, "--scheduler", "unused", "--output", tmp_path / "probe"]
    assert "pip install distributed" in cli("probe", "run", *arguments, status=2).err

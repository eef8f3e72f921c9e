"""Finding R, and what is left when it fails or gnl is stopped. A shell script stands in for R."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gnl_adapters.errors import AdapterError, RFailure
from gnl_adapters.r.installation import find_rscript
from gnl_adapters.r.process import workspace

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")

# A wrapper with a child of its own, and a temporary file, as a real Rscript may have.
BUSY = ': > "$TMPDIR/Rtmp"; sleep 600 & echo $$ $! > "$PIDS.new"; mv "$PIDS.new" "$PIDS"; wait'


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def is_running(pid):
    try:
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not (stat.exists() and ") Z" in stat.read_text())  # An orphan may go unreaped.
    except (ProcessLookupError, FileNotFoundError):
        return False


@pytest.fixture
def nothing_is_left(tmp_path, monkeypatch):
    temporary, pids = tmp_path / "temporary", tmp_path / "pids"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setenv("PIDS", str(pids))

    def check():
        started = map(int, pids.read_text().split()) if pids.exists() else ()
        return not any(map(is_running, started)) and not any(temporary.iterdir())

    return check


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo 'no such\nobject' >&2; exit 1", 'status 1: "no such object"'),
        ("kill -9 $$", "killed by signal 9"),
        (BUSY, "time limit of 1.5 seconds"),
    ],
)
def test_a_failure_says_why_and_leaves_nothing(tmp_path, nothing_is_left, body, message):
    with pytest.raises(RFailure, match=message), workspace() as space:
        space.run(program(tmp_path / "Rscript", body), "fit", "gamlss", 1.5 if body == BUSY else 60)
    assert not space.folder.exists()
    assert eventually(nothing_is_left)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_r_and_its_files_do_not_outlive_gnl(tmp_path, nothing_is_left, name):
    code = (
        "import signal, sys; from gnl_adapters.r.process import workspace\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with workspace() as space: space.run(sys.argv[1], 'fit', 'gamlss', 600)"
    )
    line = [sys.executable, "-c", code, program(tmp_path / "Rscript", BUSY)]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL, start_new_session=True) as gnl:
        assert eventually((tmp_path / "pids").exists)
        assert not nothing_is_left()
        os.killpg(gnl.pid, getattr(signal, name))  # The whole group, as a terminal does.
    assert eventually(nothing_is_left)


def test_the_setting_comes_before_the_installed_r_and_that_before_path(tmp_path, monkeypatch):
    monkeypatch.delenv("GNL_RSCRIPT", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(AdapterError, match=r"R was not found\. Run scripts/install-r"):
        find_rscript("gamlss")
    for place in ("bin/Rscript", "data/gnl/r/bin/Rscript"):
        assert program(tmp_path / place, "exit 0") == find_rscript("gamlss")
    monkeypatch.setenv("GNL_RSCRIPT", str(tmp_path / "own r"))
    with pytest.raises(AdapterError, match=r"GNL_RSCRIPT is .*own r, which is not a program"):
        find_rscript("gamlss")
    own = program(tmp_path / "own r", 'test "$3" = gamlss')
    assert find_rscript("gamlss") == own
    with pytest.raises(AdapterError, match=r"cannot run bamlss.*scripts/install-r"):
        find_rscript("bamlss")
    (tmp_path / "own r").write_text("not a program")
    with pytest.raises(AdapterError, match="R could not be started"):
        find_rscript("bamlss")

"""A small program that owns R's folder and process, and removes both when its input closes.

The input is a pipe from gnl, which closes however gnl ends, even by SIGKILL. Messages are lines
of JSON: out goes the folder, in comes the command, out goes how it ended. It is run as a script,
and imports the standard library alone.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

LOG = "log.txt"


def _say(**message: object) -> None:
    with suppress(OSError):  # Nobody is listening any more.
        os.write(1, json.dumps(message).encode() + b"\n")


def _report(child: subprocess.Popen[bytes], seconds: float) -> None:
    try:
        _say(status=child.wait(seconds))
    except subprocess.TimeoutExpired:
        _say(status=None)


def _stop(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        child.kill()
    else:
        # The whole group, since Rscript may be a wrapper around the real one.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def main() -> None:
    """Serve one command."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with ExitStack() as cleanup:
        folder = tempfile.mkdtemp(prefix="gnl-r-")
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        _say(folder=folder)
        if not (line := sys.stdin.readline()):
            return
        request = json.loads(line)
        # R's own temporary files go with ours. Its matrices are too narrow to gain from threads.
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        with Path(folder, LOG).open("wb") as log:
            child = subprocess.Popen(
                request["command"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env={**os.environ, **threads, "TMPDIR": folder},
                start_new_session=True,
            )
        cleanup.callback(_stop, child)
        threading.Thread(target=_report, args=(child, request["seconds"]), daemon=True).start()
        sys.stdin.read()


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        _say(error=str(error))

"""Run one of this package's R scripts in a temporary folder. Neither outlives the caller."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gnl_adapters.errors import AdapterError, RFailure
from gnl_adapters.r import supervisor

_SCRIPTS = Path(__file__).parent / "scripts"
_LINES_SHOWN = 3


class Workspace:
    """A folder for files to and from R, and one run of R in it."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self.folder = Path(self._listen()["folder"])

    def run(self, rscript: str, script: str, package: str, seconds: float) -> None:
        """Run `scripts/SCRIPT.R` for a package, and raise `RFailure` unless it ends well."""
        command = [rscript, "--no-init-file", str(_SCRIPTS / f"{script}.R"), package]
        assert self._process.stdin
        self._process.stdin.write(json.dumps({"command": command, "seconds": seconds}).encode())
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()
        status = self._listen()["status"]
        if status is None:
            raise RFailure(f"R was stopped at its time limit of {seconds:g} seconds.")
        if status < 0:
            raise RFailure(f"R was killed by signal {-status}, perhaps for want of memory.")
        if status:
            log = (self.folder / supervisor.LOG).read_text(encoding="utf-8", errors="replace")
            said = " ".join(line.strip() for line in log.strip().splitlines()[-_LINES_SHOWN:])
            raise RFailure(f'R stopped with status {status}: "{said[-500:]}".')

    def _listen(self) -> dict[str, Any]:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise RFailure("R was stopped from outside.")
        message = json.loads(line)
        if "error" in message:
            raise AdapterError(f"R could not be started: {message['error']}.")
        return message


@contextmanager
def workspace() -> Iterator[Workspace]:
    """On leaving, R has ended and the folder is gone. If this process dies, they soon are."""
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", supervisor.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Out of reach of Ctrl-C, so that it lives to clean up.
    )
    assert process.stdin and process.stdout
    try:
        yield Workspace(process)
    finally:
        with suppress(BrokenPipeError):
            process.stdin.close()
        process.stdout.close()
        process.wait()

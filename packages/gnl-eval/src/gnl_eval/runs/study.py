"""Starting, resuming and finishing a study."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.files import atomic_path, write_json
from gnl_eval.runs.bundle import (
    CONTRACT,
    RESULTS,
    STUDY,
    Bundle,
    contract_hash,
    failure_file,
    run_name,
    run_names,
)
from gnl_eval.runs.layout import REPORT, REPORT_FILES
from gnl_eval.runs.manifest import MANIFEST, describe
from gnl_eval.runs.publish import check_target, locked, open_manifest, publishing

__all__ = ["Study", "open_study", "run_name"]


class Study(Bundle):
    """A study that is open for writing."""

    def finish(self) -> Path:
        """Write `results.csv` and the report, and return the report's page."""
        from gnl_eval.report import write_report  # matplotlib is slow to import

        # A spreadsheet would run text that starts like a formula.
        results = self.results().with_columns(pl.col(pl.String).str.replace(r"^[=+\-@\t\r]", "'$0"))
        with atomic_path(self.path / RESULTS) as temporary:
            temporary.write_text(results.write_csv(), encoding="utf-8")
        return write_report(self.path)


@contextmanager
def open_study(
    path: Path | str, contract: dict[str, Any], digests: dict[str, str], force: bool = False
) -> Iterator[Study]:
    """Start a study in a folder, or resume the one there, and keep other commands out.

    A study resumes only under the same contract and data. `force` starts afresh, and removes the
    earlier study's own files and no others.
    """
    path = Path(path)
    contract = json.loads(json.dumps(contract))  # as it will be read back
    manifest = open_manifest(path)
    if force or manifest is None or manifest["gnl"] != STUDY:
        _start(path, contract, digests, force)
    with locked(path):
        saved = Bundle.open(path)
        changes = _changes(saved.contract, contract, "") + _changes(saved.digests, digests, "data.")
        if changes:
            raise EvalError(
                f"{path} holds a study with other settings or data ({', '.join(changes[:3])}). "
                "Choose another --output, or replace it with --force."
            )
        yield Study(path, saved.contract, saved.recorded_hash, saved.digests)


def _start(path: Path, contract: dict[str, Any], digests: dict[str, str], force: bool) -> None:
    names = run_names(contract)
    runs = [f"runs/{name}" for name in names]
    later = [RESULTS, *map(failure_file, names)]
    # A run that is already there, and not this study's, would pass for a finished fit.
    needed = [*later, *REPORT_FILES, *(f"{run}/{MANIFEST}" for run in runs)]
    check_target(path, STUDY, needed, force)
    with publishing(path, STUDY, force) as staging:
        write_json(staging / CONTRACT, contract)
        facts: dict[str, Any] = {"contract_hash": contract_hash(contract), "data": digests}
        describe(staging, STUDY, parts=[REPORT, *runs], later=later, **facts)


def _changes(old: dict[str, Any], new: dict[str, Any], prefix: str) -> list[str]:
    """The dotted names of the entries that differ."""
    changes = []
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            changes += _changes(before, after, f"{prefix}{key}.")
        elif before != after or (key in old) != (key in new):
            changes.append(f"{prefix}{key}")
    return changes

"""Starting, resuming and finishing a study."""

import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gnl_eval.errors import EvalError
from gnl_eval.files import atomic_path, spreadsheet_csv, write_json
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
from gnl_eval.runs.publish import amending, check_target, locked, open_manifest, publishing

__all__ = ["Study", "open_study", "run_name"]

SUPERSEDED = "superseded"
Json = dict[str, Any]


class Study(Bundle):
    """A study that is open for writing."""

    def finish(self) -> Path:
        """Write `results.csv` and the report, and return the report's page."""
        from gnl_eval.report import write_report  # matplotlib is slow to import

        with atomic_path(self.path / RESULTS) as temporary:
            temporary.write_text(spreadsheet_csv(self.results()), encoding="utf-8")
        return write_report(self.path)


@contextmanager
def open_study(
    path: Path | str,
    contract: Json,
    digests: dict[str, str],
    force: bool = False,
    complete: Callable[[Json], Json] = dict,
) -> Iterator[Study]:
    """Start a study in a folder, or resume the one there, and keep other commands out.

    A probe resumes only under the same contract. Any other study may gain or change arms and
    seeds, and tries its failed fits again. `force` starts afresh, and removes the earlier study's
    own files and no others. `complete` gives a saved arm the defaults of settings added since.
    """
    path = Path(path)
    contract = json.loads(json.dumps(contract))  # as it will be read back
    manifest = open_manifest(path)
    if force or manifest is None or manifest["gnl"] != STUDY:
        _start(path, contract, digests, force)
    with locked(path):
        saved = Bundle.open(path)
        arms = {arm: complete(own) for arm, own in saved.contract["arms"].items()}
        if changes := _changes(saved.contract | {"arms": arms}, contract, ""):
            kept = [arm for arm, own in arms.items() if contract["arms"].get(arm) == own]
            is_fixed = saved.contract.get("gate") or contract.get("gate")
            if kept and not is_fixed and saved.contract["name"] == contract["name"]:
                changes = []
                if _has_same_data(saved.digests, digests, kept):
                    _amend(saved, contract, digests, kept)
                    saved = Bundle.open(path)
        if changes := changes + _changes(saved.digests, digests, "data."):
            raise EvalError(
                f"{path} holds a study with other settings or data ({', '.join(changes[:3])}). "
                "Choose another --output, or replace it with --force."
            )
        if not contract.get("gate"):
            for name in run_names(contract):
                (path / failure_file(name)).unlink(missing_ok=True)
        yield Study(path, saved.contract, saved.recorded_hash, saved.digests)


def _has_same_data(old: dict[str, str], new: dict[str, str], arms: list[str]) -> bool:
    """A digest goes by its role, or by `arm.role` where an arm's differs from the first arm's."""
    return all(
        old.get(name, old[role]) == new.get(name, new[role])
        for role in old.keys() & new.keys()
        for name in (role, *(f"{arm}.{role}" for arm in arms))
    )


def _start(path: Path, contract: Json, digests: dict[str, str], force: bool) -> None:
    names = run_names(contract)
    # A run that is already there, and not this study's, would pass for a finished fit.
    check_target(path, STUDY, [RESULTS, *REPORT_FILES, *_places(names)], force)
    with publishing(path, STUDY, force) as staging:
        _write_contract(staging, contract, digests, names)


def _amend(saved: Bundle, contract: Json, digests: dict[str, str], kept: list[str]) -> None:
    """Adopt a new contract. The runs of arms that it changes or drops are set aside, not lost."""
    path, names = saved.path, run_names(contract)
    check_target(path, STUDY, _places(names), force=True)
    parts = (open_manifest(path) or {})["parts"]
    earlier = [Path(part).name for part in parts if part != REPORT]
    stems = {run_name(arm, 0).rpartition("-seed")[0] for arm in kept}
    staying = [name for name in earlier if name.rpartition("-seed")[0] in stems]
    for name in (name for name in earlier if name not in staying):
        (path / failure_file(name)).unlink(missing_ok=True)
        if saved.run_path(name).exists():
            places = (path / SUPERSEDED / f"{name}.{k}" for k in itertools.count(1))
            (path / SUPERSEDED).mkdir(exist_ok=True)
            saved.run_path(name).rename(next(place for place in places if not place.exists()))
    with amending(path) as staging:
        _write_contract(staging, contract, digests, list(dict.fromkeys(names + staying)))


def _places(names: list[str]) -> list[str]:
    return [*map(failure_file, names), *(f"runs/{name}/{MANIFEST}" for name in names)]


def _write_contract(staging: Path, contract: Json, digests: Json, names: list[str]) -> None:
    write_json(staging / CONTRACT, contract)
    parts = [REPORT, *(f"runs/{name}" for name in names)]
    later = [RESULTS, *map(failure_file, names)]
    describe(staging, STUDY, parts, later, contract_hash=contract_hash(contract), data=digests)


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

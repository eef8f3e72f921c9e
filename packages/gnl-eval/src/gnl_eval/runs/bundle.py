"""The files of a study: its contract, its runs and its failures."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.files import atomic_path
from gnl_eval.runs.layout import SavedRun, is_run
from gnl_eval.runs.manifest import digest
from gnl_eval.runs.publish import open_manifest

STUDY = "study"
CONTRACT = "contract.json"
RESULTS = "results.csv"
SCORES = ("nll", "crps", "mae", "rmse", "pit_ks")
LEVELS = ("0.5", "0.8", "0.9", "0.95")


def run_name(arm: str, seed: int) -> str:
    """The folder name of one arm's fit with one seed, whatever characters the arm holds."""
    return f"{quote(arm, safe='')}-seed{seed}"


def seeds_of(contract: dict[str, Any], arm: str) -> list[int]:
    """The seeds that a contract asks of an arm."""
    return contract["seeds"][:1] if arm in contract.get("once", ()) else contract["seeds"]


def run_names(contract: dict[str, Any]) -> list[str]:
    """The name of every run that a contract asks for."""
    return [run_name(arm, seed) for arm in contract["arms"] for seed in seeds_of(contract, arm)]


def failure_file(name: str) -> str:
    """Where a study records that the run of this name failed."""
    return f"failures/{name}.txt"


def contract_hash(contract: object) -> str:
    """SHA-256 of a contract's content, whatever its spacing and the order of its keys."""
    return digest(json.dumps(contract, sort_keys=True, separators=(",", ":")).encode())


@dataclass(frozen=True)
class Bundle:
    """A study's folder.

    Attributes:
        path: The folder.
        contract: The content of `contract.json`.
        recorded_hash: The contract's hash when the study began.
        digests: The digests of the data.
    """

    path: Path
    contract: dict[str, Any]
    recorded_hash: str
    digests: dict[str, str]

    @classmethod
    def open(cls, path: Path | str) -> "Bundle":
        """Read a study, and refuse one whose contract is no longer the one it began with."""
        path = Path(path)
        manifest = open_manifest(path)
        if manifest is None or manifest["gnl"] != STUDY:
            problem = "is not a probe or a study" if path.exists() else "does not exist"
            raise EvalError(
                f"{path} {problem}. Give the --output folder of `gnl probe run` or `gnl study run`."
            )
        try:
            contract = json.loads((path / CONTRACT).read_bytes())
        except (FileNotFoundError, ValueError):
            contract = None
        if contract_hash(contract) != manifest["contract_hash"]:
            raise EvalError(
                f"The contract {path / CONTRACT} was edited or removed after the run began. "
                "Restore it, or run the new contract into another folder."
            )
        return cls(path, contract, manifest["contract_hash"], manifest["data"])

    def run_path(self, name: str) -> Path:
        """Where the run of this name is written."""
        return self.path / "runs" / name

    def failure(self, name: str) -> str | None:
        """Why this run failed, or None if it has not."""
        file = self.path / failure_file(name)
        return file.read_text(encoding="utf-8").strip() if file.exists() else None

    def record_failure(self, name: str, message: str) -> None:
        """Note that a fit failed. It then counts as done."""
        file = self.path / failure_file(name)
        file.parent.mkdir(exist_ok=True)
        with atomic_path(file) as temporary:
            temporary.write_text(f"{message}\n", encoding="utf-8")

    def status(self, name: str) -> str:
        """One of "finished", "failed" and "pending"."""
        if self.failure(name) is not None:
            return "failed"
        return "finished" if is_run(self.run_path(name)) else "pending"

    def is_done(self, name: str) -> bool:
        """Whether a run has finished or failed, so that resuming skips it."""
        return self.status(name) != "pending"

    def finished(self, arm: str) -> dict[int, SavedRun]:
        """An arm's finished runs, by seed."""
        names = {seed: run_name(arm, seed) for seed in seeds_of(self.contract, arm)}
        return {
            seed: SavedRun.open(self.run_path(name))
            for seed, name in names.items()
            if self.status(name) == "finished"
        }

    def unfinished(self) -> dict[str, str]:
        """Each run that failed or has not been fitted, and why."""
        return {
            name: "not fitted yet" if status == "pending" else f"failed: {self.failure(name)}"
            for name in run_names(self.contract)
            if (status := self.status(name)) != "finished"
        }

    def results(self) -> pl.DataFrame:
        """A row a run: the arm as `model`, the seed, its status, and its scores if it has any."""
        rows = []
        for arm in self.contract["arms"]:
            finished = self.finished(arm)
            for seed in seeds_of(self.contract, arm):
                name = run_name(arm, seed)
                row = {"model": arm, "seed": seed, "run": name, "status": self.status(name)}
                if seed in finished:
                    row |= _scores(finished[seed])
                rows.append(row | {"error": self.failure(name)})
        return pl.DataFrame(rows, schema=_RESULTS)


_RESULTS = pl.Schema(
    {
        "model": pl.String,
        "seed": pl.Int64,
        "run": pl.String,
        "status": pl.String,
        "family": pl.String,
        "n": pl.Int64,
        **dict.fromkeys(SCORES, pl.Float64),
        **{f"coverage_{level}": pl.Float64 for level in LEVELS},
        **{f"validation_{key}": pl.Float64 for key in SCORES},
        "parameters": pl.Int64,
        "fit_seconds": pl.Float64,
        "seconds": pl.Float64,
        "error": pl.String,
    }
)


def _scores(run: SavedRun) -> dict[str, Any]:
    metrics, fit = run.document("metrics"), run.document("fit")
    coverage = metrics["coverage"] or {}
    return {
        **{key: metrics[key] for key in ("n", *SCORES)},
        **{f"coverage_{level}": coverage.get(level) for level in LEVELS},
        **{f"validation_{key}": metrics["validation"][key] for key in SCORES},
        **{key: fit.get(key) for key in ("family", "parameters", "fit_seconds", "seconds")},
    }

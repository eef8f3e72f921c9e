"""The files of a run, to and from a `RunRecord`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.explain.explanation import Explanation
from gnl_eval.files import parquet_bytes, write_json
from gnl_eval.forecast import Forecast
from gnl_eval.runs.manifest import MANIFEST, digest
from gnl_eval.runs.publish import open_manifest
from gnl_eval.runs.record import RunRecord

RUN = "run"
MODEL = "model"
TABLES = "tables"
REPORT = "report"
CONFIG = "resolved_config.json"
# Enough to tell, before a fit starts, that someone else's files are in the way.
RUN_FILES = (
    CONFIG,
    *(f"{stem}.json" for stem in ("environment", "fit", "metrics")),
    *(f"{stem}.json" for stem in ("graph_gates", "graph_contributions")),
    *(f"{stem}.parquet" for stem in ("forecast", "validation_forecast", "nodes", "edges")),
    *(f"{stem}.parquet" for stem in ("shapes", "importance", "concurvity", "fixed_terms")),
)
REPORT_FILES = tuple(f"{REPORT}/{name}" for name in ("report.md", "report.html", MANIFEST))


def save_files(folder: Path, record: RunRecord, model_files: Mapping[str, bytes]) -> None:
    """Write a run's files to an empty folder."""
    documents: dict[str, Any] = {
        CONFIG: record.config,
        "environment.json": record.environment,
        "fit.json": record.fit,
        "metrics.json": record.metrics,
    }
    tables = {
        "nodes": record.nodes,
        "forecast": record.forecast.table,
        "validation_forecast": record.validation_forecast.table,
        "calibrated_forecast": record.calibrated.table if record.calibrated else None,
        **{f"{TABLES}/{name}": table for name, table in record.tables.items()},
    }
    if record.tables:
        (folder / TABLES).mkdir()
    if explanation := record.explanation:
        documents["graph_gates.json"] = explanation.gates
        documents["graph_contributions.json"] = explanation.contributions
        tables["shapes"] = explanation.shapes
        tables["importance"] = explanation.importance
        tables["concurvity"] = explanation.concurvity
        tables["fixed_terms"] = explanation.fixed
        tables["edges"] = explanation.edges
    for name, document in documents.items():
        write_json(folder / name, document)
    for name, table in tables.items():
        if table is not None:
            (folder / f"{name}.parquet").write_bytes(parquet_bytes(table))
    for name, content in model_files.items():
        path = folder / MODEL / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def is_run(path: Path | str) -> bool:
    """Whether a folder holds a finished run."""
    manifest = open_manifest(Path(path))
    return manifest is not None and manifest["gnl"] == RUN


@dataclass(frozen=True)
class SavedRun:
    """A run on disk, read a file at a time. Each file is checked against its digest."""

    path: Path
    digests: dict[str, str]

    @classmethod
    def open(cls, path: Path | str) -> "SavedRun":
        """Read the manifest, and refuse a folder that is no run."""
        path = Path(path)
        manifest = open_manifest(path)
        if manifest is None:
            problem = "is not a gnl run" if path.exists() else "does not exist"
            raise EvalError(f"{path} {problem}. Give the --output folder of a `gnl fit`.")
        if manifest["gnl"] != RUN:
            raise EvalError(
                f"{path} is a {manifest['gnl']}, not a run. Give the --output folder of a "
                "`gnl fit`, or a folder under a study's runs/."
            )
        return cls(path, manifest["files"])

    def content(self, name: str) -> bytes:
        """A file's bytes, provided that they are the ones that gnl wrote."""
        file = self.path / name
        if not file.is_file():
            raise EvalError(f"{file} is missing. Restore it, or fit the run again.")
        content = file.read_bytes()
        if digest(content) != self.digests.get(name):
            raise EvalError(
                f"{file} is damaged or was changed after the run was written. "
                "Restore it, or fit the run again."
            )
        return content

    def document(self, name: str) -> dict[str, Any]:
        """The JSON file of that stem."""
        return json.loads(self.content(f"{name}.json"))

    def table(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        """The Parquet file of that stem."""
        return pl.read_parquet(self.content(f"{name}.parquet"), columns=columns)

    def extra(self, name: str) -> pl.DataFrame | None:
        """One of the tables that only some runs have."""
        stem = f"{TABLES}/{name}"
        return self.table(stem) if f"{stem}.parquet" in self.digests else None

    def forecast(self, name: str = "forecast") -> Forecast:
        """The test part's forecast, or the one of that stem."""
        return Forecast.from_table(self.table(name))

    def explanation(self) -> Explanation | None:
        """None for a model that is not additive."""
        if "shapes.parquet" not in self.digests:
            return None
        gates = self.document("graph_gates")
        return Explanation(
            family=self.document("fit")["family"],
            shapes=self.table("shapes"),
            gates={p: {int(h): gate for h, gate in row.items()} for p, row in gates.items()},
            importance=self.table("importance"),
            concurvity=self.table("concurvity"),
            fixed=self.table("fixed_terms"),
            contributions=self.document("graph_contributions"),
            edges=self.table("edges") if "edges.parquet" in self.digests else None,
        )


def read_run(path: Path | str) -> RunRecord:
    """Load everything of a run but its model."""
    run = SavedRun.open(path)
    is_calibrated = "calibrated_forecast.parquet" in run.digests
    return RunRecord(
        config=run.document("resolved_config"),
        environment=run.document("environment"),
        fit=run.document("fit"),
        nodes=run.table("nodes"),
        forecast=run.forecast(),
        validation_forecast=run.forecast("validation_forecast"),
        calibrated=run.forecast("calibrated_forecast") if is_calibrated else None,
        metrics=run.document("metrics"),
        explanation=run.explanation(),
        tables={
            Path(name).stem: run.table(name.removesuffix(".parquet"))
            for name in run.digests
            if name.startswith(f"{TABLES}/")
        },
    )


def read_model_files(path: Path | str) -> dict[str, bytes]:
    """The model's files, by the names under which they were written."""
    run = SavedRun.open(path)
    prefix = f"{MODEL}/"
    names = [name for name in run.digests if name.startswith(prefix)]
    return {name.removeprefix(prefix): run.content(name) for name in names}

"""Rebuilding a report from saved files."""

from pathlib import Path

import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.report.demo import TRUE_SHAPES, write_demo_report
from gnl_eval.report.diffusion import DIFFUSION, diffusion_page
from gnl_eval.report.run import run_page
from gnl_eval.report.study import study_page
from gnl_eval.runs.bundle import STUDY
from gnl_eval.runs.layout import REPORT, RUN, is_run, read_run
from gnl_eval.runs.publish import locked, open_manifest


def write_report(folder: Path | str) -> Path:
    """Replace the report of a run, a study or the demo, and return its HTML page."""
    folder = Path(folder)
    kind = (open_manifest(folder) or {}).get("gnl")
    truth = folder / REPORT / TRUE_SHAPES
    if kind not in (RUN, STUDY, DIFFUSION) and not truth.is_file():
        problem = "is not a run or a study" if folder.exists() else "does not exist"
        raise EvalError(f"{folder} {problem}. Give the --output folder of a fit, probe or study.")
    with locked(folder):
        if kind == RUN:
            return run_page(read_run(folder)).publish(folder)
        if kind == STUDY:
            return study_page(folder).publish(folder)
        if kind == DIFFUSION:
            return diffusion_page(folder).publish(folder)
        records = [read_run(path) for path in sorted(folder.glob("runs/*")) if is_run(path)]
        return write_demo_report(
            folder, {r.fit["model"]: r for r in records}, pl.read_csv(truth.read_bytes())
        )

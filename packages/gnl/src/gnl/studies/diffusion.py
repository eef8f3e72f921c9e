"""Run the diffusion study, and save it."""

from pathlib import Path

import polars as pl

from gnl.environment import describe_environment
from gnl_data.config.diffusion import DiffusionConfig
from gnl_eval.files import write_json, write_table
from gnl_eval.report.diffusion import DIFFUSION, diffusion_page
from gnl_eval.runs.layout import CONFIG, REPORT, REPORT_FILES
from gnl_eval.runs.manifest import describe
from gnl_eval.runs.publish import check_target, publishing
from gnl_models.base import Progress, silent
from gnl_models.diffusion.study import run_models

_RESULTS, _ENVIRONMENT = "results.csv", "environment.json"
# A dry run leaves this file, and the study that follows it may use the same folder.
_SPARE = (CONFIG,)


def run_diffusion(
    config: DiffusionConfig,
    output: str | Path,
    *,
    force: bool = False,
    progress: Progress = silent,
) -> Path:
    """Train every model on every fold. Returns the report's page."""
    folder = Path(output)
    check_target(folder, DIFFUSION, (_RESULTS, _ENVIRONMENT, *REPORT_FILES), force, _SPARE)
    environment = describe_environment(config.device, {})
    tables = run_models(config, progress)
    results = tables.pop("results").insert_column(1, pl.lit(config.seed).alias("seed"))
    progress("Report", 0, 1)
    with publishing(folder, DIFFUSION, force, _SPARE) as staging:
        write_json(staging / CONFIG, config.model_dump(mode="json"))
        write_json(staging / _ENVIRONMENT, environment)
        write_table(staging / _RESULTS, results)
        for name, table in tables.items():
            write_table(staging / f"{name}.parquet", table)
        describe(staging, DIFFUSION, parts=[REPORT])
        diffusion_page(staging).save(staging / REPORT)
    progress("Report", 1, 1)
    return folder / REPORT / "report.html"

"""Writing and reading a run folder."""

from collections.abc import Mapping
from pathlib import Path

from gnl_eval.runs.layout import (
    CONFIG,
    REPORT,
    REPORT_FILES,
    RUN,
    RUN_FILES,
    is_run,
    read_model_files,
    read_run,
    save_files,
)
from gnl_eval.runs.manifest import FORMAT, describe
from gnl_eval.runs.publish import check_target, publishing
from gnl_eval.runs.record import RunRecord

__all__ = ["FORMAT", "check_writable", "is_run", "read_model_files", "read_run", "write_run"]

# A dry run leaves this file, and the fit that follows it may use the same folder.
_SPARE = (CONFIG,)


def check_writable(path: Path | str, force: bool = False) -> None:
    """Raise now what `write_run` would raise after the fit."""
    check_target(Path(path), RUN, (*RUN_FILES, *REPORT_FILES), force, _SPARE)


def write_run(
    path: Path | str,
    record: RunRecord,
    model_files: Mapping[str, bytes],
    force: bool = False,
    report: bool = True,
) -> Path:
    """Write a whole run or none, and return its folder.

    An earlier run is replaced only with `force`, and only once the new one is complete. Files
    that gnl did not write are never removed or overwritten.
    """
    path = Path(path)
    with publishing(path, RUN, force, _SPARE) as staging:
        save_files(staging, record, model_files)
        if report:
            from gnl_eval.report.run import run_page  # matplotlib is slow to import

            run_page(record).save(staging / REPORT)
        describe(staging, RUN, parts=[REPORT])
    return path

"""Writing priorities to a folder, whole or not at all."""

from pathlib import Path

import polars as pl

from gnl_eval.files import spreadsheet_csv
from gnl_eval.priorities.indices import CAVEAT
from gnl_eval.priorities.result import Priorities
from gnl_eval.report.canvas import styled
from gnl_eval.report.priorities.page import figures_of, priorities_page
from gnl_eval.report.priorities.sheet import journal, save_for_print
from gnl_eval.runs.layout import REPORT, REPORT_FILES
from gnl_eval.runs.manifest import describe
from gnl_eval.runs.publish import check_target, publishing

PRIORITIES = "ranking of priorities"


def check_writable(folder: Path, force: bool) -> None:
    """Raise now what `write_priorities` would raise after the work."""
    check_target(folder, PRIORITIES, REPORT_FILES, force)


def write_priorities(folder: Path, result: Priorities, force: bool = False) -> Path:
    """Write the tables, the figures, the report and the manifest, and return the report's page."""
    tables = result.tables()
    with publishing(folder, PRIORITIES, force) as staging, styled(), journal():
        (staging / "tables").mkdir()
        for name, table in tables.items():
            # A table travels without its report, so the caveat goes with it.
            text = spreadsheet_csv(table.with_columns(caveat=pl.lit(CAVEAT)))
            (staging / "tables" / f"{name}.csv").write_text(text, encoding="utf-8")
        figures = figures_of(result)
        (staging / "figures").mkdir()
        for name, figure in figures.items():
            save_for_print(figure, staging / "figures" / name)
        priorities_page(result, figures).save(staging / REPORT)
        describe(
            staging,
            PRIORITIES,
            parts=[REPORT],
            caveat=CAVEAT,
            **result.about,
            notes=list(result.notes),
            merged=_merged(result),
            rows={name: len(table) for name, table in tables.items()},
        )
    return folder / REPORT / "report.html"


def _merged(result: Priorities) -> dict[str, int]:
    """The rows that went into the decision map and came out of it."""
    network, pairs = result.network, result.pairs
    return {
        "needs": len(network.needs),
        "responses": len(network.responses),
        "links": len(network.links),
        "with_brgi": pairs["brgi"].count(),
        "with_spillover": pairs["spillover_value"].count(),
        "with_decision": pairs["decision"].count(),
    }

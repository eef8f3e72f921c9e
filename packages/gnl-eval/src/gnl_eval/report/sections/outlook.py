"""A run report's section on the forecast past the end of the series."""

import numpy as np

from gnl_eval.priorities.outlook import Outlook, refit_note, why_none
from gnl_eval.report.canvas import BLUE, grid, short
from gnl_eval.report.figures.fans import draw_fan, shading
from gnl_eval.report.page import Page
from gnl_eval.runs.record import RunRecord

# Fewer points than these draw no course.
_FEWEST_HORIZONS = 4


def add(page: Page, record: RunRecord) -> None:
    """Show where a few series are heading, if the run has enough horizons to tell."""
    outlook, problem = Outlook.from_tables(record.tables), why_none(record.tables)
    if not (outlook or problem) or len(record.fit["horizons"]) < _FEWEST_HORIZONS:
        return
    page.section("Past the end")
    if outlook is None:
        page.text("There is no forecast past the end of the series.", problem or "")
        return
    page.text(
        f"The run keeps the forecast from its last row, {outlook.facts['origin']}, in",
        "tables/outlook.parquet. The priorities command ranks needs against responses under it.",
        refit_note(record.fit) or "",
    )
    shown = _telling(outlook)
    figure, axes = grid(len(shown), 1, 1.75, (0.72, 0.3, 0.14, 0.34))
    for ax, (column, why) in zip(axes, shown.items(), strict=True):
        draw_fan(ax, outlook, column, BLUE)
        ax.set_title(f"{short(outlook.nodes['node'][column], 50)} ({why})")
    page.figure("outlook", figure, "The latest readings, and the mean forecast", shading(outlook))


def _telling(outlook: Outlook) -> dict[int, str]:
    """The highest series, and those that move most from their latest readings."""
    mean, latest = outlook.cells("mean").mean(axis=0), outlook.readings("recent")
    latest = latest[-outlook.steps["horizon"][-1] :]
    counts = (~np.isnan(latest)).sum(axis=0)
    change = np.where(counts > 0, mean - np.nansum(latest, axis=0) / counts.clip(1), 0)
    shown = {int(mean.argmax()): "the highest forecast"}
    for why, moved in (("the largest rise", change), ("the largest fall", -change)):
        if moved.max() > 0:
            shown.setdefault(int(moved.argmax()), why)
    return shown

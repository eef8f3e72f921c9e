"""The figures of a long-horizon study."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gnl_eval.priorities.outlook import Outlook
from gnl_eval.report.canvas import BLUE, GREEN, INK, MUTED, ORANGE, PALETTE, PURPLE, grid, short
from gnl_eval.report.figures.fans import draw_fan
from gnl_eval.report.studies.trend_scores import NAIVE, Trial

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, "#b8336a", "#a08c00")
_DASHES = (":", "--", "-.")
_FANS_A_GROUP, _MOST_GROUPS = 3, 4


def horizon_errors(trial: Trial, reference: str) -> Figure:
    """Each arm's MAE at each horizon, and the same as a ratio to the reference's."""
    figure, (plain, relative) = grid(2, 2, 3.5, (0.72, 0.52, 0.14, 0.85))
    rows = trial.by("horizon").with_columns(pl.col("value").cast(pl.Int64))
    base = rows.filter(arm=reference)["mae"].to_numpy()
    naive = [arm for arm, model in trial.models.items() if model in NAIVE]
    for place, arm in enumerate(trial.models):
        horizons, mae = rows.filter(arm=arm).select("value", "mae").to_numpy().T
        colour, dash = _COLOURS[place % len(_COLOURS)], "-"
        if arm in naive:
            colour, dash = INK if arm == reference else MUTED, _DASHES[naive.index(arm) % 3]
        ratio = np.divide(mae, base, out=np.full(len(mae), np.nan), where=base > 0)
        for ax, values in ((plain, mae), (relative, ratio)):
            ax.plot(horizons, values, dash, color=colour, lw=1.2, marker=".", ms=3, label=arm)
    plain.set(title="MAE, in the data's units", xlabel="horizon")
    relative.set(title=f"MAE over that of {short(reference, 30)}", xlabel="horizon")
    figure.legend(*plain.get_legend_handles_labels(), loc="upper center", ncols=5)
    return figure


def production_fans(outlook: Outlook) -> Figure:
    """The series with the highest forecasts in each group."""
    nodes = outlook.nodes.with_row_index().with_columns(level=outlook.cells("mean").mean(axis=0))
    groups = nodes.partition_by("group")[:_MOST_GROUPS]
    each = _FANS_A_GROUP * (1 if len(groups) > 1 else 2)
    shown = [
        (column, node, colour)
        for group, colour in zip(groups, PALETTE, strict=False)
        for column, node in group.sort("level", descending=True)[:each, ["index", "node"]].rows()
    ]
    figure, axes = grid(len(shown), 3, 2.1, (0.6, 0.35, 0.14, 0.34))
    for ax, (column, node, colour) in zip(axes, shown, strict=True):
        draw_fan(ax, outlook, column, colour)
        ax.set_title(short(node, 34))
    return figure

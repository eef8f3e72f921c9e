"""Figures of a count model: cases over time, and the calibration of alerts and counts."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gnl_eval.calibration import histogram
from gnl_eval.rates import PER
from gnl_eval.report.canvas import BLUE, INK, grid
from gnl_eval.report.figures.diagnostics import time_ticks

_BINS = 10
# A cell whose zero is more certain than this says next to nothing about calibration.
_NEAR_CERTAIN = 0.9


def over_time(cells: pl.DataFrame, unit: str, threshold: float) -> Figure:
    """The overall rate, and how many nodes exceed the threshold: observed and expected."""
    times = (
        cells.group_by("time")
        .agg(
            pl.col("y", "mean").sum() / pl.col("exposure").sum() * PER,
            pl.col("exceeded", "chance").sum(),
        )
        .sort("time")
    )
    figure, axes = grid(2, 1, 1.75, (0.72, 0.3, 0.14, 0.34))
    panels = (
        (f"Mean {unit}", "y", "mean"),
        (f"Nodes with more than {threshold:,.6g} {unit}", "exceeded", "chance"),
    )
    for ax, (title, observed, expected) in zip(axes, panels, strict=True):
        ax.plot(times[expected], color=BLUE, lw=1.2)
        ax.plot(times[observed], "o", color=INK, ms=2.2, mew=0)
        ax.set_title(title)
        time_ticks(ax, times["time"])
    return figure


def calibration(cells: pl.DataFrame) -> Figure:
    """The reliability of the alerts, and the PIT of all cells and of the uncertain ones."""
    figure, (alerts, every, uncertain) = grid(3, height=2.7)
    bins = (
        cells.group_by(bin=(pl.col("chance") * _BINS).floor().clip(0, _BINS - 1))
        .agg(pl.col("chance", "exceeded").mean(), pl.len())
        .sort("bin")
    )
    alerts.plot([0, 1], [0, 1], "--", color=INK, lw=0.8)
    # A share of a few cells is mostly chance, so its dot is smaller.
    sizes = 4 + 8 * np.log10(bins["len"].to_numpy())
    alerts.scatter(bins["chance"], bins["exceeded"], sizes, BLUE, lw=0, clip_on=False)
    alerts.set(
        title="Alerts", xlabel="probability", ylabel="share exceeded", xlim=(0, 1), ylim=(0, 1)
    )
    _pit(every, cells, "Count PIT")
    _pit(uncertain, cells.filter(pl.col("zero") < _NEAR_CERTAIN), "where P(0) is under 90%")
    return figure


def _pit(ax: Axes, cells: pl.DataFrame, title: str) -> None:
    if len(cells):
        shares = histogram(cells["pit_lower"].to_numpy(), cells["pit_upper"].to_numpy(), _BINS)
        ax.stairs(shares * _BINS, np.linspace(0, 1, _BINS + 1), fill=True, color=BLUE, alpha=0.55)
    ax.plot([0, 1], [1, 1], "--", color=INK, lw=0.8)
    ax.set(title=f"{title} ({len(cells):,})", xlabel="PIT", ylabel="density", xlim=(0, 1))

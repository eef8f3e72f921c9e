"""Figures of how well a forecast does: calibration, fans, horizons and training."""

import math
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from gnl_eval.explain.tables import SCORE_NAMES
from gnl_eval.forecast import Forecast
from gnl_eval.report.canvas import BLUE, FAINT, INK, MUTED, ORANGE, grid, name_ticks, short
from gnl_eval.runs.record import fair_coverage

_BINS = 20
_FAN_TIMES, _FAN_NODES = 200, 400


def calibration_panels(pit: np.ndarray) -> Figure:
    """The PIT histogram, the reliability of central intervals, and the worm plot."""
    figure, (histogram, reliability, worm) = grid(3, height=2.7)
    pit = np.sort(pit)
    edges = np.linspace(0, 1, _BINS + 1)
    histogram.stairs(
        np.histogram(pit, edges, density=True)[0], edges, fill=True, color=BLUE, alpha=0.55
    )
    histogram.plot([0, 1], [1, 1], "--", color=INK, lw=0.8)
    histogram.set(title="PIT histogram", xlabel="PIT", ylabel="density", xlim=(0, 1))

    levels = np.linspace(0, 1, 51)
    inside = np.searchsorted(pit, (1 + levels) / 2, "right") - np.searchsorted(
        pit, (1 - levels) / 2
    )
    reliability.plot([0, 1], [0, 1], "--", color=INK, lw=0.8)
    reliability.plot(levels, inside / len(pit), color=BLUE)
    reliability.set(
        title="Reliability",
        xlabel="level of the central interval",
        ylabel="share covered",
        xlim=(0, 1),
        ylim=(0, 1),
    )

    z, deviation, margin = worm_points(pit)
    worm.fill_between(z, -margin, margin, color=FAINT, lw=0)
    worm.plot(z[[0, -1]], [0, 0], "--", color=INK, lw=0.8)
    worm.plot(z, deviation, color=BLUE)
    worm.set(title="Worm plot", xlabel="normal quantile", ylabel="residual's deviation")
    return figure


def worm_points(ordered_pit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Normal quantiles, the quantile residuals' deviation from them, and its 95% margin."""
    size = len(ordered_pit)
    reach = min(3.0, float(-ndtri(0.5 / max(size, 2))))
    expected = ndtri((np.arange(size) + 0.5) / size)
    rows = np.unique(np.searchsorted(expected, np.linspace(-reach, reach, 121)).clip(0, size - 1))
    z, level = expected[rows], (rows + 0.5) / size
    residuals = ndtri(ordered_pit[rows].clip(1e-15, 1 - 1e-15))
    density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return z, residuals - z, 1.96 * np.sqrt(level * (1 - level) / size) / density


def forecast_fans(forecast: Forecast, nodes: dict[str, str], has_intervals: bool) -> Figure:
    """For each node (id: why it was chosen), a stretch of forecasts over what was observed."""
    figure, axes = grid(len(nodes), 1, 1.75, (0.72, 0.3, 0.14, 0.34))
    for ax, (node, why) in zip(axes, nodes.items(), strict=True):
        rows = forecast.table.filter(node=node).sort("time")
        start = _liveliest(rows["y"].to_numpy())
        _fan(ax, Forecast(rows.slice(start, _FAN_TIMES), forecast.kind), has_intervals)
        time_ticks(ax, rows["time"].slice(start, _FAN_TIMES))
        ax.set_title(f"{short(node, 50)} ({why})")
    return figure


def node_intervals(forecast: Forecast, has_intervals: bool) -> Figure:
    """Each node's response over its forecast, in the order of the forecasts' means."""
    rows = forecast.table.sort("mean", "node").gather_every(1 + len(forecast) // _FAN_NODES)
    figure, (ax,) = grid(1, 1, 2.6, (0.72, 0.45, 0.14, 0.34))
    _fan(ax, Forecast(rows, forecast.kind), has_intervals)
    ax.set(xticks=[], xlabel=f"{len(rows):,} nodes, from the lowest forecast to the highest")
    return figure


def _liveliest(y: np.ndarray) -> int:
    """The start of the stretch in which the readings stray furthest from their median."""
    if len(y) <= _FAN_TIMES:
        return 0
    stray = np.nan_to_num(np.abs(y - np.nanmedian(y)))
    return int(np.convolve(stray, np.hanning(_FAN_TIMES), "valid").argmax())


def _fan(ax: Axes, forecast: Forecast, has_intervals: bool) -> None:
    x = np.arange(len(forecast))
    for low, high in ((0.05, 0.95), (0.25, 0.75)) if has_intervals else ():
        ax.fill_between(
            x, forecast.quantile(low), forecast.quantile(high), color=BLUE, alpha=0.2, lw=0
        )
    ax.plot(x, forecast.table["median"], color=BLUE, lw=1)
    ax.plot(x, forecast.y, "o", color=INK, ms=2.2, mew=0)


def time_ticks(ax: Axes, times: pl.Series) -> None:
    """Name a few positions on an axis that counts these times from zero."""
    ticks = sorted({int(len(times) * share) for share in (0.1, 0.37, 0.63, 0.9)})
    name_ticks(ax.xaxis, ticks, [str(times[row])[:16] for row in ticks], 16)
    ax.margins(x=0.005)


def horizon_curves(by_horizon: dict[str, dict[str, Any]]) -> Figure:
    """Scores and coverage against the horizon."""
    blocks = list(by_horizon.values())
    curves = {SCORE_NAMES[key]: [block[key] for block in blocks] for key in ("crps", "mae")}
    curves["90% coverage"] = [fair_coverage(block) for block in blocks]
    curves = {title: values for title, values in curves.items() if None not in values}
    figure, axes = grid(len(curves))
    for ax, (title, values) in zip(axes, curves.items(), strict=True):
        ax.plot([int(horizon) for horizon in by_horizon], values, "o-", color=BLUE, ms=3)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.set(title=title, xlabel="steps ahead")
        if title == "90% coverage":
            ax.axhline(0.9, ls="--", color=INK, lw=0.8)
    return figure


def training_curves(history: list[dict[str, Any]]) -> Figure:
    """Training and validation loss against the step, a pair of lines for each member."""
    figure, (ax,) = grid(1, 2)
    losses = {"training": MUTED, "validation": ORANGE}
    for member in pl.DataFrame(history, infer_schema_length=None).partition_by("member"):
        for part, colour in losses.items():
            ax.plot(
                member["step"],
                member[f"{part}_loss"].cast(pl.Float64).to_numpy(),
                ".-",
                color=colour,
                lw=1.1,
                ms=3,
            )
    ax.legend(ax.lines[:2], list(losses), loc="upper right")
    ax.set(title="Loss", xlabel="step")
    return figure

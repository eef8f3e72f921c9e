"""Figures of the differences between a study's arms."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gnl_eval.gate.evidence import Contrast, Difference
from gnl_eval.gate.rules import LABELS, RELATIVE, change
from gnl_eval.report.canvas import BLUE, FAINT, INK, MUTED, ORANGE, grid, name_ticks


def forest(contrasts: dict[str, Contrast], bars: dict[str, tuple[float, float]]) -> Figure:
    """Each arm's change in each score: seeds, mean, interval, and threshold `bars`."""
    names = [n for n in ("nll", "crps", "mae") if any(n in c.scores for c in contrasts.values())][
        :2
    ]
    figure, axes = grid(len(names), 2, 1.1 + 0.36 * len(contrasts), (1.75, 0.52, 0.2, 0.34))
    for ax, name in zip(axes, names, strict=True):
        factor = 100 if name in RELATIVE else 1
        ax.axvline(0, color=INK, lw=0.8)
        for bar in bars.get(name, ()):
            ax.axvline(bar * factor, color=ORANGE, lw=0.8, ls="--")
        for y, contrast in enumerate(contrasts.values()):
            if difference := contrast.scores.get(name):
                _whisker(ax, y, difference, factor * change(name, difference, 1.0))
        name_ticks(ax.yaxis, range(len(contrasts)), list(contrasts), 26)
        ax.set(title=f"Change in {LABELS[name]}", ylim=(len(contrasts) - 0.4, -0.6))
        ax.set_xlabel(f"{'percent; ' if name in RELATIVE else ''}lower is better")
    return figure


def _whisker(ax: Axes, y: int, difference: Difference, scale: float) -> None:
    seeds = np.array(difference.by_seed) * scale
    ax.plot(seeds, np.full(len(seeds), y + 0.27), "|", color=MUTED, ms=5)
    if difference.interval:
        ax.plot(np.array(difference.interval) * scale, [y, y], color=BLUE, lw=2)
    ax.plot(difference.mean * scale, y, "o", color=BLUE, ms=6)


def breakdown_panels(breakdown: dict[str, pl.DataFrame]) -> Figure:
    """The change in NLL by node, by hour and by the age of the last reading."""
    titles = {"node": "By node", "time_of_day": "By time of day", "input_age": "By missingness"}
    tables = {by: table for by, table in breakdown.items() if len(table) > 1 or by == "node"}
    figure, axes = grid(len(tables), height=2.6)
    for ax, (by, table) in zip(axes, tables.items(), strict=True):
        values = (table["nll"].sort() if by == "node" else table["nll"]).to_numpy()
        edges = np.arange(len(values) + 1) - 0.5
        ax.stairs(values.clip(max=0), edges, fill=True, color=BLUE, alpha=0.7)
        ax.stairs(values.clip(min=0), edges, fill=True, color=ORANGE, alpha=0.7)
        ax.axhline(0, color=FAINT, lw=0.8)
        ax.set(title=titles[by], ylabel="change in NLL")
        if by == "node":
            ax.set(xticks=[], xlabel=f"{len(values):,} nodes, best to worst")
            continue
        ticks = range(0, len(values), 1 + (len(values) - 1) // 6)
        labels = [
            str(table["group"][tick]).replace(" to ", "-").replace(" or more", "+")
            for tick in ticks
        ]
        name_ticks(
            ax.xaxis, ticks, [label.replace("no reading yet", "never") for label in labels], 8
        )
        ax.set_xlabel("hour" if by == "time_of_day" else "steps since the last reading")
    return figure

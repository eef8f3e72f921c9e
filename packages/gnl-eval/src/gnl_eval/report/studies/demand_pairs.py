"""Paired reductions in MAE between two arms, one for each timestamp."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from gnl_eval.explain.text import ABSENT, Table
from gnl_eval.gate.evidence import Contrast
from gnl_eval.paired import PairedTest, t_test
from gnl_eval.report.canvas import BLUE, INK, ORANGE, grid, name_ticks


@dataclass(frozen=True)
class Reduction:
    """The reference's MAE minus the candidate's, so that a positive one favours the candidate.

    `interval` allows for autocorrelation, and `plain` takes the timestamps to be independent.
    """

    name: str
    mean: float
    interval: tuple[float, float] | None
    plain: PairedTest

    @classmethod
    def of(cls, name: str, contrast: Contrast) -> "Reduction | None":
        """A contrast in MAE, turned round. None for a node table, which has no timestamps."""
        if contrast.times is None:
            return None
        mae = contrast.scores["mae"]
        interval = mae.interval and (-mae.interval[1], -mae.interval[0])
        return cls(name, -mae.mean, interval, t_test(-contrast.times["mae"].to_numpy()))


def reduction_table(reductions: list[Reduction]) -> Table:
    """The usual paired statistics, beside the interval that allows for autocorrelation."""
    # Enough decimals for two digits of the narrowest interval's width.
    widths = [np.ptp(each.interval) for each in reductions if each.interval]
    narrowest = min(filter(None, widths), default=0.01)
    decimals = int(np.clip(1 - math.floor(math.log10(narrowest)), 0, 8))

    def span(ends: tuple[float, ...] | None) -> str:
        return " to ".join(f"{end:+.{decimals}f}" for end in ends) if ends else ABSENT

    def fixed(value: float | None) -> str:
        return ABSENT if value is None else f"{value:.2f}"

    def p_value(p: float | None) -> str:
        return ABSENT if p is None else f"{p:.3f}" if p >= 0.001 else f"{p:.0e}"

    rows = [
        (
            each.name,
            span((each.mean,)),
            span(each.plain.interval),
            fixed(each.plain.t),
            p_value(each.plain.t_p),
            fixed(each.plain.dz),
            span(each.interval),
        )
        for each in reductions
    ]
    header = ("pair", "MAE reduction", "95% t interval", "t", "p", "Cohen's dz", "robust interval")
    return Table(header, rows)


def reduction_figure(reductions: list[Reduction]) -> Figure:
    """Each reduction with both intervals."""
    figure, (ax,) = grid(1, 1, 1.0 + 0.4 * len(reductions), (3.3, 0.52, 0.3, 0.34))
    ax.axvline(0, color=INK, lw=0.8)
    for y, each in enumerate(reductions):
        if each.interval:
            ax.plot(each.interval, [y, y], color=BLUE, lw=2)
        if each.plain.interval:
            ax.plot(each.plain.interval, [y + 0.24] * 2, color=ORANGE, lw=1.2)
        ax.plot(each.mean, y, "o", color=BLUE, ms=6)
    name_ticks(ax.yaxis, range(len(reductions)), [each.name for each in reductions], 50)
    ax.set(title="Reduction in MAE", xlabel="higher is better", ylim=(len(reductions) - 0.4, -0.6))
    return figure

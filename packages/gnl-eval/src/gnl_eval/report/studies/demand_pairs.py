"""Paired reductions in MAE between two arms, one for each timestamp."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gnl_eval.explain.text import ABSENT, Table
from gnl_eval.gate.evidence import Evidence
from gnl_eval.paired import PairedTest, paired_test, t_test
from gnl_eval.report.canvas import BLUE, INK, ORANGE, grid, name_ticks


@dataclass(frozen=True)
class Reduction:
    """The reference's MAE minus the candidate's, so that a positive one favours the candidate."""

    candidate: str
    reference: str
    by_time: np.ndarray
    test: PairedTest

    @classmethod
    def of(cls, evidence: Evidence, candidate: str, reference: str) -> "Reduction":
        """Compare two arms that were scored on the same cells, averaging errors over seeds."""
        seeds = evidence.shared_seeds(candidate, reference)
        ours, theirs = (_errors(evidence, arm, seeds) for arm in (candidate, reference))
        by_time = (theirs["error"] - ours["error"]).to_numpy()
        horizon = int(ours["horizon"].to_numpy().max())
        test = paired_test(by_time, ours["cells"].to_numpy(), horizon)
        return cls(candidate, reference, by_time, test)

    @property
    def name(self) -> str:
        """The pair in words."""
        return f"{self.candidate} over {self.reference}"

    @property
    def plain_interval(self) -> tuple[float, float] | None:
        """The 95% t interval, which takes the timestamps to be independent."""
        return t_test(self.by_time).interval


def _errors(evidence: Evidence, arm: str, seeds: list[int]) -> pl.DataFrame:
    runs = evidence.runs[arm]
    # An arm that is run once stands for every seed.
    shared = [runs[seed] for seed in seeds if seed in runs] or list(runs.values())
    cells = pl.concat(run.table("forecast", ["time", "horizon", "y", "median"]) for run in shared)
    error = (pl.col("y") - pl.col("median")).abs().mean()
    by_time = cells.drop_nulls("y").group_by("time")
    return by_time.agg(pl.col("horizon").max(), error=error, cells=pl.len()).sort("time")


def reduction_table(reductions: list[Reduction]) -> Table:
    """The usual paired statistics, beside the interval that allows for autocorrelation."""

    # Enough decimals for two digits of the narrowest interval's width.
    widths = [np.ptp(each.test.interval) for each in reductions if each.test.interval]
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
            span((each.test.mean,)),
            span(each.plain_interval),
            fixed(each.test.t),
            p_value(each.test.t_p),
            fixed(each.test.dz),
            span(each.test.interval),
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
        if each.test.interval:
            ax.plot(each.test.interval, [y, y], color=BLUE, lw=2)
        if each.plain_interval:
            ax.plot(each.plain_interval, [y + 0.24] * 2, color=ORANGE, lw=1.2)
        ax.plot(each.test.mean, y, "o", color=BLUE, ms=6)
    name_ticks(ax.yaxis, range(len(reductions)), [each.name for each in reductions], 50)
    ax.set(title="Reduction in MAE", xlabel="higher is better", ylim=(len(reductions) - 0.4, -0.6))
    return figure

"""Figures of what a mixture of draws is unsure of."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gnl_eval.explain.mixture import EPISTEMIC_SHARE, gate_ranges
from gnl_eval.report.canvas import BLUE, FAINT, INK, ORANGE, grid

_BANDS = 20


def variance_panels(cells: pl.DataFrame) -> Figure:
    """The epistemic share of the cells, and whether errors are larger where it is."""
    figure, (spread, errors) = grid(2, 2, 2.6)
    cells = cells.select(
        EPISTEMIC_SHARE,
        epistemic="epistemic_variance",
        variance=pl.col("epistemic_variance") + pl.col("aleatoric_variance"),
        squared=(pl.col("y") - pl.col("mean")) ** 2,
    )
    levels = np.linspace(0.005, 0.995, 100)
    shares = np.nanquantile(cells["epistemic_share"].to_numpy(), levels)
    spread.plot(100 * levels, 100 * shares, color=BLUE)
    spread.set(title="Epistemic share of the variance", ylim=(0, None), ylabel="percent")
    spread.set_xlabel("percentile of the test cells")
    band = (pl.col("epistemic").rank("ordinal") - 1).cast(pl.Int64) * _BANDS // pl.len()
    bands = cells.drop_nulls("squared").group_by(band=band).mean().sort("band")
    middles = (bands["band"] + 0.5) * 100 / _BANDS
    errors.plot(middles, bands["squared"].sqrt(), "o", color=INK, ms=3.5, label="observed (RMSE)")
    errors.plot(middles, bands["variance"].sqrt(), color=BLUE, label="expected, in all")
    errors.plot(middles, bands["epistemic"].sqrt(), color=ORANGE, label="epistemic part")
    errors.set(title="Error, by how far the draws disagree", ylim=(0, None))
    errors.set(xlabel="percentile of the epistemic variance", ylabel="root mean square")
    errors.legend(loc="upper left")
    return figure


def gate_histograms(draws: pl.DataFrame) -> Figure:
    """Each parameter's gate in every draw, at the first horizon."""
    draws = draws.filter(pl.col("horizon") == pl.col("horizon").min())
    ranges = gate_ranges(draws)
    figure, axes = grid(len(ranges), max(len(ranges), 2), 2.1)
    for ax, row in zip(axes, ranges.iter_rows(named=True), strict=True):
        ax.axvspan(row["lower"], row["upper"], color=FAINT, alpha=0.6, lw=0)
        counts, edges = np.histogram(draws.filter(parameter=row["parameter"])["gate"], 15)
        ax.stairs(counts, edges, fill=True, color=BLUE, alpha=0.8)
        ax.axvline(row["gate_of_mean"], color=ORANGE, lw=1.2)
        ax.set(title=f"Gate of {row['parameter']}", xlabel="link units", ylabel="draws")
    return figure


def probability_panels(edges: pl.DataFrame, prior: float) -> Figure:
    """The edges' probabilities, alone and against their weights."""
    figure, (spread, against) = grid(2, 2, 2.5)
    counts, bins = np.histogram(edges["probability"], 20, (0, 1))
    spread.stairs(counts, bins, fill=True, color=BLUE, alpha=0.8)
    spread.axvline(prior, color=ORANGE, lw=1, ls="--")
    spread.set(title="Edge probabilities", xlabel="probability", ylabel="edges")
    shown = edges.gather_every(1 + len(edges) // 2000)
    size = float(np.clip(60 / len(shown) ** 0.5, 1.5, 5))
    against.plot(shown["weight"], shown["probability"], "o", color=BLUE, ms=size, mew=0, alpha=0.6)
    against.axhline(prior, color=ORANGE, lw=1, ls="--")
    against.set(title="Against the given weight", xlabel="weight", ylabel="probability")
    against.set_ylim(-0.04, 1.04)
    return figure

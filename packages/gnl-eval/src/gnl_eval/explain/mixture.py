"""What a run whose forecast is a mixture of draws says about its own uncertainty."""

import polars as pl

from gnl_eval.explain.text import Table, count, listing, number, percent
from gnl_eval.forecast import Forecast
from gnl_eval.kinds.mixture import VARIANCE_PARTS

# The names of the run's tables.
GATE_DRAWS, MAP_INTERVALS, EDGE_PROBABILITIES = "gate_draws", "map_intervals", "edge_probabilities"
CREDIBLE_LEVELS = (0.05, 0.95)

ALEATORIC, EPISTEMIC = (pl.col(name) for name in VARIANCE_PARTS)
# A cell's own share, since a ratio of sums would be that of the few cells with the largest values.
EPISTEMIC_SHARE = (EPISTEMIC / (ALEATORIC + EPISTEMIC)).alias("epistemic_share")


def variance_split(cells: pl.DataFrame) -> dict[str, float]:
    """The mean `aleatoric` and `epistemic` variance, and the latter's mean and `high` `share`."""
    return cells.select(
        aleatoric=ALEATORIC.mean(),
        epistemic=EPISTEMIC.mean(),
        share=EPISTEMIC_SHARE.mean(),
        high=EPISTEMIC_SHARE.quantile(0.99),
    ).row(0, named=True)


def share_text(share: float) -> str:
    """A share that may be tiny, as a percentage."""
    return f"{number(100 * share, 2)}%" if share < 0.1 else percent(share, 0)


def variance_reading(forecast: Forecast) -> list[str]:
    """The split of the test part's variance in words; nothing if the forecast has none."""
    if not set(VARIANCE_PARTS) <= set(forecast.table.columns):
        return []
    split = variance_split(forecast.table)
    return [
        f"On average {share_text(split['share'])} of a test forecast's variance is epistemic.",
        f"In one cell in a hundred it is over {share_text(split['high'])}.",
        f"The mean epistemic variance, which is the disagreement between the draws' means, is "
        f"{number(split['epistemic'], 3)}.",
        f"The mean aleatoric variance, which each draw expects anyway, is "
        f"{number(split['aleatoric'], 3)}.",
    ]


def gate_ranges(draws: pl.DataFrame) -> pl.DataFrame:
    """For each parameter and horizon, `gate_of_mean`, and `median`, `lower` and `upper` draws."""
    lower, upper = (pl.col("gate").quantile(level, "linear") for level in CREDIBLE_LEVELS)
    return draws.group_by("parameter", "horizon", maintain_order=True).agg(
        pl.col("gate_of_mean").first(), median=pl.col("gate").median(), lower=lower, upper=upper
    )


def gate_intervals(draws: pl.DataFrame | None) -> Table:
    """The same for readers; empty without draws."""
    rows = [
        (name, str(horizon), number(gate), number(median), f"{number(lower)} to {number(upper)}")
        for name, horizon, gate, median, lower, upper in (
            () if draws is None else gate_ranges(draws).iter_rows()
        )
    ]
    header = ("parameter", "horizon", "gate of the mean", "median draw", "90% credible interval")
    return Table(header, rows)


def gate_reading(draws: pl.DataFrame) -> list[str]:
    """A caution, where the draws' noise makes up most of the graph term's variance."""
    drowned = gate_ranges(draws).filter(pl.col("gate_of_mean") ** 2 < pl.col("median") ** 2 / 2)
    if drowned.is_empty():
        return []
    names = listing(drowned["parameter"].unique(maintain_order=True).to_list())
    return [
        f"For {names} the draws are mostly noise. Either the graph says little, or there are too "
        "few data to outweigh the prior: graph_namlss finds an effect with fewer."
    ]


def edge_reading(edges: pl.DataFrame) -> str:
    """How many edges the model believes in."""
    chance = edges["probability"]
    return (
        f"Of {count(len(edges), 'edge')}, {(chance > 0.9).sum():,} ended above 90% and "
        f"{(chance < 0.5).sum():,} below 50%."
    )

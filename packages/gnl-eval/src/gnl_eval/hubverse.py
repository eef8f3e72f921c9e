"""Forecasts in and out of the model-output tables that hubverse forecast hubs use."""

from collections.abc import Iterable

import polars as pl

from gnl_eval.checks import clean_levels
from gnl_eval.columns import need_columns, quantile_columns
from gnl_eval.forecast import Forecast

HUB_LEVELS = clean_levels([0.01, 0.025, *(k / 20 for k in range(1, 20)), 0.975, 0.99])
_HUB_NAMES = {
    "model_id": "model_id",
    "origin": "reference_date",
    "target": "target",
    "horizon": "horizon",
    "time": "target_end_date",
    "node": "location",
}


def to_hubverse(
    forecast: Forecast, levels: Iterable[float] | None = None, target: str | None = None
) -> pl.DataFrame:
    """A row for each cell and quantile, without observations; for points, one median a cell.

    `levels` default to a quantile forecast's own, else to the 23 that epidemic hubs ask for.
    `origin` becomes `reference_date`, `time` `target_end_date` and `node` `location`. `target`
    is the hub's name for what is forecast.
    """
    table = forecast.table
    if target is not None:
        table = table.with_columns(target=pl.lit(target))
    need_columns(table, ("time", "node"), "A hubverse table")
    tasks = table.select(
        pl.col(ours).alias(hub) for ours, hub in _HUB_NAMES.items() if ours in table
    )
    if forecast.kind == "point":
        return tasks.with_columns(
            output_type=pl.lit("median"),
            output_type_id=pl.lit(None, pl.Float64),
            value=table["median"],
        )
    if levels is None:
        levels = quantile_columns(table) if forecast.kind == "quantiles" else HUB_LEVELS
    tasks = tasks.with_row_index().with_columns(output_type=pl.lit("quantile"))
    parts = [
        tasks.with_columns(output_type_id=level, value=forecast.quantile(level))
        for level in clean_levels(levels)
    ]
    return pl.concat(parts).sort("index", maintain_order=True).drop("index")


def from_hubverse(table: pl.DataFrame, observations: pl.DataFrame | None = None) -> Forecast:
    """A hub table's quantiles, else its samples, else its means or medians.

    `observations` is the hub's target data: a date, a location and the observed value.
    """
    need_columns(table, ("output_type", "output_type_id", "value"), "A hubverse table")
    forecast = Forecast.from_table(table)
    return forecast if observations is None else forecast.with_observations(observations)

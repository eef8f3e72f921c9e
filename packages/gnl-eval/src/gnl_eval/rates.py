"""Counts as rates per 100,000 of exposure, and the chance of exceeding one."""

import numpy as np
import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.forecast import Forecast

PER = 100_000
# A run's tables: the report's threshold, and the exposure of the test cells if there is one.
ALERT, EXPOSURE = "alert", "exposure"


def with_rates(forecast: Forecast, exposure: np.ndarray) -> Forecast:
    """Add each cell's `exposure`, and its mean per 100,000 of that as `rate`."""
    table = forecast.table.with_columns(exposure=pl.Series(exposure))
    table = table.with_columns(rate=pl.col("mean") / pl.col("exposure") * PER)
    return Forecast(table, forecast.kind)


def highest_count(rate: float, exposure: np.ndarray) -> np.ndarray:
    """The highest count that does not exceed this rate per 100,000."""
    # A count exactly at the rate does not exceed it, however the product happens to round.
    return np.floor(rate * exposure / PER * (1 + 1e-12))


def with_rate_exceedance(forecast: Forecast, rate: float) -> Forecast:
    """Add `p_above_rate_X`: the probability of more than X cases per 100,000."""
    if "exposure" not in forecast.table:
        raise EvalError("A rate needs a count model with an exposure. For a count, use --above.")
    chance = 1 - forecast.cdf(highest_count(rate, forecast.table["exposure"].to_numpy()))
    column = pl.Series(f"p_above_rate_{rate:.15g}", chance)
    return Forecast(forecast.table.with_columns(column), forecast.kind)

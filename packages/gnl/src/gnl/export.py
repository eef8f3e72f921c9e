"""The tables that `gnl predict` writes."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from gnl.run import Run
from gnl_eval.columns import quantile_columns
from gnl_eval.errors import EvalError
from gnl_eval.files import is_parquet
from gnl_eval.forecast import Forecast
from gnl_eval.hubverse import HUB_LEVELS, to_hubverse
from gnl_eval.runs.manifest import owned_files

_LEVELS = (0.05, 0.5, 0.95)
# A quantile forecast has no parameters from which a reader could get its 95% interval.
_WIDER_LEVELS = (0.025, *_LEVELS, 0.975)


def check_output(output: Path, run: Path, inputs: Sequence[Path | None]) -> None:
    """The output is replaced without asking, so it must not be anything that is worth keeping."""
    is_parquet(output)
    if output.exists():
        for path in (*inputs, *(run / name for name in owned_files(run))):
            if path is not None and path.exists() and output.samefile(path):
                raise EvalError(
                    f"{output} is one of this command's inputs. Choose another --output."
                )


def forecast_table(
    run: Run,
    forecast: Forecast,
    levels: Sequence[float] | None,
    above: float | None,
    below: float | None,
) -> pl.DataFrame:
    """The forecast with quantiles, where it has any, and the probabilities asked for."""
    table = forecast.with_exceedance(above, below).table
    if levels is None and _is_bare_point(run, forecast):
        return table
    if forecast.kind == "quantiles":
        table, levels = table.drop(quantile_columns(table).values()), levels or _WIDER_LEVELS
    quantiles = run.quantiles(forecast, levels or _LEVELS).table
    return table.hstack(quantiles.select(quantile_columns(quantiles).values()))


def hub_table(run: Run, forecast: Forecast, levels: Sequence[float] | None) -> pl.DataFrame:
    """The forecast in a forecast hub's layout."""
    if run.is_of_node_table:
        raise EvalError("A hub table needs times, and a node table has none. Leave --format out.")
    if levels is None and _is_bare_point(run, forecast):
        return to_hubverse(forecast)
    return to_hubverse(run.quantiles(forecast, levels or HUB_LEVELS))


def _is_bare_point(run: Run, forecast: Forecast) -> bool:
    return forecast.kind == "point" and not run.is_calibrated

"""Forecasts and explanations from a fitted model, on rows that it may never have seen."""

from datetime import date
from typing import Any

import numpy as np
import polars as pl

from gnl_data.errors import DataError, suggestion
from gnl_data.panel import Panel
from gnl_data.task.preparation import exposure_at
from gnl_eval.families import FAMILIES
from gnl_eval.forecast import Forecast
from gnl_eval.rates import with_rates
from gnl_models.additive.decompose import decompose, neighbour_effects, term_inputs
from gnl_models.additive.model import GraphNamlss
from gnl_models.base import Model
from gnl_models.errors import ModelError
from gnl_models.support import check_readings


def predict(model: Model, panel: Panel, since: str | int | date | None, terms: bool) -> Forecast:
    """Forecast from the last row, or from each row since a time.

    Adds the column `origin`, and for counts with an exposure `exposure` and `rate`. At horizon 0
    every row is forecast.
    """
    timeline = panel.timeline
    if timeline.length < model.min_rows:
        raise DataError(
            f"The series has {timeline.length} rows, and this model looks back over "
            f"{model.min_rows}. Give at least those, and best the last {model.history_rows}."
        )
    origins = {h: np.array([timeline.length - 1]) for h in model.horizons}
    if model.horizons == (0,):
        origins = {0: np.arange(timeline.length)}
    if since is not None:
        origins = _replayed(model, panel, since)
    forecast = _checked_forecast(model, panel, origins)
    if panel.exposure and forecast.predictive.support == "count":
        targets = np.concatenate([rows + horizon for horizon, rows in origins.items()])
        forecast = with_rates(forecast, exposure_at(panel, targets).ravel())
    rows = np.repeat(np.concatenate(list(origins.values())), len(panel.nodes))
    table = forecast.table.insert_column(0, timeline.at(rows).alias("origin"))
    if terms:
        table = table.hstack(_term_columns(_additive(model), panel, origins))
    return Forecast(table, forecast.kind)


def explain(
    model: Model,
    panel: Panel,
    first: int,
    node: str,
    time: str | int | date | None,
    horizon: int | None,
) -> dict[str, Any]:
    """One cell's forecast in parts. `first` is the earliest row that can be an origin.

    Only a node table, which has one row, takes no `time`.
    """
    from gnl_eval.explain.cell import explain_cell  # Forecasting alone does without it.

    additive, timeline = _additive(model), panel.timeline
    horizon = model.horizons[0] if horizon is None else horizon
    if horizon not in model.horizons:
        raise DataError(
            f"The run has no horizon {horizon}, only {', '.join(map(str, model.horizons))}."
        )
    if node not in panel.nodes:
        raise DataError(f"The run has no node {node!r}. {suggestion(node, panel.nodes)}")
    origin = 0 if time is None else timeline.row(time, "exact") - horizon
    column = panel.nodes.index(node)
    if not first <= origin < timeline.length:
        raise DataError(
            f"The rows at hand explain targets from {timeline.label(first + horizon)} to "
            f"{timeline.label(timeline.length - 1 + horizon)}, not {time}. Give --series with the "
            f"{model.history_rows} rows up to its origin, {timeline.label(origin)}."
        )
    inputs, origins = additive.inputs(panel), np.array([origin])
    cell = explain_cell(
        decompose(additive, inputs, origins, horizon),
        node,
        _checked_forecast(model, panel, {horizon: origins}).filter(pl.col("node") == node),
        term_inputs(additive, inputs, origin, horizon, column),
        neighbour_effects(additive, inputs, origin, horizon, column),
    )
    return cell | {"time": None} if time is None else cell


def _checked_forecast(model: Model, panel: Panel, origins: dict[int, np.ndarray]) -> Forecast:
    """A count model would read a negative or fractional count without complaint."""
    forecast = model.forecast(panel, origins)
    if forecast.predictive.support == "count":
        mend = "unscaled, and leave the cell empty if it is unknown"
        check_readings(FAMILIES[forecast.families[0]], panel, mend)
    return forecast


def _replayed(model: Model, panel: Panel, since: str | int | date) -> dict[int, np.ndarray]:
    """The origins since a time that have their lags, and what must be known ahead."""
    timeline = panel.timeline
    first = max(timeline.row(since), model.min_rows - 1)
    ahead = [
        len(c.values) for c in panel.covariates.values() if c.known_ahead and len(c.values) > 1
    ]
    stops = {h: min([timeline.length, *(known - h for known in ahead)]) for h in model.horizons}
    origins = {h: np.arange(first, stop) for h, stop in stops.items() if stop > first}
    if not origins:
        raise DataError(
            f"There is no origin to replay since {since}: the series ends at "
            f"{timeline.label(timeline.length - 1)}."
        )
    return origins


def _term_columns(model: GraphNamlss, panel: Panel, origins: dict[int, np.ndarray]) -> pl.DataFrame:
    inputs = model.inputs(panel)
    parts = (decompose(model, inputs, rows, horizon).terms for horizon, rows in origins.items())
    return pl.concat(
        pl.DataFrame(
            {
                f"{p}:{name}": values.ravel()
                for p, own in part.items()
                for name, values in own.items()
            }
        )
        for part in parts
    )


def _additive(model: Model) -> GraphNamlss:
    if not isinstance(model, GraphNamlss):
        raise ModelError(
            model.cannot_predict
            or "This model is not additive, so it has no terms. Fit graph_namlss or namlss."
        )
    return model

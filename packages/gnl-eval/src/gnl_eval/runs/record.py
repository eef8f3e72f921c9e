"""Everything that a run folder holds besides the model."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gnl_eval.explain.explanation import Explanation
from gnl_eval.forecast import Forecast
from gnl_eval.scoring import score

UNITS = "the data's original units"


@dataclass(frozen=True)
class RunRecord:
    """One fitted model's settings, forecasts, scores and explanation.

    Attributes:
        config: The resolved settings.
        environment: Versions, and the digests of the input files under "inputs".
        fit: How the fit went. It always has model, family, seed, trained and synthetic.
        nodes: Columns node, x and y; the coordinates may be null.
        forecast: The test part.
        validation_forecast: The validation part.
        calibrated: Conformal quantiles for the test part, if they were asked for.
        metrics: The result of `run_metrics`.
        explanation: None for a model that is not additive.
        tables: What only some models or settings give, by name.
    """

    config: dict[str, Any]
    environment: dict[str, Any]
    fit: dict[str, Any]
    nodes: pl.DataFrame
    forecast: Forecast
    validation_forecast: Forecast
    calibrated: Forecast | None
    metrics: dict[str, Any]
    explanation: Explanation | None
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)


def run_metrics(
    forecast: Forecast, validation_forecast: Forecast, calibrated: Forecast | None = None
) -> dict[str, Any]:
    """The content of `metrics.json`: the test scores, with the other blocks beside them."""
    test = score(forecast)
    horizons = forecast.table.filter(pl.col("y").is_not_null())["horizon"].unique().sort()
    if len(horizons) == 1:
        by_horizon = {str(horizons[0]): test}
    else:
        by_horizon = {str(h): score(forecast.filter(pl.col("horizon") == h)) for h in horizons}
    return {
        **test,
        "units": UNITS,
        "validation": score(validation_forecast),
        "by_horizon": by_horizon,
        "calibrated": None if calibrated is None else score(calibrated),
    }


def fair_coverage(metrics: dict[str, Any]) -> float | None:
    """The coverage of the 90% interval. For counts, whose intervals cover more, it is the PIT's."""
    return (metrics.get("pit_coverage") or metrics["coverage"] or {}).get("0.9")

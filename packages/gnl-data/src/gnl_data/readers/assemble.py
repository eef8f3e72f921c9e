"""Put a panel's covariates and exposure together, for a fit and for a forecast alike."""

from dataclasses import replace
from pathlib import Path

from gnl_data.errors import DataError, suggestion
from gnl_data.panel import Covariate, Panel
from gnl_data.readers.covariates import (
    covariate_columns,
    settle_exposure,
    side_covariates,
    timed_covariates,
)
from gnl_data.readers.inputs import Inputs
from gnl_data.readers.series import Series


def varying_covariates(
    inputs: Inputs, panel: Panel, series: Series | None, like: Panel | None = None
) -> dict[str, Covariate]:
    """The covariates in the series' own table and in the one beside it, exposure included."""
    config, known = inputs.config, like.covariates if like else None
    grid = (panel.timeline, panel.nodes, config, known)
    covariates = dict(panel.covariates)
    if series is not None:
        columns = covariate_columns(series.timed.table, series.extras, config, known)
        covariates |= timed_covariates(series.timed, columns, *grid)
    if inputs.source("covariates") is not None:
        table = inputs.table("covariates")
        beside = side_covariates(table, *grid)
        for name in sorted(beside.keys() & covariates.keys()):
            raise table.fault(f"the series has a column {name!r} too. Keep it in one place.")
        covariates |= beside
    return covariates


def with_exposure(panel: Panel, exposure: Covariate, source: str) -> Panel:
    """The panel with this exposure, which must be positive wherever there is a reading."""
    if exposure.levels is not None:
        raise DataError(
            f"{source}: the exposure holds text such as {exposure.levels[-1]!r}. Give numbers."
        )
    try:
        replace(panel, exposure=exposure)  # Checked before its gaps are filled.
    except DataError as error:
        raise DataError(f"{source}: {error}") from None
    return replace(panel, exposure=settle_exposure(exposure))


def is_file(exposure: str | None) -> bool:
    """Whether `--exposure` names a file."""
    return exposure is not None and Path(exposure).expanduser().is_file()


def unknown_column(name: str, option: str, choices: list[str], source: str) -> DataError:
    """The error for an option that names a column which no table has."""
    hint = suggestion(name, choices) if choices else "Add it, or drop the option."
    return DataError(f"{source}: no column {name!r} for {option}. {hint}")

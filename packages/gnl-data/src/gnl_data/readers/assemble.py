"""Give a panel its covariates and exposure: for a fit, or to match a fitted model's."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gnl_data.errors import DataError, listing, suggestion
from gnl_data.ids import respell
from gnl_data.panel import Covariate, Panel, take_rows
from gnl_data.readers.covariates import (
    covariate_columns,
    exposure_table,
    side_covariates,
    spelled_as,
    static_covariates,
    timed_covariates,
)
from gnl_data.readers.inputs import Inputs, absolute
from gnl_data.readers.nodes import NodeTable
from gnl_data.readers.series import Series


def add_covariates(inputs: Inputs, series: Series, nodes: NodeTable | None) -> Panel:
    """The series' panel with all that the other inputs say about it."""
    config, panel = inputs.config, series.panel
    covariates = _varying(inputs, series, None)
    for option, names in (
        ("--global", config.global_columns),
        ("--known-ahead", config.known_ahead),
    ):
        for name in names:
            if not spelled_as(name, [*covariates, *config.node_covariates]):
                headers = [each for table in inputs.tables.values() for each in table.header]
                hint = suggestion(name, list(covariates) or headers)
                raise DataError(f"{series.source}: no column {name!r} for {option}. {hint}")
    exposure, source = covariates.pop(config.exposure or "", None), series.source
    if nodes is not None:
        nodes = replace(nodes, ids=respell(nodes.ids, like=panel.nodes))
        static = static_covariates(nodes, config.node_covariates, panel.nodes)
        covariates = _join(covariates, static, nodes.table.source)
        places = nodes.coordinates(panel.nodes)
        panel = panel if places is None else replace(panel, coordinates=places)
    elif absent := [name for name in config.node_covariates if name not in covariates]:
        raise DataError(f"The node covariates {listing(absent)} need a node table. Give --nodes.")
    panel = replace(panel, covariates=covariates)
    if exposure is None and inputs.has("exposure"):
        exposure, source = _find_exposure(inputs, panel, nodes, source)
    return _with_exposure(panel, exposure, source) if exposure else panel


def add_covariates_like(inputs: Inputs, series: Series, like: Panel, future: Any) -> Panel:
    """The series' panel with the covariates and the exposure that `like` has."""
    config, panel = inputs.config, series.panel
    found = _varying(inputs, series, like.covariates)
    exposure = found.pop(config.exposure or "", panel.exposure)
    for name, covariate in like.covariates.items():
        static = len(covariate.values) == 1 and like.timeline.length != 1
        if name in config.node_covariates or (static and name not in found):
            found[name] = covariate
        elif name not in found:
            raise DataError(
                f"{series.source}: the model uses the covariate {name!r}. Add its column."
            )
    covariates = {name: found[name] for name in like.covariates}
    exposure = _exposure_like(inputs, series, exposure, like.exposure) if like.exposure else None
    if future is not None:
        covariates, exposure = _continue(inputs, future, panel, covariates, exposure)
    panel = replace(panel, covariates=covariates, exposure=None)
    return _with_exposure(panel, exposure, series.source) if exposure else panel


def _varying(
    inputs: Inputs, series: Series, like: Mapping[str, Covariate] | None
) -> dict[str, Covariate]:
    """The covariates in the series' own table and in the one beside it, exposure included."""
    config, panel = inputs.config, series.panel
    covariates = dict(panel.covariates)
    if series.timed is not None:
        columns = covariate_columns(series.timed.table, series.extras, config, like)
        covariates = timed_covariates(series.timed, columns, panel, config, like)
    if not inputs.has("covariates"):
        return covariates
    beside = side_covariates(inputs.table("covariates"), panel, config, like, set(covariates))
    return _join(covariates, beside, inputs.name("covariates"))


def _join(
    ours: dict[str, Covariate], more: dict[str, Covariate], source: str
) -> dict[str, Covariate]:
    if both := sorted(ours.keys() & more.keys()):
        raise DataError(f"{source}: another input has {listing(both)} too. Keep it in one place.")
    return ours | more


def _find_exposure(
    inputs: Inputs, panel: Panel, nodes: NodeTable | None, source: str
) -> tuple[Covariate, str]:
    """Exposure that is no column of the series: one of the node table, or a table of its own."""
    name = inputs.config.exposure
    if name and nodes and (column := nodes.table.find(name)) is not None:
        values = nodes.arrange(nodes.table.numbers([column])[:, 0], panel.nodes)
        return Covariate(values), f"{nodes.table.source}, column {name!r}"
    if name and not Path(absolute(name)).is_file():
        choices = [*panel.covariates, *(nodes.table.header if nodes else ())]
        raise DataError(
            f"{nodes.table.source if nodes else source}: --exposure {name!r} is neither a column "
            f"nor a file. {suggestion(name, choices) if choices else 'Give --nodes, or a path.'}"
        )
    if name:
        inputs.config = inputs.config.model_copy(update={"exposure": absolute(name)})
    return exposure_table(inputs.table("exposure"), panel, inputs.config), inputs.name("exposure")


def _exposure_like(
    inputs: Inputs, series: Series, column: Covariate | None, like: Covariate
) -> Covariate:
    """The exposure of new rows. A node that has none there keeps the last that the model saw."""
    exposure, changes = column, len(like.values) > 1 or like.known_ahead
    in_file = Path(inputs.config.exposure or "").is_file()
    if exposure is None and ("exposure" in inputs.frames or (changes and in_file)):
        exposure = exposure_table(inputs.table("exposure"), series.panel, inputs.config)
    if exposure is None and changes:
        raise DataError(
            f"{series.source}: the model needs the exposure of these rows, and "
            f"{inputs.config.exposure or 'it'} is neither a column here nor a file. "
            "Give it with --exposure."
        )
    if exposure is None:
        return like
    absent = np.isnan(exposure.values).all(axis=0)
    return replace(exposure, values=np.where(absent, like.values[-1], exposure.values))


def _with_exposure(panel: Panel, exposure: Covariate, source: str) -> Panel:
    """Check the exposure, carry it over times with no reading, and make it static if it is."""
    try:
        replace(panel, exposure=exposure)
    except DataError as error:
        raise DataError(f"{source}: {error}") from None
    known = ~np.isnan(exposure.values)
    latest = np.maximum.accumulate(known * np.arange(len(known))[:, None])
    values = np.take_along_axis(exposure.values, np.maximum(latest, known.argmax(axis=0)), axis=0)
    if np.array_equal(values, np.broadcast_to(values[0], values.shape), equal_nan=True):
        return replace(panel, exposure=Covariate(values[:1]))
    return replace(panel, exposure=Covariate(values, known_ahead=True))


def _continue(
    inputs: Inputs,
    future: Any,
    panel: Panel,
    covariates: dict[str, Covariate],
    exposure: Covariate | None,
) -> tuple[dict[str, Covariate], Covariate | None]:
    """Lay the values in `future` over the covariates that are known ahead, and the exposure."""
    table = inputs.table("future", future)
    ahead = {name: covariate for name, covariate in covariates.items() if covariate.known_ahead}
    label = inputs.config.exposure or "exposure"
    label = label if table.find(label) is not None else "exposure"
    if exposure is not None:
        ahead[label] = exposure
    if not ahead:
        raise table.fault("the model uses nothing that is known ahead. Leave --future out.")
    config = inputs.config.model_copy(update={"known_ahead": tuple(ahead), "covariates": None})
    stated = side_covariates(table, panel, config, ahead)
    if not stated.keys() & ahead.keys():
        raise table.fault(f"expected a column for {listing(ahead)}.")
    for name in stated.keys() & ahead.keys():
        old, new = ahead[name].values, stated[name].values
        rows = max(len(old), len(new))
        old, new = old if len(old) == 1 else take_rows(old, 0, rows), take_rows(new, 0, rows)
        ahead[name] = Covariate(np.where(np.isnan(new), old, new), ahead[name].levels, True)
    continued = None if exposure is None else ahead.pop(label)
    return covariates | ahead, continued

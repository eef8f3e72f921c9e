"""A table with a row a node and no time axis. It becomes a panel of one row."""

from dataclasses import replace

import numpy as np

from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError, listing
from gnl_data.ids import mismatch_hint, positions, respell
from gnl_data.panel import Covariate, Panel
from gnl_data.readers.cells import NODE_NAMES, Table
from gnl_data.readers.covariates import read_column
from gnl_data.readers.inputs import Inputs
from gnl_data.readers.missing import mask_missing
from gnl_data.readers.nodes import NodeTable
from gnl_data.readers.series import Series
from gnl_data.readers.timed import has_time
from gnl_data.timeline import Timeline

_TIMED_OPTIONS = {
    "time_column": "--time-column",
    "global_columns": "--global",
    "known_ahead": "--known-ahead",
    "covariates": "--covariates",
}


def node_table_role(inputs: Inputs) -> str | None:
    """The input that holds the response, if that is a node table."""
    given = inputs.source("series")
    if given is None:
        return "nodes" if inputs.has("nodes") and inputs.config.value_column else None
    if isinstance(given, Panel) or not _is_node_table(inputs.table("series"), inputs.config):
        return None
    return "series"


def read_node_table(inputs: Inputs) -> tuple[Series, NodeTable] | None:
    """The response and the table that holds it, unless the inputs are a series in time."""
    if (role := node_table_role(inputs)) is None:
        return None
    config, table = inputs.config, inputs.table(role)
    for field, option in _TIMED_OPTIONS.items():
        if getattr(config, field) or field in inputs.frames:
            raise table.fault(
                f"this table has a row a node and no time axis, so {option} has no meaning. Leave "
                "it out, and name the covariates with --node-covariates."
            )
    if role == "series" and inputs.has("nodes"):
        raise table.fault(
            f"this table has a row a node, and so has {inputs.name('nodes')}. Join them, and give "
            "the one table as --nodes."
        )
    if (column := _response(table, config)) is None:
        raise table.fault(
            "this table has a row a node and no time axis. To regress one of its columns on "
            "others, give --horizon 0, --value-column and --node-covariates."
        )
    for name in filter(None, (*config.node_covariates, config.exposure)):
        if table.find(name) == column:
            raise table.fault(f"{name!r} is the response, so it cannot explain itself. Drop it.")
    nodes = _with_ids(table, config)
    values = nodes.arrange(table.numbers([column])[:, 0], nodes.ids)
    panel, notes = mask_missing(
        Panel(Timeline.regular(0, 1, 1), nodes.ids, values), config.missing_value
    )
    inputs.notes.extend(notes)
    return Series(panel, table.source), nodes


def read_node_table_like(inputs: Inputs, like: Panel, without: tuple[str, ...]) -> Panel:
    """New rows for a fitted model's nodes. A node with no row keeps the covariates of the fit."""
    table, config = inputs.table("series"), inputs.config
    nodes = _with_ids(table, config)
    nodes = replace(nodes, ids=respell(nodes.ids, like=[*like.nodes, *without]))
    if new := sorted(set(nodes.ids).difference(like.nodes, without)):
        raise table.fault(
            f"the model was not fitted on the nodes {listing(new)}. "
            f"{mismatch_hint(new, like.nodes)} Add them to the table of the fit with an empty "
            "response, and fit again."
        )
    listed = positions(like.nodes, among=nodes.ids) >= 0

    def renewed(column: int, old: Covariate) -> Covariate:
        values = nodes.arrange(read_column(table, column, old)[0], like.nodes)
        return replace(old, values=np.where(listed, values, old.values))

    covariates = {
        name: renewed(table.require(name, "the model's covariate"), old)
        for name, old in like.covariates.items()
    }
    exposure = like.exposure
    if exposure and (column := table.find(config.exposure or "exposure")) is not None:
        exposure = renewed(column, exposure)
        for row in np.flatnonzero(np.isnan(table.numbers([column])))[:1]:
            raise table.fault("the exposure is empty. Give a positive number.", row, column)
    values = np.full(like.values.shape, np.nan)
    if (column := _response(table, config, required=False)) is not None:
        values = nodes.arrange(table.numbers([column])[:, 0], like.nodes)
    try:
        panel = replace(like, values=values, covariates=covariates, exposure=exposure)
    except DataError as error:
        raise table.fault(str(error)) from None
    return mask_missing(panel, config.missing_value)[0]


def _is_node_table(table: Table, config: DataConfig) -> bool:
    """In a long series the ids repeat, and a wide one has no response column to name."""
    if not len(table):
        return False
    named = config.value_column is not None
    column = table.find(config.node_column) if config.node_column else table.find(*NODE_NAMES)
    if column is None:
        return named and not has_time(table, config) and _is_distinct(table, 0)
    plain = named or (column == 0 and not has_time(table, config))
    return plain and not config.time_column and _is_distinct(table, column)


def _is_distinct(table: Table, column: int) -> bool:
    """A few repeats are a fault in a node table, which is named when its ids are read."""
    return table.columns[column].n_unique() > 0.9 * len(table) > 1


def _response(table: Table, config: DataConfig, required: bool = True) -> int | None:
    if config.value_column and required:
        return table.require(config.value_column, "--value-column")
    return table.find(config.value_column) if config.value_column else table.find("value", "y")


def _with_ids(table: Table, config: DataConfig) -> NodeTable:
    """The ids are in the named column, or in one that is called like them, or in the first."""
    if not len(table):
        raise table.fault("there are no rows below the header.")
    if config.node_column:
        column = table.require(config.node_column, "--node-column")
    elif (found := table.find(*NODE_NAMES)) is not None:
        column = found
    else:
        column = int(table.has_index())
    ids, codes = table.ids(column)
    rows = np.unique(codes, return_index=True)[1]
    for row in np.flatnonzero(rows[codes] != np.arange(len(codes)))[:1]:
        raise table.fault(
            f"node {ids[codes[row]]!r} is also on {table.line(rows[codes[row]])}. Keep one row for "
            "each node, or name the column of ids with --node-column.",
            row,
            column,
        )
    return NodeTable(table, column, ids, rows)

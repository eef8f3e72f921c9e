"""From files or frames to a panel and its graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gnl_data.config.data import DataConfig
from gnl_data.config.named import NAMED_SETS
from gnl_data.errors import DataError, listing
from gnl_data.graph import Graph
from gnl_data.ids import mismatch_hint, respell
from gnl_data.panel import Panel
from gnl_data.readers.assemble import add_covariates, add_covariates_like
from gnl_data.readers.inputs import ROLES, Inputs, resolve
from gnl_data.readers.matching import check_nodes, match_graph, read_graph
from gnl_data.readers.missing import ask_about_codes, ask_about_zeros
from gnl_data.readers.nearby import read_nearby
from gnl_data.readers.node_table import read_node_table, read_node_table_like
from gnl_data.readers.nodes import NodeTable, read_nodes
from gnl_data.readers.series import Series, read_series
from gnl_data.task.folds import is_node_table
from gnl_data.timeline import Timeline
from gnl_data.trips.named import add_named_trips


@dataclass(frozen=True, eq=False)
class Dataset:
    """A panel, the graph on exactly its nodes, and how they were read."""

    panel: Panel
    graph: Graph | None
    notes: tuple[str, ...]
    digests: dict[str, str]
    synthetic: bool
    config: DataConfig
    forbidden: frozenset[frozenset[str]] = frozenset()
    """Pairs of nodes that screening rules keep apart."""
    rules: dict[str, Any] | None = None
    """The screening rules that were applied, with ids for their names."""
    nearby: Graph | None = None
    """Which nodes are close to each other: the larger the weight, the closer."""


def load_dataset(
    config: DataConfig,
    frames: Mapping[str, Any] | None = None,
    graph_until: Callable[[Timeline], int] | None = None,
) -> Dataset:
    """Read and match a series, its graph, node table, covariates and exposure.

    `frames` maps those roles to polars or pandas frames, a `Panel` or a `Graph`, in place of
    files. `graph_until` gives the first row that is not in training: dated edges are summed before
    it only. A table with a row a node and no time axis gives a panel of one row.
    """
    inputs = Inputs.given(config, frames)
    inputs.config = resolve(inputs.config, inputs.frames)
    if inputs.config.name and (caveat := NAMED_SETS[inputs.config.name].caveat):
        inputs.notes.append(caveat)
    add_named_trips(inputs)
    series, nodes = _read_response(inputs)
    panel = series.panel
    if is_node_table(panel):
        graph_until = None
    graph = read_graph(inputs, panel, nodes, graph_until) if inputs.has("graph") else None
    listed = [*(graph.nodes if graph else ()), *(nodes.ids if nodes else ())]
    panel = replace(panel, nodes=respell(panel.nodes, like=listed))
    check_nodes(inputs, panel.nodes, listed, series.source)
    if graph is not None:
        graph = match_graph(inputs, graph, panel.nodes)
    nearby = read_nearby(inputs, panel, graph_until) if inputs.has("nearby") else None
    silent = np.isnan(panel.values).all(axis=0)
    if silent.all():
        raise DataError(
            f"{series.source}: every reading is missing. Check the file and --missing-value."
        )
    if silent.any():
        inputs.notes.append(f"Nodes with no readings: {listing(np.array(panel.nodes)[silent])}.")
    panel = add_covariates(inputs, replace(series, panel=panel), nodes)
    config = inputs.config
    if is_node_table(panel) and config.missing_value is None:
        ask_about_codes(panel, series.source)
    if series.timed is not None:
        if config.missing_value is None:
            ask_about_codes(panel, series.source)
            if panel.exposure is None:
                ask_about_zeros(panel.values, series.source)
        # The few rows that a forecast starts from may not prove what the whole file does.
        config = config.model_copy(update={"day_first": series.timed.table.day_first})
    read = [*inputs.tables, *inputs.frames, *(["graph"] if graph else [])]
    digests = {role: inputs.digest(role) for role in ROLES if role in read}
    return Dataset(
        panel, graph, tuple(inputs.notes), digests, config.synthetic, config, nearby=nearby
    )


def _read_response(inputs: Inputs) -> tuple[Series, NodeTable | None]:
    if found := read_node_table(inputs):
        return found
    if inputs.has("nodes") and not inputs.has("series"):
        raise DataError(
            "No series was given. Name a file with --series or, to regress a column of the node "
            "table on others, give --horizon 0, --value-column and --node-covariates."
        )
    series = read_series(inputs)
    if not inputs.has("nodes"):
        return series, None
    return series, read_nodes(inputs.table("nodes"), series.panel.nodes)


def load_panel(
    config: DataConfig,
    frames: Mapping[str, Any] | None = None,
    *,
    like: Panel,
    future: Any = None,
    without: Sequence[str] = (),
) -> Panel:
    """Read new rows for a fitted model, onto the step, nodes and covariates of `like`.

    What is static comes from `like`; the graph and the node table are not opened. `future`, a path
    or a frame, continues the exposure and the covariates that are known ahead. Series named in
    `without` are dropped.
    """
    inputs = Inputs.given(config, frames)
    if is_node_table(like):
        return read_node_table_like(inputs, like, tuple(without))
    series = read_series(inputs, like)
    panel = replace(series.panel, nodes=respell(series.panel.nodes, like=[*like.nodes, *without]))
    if new := sorted(set(panel.nodes).difference(like.nodes, without)):
        raise DataError(
            f"{series.source}: the model was not fitted on the nodes {listing(new)}. "
            f"{mismatch_hint(new, like.nodes)} Remove them, or fit again."
        )
    panel = replace(panel.select(like.nodes), coordinates=like.coordinates)
    return add_covariates_like(inputs, replace(series, panel=panel), like, future)

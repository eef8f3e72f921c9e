"""From files or frames to a panel and its graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError, listing
from gnl_data.graph import Graph
from gnl_data.ids import mismatch_hint, respell
from gnl_data.panel import Covariate, Panel, take_rows
from gnl_data.readers.assemble import is_file, unknown_column, varying_covariates, with_exposure
from gnl_data.readers.cells import CALENDAR_NAMES, TIME_NAMES, name_key
from gnl_data.readers.covariates import (
    exposure_table,
    side_covariates,
    spelled_as,
    static_covariates,
)
from gnl_data.readers.edges import read_edges, read_pickled_edges, to_graph
from gnl_data.readers.inputs import ROLES, Inputs, absolute, resolve
from gnl_data.readers.missing import ask_about_zeros, mask_missing
from gnl_data.readers.nodes import NodeTable, read_nodes
from gnl_data.readers.series import Series, read_series
from gnl_data.readers.table import PICKLE_SUFFIXES, existing
from gnl_data.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Dataset:
    """A panel, the graph on exactly its nodes, and how they were read."""

    panel: Panel
    graph: Graph | None
    notes: tuple[str, ...]
    digests: dict[str, str]
    synthetic: bool
    config: DataConfig


def load_dataset(
    config: DataConfig,
    frames: Mapping[str, Any] | None = None,
    graph_until: Callable[[Timeline], int] | None = None,
) -> Dataset:
    """Read and match a series, its graph, node table, covariates and exposure.

    `frames` maps those five roles to polars or pandas frames, a `Panel` or a `Graph`, in place of
    files. `graph_until` gives the first row that is not in training: dated edges are summed before
    it only.
    """
    inputs = Inputs.given(config, frames)
    inputs.config = config = resolve(inputs.config, inputs.frames)
    panel, series, source, notes = _read_readings(inputs, None)
    table = (
        None if inputs.source("nodes") is None else read_nodes(inputs.table("nodes"), panel.nodes)
    )
    graph = _read_graph(inputs, panel, table, graph_until, notes)
    listed = [*(graph.nodes if graph else ()), *(table.ids if table else ())]
    panel = replace(panel, nodes=respell(panel.nodes, like=listed))
    _check_nodes(panel.nodes, listed, inputs, source)
    if graph is not None:
        graph = _match_graph(graph, panel.nodes, inputs, notes)
    observed = ~np.isnan(panel.values).all(axis=0)
    if not observed.any():
        raise DataError(f"{source}: every reading is missing. Check the file and --missing-value.")
    if not observed.all():
        notes.append(f"Nodes with no readings: {listing(np.array(panel.nodes)[~observed])}.")
    panel = _with_covariates(inputs, panel, series, table, source)
    if config.missing_value is None and series is not None and panel.exposure is None:
        ask_about_zeros(panel.values, source)
    read = [role for role in ROLES if role in inputs.tables or role in inputs.frames]
    digests = {
        role: inputs.digest(role) for role in ROLES if role in read or (role == "graph" and graph)
    }
    config = inputs.config
    if series is not None:  # A few rows to forecast from may not prove what the whole file does.
        proved = {"decimal": series.timed.table.decimal, "day_first": series.timed.table.day_first}
        config = config.model_copy(update=proved)
    return Dataset(panel, graph, tuple(notes), digests, config.synthetic, config)


def load_panel(
    config: DataConfig, frames: Mapping[str, Any] | None = None, *, like: Panel, future: Any = None
) -> Panel:
    """Read new rows for a fitted model, onto the step, nodes and covariates of `like`.

    What is static comes from `like`; the graph and the node table are not opened. `future`, a path
    or a frame, continues the exposure and the covariates that are known ahead.
    """
    inputs = Inputs.given(config, frames)
    panel, series, source, _ = _read_readings(inputs, like)
    panel = replace(panel, nodes=respell(panel.nodes, like=like.nodes))
    if new := sorted(set(panel.nodes) - set(like.nodes)):
        raise DataError(
            f"{source}: the model was not fitted on the nodes {listing(new)}. "
            f"{mismatch_hint(new, like.nodes)} Remove them, or fit again."
        )
    panel = replace(panel.select(like.nodes), coordinates=like.coordinates)
    found = varying_covariates(inputs, panel, series, like)
    exposure = found.pop(config.exposure or "", panel.exposure)
    changes = like.exposure is not None and like.exposure.known_ahead
    if exposure is None and ("exposure" in inputs.frames or (changes and is_file(config.exposure))):
        exposure = exposure_table(inputs.table("exposure"), panel.timeline, like.nodes, config)
    if exposure is None and changes:
        raise DataError(
            f"{source}: the model's exposure changes over time. Give it with the series."
        )
    for name, covariate in like.covariates.items():
        if name in config.node_covariates or (name not in found and _is_static(covariate, like)):
            found[name] = covariate
        elif name not in found:
            raise DataError(f"{source}: the model uses the covariate {name!r}. Add its column.")
    covariates = {name: found[name] for name in like.covariates}
    if like.exposure is not None:
        exposure = _fill_absent(exposure, like.exposure) if exposure else like.exposure
    if future is not None:
        exposure = _continue(inputs, future, panel, covariates, exposure, like)
    panel = replace(panel, covariates=covariates, exposure=None)
    return with_exposure(panel, exposure, source) if exposure and like.exposure else panel


def _read_readings(
    inputs: Inputs, like: Panel | None
) -> tuple[Panel, Series | None, str, list[str]]:
    given = inputs.source("series")
    if given is None:
        raise DataError(
            "No series was given. Name a file with --series, or a data set with --data."
        )
    if isinstance(given, Panel):
        if like and not given.timeline.same_step(like.timeline):
            steps = given.timeline.step_label, like.timeline.step_label
            raise DataError("The panel's step is {}, but the model's is {}.".format(*steps))
        panel, notes = mask_missing(given, inputs.config.missing_value)
        return panel, None, "the panel", notes
    series = read_series(inputs.table("series"), inputs.config, like)
    panel, notes = mask_missing(series.panel, inputs.config.missing_value)
    return panel, series, series.timed.table.source, series.notes + notes


def _read_graph(
    inputs: Inputs,
    panel: Panel,
    nodes: NodeTable | None,
    until: Callable[[Timeline], int] | None,
    notes: list[str],
) -> Graph | None:
    given = inputs.source("graph")
    if given is None or isinstance(given, Graph):
        return given
    if isinstance(given, str) and Path(given).suffix.lower() in PICKLE_SUFFIXES:
        edges, source = read_pickled_edges(existing(given), inputs.config), given
    else:
        table = inputs.table("graph")
        edges = read_edges(table, inputs.config, panel.nodes, panel.timeline, until)
        source = table.source
    notes.extend(filter(None, [edges.note]))
    return to_graph(edges, nodes.ids if nodes else None, source)


def _check_nodes(nodes: Sequence[str], listed: Sequence[str], inputs: Inputs, source: str) -> None:
    """Every series is in the graph or the node table, so that no stray column passes as a node."""
    places = [role for role in ("graph", "nodes") if inputs.source(role) is not None]
    known = set(listed)
    if not places:
        stray = [node for node in nodes if name_key(node) in (*TIME_NAMES, *CALENDAR_NAMES)]
        if stray and "series" in inputs.tables:
            raise DataError(
                f"{source}: {listing(stray)} would be read as nodes. Name them in --ignore."
            )
    elif stray := [node for node in nodes if node not in known]:
        names = " or ".join(getattr(inputs.config, role) or f"the {role} given" for role in places)
        spare = sorted(known.difference(nodes)) or sorted(known)
        raise DataError(
            f"{source}: the series {listing(stray)} {'is' if len(stray) == 1 else 'are'} not in "
            f"{names}. {mismatch_hint(stray, spare)} Correct the ids, list nodes without edges in "
            "a node table (--nodes), or leave columns out with --ignore."
        )


def _match_graph(graph: Graph, nodes: Sequence[str], inputs: Inputs, notes: list[str]) -> Graph:
    graph = replace(graph, nodes=respell(graph.nodes, like=nodes))
    kept, name = graph.select(nodes), inputs.config.graph or "the graph"
    if dropped := sorted(set(graph.nodes) - set(nodes)):
        if len(dropped) == len(graph.nodes):
            raise DataError(
                f"{name}: none of its ids is in the series. {mismatch_hint(dropped, nodes)}"
            )
        notes.append(
            f"Dropped {len(dropped):,} of the graph's nodes, which have no series: {listing(dropped)}."
        )
    if not len(kept.weight):
        notes.append("The graph has no edge between two series.")
    if inputs.config.undirected:
        return kept.undirected()
    if kept.reciprocity() == 0 and "graph" in inputs.tables:
        notes.append(
            "No edge has its reverse. If edges run both ways, as borders do, say --undirected."
        )
    return kept


def _with_covariates(
    inputs: Inputs, panel: Panel, series: Series | None, nodes: NodeTable | None, source: str
) -> Panel:
    config = inputs.config
    covariates = varying_covariates(inputs, panel, series)
    for option, names in (
        ("--global", config.global_columns),
        ("--known-ahead", config.known_ahead),
    ):
        for name in names:
            if not spelled_as(name, [*covariates, *config.node_covariates]):
                columns = [h for table in inputs.tables.values() for h in table.header]
                raise unknown_column(name, option, list(covariates) or columns, source)
    exposure = covariates.pop(config.exposure or "", None)
    if nodes is not None:
        nodes = replace(nodes, ids=respell(nodes.ids, like=panel.nodes))
        for name in set(config.node_covariates) & covariates.keys():
            raise nodes.table.fault(f"the series has a column {name!r} too. Keep it in one place.")
        covariates |= static_covariates(nodes, config.node_covariates, panel.nodes)
        places = nodes.coordinates(panel.nodes)
        panel = panel if places is None else replace(panel, coordinates=places)
    elif absent := [name for name in config.node_covariates if name not in covariates]:
        raise DataError(f"The node covariates {listing(absent)} need a node table. Give --nodes.")
    panel = replace(panel, covariates=covariates)
    if exposure is None and inputs.source("exposure") is not None:
        exposure, source = _find_exposure(inputs, panel, nodes, source)
    return with_exposure(panel, exposure, source) if exposure else panel


def _find_exposure(
    inputs: Inputs, panel: Panel, nodes: NodeTable | None, source: str
) -> tuple[Covariate, str]:
    """Exposure that is no column of the series: one of the node table, or a table of its own."""
    name = inputs.config.exposure
    if name and nodes and (column := nodes.table.find(name)) is not None:
        values = nodes.table.numbers([column])[:, 0]
        return Covariate(
            nodes.arrange(values, panel.nodes)
        ), f"{nodes.table.source}, column {name!r}"
    if name and not is_file(name):
        choices = [*panel.covariates, *(nodes.table.header if nodes else ())]
        raise unknown_column(
            name, "--exposure, and no such file", choices, nodes.table.source if nodes else source
        )
    if name:
        inputs.config = inputs.config.model_copy(update={"exposure": absolute(name)})
    table = inputs.table("exposure")
    return exposure_table(table, panel.timeline, panel.nodes, inputs.config), table.source


def _is_static(covariate: Covariate, panel: Panel) -> bool:
    return len(covariate.values) == 1 and panel.timeline.length != 1


def _fill_absent(exposure: Covariate, like: Covariate) -> Covariate:
    """A node with no exposure at all in the new rows keeps the last that the model saw."""
    absent = np.isnan(exposure.values).all(axis=0)
    return replace(exposure, values=np.where(absent, like.values[-1], exposure.values))


def _continue(
    inputs: Inputs,
    future: Any,
    panel: Panel,
    covariates: dict[str, Covariate],
    exposure: Covariate | None,
    like: Panel,
) -> Covariate | None:
    """Lay the future's values over `covariates`, in place, and over the exposure."""
    table = inputs.table("future", future)
    ahead = {name: c for name, c in like.covariates.items() if c.known_ahead}
    config = inputs.config
    if exposure is not None:
        column = config.exposure if table.find(config.exposure or "exposure") is not None else None
        config = config.model_copy(update={"exposure": column or "exposure"})
    config = config.model_copy(update={"known_ahead": tuple(ahead)})
    stated = side_covariates(table, panel.timeline, panel.nodes, config, ahead)
    if not stated:
        wanted = listing([*ahead, *([config.exposure] if exposure else [])])
        raise table.fault(
            f"expected a column for {wanted}."
            if wanted
            else "the model uses nothing that is known ahead. Drop --future."
        )

    def lay(old: Covariate, new: Covariate) -> Covariate:
        rows = max(len(old.values), len(new.values))
        before = old.values if len(old.values) == 1 else take_rows(old.values, 0, rows)
        after = take_rows(new.values, 0, rows)
        return replace(old, values=np.where(np.isnan(after), before, after), known_ahead=True)

    covariates.update(
        {name: lay(covariates[name], stated[name]) for name in ahead if name in stated}
    )
    return (
        lay(exposure, stated[config.exposure])
        if exposure and config.exposure in stated
        else exposure
    )

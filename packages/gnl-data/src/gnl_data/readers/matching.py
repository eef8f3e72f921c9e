"""Bring a graph and a series together by id."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from gnl_data.errors import DataError, listing
from gnl_data.graph import Graph
from gnl_data.ids import mismatch_hint, near_miss, respell
from gnl_data.panel import Panel
from gnl_data.readers.cells import CALENDAR_NAMES, TIME_NAMES, name_key
from gnl_data.readers.edges import read_edges
from gnl_data.readers.inputs import Inputs
from gnl_data.readers.matrices import read_pickled_edges
from gnl_data.readers.nodes import NodeTable
from gnl_data.readers.table import PICKLE_SUFFIXES, existing
from gnl_data.readers.weights import to_graph
from gnl_data.timeline import Timeline


def read_graph(
    inputs: Inputs, panel: Panel, nodes: NodeTable | None, until: Callable[[Timeline], int] | None
) -> Graph:
    """The graph as given, on its own nodes."""
    given = inputs.source("graph")
    if isinstance(given, Graph):
        return given
    if isinstance(given, str) and Path(given).suffix.lower() in PICKLE_SUFFIXES:
        edges = read_pickled_edges(existing(given), inputs.config)
    else:
        edges = read_edges(inputs.table("graph"), inputs.config, panel.nodes, panel.timeline, until)
    inputs.notes.extend(filter(None, [edges.note]))
    return to_graph(edges, nodes.ids if nodes else None, inputs.name("graph"))


def check_nodes(inputs: Inputs, nodes: Sequence[str], listed: Sequence[str], source: str) -> None:
    """Every series is in the graph or the node table, so that no stray column passes as a node."""
    places = [inputs.name(role) for role in ("graph", "nodes") if inputs.has(role)]
    known = set(listed)
    if not places:
        suspect = (*TIME_NAMES, *CALENDAR_NAMES, "total")
        stray = [node for node in nodes if len(node) > 1 and name_key(node) in suspect]
        if stray and "series" in inputs.tables:
            raise DataError(
                f"{source}: {listing(stray)} would be read as nodes. Leave them out with --ignore."
            )
    elif stray := [node for node in nodes if node not in known]:
        spare = sorted(known.difference(nodes)) or sorted(known)
        raise DataError(
            f"{source}: the series {listing(stray)} {'is' if len(stray) == 1 else 'are'} not in "
            f"{' or '.join(places)}. {mismatch_hint(stray, spare)} Correct the ids, list nodes "
            "without edges in a node table (--nodes), or leave columns out with --ignore."
        )


def match_graph(inputs: Inputs, graph: Graph, nodes: Sequence[str]) -> Graph:
    """The graph on exactly these nodes."""
    graph = replace(graph, nodes=respell(graph.nodes, like=nodes))
    kept = graph.select(nodes)
    if dropped := sorted(set(graph.nodes) - set(nodes)):
        # A node table can list every series while the edges spell their ids another way.
        absent = sorted(set(nodes) - set(graph.nodes))
        if len(dropped) == len(graph.nodes) or near_miss(dropped, absent):
            raise DataError(
                f"{inputs.name('graph')}: the ids {listing(dropped)} are not in the series. "
                f"{mismatch_hint(dropped, absent)} Spell them alike."
            )
        inputs.notes.append(
            f"Dropped {len(dropped):,} of the graph's nodes, which have no series: "
            f"{listing(dropped)}."
        )
    if not len(kept.weight):
        inputs.notes.append("The graph has no edge between two series.")
    if inputs.config.undirected:
        return kept.undirected()
    if kept.reciprocity() == 0 and "graph" in inputs.tables:
        inputs.notes.append(
            "No edge has its reverse. If edges run both ways, as borders do, say --undirected."
        )
    return kept

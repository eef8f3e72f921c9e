"""Which nodes are close to each other, from travel times, distances or borders."""

from collections.abc import Callable

from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.ids import mismatch_hint, respell
from gnl_data.panel import Panel
from gnl_data.readers.edges import read_edges
from gnl_data.readers.inputs import Inputs
from gnl_data.timeline import Timeline

_LENGTH_NAMES = ("minutes", "seconds", "travel_time", "duration", "distance", "km", "miles")


def read_nearby(inputs: Inputs, panel: Panel, until: Callable[[Timeline], int] | None) -> Graph:
    """Closeness on the panel's nodes: 1 / (1 + length), or 1 across a border.

    Dated lengths are averaged over the training part. A pair's shorter direction holds for both.
    """
    table = inputs.table("nearby")
    column = table.find(*_LENGTH_NAMES)
    config = DataConfig(graph_kind="unweighted")
    if column is not None:
        config = DataConfig(graph_kind="distances", weight_column=table.header[column])
    elif len(table.header) > 3 or (len(table.header) == 3 and not table.has_index()):
        raise table.fault(
            "--nearby takes borders (source, target), or lengths in a further column named "
            f"{', '.join(_LENGTH_NAMES)}. Rename or remove the others."
        )
    edges = read_edges(table, config, panel.nodes, panel.timeline, until)
    closeness = edges.value if column is None else 1 / (1 + edges.value)
    nodes = respell(edges.nodes, like=panel.nodes)
    if not set(nodes) & set(panel.nodes):
        raise DataError(
            f"{table.source}: none of its ids is in the series. {mismatch_hint(nodes, panel.nodes)}"
        )
    return Graph(nodes, edges.source, edges.target, closeness).select(panel.nodes).undirected()

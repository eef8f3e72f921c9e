"""Graphs from edge lists, road distances, labelled matrices and DCRNN pickles."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.grid import in_zone
from gnl_data.ids import check_ids, mismatch_hint, positions, respell
from gnl_data.readers.cells import CALENDAR_NAMES, EDGE_NAMES, TIME_NAMES, Table, name_key
from gnl_data.readers.numbers import numeric_share
from gnl_data.readers.pickles import read_adjacency
from gnl_data.timeline import Timeline

_WEIGHT_NAMES = ("weight", "weights", "flow", "flows", "trips")
_DISTANCE_NAMES = ("distance", "distances", "dist", "distancekm", "distancem")
# These grow with distance in some files and with closeness in others.
_DOUBTFUL_NAMES = ("cost", "length", "km", "miles", "traveltime", "duration")
_WHICH_KIND = (
    "Say --graph-kind weights (larger is closer), distances (larger is further) or unweighted."
)


@dataclass(frozen=True, eq=False)
class Edges:
    """Edges as listed, with self-loops. The ends are positions in `nodes`."""

    nodes: tuple[str, ...]
    source: np.ndarray
    target: np.ndarray
    value: np.ndarray
    kind: str
    note: str | None = None


def read_pickled_edges(path: Path, config: DataConfig) -> Edges:
    """Read a DCRNN pickle."""
    nodes, matrix = read_adjacency(path)
    return _from_matrix(nodes, matrix, config, str(path))


def read_edges(
    table: Table,
    config: DataConfig,
    known: Collection[str],
    timeline: Timeline,
    until: Callable[[Timeline], int] | None,
) -> Edges:
    """Read a matrix or an edge list. `known` ids tell a first edge from a header."""
    if not len(table) and not _named_ends(table) and not _starts_with_edge(table, known):
        raise table.fault("expected the columns source and target.")
    if not _named_ends(table) and (matrix := _as_matrix(table, config)):
        return matrix
    if not _named_ends(table) and _starts_with_edge(table, known):
        table = table.headerless()
    elif len(table.header) > 2:
        table = table.without_index()
    if len(table.header) < 2:
        raise table.fault("expected the columns source and target, with commas between them.")
    dated = table.find(*TIME_NAMES, *CALENDAR_NAMES)
    if dated is not None and table.header[dated] == config.weight_column:
        dated = None
    ends = _named_ends(table) or table.others(dated)[:2]
    rest = table.others(dated, *ends)
    if len(ends) < 2 or (len(rest) > 1 and not _named_ends(table) and not config.weight_column):
        hint = mismatch_hint(table.header[1:], table.text(0).drop_nulls().to_list())
        raise table.fault(
            "this is neither an edge list with the columns source and target, nor a square matrix "
            f"whose first column repeats the ids of its header. {hint}"
        )
    column, kind = _value_column(table, rest, config)
    value = np.ones(len(table)) if column is None else table.numbers([column])[:, 0]
    if kind == "distances":
        value[np.isnan(value)] = np.inf
    for row in np.flatnonzero(~(value >= 0) | (np.isinf(value) & (kind != "distances")))[:1]:
        found = "missing" if np.isnan(value[row]) else f"{value[row]:g}"
        raise table.fault(f"the value is {found}. Give a finite number, 0 or more.", row, column)
    (sources, source), (targets, target) = table.ids(ends[0]), table.ids(ends[1])
    nodes = tuple(sorted({*sources, *targets}))
    rows = pl.DataFrame(
        {
            "source": positions(sources, among=nodes)[source],
            "target": positions(targets, among=nodes)[target],
            "value": value,
        }
    ).with_row_index("row")
    note = None
    if dated is None or not len(table):
        rows = _once_each(table, rows, nodes, ["source", "target"])
    else:
        rows, note = _before(table, dated, rows, nodes, timeline, until)
        total = pl.col("value").sum() if kind == "weights" else pl.col("value").mean()
        rows = rows.sort("value").group_by("source", "target").agg(total)
    return Edges(
        nodes, *(rows[name].to_numpy() for name in ("source", "target", "value")), kind, note
    )


def to_graph(edges: Edges, among: Sequence[str] | None, source: str) -> Graph:
    """Turn distances into weights, scaled by those `among` these nodes, or else by all."""
    weight = edges.value
    if edges.kind == "unweighted":
        weight = (weight != 0).astype(np.float64)
    if edges.kind == "distances":
        inside = positions(edges.nodes, among=edges.nodes if among is None else among) >= 0
        listed = weight[inside[edges.source] & inside[edges.target] & np.isfinite(weight)]
        spread = listed.std() if len(listed) else 0.0
        weight = np.exp(-np.square(weight / spread)) if spread else np.zeros_like(weight)
        weight[weight < 0.1] = 0
        between = edges.source != edges.target
        if between.any() and not weight[between].any():
            raise DataError(
                f"{source}: the distances are too alike for exp(-(d / s)^2), where s is their "
                "spread, to leave any edge. Give weights, or say --graph-kind unweighted."
            )
    try:
        return Graph(edges.nodes, edges.source, edges.target, weight)
    except DataError as error:
        raise DataError(f"{source}: {error}") from None


def _named_ends(table: Table) -> list[int]:
    for pair in EDGE_NAMES:
        found = (table.find(name, f"{name} id", f"{name} node") for name in pair)
        if len(ends := [at for at in found if at is not None]) == 2:
            return ends
    return []


def _starts_with_edge(table: Table, known: Collection[str]) -> bool:
    """Whether a file's first line is an edge. A frame always has a header."""
    if table.lines is None or len(table.header) not in (2, 3) or not all(table.header):
        return False
    if len(table.header) == 3:
        return numeric_share(pl.Series(table.header[2:])) == 1
    seen = {*known, *table.text(0), *table.text(1)}
    return any(name in seen for name in table.header)


def _as_matrix(table: Table, config: DataConfig) -> Edges | None:
    """Read a square table whose rows are sources and whose columns are targets."""
    if len(table.header) == len(table) + 2:
        table = table.without_index()
    if len(table.header) != len(table) + 1 or not len(table):
        return None
    sources = table.text(0).to_list()
    targets = respell(table.header[1:], like=filter(None, sources))
    if set(sources) != set(targets) or len(set(sources)) < len(sources):
        return None
    matrix = table.numbers(table.others(0))[:, positions(sources, among=targets)]
    return _from_matrix(sources, matrix, config, table.source)


def _from_matrix(
    nodes: Sequence[str], matrix: np.ndarray, config: DataConfig, source: str
) -> Edges:
    between = matrix[~np.eye(len(nodes), dtype=bool)]
    full = len(nodes) > 2 and (between > 0).all() and between.min() < between.max()
    if config.graph_kind is None and full and not np.nan_to_num(matrix.diagonal()).any():
        raise DataError(
            f"{source}: a full matrix with a zero diagonal may hold distances. {_WHICH_KIND}"
        )
    listed = ~np.isnan(matrix) & (matrix != 0)
    if config.graph_kind == "distances":  # Off the diagonal, a zero is no road and not a short one.
        np.fill_diagonal(listed, matrix.diagonal() == 0)
    rows, columns = np.nonzero(listed)
    for edge in np.flatnonzero(matrix[rows, columns] < 0)[:1]:
        pair = f"{nodes[rows[edge]]!r} -> {nodes[columns[edge]]!r}"
        raise DataError(f"{source}: the edge {pair} is negative. Give a number, 0 or more.")
    return Edges(
        check_ids(nodes), rows, columns, matrix[rows, columns], config.graph_kind or "weights"
    )


def _value_column(table: Table, rest: list[int], config: DataConfig) -> tuple[int | None, str]:
    """The column that weighs the edges, and what it means. Neither is ever guessed."""
    kind = config.graph_kind
    if kind == "unweighted" or not (rest or config.weight_column):
        if kind == "distances":
            raise table.fault("there is no column of distances. Add one, or drop --graph-kind.")
        return None, "weights" if kind is None else kind
    if config.weight_column:
        column: int | None = table.require(config.weight_column, "--weight-column")
    else:
        names = {"weights": _WEIGHT_NAMES, "distances": _DISTANCE_NAMES}
        column = table.find(*(names[kind] if kind else _WEIGHT_NAMES + _DISTANCE_NAMES))
    if column is None and len(rest) > 1:
        raise table.fault(
            f"which of {table.names(rest)} weighs the edges? Name it with --weight-column, or say "
            "--graph-kind unweighted."
        )
    chosen = rest[0] if column is None else column
    key = name_key(table.header[chosen])
    if kind is None and (column is None or key in _DOUBTFUL_NAMES):
        raise table.fault(f"what do these values mean? {_WHICH_KIND}", column=chosen)
    return chosen, kind or ("distances" if "dist" in key else "weights")


def _once_each(
    table: Table, rows: pl.DataFrame, nodes: Sequence[str], keys: list[str]
) -> pl.DataFrame:
    """Drop exact repeats, and refuse those that disagree."""
    rows = rows.unique([*keys, "value"], keep="first", maintain_order=True)
    repeats = rows.with_columns(first=pl.col("row").first().over(keys))
    for edge in repeats.filter(pl.col("row") != pl.col("first")).head(1).iter_rows(named=True):
        raise table.fault(
            f"the edge {nodes[edge['source']]!r} -> {nodes[edge['target']]!r} has another value on "
            f"{table.line(edge['first'])}. Keep one, or add them up.",
            edge["row"],
        )
    return rows


def _before(
    table: Table,
    column: int,
    rows: pl.DataFrame,
    nodes: Sequence[str],
    timeline: Timeline,
    until: Callable[[Timeline], int] | None,
) -> tuple[pl.DataFrame, str]:
    """The dated edges that training may see, and a note that says which those are."""
    parsed = table.times(column)
    with table.blaming(column):
        times = in_zone(parsed, timeline.zone) if parsed.offsets else parsed.values
    rows = _once_each(table, rows.with_columns(time=times), nodes, ["time", "source", "target"])
    if until is None:
        return rows, "Dated edges are summed over all their dates."
    times, stop = rows["time"], until(timeline)
    if times.dtype == pl.Date:  # A day's flows are known only when it is over.
        times = times.cast(pl.Datetime("us")).dt.offset_by("23h59m59s")
    try:
        rows = rows.filter(timeline.locate(times)[0] < stop)
    except DataError as error:
        raise table.fault(str(error), column=column) from None
    if rows.is_empty():
        raise table.fault(
            f"no edge is dated before {timeline.label(stop)}, where training ends. "
            "Give earlier edges, or remove the dates.",
            column=column,
        )
    return rows, f"Dated edges are summed before {timeline.label(stop)}, where training ends."

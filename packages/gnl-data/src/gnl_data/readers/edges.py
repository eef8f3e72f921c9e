"""Graphs from edge lists, which may be weighted, dated, or road distances."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import polars as pl

from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError
from gnl_data.grid import in_zone
from gnl_data.ids import mismatch_hint, positions
from gnl_data.readers.cells import CALENDAR_NAMES, EDGE_NAMES, TIME_NAMES, Table, name_key
from gnl_data.readers.matrices import read_matrix
from gnl_data.readers.numbers import numeric_share
from gnl_data.readers.weights import WHICH_KIND, Edges
from gnl_data.timeline import Timeline

_WEIGHT_NAMES = ("weight", "weights", "flow", "flows", "trips")
_DISTANCE_NAMES = ("distance", "distances", "dist", "distancekm", "distancem")
# These grow with distance in some files and with closeness in others.
_DOUBTFUL_NAMES = ("cost", "length", "km", "miles", "traveltime", "duration")


def read_edges(
    table: Table,
    config: DataConfig,
    known: Collection[str],
    timeline: Timeline,
    until: Callable[[Timeline], int] | None,
) -> Edges:
    """Read a matrix or an edge list. `known` ids tell a first edge from a header."""
    if not _named_ends(table):
        if matrix := read_matrix(table, config):
            return matrix
        table = table.headerless() if _starts_with_edge(table, known) else table
    table = table.without_index() if len(table.header) > 2 else table
    dated = table.find(*(n for n in (*TIME_NAMES, *CALENDAR_NAMES) if n != config.weight_column))
    ends = _named_ends(table) or _unnamed_ends(table, dated, config)
    (sources, source), (targets, target) = table.ids(ends[0]), table.ids(ends[1])
    nodes = tuple(sorted({*sources, *targets}))
    rest = [at for at in table.others(dated, *ends) if not _is_remark(table, at)]
    column, kind = _value_column(table, rest, config)
    rows = pl.DataFrame(
        {
            "source": positions(sources, among=nodes)[source],
            "target": positions(targets, among=nodes)[target],
            "value": np.ones(len(table)) if column is None else _values(table, column, kind),
        }
    ).with_row_index("row")
    note = None
    if dated is None or not len(table):
        rows = _once_each(table, rows, nodes, ["source", "target"])
    else:
        rows, note = _before(table, dated, rows, nodes, timeline, until)
        total = pl.col("value").sum() if kind == "weights" else pl.col("value").mean()
        rows = rows.sort("value").group_by("source", "target").agg(total)
    source, target, value = (rows[name].to_numpy() for name in ("source", "target", "value"))
    return Edges(nodes, source, target, value, kind, note)


def _named_ends(table: Table) -> list[int]:
    for pair in EDGE_NAMES:
        found = (table.find(name, f"{name} id", f"{name} node") for name in pair)
        if len(ends := [at for at in found if at is not None]) == 2:
            return ends
    return []


def _unnamed_ends(table: Table, dated: int | None, config: DataConfig) -> list[int]:
    """The first two columns, unless their names or the table's width speak against it."""
    free = table.others(dated)
    if len(free) > 3 and not config.weight_column:
        hint = mismatch_hint(table.header[1:], table.text(0).drop_nulls().to_list())
        raise table.fault(
            "this is neither an edge list with the columns source and target, nor a square matrix "
            f"whose first column repeats the ids of its header. {hint}"
        )
    measures = (*_WEIGHT_NAMES, *_DISTANCE_NAMES, *_DOUBTFUL_NAMES)
    if len(free) < 2 or any(name_key(table.header[at]) in measures for at in free[:2]):
        raise table.fault(f"expected the columns source and target, not {table.names(free)}.")
    return free[:2]


def _is_remark(table: Table, column: int) -> bool:
    """Whether a column holds only words, and so cannot weigh the edges."""
    if table.columns[column].dtype != pl.String or name_key(table.header[column]) in _WEIGHT_NAMES:
        return False
    cells = table.columns[column]
    return numeric_share(cells) == 0 and not cells.str.contains(r"\d").any()


def _values(table: Table, column: int, kind: str) -> np.ndarray:
    """Weights, or distances, where an empty cell or infinity means that there is no road."""
    values = table.numbers([column])[:, 0]
    wrong = values < 0 if kind == "distances" else (values < 0) | ~np.isfinite(values)
    for row in np.flatnonzero(wrong)[:1]:
        found = "missing" if np.isnan(values[row]) else f"{values[row]:g}"
        raise table.fault(f"the value is {found}. Give a finite number, 0 or more.", row, column)
    return np.where(np.isnan(values), np.inf, values)


def _starts_with_edge(table: Table, known: Collection[str]) -> bool:
    """Whether a file's first line is an edge. A frame always has a header."""
    if table.lines is None or len(table.header) not in (2, 3) or not all(table.header):
        return False
    if len(table.header) == 3:
        return numeric_share(pl.Series(table.header[2:])) == 1
    seen = {*known, *table.text(0), *table.text(1)}
    return any(name in seen for name in table.header)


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
        raise table.fault(f"what do these values mean? {WHICH_KIND}", column=chosen)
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

"""Tables with a time column, wide or long, and how their rows map to a timeline and nodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError
from gnl_data.grid import check_size, in_zone
from gnl_data.readers.cells import CALENDAR_NAMES, NODE_NAMES, TIME_NAMES, Table, name_key
from gnl_data.readers.numbers import numeric_share
from gnl_data.readers.time_columns import find_time, read_time
from gnl_data.timeline import Timeline, zone_of


@dataclass(frozen=True, eq=False)
class Timed:
    """A table whose time column, and node column if it is long, have been read."""

    table: Table
    time_column: int
    times: pl.Series
    ids: tuple[str, ...] | None
    """The nodes of a long table; None for a wide one."""
    codes: np.ndarray | None
    rest: list[int]
    """The columns that are left for readings and covariates."""

    def spread(
        self,
        values: np.ndarray,
        columns: Sequence[int],
        rows: np.ndarray,
        timeline: Timeline,
        places: np.ndarray | None = None,
        width: int = 0,
    ) -> np.ndarray:
        """Lay `values[row of the table, column]` on the timeline, leaving out rows beyond it.

        With `places`, the one column of a long table is spread over `width` nodes. Rows that fill
        the same cell must agree.
        """
        nodes = len(columns) if places is None else width
        check_size(timeline.length, nodes, self.table.source)
        if places is None and np.array_equal(rows, np.arange(timeline.length)):
            return values
        inside = (rows >= 0) & (rows < timeline.length)
        used = np.flatnonzero(inside if places is None else inside & (places >= 0))
        cells = rows[used] if places is None else rows[used] * width + places[used]
        slots = timeline.length * (1 if places is None else width)
        owner = np.full(slots, -1)
        owner[cells[::-1]] = used[::-1]
        repeats = used[owner[cells] != used]
        firsts = owner[cells][owner[cells] != used]
        ours, theirs = values[repeats], values[firsts]
        for at, column in np.argwhere((ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs)))[:1]:
            raise self._conflict(int(repeats[at]), int(firsts[at]), columns[column], rows, timeline)
        laid = values[owner]
        laid[owner < 0] = np.nan
        return laid.reshape(timeline.length, nodes)

    def _conflict(
        self, row: int, first: int, column: int, rows: np.ndarray, timeline: Timeline
    ) -> DataError:
        when = timeline.label(rows[row])
        mend = "Keep one row."
        if self.codes is not None and self.codes[row] != self.codes[first]:
            mend = "A column named with --global holds one value for all nodes."
        elif timeline.kind == "datetime" and not zone_of(self.times) and self.times[row].hour < 4:
            mend += " If the clocks went back in that hour, name the zone with --timezone."
        elif self.ids is None and self.times.n_unique() * 2 <= len(self.times):
            mend = (
                "Name the time with --time-column or, for a long table, the ids with --node-column."
            )
        return self.table.fault(
            f"the time {when} is repeated from {self.table.line(first)} with another value. {mend}",
            row,
            column,
        )


def read_timed(table: Table, config: DataConfig, like: Timeline | None) -> Timed:
    """Find the time and node columns, of a series or of a table that goes with `like`.

    In a series, the columns that `config` names must be there.
    """
    if not len(table):
        raise table.fault("there are no rows below the header.")

    def named(name: str | None, option: str) -> int | None:
        if name is None:
            return None
        return table.find(name) if like else table.require(name, option)

    ignored = [named(name, "--ignore") for name in config.ignore]
    time = named(config.time_column, "--time-column")
    node = named(config.node_column, "--node-column")
    free = table.others(*ignored)
    node = _find_node(table, free) if node is None else node
    ids, codes = (None, None) if node is None else table.ids(node)
    free = [at for at in free if at != node]
    parts = [time] if time is not None else find_time(table, free, node is not None, like)
    parsed = read_time(table, parts, like)
    with table.blaming(parts[0]):
        times = in_zone(parsed, like.zone if like else config.timezone, codes)
    taken = {*parts, 0 if table.has_index() else None}
    return Timed(table, parts[0], times, ids, codes, [at for at in free if at not in taken])


def has_time(table: Table, config: DataConfig) -> bool:
    """Whether a table that could also be a node table has a time column."""
    names = filter(None, (config.time_column, *TIME_NAMES, *CALENDAR_NAMES))
    return table.find(*names) is not None or table.looks_dated(0)


def _find_node(table: Table, free: list[int]) -> int | None:
    """The id column of a long table."""
    found = table.keep(free).find(*NODE_NAMES)
    if found is None:
        return None
    # ID is also Idaho, in a wide table: numbers beside times that never repeat.
    if name_key(table.header[free[found]]) == "id" and found and table.find("value") is None:
        distinct = table.columns[free[0]].n_unique() == len(table)
        if distinct and numeric_share(table.text(free[found])) == 1:
            return None
    return free[found]

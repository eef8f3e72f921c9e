"""The node table: islands, coordinates, exposure and static covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gnl_data.ids import mismatch_hint, positions
from gnl_data.panel import take_columns
from gnl_data.readers.cells import NODE_NAMES, Table, name_key
from gnl_data.readers.numbers import numeric_share

_AXES = ((("longitude", "lon", "long", "lng"), ("latitude", "lat")), (("x",), ("y",)))


@dataclass(frozen=True, eq=False)
class NodeTable:
    """A table with one row for each of `ids`."""

    table: Table
    id_column: int
    ids: tuple[str, ...]
    rows: np.ndarray

    def arrange(self, values: np.ndarray, nodes: Sequence[str]) -> np.ndarray:
        """A value for each row of the table as `[1, node]`, with NaN for a node that has no row."""
        return take_columns(values[None, self.rows], positions(nodes, among=self.ids))

    def coordinates(self, nodes: Sequence[str]) -> np.ndarray | None:
        """`[node, (x, y)]`, if the table has them."""
        for names in _AXES:
            found = [self.table.find(*axis) for axis in names]
            columns = [at for at in found if at is not None and at != self.id_column]
            if len(columns) == 2:
                return self._pairs(columns, nodes)
        return self._unnamed_coordinates(nodes)

    def _pairs(self, columns: Sequence[int], nodes: Sequence[str]) -> np.ndarray:
        numbers = self.table.numbers(columns)
        numbers[np.isinf(numbers)] = np.nan
        return np.vstack([self.arrange(axis, nodes) for axis in numbers.T]).T

    def _unnamed_coordinates(self, nodes: Sequence[str]) -> np.ndarray | None:
        """Without a header, degrees are known only where one column is past any latitude."""
        columns = self.table.others(self.id_column)
        if any(self.table.header) or len(columns) != 2:
            return None
        if any(numeric_share(self.table.text(at)) < 1 for at in columns):
            return None
        pairs = self._pairs(columns, nodes)
        extent = np.nan_to_num(np.abs(pairs)).max(axis=0)
        return pairs[:, np.argsort(-extent)] if extent.min() <= 90 < extent.max() <= 180 else None


def read_nodes(table: Table, nodes: Sequence[str]) -> NodeTable:
    """Find the column that matches the series' ids."""
    wanted = {node.casefold() for node in nodes}
    header = table.header
    numbers = numeric_share(pl.Series(header[1:], dtype=pl.String)) == 1 and len(header) > 1
    if table.lines is not None and all(header) and (numbers or header[0].casefold() in wanted):
        table = table.headerless()
    column = _id_column(table, nodes, wanted)
    ids, codes = table.ids(column)
    rows = np.unique(codes, return_index=True)[1]
    for other in table.others(0 if table.has_index() else None) if len(ids) < len(table) else ():
        cells = table.text(other)
        for row in cells.ne_missing(cells.gather(rows[codes])).arg_true()[:1]:
            raise table.fault(
                f"node {ids[codes[row]]!r} has another value on {table.line(rows[codes[row]])}. "
                "Keep one row for each node.",
                row,
                other,
            )
    return NodeTable(table, column, ids, rows)


def _id_column(table: Table, nodes: Sequence[str], wanted: set[str]) -> int:
    readable = [at for at, cells in enumerate(table.columns) if _may_hold_ids(cells)]
    texts = {at: table.text(at) for at in readable}
    matches = {at: len(wanted & {t.casefold() for t in texts[at].drop_nulls()}) for at in readable}
    named = [at for at in readable if name_key(table.header[at]) in NODE_NAMES]
    if not any(matches.values()):
        listed = [text for at in named or readable for text in texts[at].drop_nulls()]
        raise table.fault(
            f"no column holds the series' ids, such as {nodes[0]!r}. {mismatch_hint(nodes, listed)}"
        )
    best = [at for at in readable if matches[at] == max(matches.values())]
    if (plain := table.find("node")) is not None and plain in best:
        return plain
    # Row numbers match ids such as 1, 2, 3 by chance, so any other match comes first.
    unnumbered = [at for at in best if at or not table.has_index()]
    best = [at for at in best if at in named] or unnumbered or best
    if any(not texts[at].equals(texts[best[0]]) for at in best):
        raise table.fault(
            f"the columns {table.names(best)} all match the series' ids. Name the right one 'node'."
        )
    return best[0]


def _may_hold_ids(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical, pl.Enum)

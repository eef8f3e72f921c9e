"""Find the table in a file or sheet that also holds titles, blank rows and notes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from gnl_data.readers.cells import ID_NAMES, TIME_NAMES, Table, name_key

HEAD_ROWS = 60
"""How many rows are looked at to find the header."""

_TIMES = {name for name in TIME_NAMES if len(name) > 2}
_KNOWN = {*_TIMES, *ID_NAMES}
_NOTE = r"(?i)^\s*(((data )?sources?|notes?|quelle|fuente|fonte)\s*:|©|```)"


def header_row(rows: Sequence[Sequence[str]]) -> int | None:
    """The first row that is as wide as the data beneath it. None if all rows are blank."""
    filled = {at: [cell.strip() for cell in row if cell.strip()] for at, row in enumerate(rows)}
    filled = {at: cells for at, cells in filled.items() if cells}
    counts = Counter(map(len, filled.values()))
    if not counts:
        return None
    usual = max(counts, key=lambda count: (counts[count] * (count > 1), count))
    # The header may lack a name for the index or the time.
    wide = [
        at
        for at, cells in filled.items()
        if len(cells) >= usual - (usual > 2 or not rows[at][0].strip())
    ]
    # Above a narrow table, a title such as "Source:, RKI" is as wide as the header.
    return next((at for at in wide[:8] if _is_surely_header(filled[at])), wide[0])


def _is_surely_header(cells: list[str]) -> bool:
    keys = [name_key(cell) for cell in cells]
    known = len(_KNOWN.intersection(keys)) > 1 or keys[0] in _TIMES or "node" in keys
    return known and not cells[0].endswith(":")


def trim(table: Table) -> Table:
    """Drop blank rows and columns, repeats of the header, and notes below the table."""
    used = [
        at for at, cells in enumerate(table.columns) if table.header[at] or _filled(cells).any()
    ]
    table = table.keep(used)
    if not len(table):
        return table
    # Few rows can be blank or a note, so only those are looked at in full.
    suspects = (~_filled(table.columns[min(1, len(used) - 1)])).arg_true()
    sample = pl.concat([each.gather(suspects).cast(pl.String) for each in table.columns])
    blank, lone = np.zeros((2, len(table)), bool)
    filled = _filled(sample).to_numpy().reshape(len(used), len(suspects)).T
    blank[suspects], lone[suspects] = ~filled.any(axis=1), ~filled[:, 1:].any(axis=1)
    dropped = blank.copy()
    if table.columns[0].dtype == pl.String:
        # A note may have been split at its commas, or follow the last row at once.
        notes = table.columns[0].tail(HEAD_ROWS).str.contains(_NOTE).fill_null(False).to_numpy()
        lone[-len(notes) :] |= notes
        dropped[-len(notes) :] |= notes & np.minimum.accumulate(lone[: -len(notes) - 1 : -1])[::-1]
    if len(used) > 1 and all(cells.dtype == pl.String for cells in table.columns[:2]):
        first, second = (table.columns[at].eq_missing(table.header[at]) for at in (0, 1))
        if name_key(table.header[0]) in _KNOWN:
            dropped |= (first & second).to_numpy()
        data_end = len(table) - int(np.argmin(lone[::-1]))
        for gap in np.flatnonzero(blank[data_end:])[:1]:
            dropped[data_end + gap :] = True
    if dropped.any():
        table.columns = [cells.filter(~dropped) for cells in table.columns]
        table.lines = None if table.lines is None else table.lines[~dropped]
    return table


def _filled(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells.str.contains(r"\S").fill_null(False)
    return cells.is_not_null()

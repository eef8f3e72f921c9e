"""The readings themselves, from a wide or a long table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError, listing
from gnl_data.grid import continue_timeline, infer_timeline
from gnl_data.groups import layout_covariates
from gnl_data.ids import check_ids
from gnl_data.panel import Panel
from gnl_data.readers.cells import CALENDAR_NAMES, TIME_NAMES, Table, name_key
from gnl_data.readers.covariates import spelled_as
from gnl_data.readers.inputs import Inputs
from gnl_data.readers.missing import mask_missing
from gnl_data.readers.numbers import numeric_share
from gnl_data.readers.timed import Timed, read_timed
from gnl_data.times import SERIALS, is_date

_TIME_HEADERS = (*TIME_NAMES, *CALENDAR_NAMES)


@dataclass(frozen=True, eq=False)
class Series:
    """The readings as a panel and, if they came from a table, its other columns."""

    panel: Panel
    source: str
    timed: Timed | None = None
    extras: Sequence[int] = ()


def read_series(inputs: Inputs, like: Panel | None = None) -> Series:
    """Lay the readings on their own grid, or on that of `like`, with NaN for the missing ones."""
    given = inputs.source("series")
    if given is None:
        raise DataError("No series was given. Name a file with --series, or a set with --data.")
    if not isinstance(given, Panel):
        series = _from_table(inputs.table("series"), inputs.config, like, inputs.notes)
    elif like is None or given.timeline.same_step(like.timeline):
        series = Series(given, "the panel")
    else:
        ours, theirs = given.timeline.step_label, like.timeline.step_label
        raise DataError(f"The panel's step is {ours}, but the model's is {theirs}.")
    panel, notes = mask_missing(series.panel, inputs.config.missing_value)
    inputs.notes.extend(notes)
    return replace(series, panel=panel)


def _from_table(table: Table, config: DataConfig, like: Panel | None, notes: list[str]) -> Series:
    if len(table.header) < 2:
        raise table.fault("expected a time column and readings, with commas between them.")
    if table.lines is not None and is_date(pl.Series(table.header[:1])):
        raise table.fault("there is no header. Add a first line that names the time and each node.")
    timed = read_timed(table, config, like.timeline if like else None)
    with table.blaming(timed.time_column):
        timeline, rows = (
            continue_timeline(like.timeline, timed.times) if like else infer_timeline(timed.times)
        )
    named = config.time_column or name_key(table.header[timed.time_column]) in _TIME_HEADERS
    if timeline.kind == "integer" and timeline.length > 2 * len(table) and not (named or like):
        raise table.fault(
            "these numbers have too many gaps to be taken for the time. Add a time column, or "
            "name this one with --time-column.",
            column=timed.time_column,
        )
    if like is None and len(timed.ids or ()) == len(table) > 2 and timeline.length > 2:
        raise table.fault(
            f"every row has an id of its own ({listing(timed.ids or ())}), so no node has a "
            "series. Leave a column of row numbers out with --ignore, or name the nodes' column "
            "with --node-column."
        )
    if timed.ids is None:
        columns = _node_columns(timed, config, like)
        nodes = _header_ids(table, columns)
        values = timed.spread(_wide_numbers(table, columns), columns, rows, timeline)
    else:
        columns, nodes = [_value_column(timed, config, like)], timed.ids
        _check_spellings(timed, nodes, rows)
        values = timed.spread(
            table.numbers(columns), columns, rows, timeline, timed.codes, len(nodes)
        )
    extras = sorted(set(timed.rest) - set(columns))
    if any(spelled_as(table.header[at], config.known_ahead) for at in extras):
        # Rows after the last reading only carry what is known ahead.
        length = len(values) - int(np.isnan(values).all(axis=1)[::-1].argmin())
        timeline, values = timeline.window(0, length), values[:length]
    if timeline.kind == "integer" and timeline.start > SERIALS[0]:
        notes.append("Times are read as plain numbers. Write them as dates to get calendar terms.")
    if absent := timeline.length - int(np.count_nonzero(np.bincount(rows)[: timeline.length])):
        notes.append(f"{absent:,} of {timeline.length:,} times have no row, and count as missing.")
        if timeline.step_label == "1 day" and absent > 3 and (timed.times.dt.weekday() < 6).all():
            notes.append(
                "No Saturday or Sunday has a row. They are steps all the same, so Monday is "
                "horizon 3 from Friday. For steps of working days, number the days and say "
                "--period 5."
            )
    if timed.ids is not None and len(table) < (timeline.length - absent) * len(nodes):
        notes.append("A node with no row at some time counts as missing there, not as zero.")
    return Series(Panel(timeline, nodes, values), table.source, timed, extras)


def _check_spellings(timed: Timed, ids: Sequence[str], rows: np.ndarray) -> None:
    """Refuse ids that differ only in letter case and never share a time: they are one node's."""
    first: dict[str, int] = {}
    for code, node in enumerate(ids):
        if (other := first.setdefault(node.casefold(), code)) == code:
            continue
        ours, theirs = sorted((np.flatnonzero(timed.codes == c) for c in (code, other)), key=len)
        if not np.isin(rows[ours], rows[theirs]).any():
            problem = f"the ids {ids[other]!r} and {node!r} differ only in letter case."
            raise timed.table.fault(f"{problem} Spell them alike.", ours[0])


def _node_columns(timed: Timed, config: DataConfig, like: Panel | None) -> list[int]:
    table = timed.table
    if config.value_column and like is None:
        raise table.fault("--value-column is for a long table. Name its ids with --node-column.")
    # The needs-and-responses layout names its covariates, unless a fitted model has them as nodes.
    nodes = set(like.nodes if like else ())
    strangers = any(table.header[at] not in nodes for at in timed.rest)
    named = [n for n in layout_covariates(table.header) if n not in nodes] if strangers else []
    columns = _apart_from(timed, config, named)
    if not columns:
        raise table.fault("there is no column of readings beside the time.")
    return columns


def _apart_from(timed: Timed, config: DataConfig, covariates: Iterable[str]) -> list[int]:
    """The columns that are neither these covariates nor ones that the settings name."""
    said = (*config.global_columns, *config.known_ahead, config.exposure, *covariates)
    keys = {name_key(name) for name in said if name}
    return [at for at in timed.rest if name_key(timed.table.header[at]) not in keys]


def _wide_numbers(table: Table, columns: list[int]) -> np.ndarray:
    try:
        return table.numbers(columns)
    except DataError:
        for column in (at for at in columns if not numeric_share(table.text(at).head(100))):
            raise table.fault(
                "this column holds text, not a node's readings. Name it with --node-column if it "
                "holds the ids of a long table, with --global if a covariate, or in --ignore.",
                column=column,
            ) from None
        raise


def _header_ids(table: Table, columns: list[int]) -> tuple[str, ...]:
    for column in columns:
        if not table.header[column]:
            raise table.fault("the column has no name. Give it its node's id.", column=column)
    try:
        return check_ids(table.header[column] for column in columns)
    except DataError as error:
        raise table.fault(str(error)) from None


def _value_column(timed: Timed, config: DataConfig, like: Panel | None) -> int:
    table = timed.table
    if config.value_column:
        return table.require(config.value_column, "--value-column")
    free = _apart_from(timed, config, like.covariates if like else ())
    if (named := table.keep(free).find("value", "y")) is not None:
        return free[named]
    if len(free) != 1:
        choice = listing(table.header[at] for at in free or timed.rest) or "the columns"
        raise table.fault(f"which of {choice} holds the readings? Name it with --value-column.")
    return free[0]

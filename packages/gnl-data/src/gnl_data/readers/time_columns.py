"""Which columns of a table hold the time: one, a date and a clock, or a year and its parts."""

import polars as pl

from gnl_data.readers.cells import CALENDAR_NAMES, TIME_NAMES, Table, name_key
from gnl_data.timeline import Timeline
from gnl_data.times import Times

# The columns that together name a time, the finest first, and how their cells are joined.
_CALENDARS = {
    ("year", "month", "day", "hour", "minute"): "{}-{}-{} {}:{}",
    ("year", "month", "day", "hour"): "{}-{}-{} {}:00",
    ("year", "month", "day"): "{}-{}-{}",
    ("year", "week"): "{}-W{}",
    ("year", "isoweek"): "{}-W{}",
    ("isoyear", "week"): "{}-W{}",
    ("isoyear", "isoweek"): "{}-W{}",
    ("year", "month"): "{}-{}",
    ("year", "quarter"): "{}-Q{}",
}
_LAST = {"week": 53, "isoweek": 53, "month": 12, "day": 31, "quarter": 4}


def find_time(table: Table, free: list[int], long: bool, like: Timeline | None) -> list[int]:
    """The columns, among the `free` ones, that hold the time."""
    if not free:
        raise table.fault("there is no time column. Put the time first.")
    return [free[at] for at in _find(table.keep(free), free[0] == 0, long, like)]


def read_time(table: Table, columns: list[int], like: Timeline | None) -> Times:
    """The times in these columns, of which the first is left holding them whole."""
    first = columns[0]
    if pattern := _CALENDARS.get(tuple(name_key(table.header[at]) for at in columns)):
        parts = (_part(table, at) for at in columns)
        table.columns[first] = pl.select(pl.format(pattern, *map(pl.lit, parts))).to_series()
    elif len(columns) == 2:
        table.columns[first] = _day_text(table, first) + " " + _clock_text(table, columns[1])
    elif like and like.step_label in ("1 week", "1 month") and _is_packed(table, first):
        # Too few rows may be left to show whether 202405 is a week, a month or a number.
        gap = "-" if like.clock == "month" else "-W"
        table.columns[first] = table.text(first).str.replace(r"\d\d$", gap + "${0}")
    return table.times(first)


def _find(table: Table, from_start: bool, long: bool, like: Timeline | None) -> list[int]:
    day = table.find("date", "day")
    clock = None if day is None else table.find("time", "hour", "clock")
    if day is not None and clock is not None and table.looks_dated(day):
        spelled = _clock_text(table, clock).drop_nulls().head(1)
        if spelled.str.contains(r"^\d\d?:\d\d").any():
            return [day, clock]
    first = int(from_start and table.has_index())
    # In a wide table a node may be called t, and only the first column is sure to be no node.
    names = [n for n in TIME_NAMES if long or len(n) > 2 or n == name_key(table.header[first])]
    named = table.find(*names)
    if named is not None and table.looks_dated(named):
        return [named]
    if table.looks_dated(first):
        return [first]
    if named is not None:
        return [named]
    if not (like and like.kind == "integer") and (parts := _calendar(table)):
        return parts
    if (named := table.find(*CALENDAR_NAMES)) is not None:
        return [named]
    if table.looks_dated(last := len(table.header) - 1) and not long:
        return [last]
    # What looks like row numbers is the time itself, unless the next column counts up too.
    steps = table.text(first).cast(pl.Int64, strict=False).diff().slice(1)
    counts_up = len(steps) > 2 and (steps == 1).fill_null(False).all()
    return [first if counts_up else 0]


def _calendar(table: Table) -> list[int]:
    """The year and its parts, unless one of them counts on through the years or is a date."""
    for names in _CALENDARS:
        columns = [at for name in names if (at := table.find(name)) is not None]
        if len(columns) == len(names):
            return columns if all(_is_part(table, at) for at in columns[1:]) else []
    return []


def _is_part(table: Table, column: int) -> bool:
    numbers = _part(table, column).cast(pl.Int64, strict=False)
    last = _LAST.get(name_key(table.header[column]), 59)
    return not (numbers > last).any() and not table.looks_dated(column)


def _part(table: Table, column: int) -> pl.Series:
    """A week, month and so on as two digits or a name: `W5` and `5.0` are `05`."""
    text = table.text(column).str.replace(r"(?i)^(?:k?w|week|q)? ?(\d+)(?:\.0+)?$", "${1}")
    return text if name_key(table.header[column]) == "quarter" else text.str.zfill(2)


def _is_packed(table: Table, column: int) -> bool:
    cells = table.columns[column]
    return not cells.dtype.is_temporal() and table.text(column).str.contains(r"^\d{6}$").all()


def _day_text(table: Table, column: int) -> pl.Series:
    cells = table.columns[column]
    return cells.dt.to_string("%F") if cells.dtype.is_temporal() else table.text(column)


def _clock_text(table: Table, column: int) -> pl.Series:
    """A clock time as text. Spreadsheets hold one as a moment of their day zero."""
    cells = table.columns[column]
    timed = cells.dtype == pl.Time or (
        cells.dtype == pl.Datetime and (cells.dt.year() <= 1904).all()
    )
    return cells.dt.to_string("%T") if timed else table.text(column)

"""A file of trips as a lazy frame with the same columns, whatever the file calls them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gnl_data.config.trips import TripsConfig
from gnl_data.errors import DataError, listing
from gnl_data.grid import in_zone
from gnl_data.readers.cells import EDGE_NAMES, TIME_NAMES, Table, name_key
from gnl_data.readers.frames import frame_table
from gnl_data.readers.numbers import numeric_share
from gnl_data.readers.table import existing, open_table
from gnl_data.timeline import zone_of

_TLC_ORIGIN, _TLC_ZONE, _TLC_UNKNOWN = "PULocationID", "America/New_York", ("264", "265")
_NAMES = {
    "time": (
        *(f"{prefix}pickup_datetime" for prefix in ("tpep_", "lpep_", "")),
        *("pickup_time", "slot_start", "started_at", "start_time", *TIME_NAMES),
    ),
    "origin": (_TLC_ORIGIN, "pickup_zone", "start_station_id", *(a for a, _ in EDGE_NAMES)),
    "destination": ("DOLocationID", "dropoff_zone", "end_station_id", *(b for _, b in EDGE_NAMES)),
    "count": ("trips", "trip_count", "count", "flow", "n"),
    "arrival": (
        *(f"{prefix}dropoff_datetime" for prefix in ("tpep_", "lpep_", "")),
        *("dropoff_time", "ended_at", "end_time"),
    ),
    "fare": ("fare_amount", "base_passenger_fare"),
}
# Spellings that polars parses itself. The last is that of New York's open data portal.
_FORMATS = (
    *(f"%Y-%m-%d{gap}%H:%M{seconds}" for gap in " T" for seconds in (":%S", ":%S%.f", "")),
    "%m/%d/%Y %I:%M:%S %p",
)
_SAMPLE_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Records:
    """One source's rows: `time`, `origin`, `destination`, `trips`, `seconds` and `refund`.

    Times are local and naive. What cannot be read is null. `counted` rows hold several trips.
    """

    source: str
    rows: pl.LazyFrame
    counted: bool
    zone: str | None
    unknown: tuple[str, ...]


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Blame the file for what polars cannot read in it."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise DataError(
            f"{source}: the file cannot be read ({str(error).splitlines()[0][:200]}). "
            "Copy it again, or save it as Parquet or 'CSV UTF-8'."
        ) from None


def open_records(source: Any, config: TripsConfig) -> Records:
    """Scan Parquet and plain CSV. Any other table goes through the forgiving reader, in memory."""
    name = str(source) if isinstance(source, str | Path) else "the trips frame"
    scan = source if isinstance(source, pl.LazyFrame) else _scan(source)
    if scan is not None:
        # The forgiving reader knows more spellings, and says what is wrong if they fail too.
        with suppress(pl.exceptions.PolarsError, OSError, DataError):
            head = frame_table(scan.head(_SAMPLE_ROWS).collect(), name)
            if records := _scanned(head, scan, config):
                return records
    with reading(name):
        return _loaded(open_table(source, "trips"), config)


def _scan(source: Any) -> pl.LazyFrame | None:
    if not isinstance(source, str | Path):
        return None
    path = existing(source).absolute()
    if path.suffix.lower() in (".parquet", ".pq"):
        return pl.scan_parquet(path, glob=False)
    if path.suffix.lower() in (".csv", ".gz"):
        return pl.scan_csv(path, infer_schema=False, glob=False)
    return None


def _scanned(head: Table, scan: pl.LazyFrame, config: TripsConfig) -> Records | None:
    """The records of a lazy table, if its first rows show that polars can parse its times."""
    found = _find_columns(head, config)
    columns = {role: pl.col(head.columns[at].name) for role, at in found.items()}
    formats = _FORMATS if _is_tlc(head, found) and not config.day_first else _FORMATS[:-1]
    zone = _zone(head, found, config, zone_of(head.columns[found["time"]]))
    for role in found.keys() & {"time", "arrival"}:
        cells, column = head.columns[found[role]], columns[role]
        if cells.dtype == pl.String:
            read = {f: cells.str.to_datetime(f, time_unit="us", strict=False) for f in formats}
            best = max(read, key=lambda spelling: read[spelling].count())
            if 2 * read[best].count() <= cells.count():
                return None
            columns[role] = _parsed(column, [best, *(f for f in formats if f != best)])
        elif cells.dtype in (pl.Date, pl.Datetime):
            columns[role] = _local(column, zone_of(cells), zone)
        else:
            return None
    return _records(head, found, scan.select(**columns), zone, config)


def _parsed(column: pl.Expr, formats: list[str]) -> pl.Expr:
    """Try each format only on the cells that those before it left."""

    def parse(text: pl.Series) -> pl.Series:
        times = pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True)
        for spelling in formats:
            if (left := (times.is_null() & text.is_not_null()).arg_true()).is_empty():
                break
            read = text.gather(left).str.to_datetime(
                spelling, time_unit="us", strict=False, cache=False
            )
            times = read if len(left) == len(text) else times.scatter(left, read)
        return times

    return column.map_batches(parse, pl.Datetime("us"), is_elementwise=True)


def _loaded(table: Table, config: TripsConfig) -> Records:
    found, table.day_first = _find_columns(table, config), config.day_first
    if not len(table):
        raise table.fault("there are no rows below the header.")
    columns = {role: table.columns[at] for role, at in found.items()}
    for role in found.keys() & {"time", "arrival"}:
        columns[role] = _times(table, found[role], config.timezone)
    for role in found.keys() & {"count", "fare"}:
        columns[role] = pl.Series(table.numbers([found[role]])[:, 0], nan_to_null=True)
    zone = _zone(table, found, config, zone_of(columns["time"]))
    rows = pl.LazyFrame(columns).with_columns(
        _local(pl.col(role), zone_of(columns[role]), zone)
        for role in found.keys() & {"time", "arrival"}
    )
    return _records(table, found, rows, zone, config)


def _times(table: Table, column: int, zone: str | None) -> pl.Series:
    """A column as timestamps, with null where it is empty."""
    filled = table.columns[column].is_not_null()
    lines = np.arange(1, len(table) + 1) if table.lines is None else table.lines
    given = replace(
        table.keep([column]),
        columns=[table.columns[column].filter(filled)],
        lines=lines[filled.to_numpy()],
    )
    if not len(given):
        return pl.repeat(None, len(table), dtype=pl.Datetime("us"), eager=True)
    parsed = given.times(0)
    if parsed.values.dtype.is_integer():
        raise table.fault("these are numbers, not times. Write timestamps.", column=column)
    with table.blaming(column):
        times = in_zone(parsed, zone) if parsed.offsets else parsed.values
    return times.clear(len(table)).scatter(filled.arg_true(), times)


def _local(column: pl.Expr, written: str | None, zone: str | None) -> pl.Expr:
    if written and zone:
        column = column.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return column.cast(pl.Datetime("us"))


def _is_tlc(table: Table, found: dict[str, int]) -> bool:
    return name_key(table.header[found["origin"]]) == name_key(_TLC_ORIGIN)


def _zone(
    table: Table, found: dict[str, int], config: TripsConfig, written: str | None
) -> str | None:
    return config.timezone or written or (_TLC_ZONE if _is_tlc(table, found) else None)


def _find_columns(table: Table, config: TripsConfig) -> dict[str, int]:
    """The position of each role that the table has."""
    found: dict[str, int] = {}
    for role, names in _NAMES.items():
        flag, said = f"--{role}-column", getattr(config, f"{role}_column", None)
        if role == "count" and said == "none":
            continue
        column = table.require(said, flag) if said else table.find(*names)
        if column is not None and column not in found.values():
            found[role] = column
        elif role in ("time", "origin", "destination"):
            raise table.fault(
                f"which of {listing(table.header, 20)} holds a trip's {role}? Name it with {flag}."
            )
    rest = table.others(*found.values(), 0 if table.has_index() else None)
    unsure = len(found) == 3 and len(rest) == 1 and not config.count_column
    if unsure and numeric_share(table.text(rest[0]).head(_SAMPLE_ROWS)) == 1:
        raise table.fault(
            "does this count the row's trips? If so name it with --count-column, and if each row "
            "is one trip say --count-column none.",
            column=rest[0],
        )
    return found


def _records(
    table: Table, found: dict[str, int], rows: pl.LazyFrame, zone: str | None, config: TripsConfig
) -> Records:
    def number(role: str, absent: float) -> pl.Expr:
        if role not in found:
            return pl.lit(absent, pl.Float64)
        column = pl.col(role)
        spelled = rows.collect_schema()[role] == pl.String
        return (column.str.strip_chars() if spelled else column).cast(pl.Float64, strict=False)

    count = number("count", 1)
    whole = (count >= 0) & (count < 2**53) & (count == count.floor())
    duration = (pl.col("arrival") - pl.col("time")).dt.total_seconds()
    rows = rows.with_columns(
        trips=pl.when(whole).then(count.cast(pl.Int64, strict=False)),
        seconds=duration if "arrival" in found else pl.lit(None, pl.Int64),
        refund=(number("fare", 0) < 0).fill_null(False),
    )
    unknown = config.unknown_zones
    if unknown is None:
        unknown = _TLC_UNKNOWN if _is_tlc(table, found) else ()
    return Records(table.source, rows, "count" in found, zone, unknown)

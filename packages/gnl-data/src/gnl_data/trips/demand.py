"""From trips to pickups per zone, dated flows and dated travel times."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gnl_data.config.trips import TripsConfig
from gnl_data.errors import DataError, listing
from gnl_data.grid import check_size
from gnl_data.panel import Panel
from gnl_data.readers.nodes import read_nodes
from gnl_data.readers.table import existing, open_table
from gnl_data.timeline import Timeline
from gnl_data.times import DAY, parse_times
from gnl_data.trips.counting import count_trips
from gnl_data.trips.coverage import covered_days, in_clock_change
from gnl_data.trips.records import Records, open_records

_DAY = timedelta(days=1)
_KEYS = ("time", "source", "target")
# Training on so few days would lose too much with its last, unfinished one.
_FEW_DAYS = 3


@dataclass(frozen=True, eq=False)
class Demand:
    """Pickups per zone, and what the trips say about pairs of zones.

    Attributes:
        panel: Pickups `[slot, zone]`, with NaN at times that the records do not cover.
        flows: `time`, `source`, `target` and `trips`. A reader sums them over the training part.
        travel_times: The same with the mean `minutes`. Empty if the trips have no durations.
        rows: The rows that were read.
        dropped: The rows that count as no pickup, by reason.
        notes: What else the user should know.
    """

    panel: Panel
    flows: pl.DataFrame
    travel_times: pl.DataFrame
    rows: int
    dropped: dict[str, int]
    notes: tuple[str, ...]


def read_trips(sources: Sequence[Any], config: TripsConfig) -> Demand:
    """Count files or frames of trips. Only trips before `config.graph_before` give edges."""
    step = _step(config.step)
    start = _slot(_time("--start", config.start), step) or datetime.min
    last = _slot(_time("--end", config.end, inclusive=True), step)
    stop = last + step if last else datetime.max
    boundary = _time("--graph-before", config.graph_before)
    records = _open(sources, config)
    name, zone = ", ".join(each.source for each in records[:3]), records[0].zone
    span = (start, min(stop, boundary or stop))
    counts = count_trips(records, step, _DAY, span)
    listed = _listed_zones(config.nodes, counts.pickups["origin"], records[0].unknown)

    time, origin, trips = pl.col("time"), pl.col("origin"), pl.col("trips")
    pickups, dropped = _drop(
        counts.pickups,
        {
            "no readable pickup time": time.is_null(),
            "outside --start and --end": ~time.is_between(start, stop, closed="left"),
            "the count is not a whole number of zero or more": pl.col("uncounted"),
            "unknown pickup zone": origin.is_null(),
            "pickup zone not in --nodes": ~origin.is_in(listed) if listed else pl.lit(False),
            "negative fare, which cancels a trip": pl.col("refund"),
        },
    )
    _require_trips(name, pickups, dropped)
    daily = pickups.filter(trips > 0).group_by(day=time.dt.date()).agg(trips.sum())
    days = covered_days(daily, boundary.date() if boundary else None)
    if config.start and last:  # The user has said what the records cover.
        days = pl.date_range(start.date(), last.date(), eager=True)
    covered = time.dt.date().is_in(days.implode())
    changing = in_clock_change(time, step, zone)
    pickups, strays = _drop(
        pickups,
        {
            "stray timestamp, on a day that the records do not cover": ~covered,
            f"in an hour that the clocks in {zone} skip or repeat": changing,
        },
    )
    _require_trips(name, pickups, dropped | strays)

    if boundary and boundary <= pickups["time"].sort()[0]:
        raise DataError(
            f"{name}: no trip is picked up before --graph-before {config.graph_before}. They run "
            f"from {days[0]} to {days[-1]}. Give a later time."
        )
    short = (days <= span[1].date()).sum() <= _FEW_DAYS
    flows = (count_trips(records, step, step, span) if short else counts).flows
    flows, notes = _known_flows(flows.filter(covered), listed)
    zones = listed or sorted({*pickups["origin"].unique(), *flows["target"].unique()})
    panel = _panel(name, pickups, zones, step, ~covered | changing)
    if missing := int(np.isnan(panel.values[:, 0]).sum()):
        notes.append(
            f"{missing:,} of {len(panel.values):,} times count as missing, not as zero: the clocks "
            "change there, or the records do not cover the day."
        )
    flows = flows if short else flows.with_columns(time.dt.date())
    minutes = pl.col("seconds") / pl.col("timed") / 60
    return Demand(
        panel,
        flows.select(*_KEYS, "trips"),
        flows.filter(pl.col("timed") > 0).select(*_KEYS, minutes=minutes),
        int(counts.pickups["rows"].sum()),
        dropped | strays,
        tuple(notes),
    )


def _step(text: str) -> timedelta:
    grid = Timeline.regular("2000-01-01 00:00", text, 1)
    if grid.clock == "month" or DAY % grid.step:
        raise DataError(f"--step {text} does not divide a day. Give one such as 15m, 1h or 1d.")
    return timedelta(microseconds=grid.step)


def _time(flag: str, text: str | None, inclusive: bool = False) -> datetime | None:
    """A flag's time or, if it is `inclusive`, the end of the day or month that it names."""
    if text is None:
        return None
    try:
        parsed = parse_times(pl.Series([text]))
    except DataError as error:
        raise DataError(f"{flag}: {error}") from None
    if parsed.offsets or parsed.values.dtype.is_integer():
        raise DataError(f"{flag} {text}: give a local time such as 2023-01-21 or 2023-01-21 06:00.")
    time = parsed.values.cast(pl.Datetime("us"))[0]
    return time + timedelta(parsed.days, microseconds=-1) if inclusive and parsed.days else time


def _slot(time: datetime | None, step: timedelta) -> datetime | None:
    return time and time - (time - datetime.min) % step


def _open(sources: Sequence[Any], config: TripsConfig) -> list[Records]:
    if not sources:
        raise DataError("No trips were given. Name a Parquet or CSV file.")
    paths = [existing(source).resolve() for source in sources if isinstance(source, str | Path)]
    for path in (path for path in paths if paths.count(path) > 1):
        raise DataError(f"{path} is named twice, which would double its trips. Name it once.")
    records = [open_records(source, config) for source in sources]
    if len(zones := {each.zone or "none" for each in records}) > 1:
        raise DataError(
            f"The files are in different time zones: {listing(sorted(zones))}. Name the local one "
            "with --timezone."
        )
    return records


def _listed_zones(path: str | None, origins: pl.Series, unknown: Sequence[str]) -> list[str]:
    seen = origins.drop_nulls().unique().sort().to_list()
    listed = read_nodes(open_table(path, "nodes"), seen).ids if path and seen else ()
    return [zone for zone in listed if zone not in unknown]


def _drop(pickups: pl.DataFrame, faults: dict[str, pl.Expr]) -> tuple[pl.DataFrame, dict[str, int]]:
    """The pickups without a fault, and how many rows had each as their first."""
    dropped = {}
    for reason, fault in faults.items():
        if rows := int(pickups.filter(fault)["rows"].sum()):
            pickups, dropped[reason] = pickups.filter(~fault), rows
    return pickups, dropped


def _require_trips(name: str, pickups: pl.DataFrame, dropped: dict[str, int]) -> None:
    if not pickups["trips"].sum():
        reasons = "".join(f" Dropped {rows:,}: {reason}." for reason, rows in dropped.items())
        raise DataError(f"{name}: no trip is left to count.{reasons} Check the file and the flags.")


def _known_flows(flows: pl.DataFrame, listed: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """Flows between known zones, one row for each time and pair, and a note on the rest."""

    def known(end: str) -> pl.Expr:
        return pl.col(end).is_not_null() & (pl.col(end).is_in(listed) if listed else True)

    flows, notes = flows.filter(known("origin")), []
    if lost := flows.filter(~known("destination"))["trips"].sum():
        notes.append(
            f"{lost:,} trips end in an unknown or unlisted zone. They count as pickups, and give "
            "no edge."
        )
    flows = flows.filter(known("destination"))
    # Codes group and sort several times faster than text.
    ids = pl.Enum(sorted({*flows["origin"].unique(), *flows["destination"].unique()}))
    flows = (
        flows.with_columns(
            source=pl.col("origin").cast(ids), target=pl.col("destination").cast(ids)
        )
        .group_by(_KEYS)
        .agg(pl.col("trips", "timed", "seconds").sum())
    )
    return flows.sort(_KEYS).cast({"source": pl.String, "target": pl.String}), notes


def _panel(
    name: str, pickups: pl.DataFrame, zones: list[str], step: timedelta, unknown: pl.Expr
) -> Panel:
    first = pickups["time"].sort()[0]
    rows = (pickups["time"] - first).dt.total_seconds() // int(step.total_seconds())
    length = int(rows.to_numpy().max()) + 1
    check_size(length, len(zones), name)
    timeline = Timeline.regular(first.date() if step == _DAY else first, step, length)
    columns = pickups["origin"].cast(pl.Enum(zones)).to_physical().cast(pl.Int64)
    cells = (rows * len(zones) + columns).to_numpy()
    values = np.bincount(cells, pickups["trips"].to_numpy(), length * len(zones))
    values = values.reshape(length, len(zones))
    slots = timeline.at(np.arange(length)).cast(pl.Datetime("us")).to_frame()
    values[slots.select(unknown).to_series().to_numpy()] = np.nan
    return Panel(timeline, tuple(zones), values)

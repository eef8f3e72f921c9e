"""The one pass over the records. What leaves it is small, however many trips there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from gnl_data.errors import DataError
from gnl_data.readers.frames import frame_table
from gnl_data.readers.numbers import blank_missing
from gnl_data.times import DAY, SECOND
from gnl_data.trips.records import Records, reading

# Outside these a meter was started by mistake, or left running.
_PLAUSIBLE_SECONDS = (60, 3 * 3600)
# Fewer times may fall on a coarse grid by chance.
_TELLING_TIMES = 12


@dataclass(frozen=True, eq=False)
class Counts:
    """Sums over the records. Zones are tidy text, and null where unknown.

    Attributes:
        pickups: `rows` and `trips` by `time`, `origin`, `refund` and `uncounted`.
        flows: `trips`, and the `seconds` of those that are `timed`, by `time`, `origin` and
            `destination`.
    """

    pickups: pl.DataFrame
    flows: pl.DataFrame


def count_trips(
    sources: Sequence[Records],
    step: timedelta,
    flow_step: timedelta,
    span: tuple[datetime, datetime],
) -> Counts:
    """Count pickups by `step`, and by `flow_step` the flows that are picked up within `span`."""
    counted = [_count(records, step, flow_step, span) for records in sources]
    return Counts(*(pl.concat(frames) for frames in zip(*counted, strict=True)))


def _count(
    records: Records, step: timedelta, flow_step: timedelta, span: tuple[datetime, datetime]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    time, trips = pl.col("time"), pl.col("trips")
    # Counted rows keep their own times for now, which show how finely they were counted.
    slot = time if records.counted else time.dt.truncate(step)
    pickups = records.rows.group_by(slot, "origin", "refund", uncounted=trips.is_null()).agg(
        trips.sum(), rows=pl.len().cast(pl.Int64)
    )
    timed = trips * pl.col("seconds").is_between(*_PLAUSIBLE_SECONDS)
    flows = (
        records.rows.filter(~pl.col("refund"), trips > 0, time.is_between(*span, closed="left"))
        .with_columns(timed=timed, seconds=timed * pl.col("seconds"))
        .group_by(time.dt.truncate(flow_step), "origin", "destination")
        .agg(pl.col("trips", "timed", "seconds").sum())
    )
    with reading(records.source):
        starts, pairs = pl.collect_all([pickups, flows], engine="streaming")
    if records.counted:
        _check_step(records.source, starts["time"], step)
    return (
        starts.with_columns(time.dt.truncate(step), _zones(records, starts["origin"])),
        pairs.with_columns(_zones(records, pairs[end]) for end in ("origin", "destination")),
    )


def _zones(records: Records, cells: pl.Series) -> pl.Series:
    distinct = cells.drop_nulls().unique()
    text = blank_missing(frame_table(distinct.to_frame(), records.source).text(0))
    ids = text.str.replace(r"^(\d+)\.0$", "${1}")  # pandas writes 4.0 in a column with gaps.
    known = [None if zone in records.unknown else zone for zone in ids]
    zones = pl.Series([*known, None], dtype=pl.String)
    at = cells.replace_strict(distinct, range(len(distinct)), default=len(distinct))
    return zones.gather(at).alias(cells.name)


def _check_step(source: str, times: pl.Series, step: timedelta) -> None:
    """Counts cannot be shared out among slots that cut across their own."""
    ticks = times.drop_nulls().unique().sort().dt.epoch("us").to_numpy()
    gaps, repeats = np.unique(np.diff(ticks), return_counts=True)
    if len(ticks) < _TELLING_TIMES:
        return
    usual = int(np.gcd(gaps[repeats.argmax()], DAY))
    regular = (ticks % usual == 0).mean() > 0.99
    if regular and step // timedelta(microseconds=1) % usual:
        raise DataError(
            f"{source}: the trips are counted every {usual / (60 * SECOND):g} minutes. "
            "Give a --step that is a multiple of that."
        )

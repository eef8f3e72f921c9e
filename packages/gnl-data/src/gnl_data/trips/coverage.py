"""Which times the records cover. Outside them a count of zero would be false."""

from datetime import date, timedelta

import numpy as np
import polars as pl

# A gap parts two stretches of the records if this many trips were due in it, within these days.
_GAP_TRIPS, _GAP_DAYS = 300, (7, 31)
# A stretch is real if it has this many busy days, this share of all trips, or one large day's.
_STRETCH_DAYS, _STRETCH_SHARE = 7, 0.2
# A day is busy from this share of a typical day's trips.
_BUSY_SHARE = 0.01


def covered_days(daily: pl.DataFrame, boundary: date | None) -> pl.Series:
    """The days that the records are about, given the `trips` of each `day` that has any.

    Those before the `boundary` are judged among themselves, so that no later trip bears on them.
    """
    daily = daily.sort("day")
    days = _covered(daily)
    if boundary is None or days[0] >= boundary:
        return days
    early = _covered(daily.filter(pl.col("day") < boundary), through=boundary)
    return pl.concat([early, days.filter(days >= boundary)])


def _covered(daily: pl.DataFrame, through: date | None = None) -> pl.Series:
    """A meter with a wrong clock leaves a few trips years away, or in the month before."""
    days, trips = daily["day"].to_numpy(), daily["trips"].to_numpy()
    # The day of the median trip, since stray days may outnumber the real ones.
    sizes = np.sort(trips)
    typical = sizes[np.searchsorted(np.cumsum(sizes), sizes.sum() / 2)]
    least = int(typical * _BUSY_SHARE)
    days, trips = days[trips >= least], trips[trips >= least]
    gap = np.clip(_GAP_TRIPS / typical, *_GAP_DAYS)
    stretch = np.r_[0, np.cumsum(np.diff(days).astype(np.int64) > gap)]
    totals = np.bincount(stretch, trips)
    real = (np.bincount(stretch) >= _STRETCH_DAYS) | (totals >= _STRETCH_SHARE * totals.sum())
    real |= totals >= max(typical / 2, _GAP_TRIPS)
    real[totals.argmax()] = True
    stretches = [days[stretch == each] for each in np.flatnonzero(real)]
    if not least:  # Trips are so few that a day without any is plausible.
        if through and (through - stretches[-1][-1].item()).days <= gap:
            stretches[-1] = np.array([stretches[-1][0], np.datetime64(through) - 1])
        stretches = [np.arange(each[0], each[-1] + 1) for each in stretches]
    return pl.Series("day", np.concatenate(stretches))


def in_clock_change(slot: pl.Expr, step: timedelta, zone: str | None) -> pl.Expr:
    """Whether a slot lies wholly in the hour that the clocks skip or repeat."""
    if zone is None:
        return pl.lit(False)
    first, last = (
        time.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").is_null()
        for time in (slot, slot + step - timedelta(microseconds=1))
    )
    return first & last

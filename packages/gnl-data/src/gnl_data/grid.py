"""Find the regular grid behind a column of times, within limits on its size."""

from dataclasses import replace

import numpy as np
import polars as pl

from gnl_data.errors import CellError, DataError
from gnl_data.timeline import Clock, Timeline, month_of, to_ticks, zone_of
from gnl_data.times import DAY, HOUR, Times

MAX_ROWS = 10_000_000
MAX_CELLS = 500_000_000
MAX_ROWS_PER_TIME = 100
_FURTHEST = 1000 * 365 * DAY  # From 1970.


def check_size(rows: int, nodes: int, source: str) -> None:
    """Refuse a table that would not fit in memory, before anything is allocated."""
    if rows > MAX_ROWS or rows * nodes > MAX_CELLS:
        raise DataError(
            f"{source}: {rows:,} times x {nodes:,} nodes is over the limit of {MAX_ROWS:,} times "
            f"or {MAX_CELLS:,} cells. Use a shorter span, a coarser step or fewer nodes."
        )


def in_zone(times: Times, zone: str | None, groups: np.ndarray | None = None) -> pl.Series:
    """Put timestamps in `zone`. `groups` tells the nodes of a long table apart."""
    values = times.values
    if values.dtype != pl.Datetime:
        return values
    if zone is None and times.offsets - {0}:
        hours, minutes = divmod(max(times.offsets), 60)
        if len(times.offsets) > 1 or minutes or not -12 <= hours <= 14:
            raise CellError(0, "the UTC offsets do not tell the zone. Name it with --timezone.")
        zone = f"Etc/GMT{-hours:+d}"
    if zone is None:
        return values
    if zone_of(values):
        return values.dt.convert_time_zone(zone)
    early, late = (
        values.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        for which in ("earliest", "latest")
    )
    for at in early.is_null().arg_true()[:1]:
        raise CellError(at, f"the clocks in {zone} skip {values[at]}. Correct it, or --timezone.")
    repeated = (early != late).to_numpy()
    if not repeated.any():
        return early
    return late.zip_with(_second_pass(to_ticks(values, "wall"), repeated, groups), early)


def _second_pass(ticks: np.ndarray, repeated: np.ndarray, groups: np.ndarray | None) -> pl.Series:
    """Which rows of an hour that occurs twice belong to its second pass, by the order of rows."""
    rows = np.flatnonzero(repeated)
    if (np.diff(ticks) < 0).sum() > (np.diff(ticks) > 0).sum():  # Newest first.
        rows = rows[::-1]
    hour = pl.DataFrame({"tick": ticks[rows], "node": 0 * rows if groups is None else groups[rows]})
    tick = pl.col("tick")
    later = ~tick.is_first_distinct() | (tick.diff() < 0).fill_null(False).cum_max()
    second = np.zeros(len(ticks), bool)
    second[rows] = hour.select(later.over("node", tick // DAY)).to_series().to_numpy()
    opening = ticks < ticks.min() + HOUR
    if repeated[ticks.argmin()] and not second[opening].any() and not repeated.all():
        second |= repeated & opening  # The table starts inside the hour and runs straight on.
    return pl.Series(second)


def infer_timeline(times: pl.Series) -> tuple[Timeline, np.ndarray]:
    """The grid that these times lie on, and the row of each."""
    distinct = times.unique().sort()
    if len(distinct) < 2:
        raise CellError(0, "there is only one time, so the step is unknown. Give more rows.")
    candidates = [line for clock in _clocks(distinct) for line in _grids(distinct, clock)]
    best = max(candidates, key=lambda line: line.locate(distinct)[1].sum())
    return _span(best, times, inferred=True)


def continue_timeline(like: Timeline, times: pl.Series) -> tuple[Timeline, np.ndarray]:
    """The stretch of `like`'s grid that covers these times, and the row of each."""
    return _span(like, times, inferred=False)


def rows_on(timeline: Timeline, times: pl.Series) -> np.ndarray:
    """The row of each time, all of which must be on the grid."""
    try:
        rows, exact = timeline.locate(times)
    except DataError as error:
        raise CellError(0, str(error)) from None
    for at in np.flatnonzero(~exact)[:1].tolist():
        raise CellError(
            at,
            f"{times[at]} is off the series' step of {timeline.step_label}, between "
            f"{timeline.label(rows[at])} and {timeline.label(rows[at] + 1)}. "
            "Correct it, or resample the table to that step.",
        )
    return rows


def _clocks(distinct: pl.Series) -> list[Clock]:
    """The ways in which these times may advance, the likeliest first."""
    if distinct.dtype.is_integer():
        return ["count"]
    usual = np.median(np.diff(to_ticks(distinct, "elapsed")))
    if zone_of(distinct) and usual <= HOUR:
        return ["elapsed"]
    clocks: list[Clock] = ["month", "wall"] if usual >= 27 * DAY else ["wall"]
    return [*clocks, "elapsed"] if zone_of(distinct) else clocks


def _grids(distinct: pl.Series, clock: Clock) -> list[Timeline]:
    """The grids that most of the times follow, so that a stray one is blamed and not obeyed."""
    ticks = to_ticks(distinct, clock)
    units = month_of(ticks) if clock == "month" else ticks
    gaps = np.diff(np.unique(units))
    if not len(gaps):
        return []
    step = _commonest(gaps)
    finest = int(np.gcd.reduce(gaps))
    if (gaps == finest).sum() >= max(3, len(gaps) / 5):
        step = finest
    days = [1]
    typical = units % step == _commonest(units % step)
    if clock == "month":
        days = [_commonest(distinct.dt.day().to_numpy()), 31]
    start = int(ticks[typical][0])
    if clock == "count":
        return [Timeline("integer", clock, start, step, 1)]
    zone = zone_of(distinct)
    # Spreadsheets and pandas hold a date as its midnight.
    dated = not zone and start % DAY == 0 and (clock == "month" or step % DAY == 0)
    return [Timeline("date" if dated else "datetime", clock, start, step, 1, zone, d) for d in days]


def _commonest(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _span(grid: Timeline, times: pl.Series, inferred: bool) -> tuple[Timeline, np.ndarray]:
    if grid.kind != "integer":
        ticks = to_ticks(times, "elapsed")
        for at in np.flatnonzero(np.abs(ticks) > _FURTHEST)[:1].tolist():
            year = times[at : at + 1].dt.year()[0]
            raise CellError(at, f"the year {year} must be mistyped. Correct it or remove the row.")
    rows = rows_on(grid, times)
    present = rows if (np.diff(rows) > 0).all() else pl.Series(rows).unique().sort().to_numpy()
    if present[-1] - present[0] >= len(present):
        _check_gaps(grid, rows, present)
    stride = int(np.gcd.reduce(np.diff(present)))
    if not inferred and len(present) > 3 and stride > 1:
        found = replace(grid, step=grid.step * stride).step_label
        raise CellError(
            0, f"the step is {found}, but the model's is {grid.step_label}. Give rows at its step."
        )
    return grid.window(int(present[0]), int(present[-1]) + 1), rows - present[0]


def _check_gaps(grid: Timeline, rows: np.ndarray, present: np.ndarray) -> None:
    """Refuse a few times far from the rest, which is what a mistyped year looks like."""
    widest = int(np.diff(present).argmax())
    before, after = present[: widest + 1], present[widest + 1 :]
    gap, length = int(after[0] - before[-1]), int(present[-1] - present[0])
    stray, few = (before[-1], len(before)) if len(before) < len(after) else (after[0], len(after))
    far = gap > 2 * (length - gap) if grid.seconds is None else gap * grid.seconds > 300 * 86400
    lonely = few <= max(2, len(present) / 100) and gap > 50 and far
    if lonely or length > max(MAX_ROWS_PER_TIME * len(present), 100_000):
        raise CellError(
            int((rows == stray).argmax()),
            f"{grid.label(stray)} lies {gap:,} steps of {grid.step_label} from the other times. "
            "If it is mistyped, correct it; otherwise remove the rows beyond the gap.",
        )

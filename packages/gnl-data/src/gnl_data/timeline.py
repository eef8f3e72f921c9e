"""The regular grid of times that a series lives on."""

import re
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gnl_data.errors import DataError
from gnl_data.times import DAY, HOUR, SECOND, parse_times

Kind = Literal["integer", "date", "datetime"]
Clock = Literal["count", "wall", "elapsed", "month"]

_LENGTHS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": 60 * SECOND, "second": SECOND}
_MONTHS = {"year": 12, "month": 1}
_SHORT = {"w": "week", "d": "day", "h": "hour", "m": "minute", "min": "minute", "s": "second"}
_SHORT |= {"mo": "month", "y": "year"}


@dataclass(frozen=True)
class Timeline:
    """Rows 0 to `length - 1` at a fixed step. Methods also accept rows outside that range.

    Times are held as ticks: the integers themselves, or microseconds since 1970. The `clock` says
    how a step is taken: on the local `wall` clock, in `elapsed` time (ticks are then UTC), or by
    calendar `month` to `month_day`, where 31 is the month's last day.
    """

    kind: Kind
    clock: Clock
    start: int
    step: int
    length: int
    zone: str | None = None
    month_day: int = 1

    @classmethod
    def regular(
        cls, start: str | int | date, step: str | int | timedelta, length: int
    ) -> "Timeline":
        """Build a grid from its first time and a step such as `"5m"`, `"1 week"` or `"1mo"`."""
        first = parse_times(pl.Series([start])).values
        if first.dtype == pl.Int64:
            if not isinstance(step, int) or step < 1:
                raise DataError(f"Integer time needs a positive integer step, not {step!r}.")
            return cls("integer", "count", first[0], step, length)
        size, monthly = _parse_step(step)
        zone = zone_of(first)
        kind: Kind = (
            "date" if first.dtype == pl.Date and (monthly or size % DAY == 0) else "datetime"
        )
        clock: Clock = "month" if monthly else "elapsed" if zone and size % DAY else "wall"
        day = first[0].day if monthly else 1
        return cls(kind, clock, int(to_ticks(first, clock)[0]), size, length, zone, day)

    @property
    def seconds(self) -> float | None:
        """The nominal step, with a month as 30.4375 days. None for integer time."""
        if self.clock == "count":
            return None
        return self.step * 30.4375 * 86400 if self.clock == "month" else self.step / SECOND

    @property
    def step_label(self) -> str:
        """The step in words, such as `5 minutes`."""
        units = {"count": {"step": 1}, "month": _MONTHS}.get(self.clock, _LENGTHS)
        name = next((name for name, size in units.items() if self.step % size == 0), "second")
        count = self.step / units[name]
        return f"{count:.12g} {name}{'' if count == 1 else 's'}"

    def at(self, rows: ArrayLike) -> pl.Series:
        """The times of these rows, as Int64, Date or Datetime."""
        ticks = pl.Series("time", self._ticks(np.ravel(rows)))
        if self.kind == "integer":
            return ticks
        if self.clock == "elapsed":
            return ticks.cast(pl.Datetime("us", self.zone))
        times = ticks.cast(pl.Datetime("us"))
        if self.kind == "date":
            return times.cast(pl.Date)
        return _localise(times, self.zone) if self.zone else times

    def wall(self, rows: ArrayLike) -> np.ndarray:
        """The local wall clock as datetime64[s], or the values of integer time."""
        ticks = self._ticks(rows)
        if self.clock == "elapsed":
            ticks = to_ticks(self.at(rows), "wall").reshape(ticks.shape)
        return ticks if self.kind == "integer" else (ticks // SECOND).astype("datetime64[s]")

    def label(self, row: int) -> str:
        """The time of a row as text that `row` reads back."""
        time = self.at([row])[0]
        if not isinstance(time, datetime):
            return str(time)
        return time.isoformat(" ", "auto" if time.second or time.microsecond else "minutes")

    def locate(self, times: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """For each time, the last row at or before it, and whether it is exactly that row's."""
        if times.dtype.is_integer() != (self.kind == "integer"):
            wanted = "whole numbers" if self.kind == "integer" else "dates"
            raise DataError(
                f"The series' times are {wanted} such as {self.label(0)}, but {times[0]} is not."
            )
        if zone_of(times):
            times = times.dt.convert_time_zone(self.zone) if self.zone else times
        elif self.zone and self.clock == "elapsed":
            times = _localise(times.cast(pl.Datetime("us")), self.zone)
        ticks = to_ticks(times, self.clock)
        if self.clock == "month":
            rows = (month_of(ticks) - month_of(self.start)) // self.step
            rows -= self._ticks(rows) > ticks
        else:
            rows = (ticks - self.start) // self.step
        return rows, self._ticks(rows) == ticks

    def row(self, time: str | int | date, side: str = "left") -> int:
        """Find a time: the first row at or after it (`left`), the last at or before it (`right`),
        or its own row (`exact`). On the right, a bare date, week or month means its end.
        """
        parsed = parse_times(pl.Series([time]))
        times = parsed.values
        if self.kind == "integer" and str(time).strip().isdigit():
            times = pl.Series([int(str(time))])
        elif parsed.offsets and not self.zone:
            raise DataError(
                f"{time} has a UTC offset, but the series has no time zone. Leave it off."
            )
        elif side == "right" and parsed.days and self.kind != "integer":
            times = times.cast(pl.Datetime("us")) + timedelta(days=parsed.days, microseconds=-1)
        rows, exact = self.locate(times)
        row = int(rows[0])
        if exact[0] or side == "right":
            return row
        if side == "left":
            return row + 1
        raise DataError(
            f"{time} is not a time of the series, whose step is {self.step_label}. "
            f"The nearest are {self.label(row)} and {self.label(row + 1)}."
        )

    def window(self, start: int, stop: int) -> "Timeline":
        """Rows `start` to `stop - 1` as a timeline of their own."""
        return replace(self, start=int(self._ticks(start)), length=max(int(stop - start), 0))

    def same_step(self, other: "Timeline") -> bool:
        """Whether both advance by the same amount."""
        return self.step_label == other.step_label

    def to_json(self) -> dict[str, Any]:
        """The fields as plain values."""
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Timeline":
        """Undo `to_json`."""
        return cls(**fields)

    def _ticks(self, rows: ArrayLike) -> np.ndarray:
        steps = np.asarray(rows, dtype=np.int64) * self.step
        if self.clock != "month":
            return self.start + steps
        month = (month_of(self.start) + steps).astype("datetime64[M]")
        first, following = (m.astype("datetime64[D]").astype(np.int64) for m in (month, month + 1))
        return np.minimum(first + self.month_day - 1, following - 1) * DAY + self.start % DAY


def zone_of(times: pl.Series) -> str | None:
    """The time zone of a column, if it has one."""
    return getattr(times.dtype, "time_zone", None)


def to_ticks(times: pl.Series, clock: Clock) -> np.ndarray:
    """Times as the integers that a timeline with this clock counts in."""
    if times.dtype.is_integer():
        return times.cast(pl.Int64).to_numpy()
    if zone_of(times) and clock != "elapsed":
        times = times.dt.replace_time_zone(None)
    return times.to_numpy().astype("datetime64[us]", copy=False).view(np.int64)


def month_of(ticks: ArrayLike) -> np.ndarray:
    """Months since January 1970."""
    return np.asarray(ticks).astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def _localise(times: pl.Series, zone: str) -> pl.Series:
    """Attach a zone. A time that the clocks skip moves an hour on, as they do."""
    now, later = (
        each.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for each in (times, times + timedelta(hours=1))
    )
    return now.fill_null(later)


def _parse_step(step: str | int | timedelta) -> tuple[int, bool]:
    """A step's size in microseconds or months, and whether it is months."""
    if isinstance(step, timedelta) and step > timedelta(0):
        return step // timedelta(microseconds=1), False
    if match := re.fullmatch(r"([1-9]\d*) ?([a-z]+?)s?", str(step)):
        unit = _SHORT.get(match[2], match[2])
        if size := (_LENGTHS | _MONTHS).get(unit):
            return int(match[1]) * size, unit in _MONTHS
    raise DataError(f"{step!r} is not a step. Write one such as '5m', '1 hour', '1w' or '1mo'.")

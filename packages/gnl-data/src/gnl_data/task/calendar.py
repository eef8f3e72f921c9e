"""Where a time lies in its day, week and season. Always from the timestamp, never the row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnl_data.timeline import Timeline

DAY = 86_400
YEAR_DAYS = 365.25
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class Cycles:
    """The length of each cycle in steps; None where the series' step cannot show it."""

    day: float | None
    week: float | None
    season: float | None

    @classmethod
    def of(cls, timeline: Timeline, period: int | None) -> "Cycles":
        """Follow the series' frequency. `period` replaces the year as the season."""

        def steps(seconds: float) -> float | None:
            fits = timeline.seconds is not None and seconds >= 2 * timeline.seconds
            return seconds / timeline.seconds if fits and timeline.seconds else None

        return cls(steps(DAY), steps(7 * DAY), period or steps(YEAR_DAYS * DAY))


class Calendar:
    """The calendar of rows 0 to `length - 1`, which may reach past the timeline's end."""

    def __init__(self, timeline: Timeline, period: int | None, length: int) -> None:
        self.timeline, self.period = timeline, period
        self.wall = timeline.wall(np.arange(length))
        self.ticks = self.wall.astype(np.int64)

    @cached_property
    def time_of_day(self) -> np.ndarray:
        """Hours since local midnight."""
        return self.ticks % DAY / 3600

    @cached_property
    def day_of_week(self) -> np.ndarray:
        """0 for Monday."""
        return (self.ticks // DAY + 3) % 7

    @cached_property
    def weekend(self) -> np.ndarray:
        """1 on Saturday and Sunday."""
        return (self.day_of_week >= 5).astype(np.int64)

    @cached_property
    def season(self) -> np.ndarray:
        """Steps into the period or, without one, days into the year."""
        timeline = self.timeline
        if self.period is None:
            return (
                (self.wall - self.wall.astype("datetime64[Y]")).astype(np.int64) / DAY % YEAR_DAYS
            )
        if timeline.clock == "month":
            return self.wall.astype("datetime64[M]").astype(np.int64) // timeline.step % self.period
        return (timeline.start // timeline.step + np.arange(len(self.wall))) % self.period

"""How trips become a series and a graph."""

from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator

from gnl_data.config.base import Settings
from gnl_data.config.data import Names, Text, TimeZone


def _spelled(value: Any) -> Any:
    return str(value) if isinstance(value, date) else value


Time = Annotated[str, BeforeValidator(_spelled)]


class TripsConfig(Settings):
    """One field for each flag of `gnl data trips`. Times are on the local wall clock."""

    step: str = "30m"
    graph_before: Time | None = None
    start: Time | None = None
    end: Time | None = None
    """The last time kept. A bare date means the end of that day."""
    timezone: TimeZone = None
    """By default New York for TLC records, or else the zone that the timestamps carry."""
    unknown_zones: Names | None = None
    """Ids that stand for no place. By default 264 and 265 in TLC records."""
    nodes: Text | None = None
    """A table of the zones to keep."""
    time_column: Text | None = None
    origin_column: Text | None = None
    destination_column: Text | None = None
    count_column: Text | None = None
    """`none` if each row is one trip."""
    day_first: bool | None = None

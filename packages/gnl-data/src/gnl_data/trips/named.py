"""The named sets that are files of trips, counted as they are read."""

from functools import lru_cache
from pathlib import Path

import polars as pl

from gnl_data.config.named import NAMED_SETS
from gnl_data.config.trips import TripsConfig
from gnl_data.readers.inputs import Inputs, named_file
from gnl_data.trips.demand import Demand, read_trips


def add_named_trips(inputs: Inputs) -> None:
    """Let a named set's trips give the inputs that the user did not."""
    name = inputs.config.name
    if name is None or not NAMED_SETS[name].trips:
        return
    named = NAMED_SETS[name]
    trips = named_file(name, named.trips)
    zones = named_file(name, named.files["nodes"]) if "nodes" in named.files else None
    versions = tuple(Path(path).stat().st_mtime_ns for path in filter(None, (trips, zones)))
    demand = _counted(trips, zones, versions)
    frames = {
        "series": demand.panel,
        "graph": demand.flows,
        "nodes": pl.DataFrame({"node": demand.panel.nodes}),
        **({"nearby": demand.travel_times} if len(demand.travel_times) else {}),
    }
    inputs.frames = {**inputs.frames, **{r: f for r, f in frames.items() if not inputs.has(r)}}
    inputs.notes += [
        f"Dropped {rows:,} rows of trips: {why}." for why, rows in demand.dropped.items()
    ]
    inputs.notes += demand.notes


@lru_cache(maxsize=1)  # Every arm of a study reads the same trips.
def _counted(trips: str, zones: str | None, versions: tuple[int, ...]) -> Demand:
    return read_trips([trips], TripsConfig(nodes=zones))

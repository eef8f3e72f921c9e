"""Turn trips into a folder that `gnl fit` and `gnl study run` read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gnl_data.config.load import validate
from gnl_data.config.trips import TripsConfig
from gnl_data.trips.demand import Demand, read_trips
from gnl_eval.files import write_json, write_table
from gnl_eval.runs.manifest import describe
from gnl_eval.runs.publish import check_target, publishing

_KIND = "trip count"
_FILES = {
    "series": "series.parquet",
    "graph": "graph.parquet",
    "nodes": "nodes.parquet",
    "nearby": "travel_times.parquet",
}
_SUMMARY = "trips.json"


@dataclass(frozen=True)
class PreparedTrips:
    """What `prepare_trips` wrote.

    Attributes:
        options: The keywords with which `gnl.fit` and `gnl.run_study` read the folder.
        summary: The content of `trips.json`: sizes, the dropped rows by reason, and notes.
    """

    options: dict[str, str]
    summary: dict[str, Any]


def prepare_trips(
    trips: Any, output: str | Path, *, force: bool = False, **options: Any
) -> PreparedTrips:
    """Count pickups per zone and flows between zones, and write them whole or not at all.

    `trips` is a path or a frame, or a list of them. `options` are the flags of `gnl data trips`,
    such as `step="30m"` and `graph_before="2023-01-21"`.
    """
    config, output = validate(TripsConfig, options, "The settings"), Path(output)
    check_target(output, _KIND, [*_FILES.values(), _SUMMARY], force)
    several = isinstance(trips, Sequence) and not isinstance(trips, str)
    demand = read_trips(trips if several else [trips], config)
    tables, summary = _tables(demand), _summary(demand, config)
    with publishing(output, _KIND, force) as staging:
        for role, table in tables.items():
            write_table(staging / _FILES[role], table)
        write_json(staging / _SUMMARY, summary)
        describe(staging, _KIND)
    reading = {role: str(output / _FILES[role]) for role in tables} | {"missing_value": "none"}
    timeline = demand.panel.timeline
    if config.graph_before and timeline.row(config.graph_before) < timeline.length:
        reading["test_start"] = config.graph_before
    return PreparedTrips(reading, summary)


def _tables(demand: Demand) -> dict[str, pl.DataFrame]:
    panel = demand.panel
    nodes = pl.Series("node", panel.nodes)
    rows, columns = np.indices(panel.values.shape).reshape(2, -1)
    # Long, since a zone may have any name, even that of the time column.
    pickups = pl.Series("value", panel.values.ravel(), nan_to_null=True).cast(pl.Int64)
    tables = {
        "series": pl.DataFrame([panel.timeline.at(rows), nodes.gather(columns), pickups]),
        "graph": demand.flows,
        "nodes": nodes.to_frame(),
    }
    return tables | ({"nearby": demand.travel_times} if len(demand.travel_times) else {})


def _summary(demand: Demand, config: TripsConfig) -> dict[str, Any]:
    timeline = demand.panel.timeline
    between = demand.flows.filter(pl.col("source") != pl.col("target"))
    return {
        "rows": demand.rows,
        "kept": demand.rows - sum(demand.dropped.values()),
        "dropped": demand.dropped,
        "pickups": int(np.nansum(demand.panel.values)),
        "zones": len(demand.panel.nodes),
        "times": timeline.length,
        "step": timeline.step_label,
        "start": timeline.label(0),
        "end": timeline.label(timeline.length - 1),
        "edges": between.select("source", "target").n_unique(),
        "notes": list(demand.notes),
        "settings": config.model_dump(mode="json"),
    }

"""The named data sets: their files under `$GNL_DATA_DIR/NAME`, and how to read them."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Files = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class NamedSet:
    """For each role, the file names to look for, best first; and the reading options.

    A set with `trips` has no series or graph on disk: they are counted from that file. Its
    `split` takes the place of boundaries that a config has for another set.
    """

    files: Files
    options: dict[str, Any] = field(default_factory=dict)
    fetchable: bool = False
    trips: tuple[str, ...] = ()
    split: dict[str, str] = field(default_factory=dict)
    caveat: str | None = None


_BAY: Files = {"graph": ("adj_mx_bay.pkl",), "nodes": ("graph_sensor_locations_bay.csv",)}
_REGIONS: Files = {"series": ("counts.csv",), "graph": ("edges.csv",), "nodes": ("nodes.csv",)}
_BORDERS = {"undirected": True, "missing_value": "none"}
_RMD_GLOBALS = ("Global_Disaster_Total", "Global_Holidays_Average", "Global_Holidays_Total")

NAMED_SETS = {
    "metr-la": NamedSet(
        {
            "series": ("metr-la.parquet", "metr-la.h5", "METR-LA.csv"),
            "graph": ("adj_mx.pkl",),
            "nodes": ("graph_sensor_locations.csv",),
        },
        {"missing_value": 0.0},
        fetchable=True,
    ),
    "pems-bay": NamedSet(
        {"series": ("pems-bay.parquet", "pems-bay.h5", "PEMS-BAY.csv"), **_BAY},
        {"missing_value": 0.0},
        fetchable=True,
    ),
    "pems-bay-63": NamedSet(
        {"series": ("speed.parquet",), **_BAY},
        {"missing_value": 0.0},
        caveat="This is a subset, 63 of PEMS-BAY's 325 sensors, so its scores are not PEMS-BAY's.",
    ),
    "flu-bybw": NamedSet(_REGIONS, {**_BORDERS, "exposure": "population_2001"}),
    "chickenpox": NamedSet(_REGIONS, {**_BORDERS, "exposure": "population_2016"}),
    "measles": NamedSet(
        _REGIONS, {**_BORDERS, "exposure": "population", "ignore": ("year", "week")}
    ),
    "nc-sids": NamedSet(
        {"graph": ("edges.csv",), "nodes": ("nodes.csv",)},
        {**_BORDERS, "value_column": "sid74", "exposure": "bir74"},
    ),
    "england-covid": NamedSet(
        {"series": ("counts.csv",), "graph": ("mobility.parquet",)}, {"missing_value": "none"}
    ),
    "rmd-pt": NamedSet(
        {**_REGIONS, "series": ("series.csv",)}, {**_BORDERS, "global_columns": _RMD_GLOBALS}
    ),
    "taxi-manhattan": NamedSet(
        {"nodes": ("nodes.csv",), "nearby": ("edges.csv",)},
        {"missing_value": "none"},
        trips=("od_30min_2019-01.csv.gz",),
    ),
    "taxi-green": NamedSet(
        {},
        {"missing_value": "none"},
        trips=("trips.parquet",),
        split={"val_start": "2023-01-19", "test_start": "2023-01-21", "test_end": "2023-01-24"},
    ),
}


def data_folder(name: str) -> Path:
    """Where a named set lives: `$GNL_DATA_DIR/NAME`, by default `data/raw/NAME`."""
    return Path(os.environ.get("GNL_DATA_DIR") or "data/raw").expanduser().absolute() / name

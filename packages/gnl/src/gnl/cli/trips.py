"""`gnl data trips`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from gnl.cli.options import Force, with_flags
from gnl.cli.output import note
from gnl_eval.cli import AsJson, show
from gnl_eval.explain.text import count

_FLAGS: list[tuple[str, Any, str | None, str]] = [
    ("step", str, "STEP", "The length of a slot. It must divide a day. [default: 30m]"),
    ("graph_before", str, "TIME", "Only trips picked up before this give edges."),
    ("start", str, "TIME", "The first time to keep. [default: as the records show]"),
    ("end", str, "TIME", "The last time to keep."),
    ("nodes", str, "FILE", "A table of the zones to keep, even those without trips."),
    ("timezone", str, "ZONE", "The local zone. [default: America/New_York for TLC records]"),
    ("unknown_zones", list[str], "IDS", "Ids of no place. [default: 264,265 for TLC records]"),
    ("time_column", str, "COL", "The pickup time."),
    ("origin_column", str, "COL", "The pickup zone."),
    ("destination_column", str, "COL", "The drop-off zone."),
    ("count_column", str, "COL|none", "The trips that a row stands for."),
    ("day_first", bool, None, "How to read dates such as 01/02/2024, where that is open."),
]


@with_flags(_FLAGS)
def trips(
    options: dict[str, Any],
    files: Annotated[
        list[Path], typer.Argument(help="TLC records, or counted origin-destination rows.")
    ],
    output: Annotated[Path, typer.Option(help="The folder for the series and the graph.")],
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Turn trips into pickups per zone and a directed graph."""
    from gnl.trips import prepare_trips

    prepared = prepare_trips(files, output, force=force, **options)
    summary = prepared.summary
    note(summary["notes"])
    flags = shlex.join(
        word
        for key, value in prepared.options.items()
        for word in (f"--{key.replace('_', '-')}", value)
    )
    lines = [
        f"Read {count(summary['rows'], 'row')}, and dropped {summary['rows'] - summary['kept']:,}.",
        *(f"{rows:>11,}  {reason}" for reason, rows in summary["dropped"].items()),
        f"{count(summary['pickups'], 'pickup')} in {count(summary['zones'], 'zone')}, every "
        f"{summary['step']} from {summary['start']} to {summary['end']}.",
        f"{count(summary['edges'], 'directed edge')}. They are dated, so a fit sums only those of "
        "its training part.",
        "Fit a model, or compare several:",
        f"  gnl fit {flags} --output runs/demand",
        f"  gnl study run --config taxi_demand {flags} --output runs/taxi_demand",
    ]
    show(summary | {"options": prepared.options}, "\n".join(lines), as_json)

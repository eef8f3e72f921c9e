"""The flags that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Config = Annotated[str | None, typer.Option(help="A YAML file, or the name of a shipped config.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what gnl wrote there before.")]
Seeds = Annotated[int | None, typer.Option(min=1, help="How many seeds a study's arms get.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="The --output folder of a fit.")]

# Name, type, placeholder and help. Values are checked with the config's own.
_Flag = tuple[str, Any, str | None, str]
DATA_FLAGS: list[_Flag] = [
    ("series", str, "FILE", "Wide (time, a column a node) or long (time, node, value)."),
    ("data", str, "NAME", "A named data set under $GNL_DATA_DIR, in place of the files."),
    ("time_column", str, "COL", "The series' time column."),
    ("node_column", str, "COL", "A long series' node column."),
    ("value_column", str, "COL", "A long series' value column."),
    ("ignore", list[str], "COLS", "Columns of the series to leave out."),
    ("timezone", str, "ZONE", "The zone of local times, such as Europe/Berlin."),
    ("day_first", bool, None, "How to read dates such as 01/02/2024, where that is open."),
    ("decimal", str, ".|,", "The decimal mark, where numbers such as 1,234 leave it open."),
    ("covariates", str, "FILE", "Covariates beside a wide series."),
    ("global_columns", list[str], "COLS", "Columns that are covariates of all nodes."),
    ("known_ahead", list[str], "COLS", "Covariates that are read at the target time."),
    ("graph", str, "FILE", "An edge list, road distances, a labelled matrix or a DCRNN pickle."),
    ("undirected", bool, None, "Let each edge run both ways."),
    ("graph_kind", str, "KIND", "What the graph's numbers are: weights, distances or unweighted."),
    ("weight_column", str, "COL", "The edge list's weight column."),
    ("nearby", str, "FILE", "Travel times or borders, for lightgbm's nearest nodes."),
    ("nodes", str, "FILE", "A table with a row a node."),
    ("node_covariates", list[str], "COLS", "Columns of the node table that enter the model."),
    ("exposure", str, "COL|FILE", "The population at risk, for counts."),
    ("rules", str, "FILE", "Screening rules, or the name of shipped ones."),
    ("missing_value", str, "V|none", "A reading that means missing."),
]
MODEL_FLAGS: list[_Flag] = [
    ("horizon", str, "H", "Steps ahead: 3, 3,6,12 or 1-36; 0 for a regression. [default: 1]"),
    ("period", int, "N", "The season's length in steps, where time is an integer."),
    ("val_start", str, "TIME", "The first target time of the validation part."),
    ("test_start", str, "TIME", "The first target time of the test part."),
    ("test_end", str, "TIME", "The last target time of the test part."),
    ("family", str, "NAME", "auto, normal, student_t, johnson_su, negative_binomial, ..."),
    ("model", str, "NAME", "graph_namlss, namlss, distributional_gnn, point_gnn, last_value, ..."),
    ("long_range", int, "N", "Candidates for learned long-range neighbours; 0 for none."),
    ("loss", str, "NAME", "blend, or likelihood alone."),
    ("summaries", bool, None, "Add plain summaries of the neighbours as features."),
    ("training_cells", int, "N", "Learn from a subsample of this many training targets."),
    ("members", int, "N", "Seeds in the ensemble."),
    ("steps", int, "N", "Training steps of each member."),
    ("refit", str, "PART", "Retrain with more rows: none, validation or all."),
    ("calibrate", bool, None, "Add split-conformal quantiles."),
    ("calibrate_by", list[str], "COLS", "Calibrate by horizon, node or time_of_day."),
    ("threshold", float, "X", "The alert level in a report on counts, per 100,000 of exposure."),
    ("seed", int, "N", "[default: 0]"),
    ("device", str, "NAME", "auto, cpu or cuda."),
]
_SPELLINGS = {
    "global_columns": "--global",
    "day_first": "--day-first/--month-first",
    "undirected": "--undirected/--directed",
}


def with_flags(*groups: list[_Flag]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags. It gets those that were used as its parameter `options`."""
    flags = [flag for group in groups for flag in group]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name, *_ in flags}
            options = {
                name: ",".join(value) if isinstance(value, list) else value
                for name, value in given.items()
                if value is not None
            }
            command(options=options, **arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
        parameters = [*own, *(_parameter(*flag) for flag in flags)]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate


def _parameter(name: str, kind: Any, placeholder: str | None, text: str) -> inspect.Parameter:
    spelling = _SPELLINGS.get(name, f"--{name.replace('_', '-')}")
    option = typer.Option(spelling, metavar=placeholder, help=text, show_default=False)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )

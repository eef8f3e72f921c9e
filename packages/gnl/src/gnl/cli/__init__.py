"""The `gnl` command. Heavy modules load inside the commands, so that `--help` answers at once."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from gnl.cli import data, fitting, priorities, screen, studies, trips, using
from gnl_adapters.errors import AdapterError
from gnl_data.errors import DataError
from gnl_eval.cli import add_commands, new_app, run
from gnl_eval.errors import EvalError
from gnl_models.errors import ModelError

if TYPE_CHECKING:
    import polars as pl


def _read_table(path: Path) -> "pl.DataFrame":
    from gnl_data.readers.table import read_table

    return read_table(path)


def build_app() -> typer.Typer:
    """All commands, in the order in which a newcomer needs them."""
    app = new_app("Interpretable distributional regression on graphs. Start with `gnl demo`.")
    for command in (
        fitting.demo,
        fitting.fit,
        fitting.dry_run,
        using.predict,
        using.summary,
        using.explain,
        priorities.priorities,
    ):
        app.command()(command)
    add_commands(app, _read_table)
    app.add_typer(studies.probe, name="probe")
    app.add_typer(studies.study, name="study")
    sets = typer.Typer(help="Download, describe, screen and prepare data.", no_args_is_help=True)
    for command in (data.fetch, data.inspect, screen.screen, trips.trips):
        sets.command()(command)
    app.add_typer(sets, name="data")
    return app


def main() -> None:
    """Run the command line. Bad input ends in a short message and exit status 2."""
    run(build_app(), (AdapterError, DataError, EvalError, ModelError))

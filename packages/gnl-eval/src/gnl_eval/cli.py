"""The `gnl-eval` commands. Heavy modules load inside them, so that `--help` answers at once."""

import atexit
import gc
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnl_eval import files, printing
from gnl_eval.errors import EvalError

if TYPE_CHECKING:
    import polars as pl

    from gnl_eval.forecast import Forecast

TableReader = Callable[[Path], "pl.DataFrame"]


class Part(StrEnum):
    test = "test"
    validation = "validation"


class Estimator(StrEnum):
    empirical = "empirical"
    fair = "fair"


Source = Annotated[Path, typer.Argument(help="A forecast table, or a run's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
PartOption = Annotated[Part, typer.Option(help="Which of a run's forecasts to take.")]
EstimatorOption = Annotated[Estimator, typer.Option(help="The CRPS estimator for samples.")]
Observations = Annotated[
    Path | None, typer.Option(help="A table of time, node and y, for forecasts that lack y.")
]
_COLUMNS = "Columns, separated by commas: node, horizon, time_of_day or any other."


def add_commands(app: typer.Typer, read_table: TableReader) -> None:
    """Add `score`, `compare`, `calibrate`, `report` and `gate check` to a Typer application."""

    def load(path: Path, part: Part, observations: Path | None) -> "Forecast":
        from gnl_eval.tidying import tidy_table

        forecast = _read_forecast(path, part, read_table)
        if observations is None:
            return forecast
        truth = read_table(observations)
        with _about(observations):
            return forecast.with_observations(tidy_table(truth))

    @app.command()
    def score(
        forecasts: Source,
        by: Annotated[list[str] | None, typer.Option(help=f"Also by group. {_COLUMNS}")] = None,
        part: PartOption = Part.test,
        observations: Observations = None,
        estimator: EstimatorOption = Estimator.empirical,
        as_json: AsJson = False,
    ) -> None:
        """Score any model's forecasts."""
        from gnl_eval import scoring

        forecast = load(forecasts, part, observations)
        names = _columns(forecast, by)
        with _about(forecasts):
            scores = scoring.score(forecast, estimator.value)
            text = printing.format_scores(scores)
            if names:
                scores["by"] = scoring.score_by(forecast, names, estimator.value).to_dicts()
                text += "\n\n" + printing.format_groups(scores["by"], names)
        show(scores, text, as_json)

    @app.command()
    def compare(
        a: Source,
        b: Source,
        part: PartOption = Part.test,
        observations: Observations = None,
        estimator: EstimatorOption = Estimator.empirical,
        seed: Annotated[int, typer.Option(min=0, help="The bootstrap's seed.")] = 0,
        as_json: AsJson = False,
    ) -> None:
        """Compare two models' forecasts of the same cells, with paired uncertainty."""
        from gnl_eval import comparison

        first, second = load(a, part, observations), load(b, part, observations)
        with _about(f"{a} and {b}"):
            result = comparison.compare(first, second, estimator.value, seed=seed)
        show(result, printing.format_comparison(result, str(a), str(b)), as_json)

    @app.command()
    def calibrate(
        forecasts: Source,
        output: Annotated[Path, typer.Option(help="The quantiles, as .parquet or .csv.")],
        on: Annotated[
            Path | None,
            typer.Option(help="Held-out forecasts to learn from. A run has its validation part."),
        ] = None,
        quantiles: Annotated[
            str | None, typer.Option(help="Levels, such as 0.05,0.5,0.95.")
        ] = None,
        by: Annotated[list[str] | None, typer.Option(help=f"Besides horizon. {_COLUMNS}")] = None,
        observations: Observations = None,
        force: Annotated[bool, typer.Option("--force", help="Replace the output file.")] = False,
        as_json: AsJson = False,
    ) -> None:
        """Turn forecasts into split-conformal quantiles, and score both."""
        from gnl_eval import scoring
        from gnl_eval.conformal import Conformal

        files.is_parquet(output)
        if output.exists() and not force:
            raise EvalError(f"{output} exists. Choose another name, or replace it with --force.")
        if on is None and not forecasts.is_dir():
            raise EvalError("Give --on: the same model's forecasts of other, held-out cells.")
        held_out = load(on or forecasts, Part.validation, observations)
        forecast = load(forecasts, Part.test, observations)
        with _about(on or forecasts):
            conformal = Conformal.fit(
                held_out, parse_levels(quantiles), ["horizon", *_columns(held_out, by)]
            )
        result: dict[str, Any] = {"output": str(output), "uncalibrated": None, "calibrated": None}
        text = f"Wrote {output}."
        with _about(forecasts):
            calibrated = conformal.apply(forecast)
            if len(forecast.observed()):
                before = scoring.score(forecast, levels=conformal.levels)
                after = scoring.score(calibrated)
                result |= {"uncalibrated": before, "calibrated": after}
                text += "\n\n" + printing.format_calibration(before, after)
        calibrated.write(output)
        show(result, text, as_json)

    gate = typer.Typer(help="The decision rule of a merit probe.", no_args_is_help=True)
    gate.command("check")(_check_gate)
    app.command("report")(_report)
    app.add_typer(gate, name="gate")


def _report(folder: Annotated[Path, typer.Argument(help="A run's or a study's folder.")]) -> None:
    """Rebuild a report from saved files."""
    from gnl_eval.report import write_report

    typer.echo(write_report(folder))


def _check_gate(
    folder: Annotated[Path, typer.Argument(help="A probe's folder.")], as_json: AsJson = False
) -> None:
    """Give a probe's verdict. Exit 0 is a pass, 1 a fail and 3 inconclusive."""
    from gnl_eval.gate import check_gate

    verdict = check_gate(folder)
    show(verdict.to_json(), verdict.format(), as_json)
    raise typer.Exit(verdict.exit_code)


def run(app: typer.Typer, errors: tuple[type[Exception], ...]) -> None:
    """Run an application; `errors` and OSError end in a short message and exit status 2."""
    expected: tuple[type[Exception], ...] = (*errors, OSError)
    # Torch brings a million objects. Searching them for cycles, as they load and again at the
    # exit, would be a quarter of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app()
    except expected as error:
        message = str(error)
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename}: {error.strerror}." if error.filename else error.strerror
        typer.echo(f"Error: {printing.printable(message)}", err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def new_app(text: str) -> typer.Typer:
    """An application with this help, in plain text and without tracebacks dressed up."""
    return typer.Typer(
        help=text,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def main() -> None:
    """The `gnl-eval` command."""
    app = new_app("Score, compare and calibrate any model's probabilistic forecasts.")
    add_commands(app, files.read_table)
    run(app, (EvalError,))


def _read_forecast(path: Path, part: Part, read_table: TableReader) -> "Forecast":
    from gnl_eval.forecast import Forecast
    from gnl_eval.tidying import once_each, tidy_table

    if path.is_dir():
        from gnl_eval.runs.folder import read_run

        record = read_run(path)
        return record.forecast if part is Part.test else record.validation_forecast
    table = read_table(path)
    with _about(path):
        return Forecast.from_table(once_each(tidy_table(table)))


@contextmanager
def _about(source: Path | str) -> Iterator[None]:
    """Put the file's name in front of an error."""
    try:
        yield
    except EvalError as error:
        raise EvalError(f"{source}: {error}") from None


def _columns(forecast: "Forecast", by: list[str] | None) -> list[str]:
    from gnl_eval.layouts import find_column

    return [find_column(forecast.table, name) for name in _split(by or [])]


def _split(values: list[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def parse_levels(text: str | None) -> list[float] | None:
    """The value of `--quantiles` as numbers."""
    try:
        return None if text is None else [float(level) for level in _split([text])]
    except ValueError:
        raise EvalError(f"--quantiles is {text!r}. Give levels such as 0.05,0.5,0.95.") from None


def show(value: Any, text: str, as_json: bool) -> None:
    """Print a result as JSON for a program, or as its text."""
    if as_json:
        typer.echo(json.dumps(value, indent=2, allow_nan=False, default=str))
    else:
        typer.echo(printing.printable(text))

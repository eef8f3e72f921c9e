"""`gnl predict`, `gnl summary` and `gnl explain`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gnl.cli.options import RunFolder
from gnl.cli.output import note, say
from gnl_eval.cli import AsJson, show

Covariates = Annotated[Path | None, typer.Option(help="The covariates that go with this series.")]
Exposure = Annotated[Path | None, typer.Option(help="The exposure that goes with this series.")]
Future = Annotated[Path | None, typer.Option(help="Coming values of what is known ahead.")]


class Format(StrEnum):
    table = "table"
    hubverse = "hubverse"


def predict(
    folder: RunFolder,
    output: Annotated[Path, typer.Option(help="A .csv or .parquet file, replaced atomically.")],
    series: Annotated[
        Path | None,
        typer.Option(
            "--series", "--nodes", help="The latest rows, or a node table, laid out as for the fit."
        ),
    ] = None,
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Replay every origin since then.")
    ] = None,
    quantiles: Annotated[str | None, typer.Option(help="Levels. [default: 0.05,0.5,0.95]")] = None,
    above: Annotated[
        float | None, typer.Option(help="Add the probability of a higher value.")
    ] = None,
    below: Annotated[
        float | None, typer.Option(help="Add the probability of a lower value.")
    ] = None,
    above_rate: Annotated[
        float | None,
        typer.Option(min=0, help="Add the probability of more cases per 100,000 of exposure."),
    ] = None,
    terms: Annotated[bool, typer.Option("--terms", help="Add a column for every term.")] = False,
    layout: Annotated[Format, typer.Option("--format", help="The output's layout.")] = Format.table,
    covariates: Covariates = None,
    exposure: Exposure = None,
    future: Future = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "cpu",
) -> None:
    """Forecast past the end of a series with a saved model."""
    from gnl.export import check_output, forecast_table, hub_table
    from gnl.run import load
    from gnl_eval.cli import parse_levels
    from gnl_eval.errors import EvalError
    from gnl_eval.files import write_table
    from gnl_eval.forecast import Forecast
    from gnl_eval.rates import with_rate_exceedance

    if layout is Format.hubverse and (terms or {above, below, above_rate} != {None}):
        raise EvalError(
            "A hub table holds only quantiles. Leave out --terms, --above, --below and "
            "--above-rate."
        )
    levels = parse_levels(quantiles)
    check_output(output, folder, [series, covariates, exposure, future])
    run = load(folder, device)
    forecast = run.predict(
        series, since=since, covariates=covariates, exposure=exposure, future=future, terms=terms
    )
    if above_rate is not None:
        forecast = with_rate_exceedance(forecast, above_rate)
    if layout is Format.hubverse:
        write_table(output, hub_table(run, forecast, levels))
    else:
        table = forecast_table(run, forecast, levels, above, below)
        Forecast(table, forecast.kind).write(output)
    if run.is_of_node_table:
        wrote = f"Wrote forecasts of {len(forecast):,} nodes to {output}."
        note([wrote, "The model was fitted to all known responses, so these are not held out."])
        return
    first, last = forecast.table["origin"].min(), forecast.table["origin"].max()
    origins = f"{first!s}" if first == last else f"origins {first!s} to {last!s}"
    note([f"Wrote {len(forecast):,} forecasts from {origins} to {output}."])
    is_replay = since is not None or run.model.horizons == (0,)
    if is_replay and run.was_fitted_to(forecast.table["time"][0]):
        note(["The model was fitted to some of these times, so their scores would flatter it."])


def summary(folder: RunFolder) -> None:
    """Print each parameter's terms, linear effects, gates, convergence and validation scores."""
    from gnl_eval.explain.summary import summarise
    from gnl_eval.runs.folder import read_run

    say(summarise(read_run(folder)))


def explain(
    folder: RunFolder,
    node: Annotated[str, typer.Option(help="The node's id.")],
    time: Annotated[
        str | None, typer.Option(help="The target time. A node table has none.")
    ] = None,
    horizon: Annotated[int | None, typer.Option(help="[default: the run's shortest]")] = None,
    series: Annotated[
        Path | None,
        typer.Option("--series", "--nodes", help="Rows to forecast from. [default: the run's own]"),
    ] = None,
    covariates: Covariates = None,
    exposure: Exposure = None,
    future: Future = None,
    as_json: AsJson = False,
) -> None:
    """Show one forecast term by term, and the neighbours that moved it."""
    from gnl.run import load
    from gnl_eval.explain.cell import format_cell

    cell = load(folder).explain(
        node,
        time,
        horizon=horizon,
        series=series,
        covariates=covariates,
        exposure=exposure,
        future=future,
    )
    show(cell, format_cell(cell), as_json)
    if cell["in_sample"]:
        what = "node" if time is None else "time"
        note([f"The saved model was fitted to this {what}, so this is not a held-out forecast."])

"""`gnl priorities`."""

from pathlib import Path
from typing import Annotated

import typer

from gnl.cli.options import Force
from gnl.cli.output import note, say

_GROUP = "Ids, prefixes or patterns with *, between commas."


def priorities(
    run: Annotated[
        Path,
        typer.Argument(
            metavar="RUN", help="A run with several horizons, or a study with a production run."
        ),
    ],
    output: Annotated[Path, typer.Option(help="The folder for the tables, figures and report.")],
    needs: Annotated[
        str | None, typer.Option(metavar="IDS", help=f"{_GROUP} [default: RMD_]")
    ] = None,
    responses: Annotated[
        str | None, typer.Option(metavar="IDS", help=f"{_GROUP} [default: PT_]")
    ] = None,
    links: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The only pairs that may be linked.")
    ] = None,
    threshold: Annotated[
        str | None,
        typer.Option(
            metavar="shifts|published",
            help="What a link must beat: chance, or the published floor of 0.05, which nearly all "
            "noise passes. [default: the run's, or shifts]",
        ),
    ] = None,
    gamma: Annotated[float, typer.Option(help="The weight of spillover.")] = 0.5,
    top_k: Annotated[int, typer.Option(help="How many pairs the top lists hold.")] = 20,
    quantile: Annotated[float, typer.Option(help="Where high begins on the decision map.")] = 0.75,
    force: Force = False,
) -> None:
    """Rank unmet needs under a run's forecast: BRGI, CISN and the decision map."""
    from gnl.priorities import rank_priorities
    from gnl_eval.report.priorities.folder import check_writable, write_priorities
    from gnl_eval.report.priorities.words import summary

    check_writable(output, force)
    result = rank_priorities(
        run,
        needs=needs,
        responses=responses,
        links=links,
        threshold=threshold,
        gamma=gamma,
        top_k=top_k,
        quantile=quantile,
    )
    page = write_priorities(output, result, force)
    note(result.notes)
    say(summary(result))
    say(f"Open {page}")

"""`gnl data screen`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnl.cli.options import DATA_FLAGS, Config, Force, with_flags
from gnl.cli.output import note, progress_bars
from gnl_eval.cli import AsJson, show

if TYPE_CHECKING:
    from gnl.screening import Screening

_MOST_LISTED = 10


@with_flags(DATA_FLAGS)
def screen(
    options: dict[str, Any],
    output: Annotated[Path, typer.Option(help="A folder for the screened copy and its report.")],
    source: Annotated[
        str | None, typer.Argument(help="A series file, or a data set's name.")
    ] = None,
    config: Config = None,
    audit: Annotated[
        bool,
        typer.Option(
            "--audit", help="Send names and yearly summaries to Gemini, to propose rules."
        ),
    ] = False,
    audit_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The Gemini model to ask.")
    ] = None,
    cache_dir: Annotated[Path | None, typer.Option(help="Where the audit keeps answers.")] = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither read nor write the audit's cache.")
    ] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Apply screening rules to a copy of a series, and flag near-duplicates."""
    from gnl import screening
    from gnl_data.config.named import NAMED_SETS

    if source is not None:
        options = {"data" if source in NAMED_SETS else "series": source} | options
    with progress_bars() as progress:
        result = screening.screen(
            output=output,
            config=config,
            audit=audit,
            audit_model=audit_model,
            cache=False if no_cache else cache_dir or True,
            force=force,
            progress=progress,
            **options,
        )
    note(result.report["notes"])
    show(result.report, _summary(result), as_json)


def _summary(result: "Screening") -> str:
    from gnl.screening import PROPOSED, REPORT
    from gnl_eval.explain.text import count

    report = result.report
    kept, twins = report["series_read"] - len(report["excluded"]), report["near_duplicates"]
    lines = [
        f"Kept {kept:,} of {report['series_read']:,} series. Removed "
        f"{count(report['altered_cells'], 'reading')} and "
        f"{count(len(report['removed_edges']), 'edge')}."
        if report["rules"]
        else f"No --rules were given, so the copy has all {kept:,} series as they were.",
        f"Flagged {count(len(twins), 'near-duplicate')}{', and left them in:' if twins else '.'}",
        *(
            f"  {twin['series']!r} resembles {twin['of']!r} (correlation {twin['correlation']})"
            for twin in twins[:_MOST_LISTED]
        ),
    ]
    if audit := report["audit"]:
        proposed = count(sum(map(len, audit["proposed"].values())), "rule")
        lines.append(
            f"The audit made {count(audit['calls'], 'call')}, had {audit['cached']:,} cached, and "
            f"proposes {proposed}. None is applied: review {result.folder / PROPOSED}"
        )
        if ungrounded := sum(not answer["sources"] for answer in audit["answers"]):
            lines.append(f"No search result backs {count(ungrounded, 'answer')}.")
    lines.append(f"Every change and flag: {result.folder / REPORT}")
    lines.append(f"Fit the copy: gnl fit --config {shlex.quote(str(result.config))} --output RUN")
    return "\n".join(lines)

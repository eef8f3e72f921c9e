"""`gnl probe run` and `gnl study run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gnl.cli.options import DATA_FLAGS, MODEL_FLAGS, Force, Seeds, with_flags
from gnl.cli.output import note, progress_bars, say

probe = typer.Typer(help="Test whether the graph helps.", no_args_is_help=True)
study = typer.Typer(help="Compare models over seeds.", no_args_is_help=True)

Contract = Annotated[str, typer.Option(help="A YAML file, or the name of a shipped study.")]
Output = Annotated[Path, typer.Option(help="The study's folder. An unfinished one is resumed.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="Fits at a time. [default: one a core, up to 4]")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Fit on this Dask cluster instead.")
]
After = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The passed probe that a replication follows.")
]


@probe.command("run")
@with_flags(DATA_FLAGS, MODEL_FLAGS)
def run_probe(
    options: dict[str, Any],
    output: Output,
    config: Contract = "metr_la_merit_probe",
    seeds: Seeds = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    after: After = None,
    force: Force = False,
) -> None:
    """Fit the model with and without the graph, under a contract fixed in advance."""
    _run(
        config,
        output,
        seeds=seeds,
        jobs=jobs,
        scheduler=scheduler,
        after=after,
        force=force,
        **options,
    )


@study.command("run")
@with_flags(DATA_FLAGS, MODEL_FLAGS)
def run_any(
    options: dict[str, Any],
    config: Contract,
    output: Output,
    seeds: Seeds = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    after: After = None,
    force: Force = False,
) -> None:
    """Fit every arm of a study with every seed, and compare them."""
    _run(
        config,
        output,
        seeds=seeds,
        jobs=jobs,
        scheduler=scheduler,
        after=after,
        force=force,
        **options,
    )


def _run(config: str, output: Path, **arguments: Any) -> None:
    from gnl.studies.runner import run_study
    from gnl_eval.runs.bundle import STUDY, Bundle
    from gnl_eval.runs.manifest import find_manifest

    with progress_bars() as progress:
        page = run_study(config, output, progress=progress, **arguments)
    say(f"Open {page}")
    if (find_manifest(output) or {}).get("gnl") == STUDY:
        bundle = Bundle.open(output)
        note(f"{name} {why}" for name, why in bundle.unfinished().items())
        if bundle.contract["gate"]:
            say(f"For the verdict: gnl gate check {output}")

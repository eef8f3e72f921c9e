"""`gnl demo`, `gnl fit` and `gnl dry-run`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from gnl.cli.options import DATA_FLAGS, MODEL_FLAGS, Config, Force, Seeds, with_flags
from gnl.cli.output import note, progress_bars, say
from gnl_eval.cli import show


def demo(
    output: Annotated[Path, typer.Option(help="The folder for the bundle.")] = Path("runs/demo"),
    seed: Annotated[int, typer.Option(min=0, help="For the simulation and the fits.")] = 0,
    force: Force = False,
) -> None:
    """Fit four models to a simulated road network, and report what they found."""
    from gnl.demo import run_demo

    with progress_bars() as progress:
        page = run_demo(output, seed=seed, force=force, progress=progress)
    files = (
        f"--{role} {shlex.quote(str(output / 'data' / f'{role}.csv'))}"
        for role in ("series", "graph", "nodes")
    )
    say(f"Open {page}\n\nTo fit the same files yourself, and then your own in their place:\n")
    say(f"gnl fit {' '.join(files)} --output {shlex.quote(f'{output}-fit')}")


@with_flags(DATA_FLAGS, MODEL_FLAGS)
def fit(
    options: dict[str, Any],
    output: Annotated[Path, typer.Option(help="The folder for the run.")],
    config: Config = None,
    report: Annotated[bool, typer.Option(help="Write the report.")] = True,
    force: Force = False,
) -> None:
    """Fit one model, forecast the test part, score it and write the report."""
    from gnl.loading import load_task
    from gnl.settings import resolve_run
    from gnl_eval.explain.tables import test_part
    from gnl_eval.printing import format_scores
    from gnl_eval.runs.folder import check_writable

    settings = resolve_run(config, options)
    check_writable(output, force)
    dataset, task = load_task(settings)
    from gnl.api import fit_run  # Bad input has been refused without the wait for torch.

    with progress_bars() as progress:
        run = fit_run(settings, dataset, task, progress)
        progress("Writing", 0, 1)
        run.save(output, force, report)
        progress("Writing", 1, 1)
    note(run.record.fit["notes"])
    say(f"{test_part(run.record.fit)}. {format_scores(run.metrics)}\n")
    hint = f" To predict, give it the last {run.history_rows} rows of a series."
    if task.is_regression:
        hint = " To predict, give it rows with the same covariates."
    say(f"Wrote {output}.{'' if run.model.cannot_predict else hint}")
    if report:
        say(f"Open {output / 'report' / 'report.html'}")


@with_flags(DATA_FLAGS, MODEL_FLAGS)
def dry_run(
    options: dict[str, Any],
    config: Config = None,
    output: Annotated[
        Path | None, typer.Option(help="Where to write resolved_config.json.")
    ] = None,
    seeds: Seeds = None,
) -> None:
    """Check the settings and print them, without opening any data."""
    from gnl.settings import is_study, resolve_diffusion, resolve_run, resolve_study
    from gnl_eval.errors import EvalError
    from gnl_eval.files import write_json
    from gnl_eval.runs.layout import CONFIG, is_run

    if diffusion := resolve_diffusion(config, options, seeds):
        resolved = diffusion.model_dump(mode="json")
    elif is_study(config) or seeds:
        resolved = resolve_study(config, options, seeds)[0]
    else:
        resolved = resolve_run(config, options).model_dump(mode="json")
    if output is not None:
        if is_run(output):
            raise EvalError(
                f"{output} holds a run, whose settings stay as they are. Choose another --output."
            )
        write_json(output / CONFIG, resolved)
    show(resolved, "", as_json=True)

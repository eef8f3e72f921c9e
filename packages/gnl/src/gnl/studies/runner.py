"""The one runner: a study is a list of (arm, seed) jobs, each of which gives a run."""

from collections.abc import Generator
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

from gnl.settings import Source, resolve_diffusion, resolve_study, with_absolute_paths
from gnl.studies.jobs import Finished, Job, check_data, run_job
from gnl.studies.processes import processes
from gnl.studies.replication import prerequisite
from gnl_adapters.cluster import cluster
from gnl_data.config.named import data_folder
from gnl_data.config.run import RunConfig
from gnl_data.errors import DataError
from gnl_eval.runs.bundle import run_name, seeds_of
from gnl_eval.runs.folder import write_run
from gnl_eval.runs.study import open_study
from gnl_models.base import Progress, silent
from gnl_models.errors import ModelError

Outcome = tuple[str, Finished | str]
_DIED = "Its worker process died, perhaps out of memory."


def run_study(
    config: Source,
    output: str | Path,
    *,
    seeds: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    after: str | Path | None = None,
    force: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Path:
    """Fit every arm with every seed, skipping fits that an earlier call finished.

    The fits run in `jobs` local processes, or on the Dask cluster at `scheduler`. `after` is the
    passed probe that a replication follows. `options` are as for `fit`, with files rather than
    frames. Returns the report's page.
    """
    if own := resolve_diffusion(config, options | {"scheduler": scheduler, "after": after}, seeds):
        from gnl.studies.diffusion import run_diffusion  # Otherwise only the workers need torch.

        return run_diffusion(own, output, force=force, progress=progress)
    if jobs and scheduler:
        raise DataError("--jobs counts local processes, and a cluster has its own. Leave one out.")
    contract, arms = resolve_study(config, options, seeds)
    digests = check_data(arms)
    first = next(iter(arms.values()))
    if (needed := contract.get("after")) or after:
        contract["replicates"] = prerequisite(after, needed, first, digests)
    with (
        # First, so that a wrong address leaves no folder, and costs no study that `force` replaces.
        cluster(scheduler) if scheduler else nullcontext() as remote,
        open_study(output, contract, digests, force, _with_defaults) as study,
    ):
        every = {
            run_name(arm, seed): Job(_seeded(settings, seed), digests, str(data_folder("")))
            for seed in contract["seeds"]
            for arm, settings in arms.items()
            if seed in seeds_of(contract, arm)
        }
        pending = {name: job for name, job in every.items() if not study.is_done(name)}
        done = len(every) - len(pending)
        progress("Fits", done, len(every))
        outcomes = _on_cluster(pending, remote) if remote else _locally(pending, jobs)
        with closing(outcomes):
            for name, outcome in outcomes:
                if isinstance(outcome, str):
                    study.record_failure(name, outcome)
                else:
                    write_run(study.run_path(name), *outcome, report=False)
                progress("Fits", done := done + 1, len(every))
        progress("Report", 0, 1)
        page = study.finish()
        progress("Report", 1, 1)
        if not contract["gate"] and len(failed := study.unfinished()) == len(every):
            raise ModelError("No fit finished. {} {}".format(*next(iter(failed.items()))))
    return page


def _with_defaults(arm: dict[str, Any]) -> dict[str, Any]:
    return RunConfig.model_validate(arm).model_dump(mode="json")


def _seeded(config: RunConfig, seed: int) -> RunConfig:
    training = config.training.model_copy(update={"seed": seed})
    return with_absolute_paths(config.model_copy(update={"training": training}))


def _on_cluster(pending: dict[str, Job], pool: Executor) -> Generator[Outcome, None, None]:
    """Each job's outcome as it comes. The scheduler has tried the lost ones on other workers."""
    lost = yield from _run(pool, pending)
    yield from ((name, _DIED) for name in lost)


def _locally(pending: dict[str, Job], jobs: int | None) -> Generator[Outcome, None, None]:
    """Each job's outcome as it comes. One that kills its worker is the only one to fail."""
    with processes(jobs) as pool:
        lost = yield from _run(pool, pending)
    # After a death, go on one at a time. That needs less memory, and shows which job is to blame.
    while lost:
        with processes(1) as pool:
            _check_start(pool)
            lost = yield from _run(pool, {name: pending[name] for name in lost})
        if lost:
            yield lost.pop(0), _DIED


def _run(pool: Executor, jobs: dict[str, Job]) -> Generator[Outcome, None, list[str]]:
    """Yield outcomes, and return the names of the jobs lost with their workers, in order."""
    lost, futures = dict(jobs), {pool.submit(run_job, job): name for name, job in jobs.items()}
    for future in as_completed(futures):
        name = futures.pop(future)  # A run is large, so hold none longer than needed.
        if not isinstance(future.exception(), BrokenExecutor):
            del lost[name]
            yield name, future.result()
    return list(lost)


def _check_start(pool: Executor) -> None:
    if pool.submit(int).exception():
        raise ModelError(
            "Worker processes can't start. In a script, call run_study under "
            "`if __name__ == '__main__':`."
        )

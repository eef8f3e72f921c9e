"""The one runner: a study is a list of (arm, seed) jobs, each of which writes a run."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from gnl.loading import load_task
from gnl.models import MODELS
from gnl.settings import Source, resolve_study
from gnl_data.config.model import TrainingConfig
from gnl_data.config.run import RunConfig
from gnl_data.dataset import Dataset
from gnl_data.errors import DataError
from gnl_data.task.task import Task
from gnl_eval.errors import EvalError
from gnl_eval.runs.bundle import seeds_of
from gnl_eval.runs.study import open_study, run_name
from gnl_models.base import Progress, silent
from gnl_models.errors import ModelError, TrainingError
from gnl_models.support import candidate_families

# Each process holds the data and torch; more than this rarely fits a laptop's memory.
_MOST_JOBS = 4


def run_study(
    config: Source,
    output: str | Path,
    *,
    seeds: int | None = None,
    jobs: int | None = None,
    force: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Path:
    """Fit every arm with every seed, skipping fits that an earlier call finished.

    `options` are as for `fit`, with files rather than frames. Returns the report's page.
    """
    contract, arms = resolve_study(config, options, seeds)
    digests = _check_data(arms)
    with open_study(output, contract, digests, force) as study:
        every = {
            run_name(arm, seed): _seeded(settings, seed)
            for seed in contract["seeds"]
            for arm, settings in arms.items()
            if seed in seeds_of(contract, arm)
        }
        pending = {name: settings for name, settings in every.items() if not study.is_done(name)}
        progress("Fits", len(every) - len(pending), len(every))
        with _processes(jobs) as pool:
            futures = {
                pool.submit(_fit_job, settings, study.run_path(name), digests): name
                for name, settings in pending.items()
            }
            for done, future in enumerate(as_completed(futures), len(every) - len(pending) + 1):
                if (failure := future.result()) is not None:
                    study.record_failure(futures[future], failure)
                progress("Fits", done, len(every))
        progress("Report", 0, 1)
        page = study.finish()
        progress("Report", 1, 1)
    return page


def _seeded(config: RunConfig, seed: int) -> RunConfig:
    return config.model_copy(update={"training": config.training.model_copy(update={"seed": seed})})


def _check_data(arms: dict[str, RunConfig]) -> dict[str, str]:
    """Read each arm's data before anything is written, and return their digests."""
    digests: dict[str, str] = {}
    for arm, config in arms.items():
        dataset, task = _load(config)
        if MODELS[config.model.name].distributional:
            candidate_families(task, config.model)
        for role, digest in dataset.digests.items():
            digests[role if digests.get(role, digest) == digest else f"{arm}.{role}"] = digest
    _load_once.cache_clear()
    return digests


def _load(config: RunConfig) -> tuple[Dataset, Task]:
    model = config.model.model_copy(update={"name": ""})
    return _load_once(
        RunConfig(
            data=config.data,
            task=config.task,
            model=model,
            rules=config.rules,
            training=TrainingConfig(seed=config.training.seed if config.task.perturb else 0),
        ).model_dump_json()
    )


@lru_cache(maxsize=1)
def _load_once(settings: str) -> tuple[Dataset, Task]:
    return load_task(RunConfig.model_validate_json(settings))


def _fit_job(config: RunConfig, path: Path, digests: dict[str, str]) -> str | None:
    """Write one run, or return why the fit failed. Faults of the input or the disk are raised."""
    from gnl.api import fit_run  # Only workers need torch.

    dataset, task = _load(config)
    if not set(dataset.digests.values()) <= set(digests.values()):
        raise DataError("A data file changed while the study ran. Restore it, or start again.")
    try:
        fit_run(config, dataset, task).save(path, report=False)
    except TrainingError as error:
        return str(error)
    except (DataError, EvalError, ModelError, OSError, MemoryError):
        raise
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


@contextmanager
def _processes(jobs: int | None) -> Iterator[Executor]:
    """Worker processes that share the cores out, and that do not outlive this one."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    jobs = jobs or min(cores, _MOST_JOBS)
    before, context = set(multiprocessing.active_children()), multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (max(cores // jobs, 1),))
    try:
        yield pool
    except BrokenExecutor:
        raise ModelError(
            "A worker process died, perhaps out of memory. Finished fits are kept: run the same "
            "command again to resume, with fewer --jobs. In a script, call run_study under "
            "`if __name__ == '__main__':`."
        ) from None
    finally:
        for worker in set(multiprocessing.active_children()) - before:
            worker.terminate()
        pool.shutdown(cancel_futures=True)


def _start_worker(threads: int) -> None:
    import torch

    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()

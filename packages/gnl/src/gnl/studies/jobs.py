"""One fit of a study, as a worker runs it. It reads the data files, and writes nothing."""

import os
import threading
from dataclasses import dataclass
from functools import lru_cache

from gnl.loading import load_task
from gnl.models import MODELS
from gnl_adapters.errors import AdapterError
from gnl_data.config.model import ModelConfig, TrainingConfig
from gnl_data.config.run import RunConfig
from gnl_data.dataset import Dataset
from gnl_data.errors import DataError
from gnl_data.task.task import Task
from gnl_eval.errors import EvalError
from gnl_eval.runs.record import RunRecord
from gnl_models.errors import ModelError
from gnl_models.support import candidate_families

Finished = tuple[RunRecord, dict[str, bytes]]
# A cluster's worker may have several threads, and torch's seed is the whole process's.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    """`digests` are those of the data when the study began, and `data_dir` holds named sets."""

    config: RunConfig
    digests: dict[str, str]
    data_dir: str


def run_job(job: Job) -> Finished | str:
    """A run's record and model files, or why the fit failed. Unreadable data are raised."""
    from gnl.api import fit_run  # Only workers need torch.

    with _ONE_AT_A_TIME:
        os.environ["GNL_DATA_DIR"] = job.data_dir
        dataset, task = _load(job.config, tuple(job.digests.values()))
        if not set(dataset.digests.values()) <= set(job.digests.values()):
            raise DataError("A data file changed while the study ran. Restore it, or start again.")
        try:
            run = fit_run(job.config, dataset, task)
            return run.record, run.model_files()
        except (AdapterError, DataError, EvalError, ModelError) as error:
            return str(error)
        except Exception as error:
            return f"{type(error).__name__}: {error}"


def check_data(arms: dict[str, RunConfig]) -> dict[str, str]:
    """Read each arm's data before anything is written, and return their digests."""
    digests: dict[str, str] = {}
    for arm, config in arms.items():
        MODELS[config.model.name].check_ready()
        dataset, task = _load(config)
        if MODELS[config.model.name].distributional:
            candidate_families(task, config.model)
        for role, digest in dataset.digests.items():
            digests[role if digests.get(role, digest) == digest else f"{arm}.{role}"] = digest
    _load_once.cache_clear()
    return digests


def _load(config: RunConfig, digests: tuple[str, ...] = ()) -> tuple[Dataset, Task]:
    """Arms in a row mostly share their data, so leave out the settings that can't change those."""
    model = config.model
    relevant = RunConfig(
        data=config.data,
        task=config.task,
        rules=config.rules,
        calibration=config.calibration,
        model=ModelConfig(
            name=model.name if MODELS[model.name].counts else "namlss",
            family=model.family,
            terms=model.terms,
        ),
        training=TrainingConfig(seed=config.training.seed if config.task.perturb else 0),
    )
    # A cluster's worker outlives a study, and the files may have changed since the last.
    return _load_once(relevant.model_dump_json(), digests)


@lru_cache(maxsize=1)
def _load_once(settings: str, digests: tuple[str, ...]) -> tuple[Dataset, Task]:
    return load_task(RunConfig.model_validate_json(settings))

"""Fit one model."""

import time
from typing import Any

import numpy as np
import polars as pl

from gnl.analyses import analyse
from gnl.environment import describe_environment
from gnl.loading import load_task, split_sources
from gnl.models import MODELS
from gnl.run import Run
from gnl.settings import Source, resolve_run
from gnl_data.config.model import ModelConfig
from gnl_data.config.named import NAMED_SETS
from gnl_data.config.run import RunConfig
from gnl_data.dataset import Dataset
from gnl_data.task.task import Task
from gnl_eval.conformal import Conformal
from gnl_eval.runs.record import RunRecord, run_metrics
from gnl_models.base import Progress, silent
from gnl_models.fitting import fit_task
from gnl_models.saving import Saved


def fit(
    series: Any = None,
    *,
    graph: Any = None,
    nodes: Any = None,
    covariates: Any = None,
    exposure: Any = None,
    config: Source = None,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Fit a model, forecast the held-out parts and score them.

    The data are paths, or polars or pandas frames; `exposure` may also name a column. `config` is
    a YAML file, the name of a shipped one, or a mapping. `options` are the flags of `gnl fit` and
    the keys of a config's sections, such as `horizon=3` or `terms={"mu": [smooth("lag_1")]}`.
    With `horizon=0`, `series` or `nodes` may be a table with a row a node and no time axis.
    """
    data = {
        "series": series,
        "graph": graph,
        "nodes": nodes,
        "covariates": covariates,
        "exposure": exposure,
    }
    paths, frames = split_sources(data)
    settings = resolve_run(config, options | paths, own_series="series" in frames)
    return fit_run(settings, *load_task(settings, frames), progress)


def fit_run(config: RunConfig, dataset: Dataset, task: Task, progress: Progress = silent) -> Run:
    """Fit checked settings to data that are already read."""
    start, panel = time.perf_counter(), task.panel
    config = _for_node_table(config) if task.folds else config
    if config.calibration.enabled and not task.is_regression:
        # Groups that cannot be calibrated show on any forecast, so refuse them before training.
        naive = fit_task(task, ModelConfig(name="last_value"), config.training)
        Conformal.fit(naive.validation, by=config.calibration.by).apply(naive.test)
    result = fit_task(task, config.model, config.training, progress, MODELS)
    progress("Scoring", 0, 1)
    conformal = calibrated = None
    if config.calibration.enabled:
        conformal = Conformal.fit(result.validation, by=config.calibration.by)
        calibrated = conformal.apply(result.test)
    metrics = run_metrics(result.test, result.validation, calibrated)
    progress("Scoring", 1, 1)
    settings = config.model_copy(update={"data": dataset.config}).model_dump(mode="json")
    facts = result.facts | {
        "synthetic": dataset.synthetic,
        "caveat": NAMED_SETS[name].caveat if (name := dataset.config.name) else None,
        "notes": [*dataset.notes, *result.facts["notes"]],
        "seconds": round(time.perf_counter() - start, 2),
    }
    places = (
        np.full((len(panel.nodes), 2), np.nan) if panel.coordinates is None else panel.coordinates
    )
    record = RunRecord(
        config=settings,
        environment=describe_environment(config.training.device, dataset.digests),
        fit=facts,
        nodes=pl.DataFrame(
            {"node": panel.nodes, "x": places[:, 0], "y": places[:, 1]}, nan_to_null=True
        ),
        forecast=result.test,
        validation_forecast=result.validation,
        calibrated=calibrated,
        metrics=metrics,
        explanation=result.explanation,
        tables=result.tables | analyse(config, dataset, task, result),
    )
    # Keep the rows that the held-out forecasts were made from, so that each can be explained.
    rows = result.model.history_rows
    first = max(task.split.validation.start - max(task.horizons) - rows + 1, 0)
    extras = {
        "data": settings["data"],
        "conformal": conformal.to_json() if conformal else None,
        "rules": dataset.rules,
        "fitted_until": facts["fitted_until"],
        "first_origin": (rows if first else result.model.min_rows) - 1,
    }
    kept = panel.window(first, panel.timeline.length)
    if task.folds:
        kept, extras["first_origin"] = task.folds.table, 0
    return Run(Saved(config.model.name, result.model, kept, extras), record)


def _for_node_table(config: RunConfig) -> RunConfig:
    """A network overfits so few rows, so by default the graph term is a sum of shapes."""
    stream = config.model.stream
    if "injection" in stream.model_fields_set or stream.access == "own":
        return config
    stream = stream.model_copy(update={"injection": "shapes"})
    return config.model_copy(update={"model": config.model.model_copy(update={"stream": stream})})

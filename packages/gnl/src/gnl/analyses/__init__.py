"""Tables that a run keeps beside its forecasts, for reports and priorities to read."""

import polars as pl

from gnl.analyses import counts, outlook, robustness
from gnl_data.config.run import RunConfig
from gnl_data.dataset import Dataset
from gnl_data.task.task import Task
from gnl_models.fitting import Fit


def analyse(config: RunConfig, dataset: Dataset, task: Task, fit: Fit) -> dict[str, pl.DataFrame]:
    """The tables of each analysis that applies to this run, by name."""
    return {
        name: table
        for analysis in (counts, outlook, robustness)
        for name, table in analysis.tables(config, dataset, task, fit).items()
    }

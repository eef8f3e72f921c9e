"""Everything that one fit needs."""

from pydantic import Field

from gnl_data.config.base import Settings
from gnl_data.config.data import DataConfig, Names
from gnl_data.config.model import ModelConfig, TrainingConfig
from gnl_data.config.perturbation import Perturbation
from gnl_data.config.task import TaskConfig


class CalibrationConfig(Settings):
    """Split-conformal calibration on the validation part."""

    enabled: bool = False
    by: Names = ("horizon",)


class RunConfig(Settings):
    """A run's settings, as in its `resolved_config.json`."""

    data: DataConfig = DataConfig()
    task: TaskConfig = TaskConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()
    calibration: CalibrationConfig = CalibrationConfig()
    threshold: float | None = Field(default=None, ge=0)
    """A count report's alert level: cases per 100,000 of exposure, or cases if there is none."""
    rules: str | None = None
    """A file of screening rules, applied to the data as they are read."""
    robustness: tuple[Perturbation, ...] = ()
    """Score the fitted model on the graph damaged in each of these ways."""

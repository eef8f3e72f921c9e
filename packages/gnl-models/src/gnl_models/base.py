"""What every model provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from gnl_data.config.model import ModelConfig, TrainingConfig
from gnl_data.panel import Panel
from gnl_data.task.task import Task, cell_keys
from gnl_eval.explain.explanation import Explanation
from gnl_eval.families.base import Family
from gnl_eval.forecast import Forecast

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the work done and the work in all, perhaps from another thread."""

Arrays = Mapping[str, np.ndarray]


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""


@dataclass(frozen=True)
class Plan:
    """How to fit. `family` is None for a point forecast.

    `chosen` holds the facts of an earlier fit, whose choices a refit repeats without validation.
    """

    model: ModelConfig
    training: TrainingConfig
    family: Family | None
    progress: Progress = silent
    chosen: Mapping[str, Any] | None = None


@dataclass(eq=False)
class Model(ABC):
    """A fitted model. `facts` are plain JSON values that say how the fit went."""

    horizons: tuple[int, ...]
    facts: dict[str, Any] = field(default_factory=dict, kw_only=True)

    cannot_predict: ClassVar[str | None] = None
    """Why a saved model of this kind makes no new forecasts, if it does not."""

    @classmethod  # noqa: B027
    def check_ready(cls) -> None:
        """Raise if something that the model needs is not installed."""

    @classmethod
    @abstractmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        """Learn from the training part, and choose on the validation part."""

    @abstractmethod
    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        """Forecast every node from these rows of the panel, given for each horizon."""

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain JSON values and named arrays, from which `from_state` rebuilds the model."""

    @classmethod
    @abstractmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str) -> Self:
        """Undo `state`. `like` has the nodes, step and covariates of the fit."""

    @property
    @abstractmethod
    def min_rows(self) -> int:
        """The rows, up to the origin, without which there is no forecast."""

    @property
    @abstractmethod
    def history_rows(self) -> int:
        """The rows that give the forecast of the whole series, if each node has a reading there."""

    def explanation(self, task: Task) -> Explanation | None:
        """The shapes of an additive model that was fitted elsewhere."""
        return None

    def findings(self, task: Task) -> dict[str, pl.DataFrame]:
        """Further tables for the run to keep, by name. Called once, on a freshly fitted model."""
        return {}

    def paths(self, panel: Panel, origin: int) -> np.ndarray | None:
        """Joint draws `[draw, horizon, node]` from one origin, if the model has such."""
        return None


def forecast_keys(panel: Panel, origins: Mapping[int, np.ndarray]) -> pl.DataFrame:
    """The keys of a forecast, by horizon, then origin, then node."""
    return pl.concat([cell_keys(panel, rows, h) for h, rows in origins.items()], rechunk=True)


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """Arrays under names that begin with `prefix`."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """Undo `prefixed`, dropping all other arrays."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}

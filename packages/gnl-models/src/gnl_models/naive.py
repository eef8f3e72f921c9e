"""Point forecasts that repeat the past."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gnl_data.panel import Panel
from gnl_data.task.scaling import carry_forward, latest_values
from gnl_data.task.task import Task
from gnl_data.task.usual import cycle_length
from gnl_eval.forecast import Forecast
from gnl_models.base import Arrays, Model, Plan, forecast_keys
from gnl_models.errors import ModelError

# A reading is carried however far; this many rows bridge all but the longest gaps.
GAP_ROWS = 288
_RECENT_ROWS = 12


@dataclass(eq=False)
class LastValue(Model):
    """The latest reading, however old. For a node with none, its last one in training."""

    typical: np.ndarray
    cycle: int = 1

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        return cls(task.horizons, latest_values(task.training.values))

    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        filled, _ = carry_forward(panel.values, len(panel.values), self.typical)
        # The latest known row that lies whole cycles before the target.
        rows = [np.maximum(each - -h % self.cycle, 0) for h, each in origins.items()]
        return Forecast.point(forecast_keys(panel, origins), filled[np.concatenate(rows)].ravel())

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"horizons": self.horizons, "cycle": self.cycle}, {"typical": self.typical}

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str) -> Self:
        return cls(tuple(meta["horizons"]), arrays["typical"], meta["cycle"])

    @property
    def min_rows(self) -> int:
        return self.cycle

    @property
    def history_rows(self) -> int:
        return self.cycle + GAP_ROWS


class SeasonalNaive(LastValue):
    """The reading one cycle before the target: a day, a week or a season, by the series' step."""

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        cycle = cycle_length(task.cycles, task.period)
        if cycle is None:
            raise ModelError("seasonal_naive needs the season's length in steps. Give --period.")
        if cycle > len(task.split.train):
            raise ModelError(
                f"seasonal_naive needs a whole cycle of {round(cycle)} rows, and the training part "
                f"has {len(task.split.train)}. Give a longer series, or use last_value."
            )
        return cls(task.horizons, latest_values(task.training.values), round(cycle))


class RecentMedian(LastValue):
    """The median of the readings in the latest cycle, or the last 12 steps where there is none.

    On monthly data it is the 12-month median. A node with no reading there keeps its last one.
    """

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        cycle = round(cycle_length(task.cycles, task.period) or _RECENT_ROWS)
        rows = min(cycle, len(task.split.train))
        return cls(task.horizons, latest_values(task.training.values), rows)

    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        filled, _ = carry_forward(panel.values, len(panel.values), self.typical)
        rows, places = np.unique(np.concatenate(list(origins.values())), return_inverse=True)
        medians, nodes = filled[rows], np.arange(len(panel.nodes))
        for place, row in enumerate(rows):
            recent = np.sort(panel.values[max(row + 1 - self.cycle, 0) : row + 1], axis=0)
            seen = (~np.isnan(recent)).sum(axis=0)  # Sorting put the gaps last.
            middle = (recent[(seen - 1) // 2, nodes] + recent[seen // 2, nodes]) / 2
            np.copyto(medians[place], middle, where=seen > 0)
        return Forecast.point(forecast_keys(panel, origins), medians[places].ravel())

"""Baselines for counts: a negative binomial around a past rate.

    mu = exposure * (past rate + floor)

The floor lets cases follow a zero. It and the size are fitted by likelihood, for each horizon.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gnl_data.panel import Panel
from gnl_data.task.preparation import exposure_at, rates
from gnl_data.task.scaling import carry_forward, column_means
from gnl_data.task.task import Task
from gnl_data.task.usual import cycle_length
from gnl_eval.families import FAMILIES
from gnl_eval.forecast import Forecast
from gnl_models.base import Arrays, Model, Plan, forecast_keys
from gnl_models.batching import sample_origins
from gnl_models.errors import ModelError
from gnl_models.naive import GAP_ROWS
from gnl_models.support import check_readings, checked

_FAMILY = FAMILIES["negative_binomial"]
_SAMPLE_CELLS = 50_000
# Of the floor, in cases at the usual exposure, and of the size.
_LOG_LIMITS = np.log([(1e-4, 1e9), (1e-2, 1e6)])
_CYCLES_BACK = (1, 2, 4)


@dataclass(frozen=True)
class _Past:
    """The `count` latest known rows that lie whole cycles before a target, `blur` either way."""

    cycle: int = 1
    count: int = 1
    blur: int = 0

    def steps_back(self, horizon: int) -> np.ndarray:
        """How far each of those rows lies before the origin."""
        first = -(-(horizon + self.blur) // self.cycle)
        cycles = np.arange(first, first + self.count) * self.cycle - horizon
        return (cycles[:, None] + np.arange(-self.blur, self.blur + 1)).ravel()


@dataclass(eq=False)
class LastCount(Model):
    """Around the latest rate, however old.

    `typical` is each node's mean rate, for one that has none yet. `fitted` holds the floor and the
    size of each horizon.
    """

    past: _Past
    typical: np.ndarray
    fitted: np.ndarray

    @classmethod
    def candidates(cls, task: Task) -> list[_Past]:
        """The rows that the past rate may be taken from. The likelihood chooses."""
        return [_Past()]

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        checked(_FAMILY, task, "--model")
        typical = column_means(rates(task.training, "log_rate"))
        trials = [cls(task.horizons, past, typical, np.zeros(0)) for past in cls.candidates(task)]
        middle = task.horizons[len(task.horizons) // 2]
        best = min(trials, key=lambda trial: trial._estimate(task, middle)[1])
        fitted = np.array([best._estimate(task, horizon)[0] for horizon in task.horizons])
        facts = {
            "trained": True,
            "family": _FAMILY.name,
            "loss": "likelihood",
            "parameters": fitted.size,
            "notes": [best._describe(task, *fitted[0])],
        }
        return replace(best, fitted=fitted, facts=facts)

    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        check_readings(_FAMILY, panel, "unscaled")
        means, sizes = [], []
        for horizon, rows in origins.items():
            floor, size = self.fitted[self.horizons.index(horizon)]
            rate, exposure = self._read(panel, rows, horizon)
            means.append((exposure * (rate + floor)).ravel())
            sizes.append(np.full(rate.size, size))
        params = {"mu": np.concatenate(means), "size": np.concatenate(sizes)}
        return Forecast.parametric(forecast_keys(panel, origins), _FAMILY.name, params)

    def _read(self, panel: Panel, origins: np.ndarray, horizon: int) -> tuple[np.ndarray, ...]:
        """The past rate, and the exposure at the target: both `[origin, node]`."""
        filled, _ = carry_forward(rates(panel, "log_rate"), len(panel.values), self.typical)
        rows = origins - self.past.steps_back(horizon)[:, None]
        # Cycles before the first row are left out. With none left, that row has to do.
        known = (rows >= 0) | (rows < 0).all(axis=0)
        total = sum(
            filled[row.clip(0)] * use[:, None] for row, use in zip(rows, known, strict=True)
        )
        return total / known.sum(axis=0)[:, None], exposure_at(panel, origins + horizon)

    def _estimate(self, task: Task, horizon: int) -> tuple[np.ndarray, float]:
        """The floor and the size, and their mean log score on the training targets."""
        from scipy.optimize import minimize  # Slow to import, and only fitting needs it.

        origins, _ = task.training_targets(horizon)
        later = origins[origins >= _Past(self.past.cycle).steps_back(horizon)[0]]
        origins = sample_origins(
            later if len(later) else origins, len(task.panel.nodes), _SAMPLE_CELLS
        )
        if not len(origins):
            raise ModelError(f"No training reading lies {horizon} steps into the series.")
        y = task.targets[origins + horizon]
        seen = ~np.isnan(y)
        y, rate, exposure = (
            each[seen] for each in (y, *self._read(task.training, origins, horizon))
        )
        per_case = np.array([1 / exposure.mean(), 1])

        def log_score(logs: np.ndarray) -> float:
            floor, size = np.exp(logs) * per_case
            params = {"mu": exposure * (rate + floor), "size": size}
            return -_FAMILY.log_density(y, params).mean()

        start = np.log([0.1 * y.mean() + 1e-3, 1]).clip(*_LOG_LIMITS.T)
        found = minimize(log_score, start, method="L-BFGS-B", bounds=_LOG_LIMITS)
        return np.exp(found.x) * per_case, found.fun

    def _describe(self, task: Task, floor: float, size: float) -> str:
        past, floor = self.past, floor * exposure_at(task.panel, np.array(task.split.train)).mean()
        source = "the last rate"
        if past.cycle > 1:
            cycles = "the last cycle" if past.count == 1 else f"the last {past.count} cycles"
            near = f"within {past.blur} steps of" if past.blur else "at"
            source = f"the rate {near} the same point of {cycles} of {past.cycle} steps"
        return (
            f"The mean follows {source}. At horizon {self.horizons[0]} it adds {floor:.3g} cases "
            f"for an average node, and the size is {size:.3g}."
        )

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta = {"horizons": self.horizons, "past": vars(self.past)}
        return meta, {"typical": self.typical, "fitted": self.fitted}

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str) -> Self:
        past = _Past(**meta["past"])
        return cls(tuple(meta["horizons"]), past, arrays["typical"], arrays["fitted"])

    @property
    def min_rows(self) -> int:
        return self.past.cycle

    @property
    def history_rows(self) -> int:
        return self.past.cycle * self.past.count + 2 * self.past.blur + GAP_ROWS


class SeasonalCount(LastCount):
    """Around the mean rate at this point of earlier cycles: days, weeks or seasons."""

    @classmethod
    def candidates(cls, task: Task) -> list[_Past]:
        length, rows = cycle_length(task.cycles, task.period), len(task.split.train)
        if length is None:
            raise ModelError("seasonal_count needs the season's length in steps. Give --period.")
        if (cycle := round(length)) >= rows:
            raise ModelError(
                f"seasonal_count needs more than a cycle of {cycle} rows, and the training part "
                f"has {rows}. Give a longer series, or use last_count."
            )
        counts = [count for count in _CYCLES_BACK if count * cycle < rows]
        blurs = sorted({0, min(round(cycle / 26), 2)})
        return [_Past(cycle, count, blur) for count in counts for blur in blurs]

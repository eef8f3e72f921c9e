"""A panel as a sequence network reads it, with constants frozen at the fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gnl_data.config.sequence import SequenceConfig
from gnl_data.groups import log_scales, signed_log1p
from gnl_data.panel import Panel
from gnl_data.task.calendar import YEAR_DAYS, Calendar
from gnl_data.task.scaling import Scaler, carry_forward, last_seen, latest_values
from gnl_data.task.smoothing import memory, smooth_causally
from gnl_data.task.task import Task
from gnl_models.base import Arrays
from gnl_models.naive import GAP_ROWS

# Inputs are cut off at this many typical sizes, so that one wild reading moves no other node far.
_LARGEST = 8
# Shared covariates tell the training rows apart, so a network would learn those by heart. Entering
# small, they are taken up only where they keep helping.
_COVARIATE_SIZE = 0.2
# A series that has been still may not stay so, which the least unrest allows for.
_UNREST_ROWS, _LEAST_UNREST = 96, 0.5


@dataclass(frozen=True, eq=False)
class Frame:
    """Values are scaled as `log1p(x) / peak`, or without `logs` if some in training are negative.

    In scaled values, `centre` and `spread` are those of all levels, `unit` is a typical change, and
    `typical` is each node's last level in training. `covariates` hold the centre, the spread, and
    the standardised range in training of each. `cycles` name the calendar's that are read.
    """

    config: SequenceConfig
    logs: bool
    peak: np.ndarray
    typical: np.ndarray
    centre: float
    spread: float
    unit: float
    covariates: dict[str, list[float]]
    cycles: list[str]
    period: int | None

    @classmethod
    def fit(cls, task: Task, config: SequenceConfig) -> "Frame":
        """Take every constant from the training rows. A node with none there gets a usual peak."""
        training = task.training
        values, logs = training.values, not (training.values < 0).any()
        peak = log_scales(values) if logs else np.fmax.reduce(np.abs(values), axis=0, initial=1)
        if (unseen := np.isnan(values).all(axis=0)).any():
            peak[unseen] = np.median(peak[~unseen])
        scaled = (signed_log1p(values) if logs else values) / peak
        levels = Scaler.fit(scaled)
        lag = min(config.window, len(scaled) - 1)
        changes = np.abs(scaled[lag:] - scaled[:-lag])
        unit = float(changes[changes > 0].mean()) if (changes > 0).any() else levels.spread
        covariates = {}
        for name, covariate in training.covariates.items():
            known = covariate.values[: len(values)]
            if covariate.levels is None and not np.isnan(known).all():
                scaler = Scaler.fit(known)
                ends = scaler.apply(np.array([np.nanmin(known), np.nanmax(known)]))
                covariates[name] = [scaler.centre, scaler.spread, *ends.tolist()]
        # A cycle that training has not seen twice would only tell its rows apart.
        cycles = [name for name, n in vars(task.cycles).items() if n and 2 * n <= len(values)]
        constants = (latest_values(scaled), levels.centre, levels.spread, unit)
        return cls(config, logs, peak, *constants, covariates, cycles, task.period)

    def scale(self, values: np.ndarray) -> np.ndarray:
        """Scale `[..., node]`. NaN stays NaN."""
        return (signed_log1p(values) if self.logs else values) / self.peak

    def unscale(self, scaled: np.ndarray) -> np.ndarray:
        """Return `[..., node]` to the data's units."""
        values = scaled * self.peak
        return np.sign(values) * np.expm1(np.abs(values)) if self.logs else values

    @property
    def channels(self) -> int:
        """How many numbers a network reads for each node and step."""
        return 3 + bool(self.config.smoothing) + len(self.covariates) + 2 * len(self.cycles)

    @property
    def history_rows(self) -> int:
        """The rows that a forecast depends on, if no gap is very long."""
        smoothing = self.config.smoothing
        start = memory(smoothing.alpha, smoothing.beta) if smoothing else 0
        return self.config.window + max(start, GAP_ROWS)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain JSON values and named arrays."""
        meta: dict[str, Any] = vars(self) | {"config": self.config.model_dump()}
        arrays = {name: meta.pop(name) for name in ("peak", "typical")}
        return meta, arrays

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays) -> "Frame":
        """Undo `state`."""
        frame = cls(**meta, peak=arrays["peak"], typical=arrays["typical"])
        return replace(frame, config=SequenceConfig.model_validate(meta["config"]))


class Windows:
    """The windows of one panel. `level [time, node]` is what a residual starts from."""

    def __init__(self, frame: Frame, panel: Panel) -> None:
        self.frame, self.panel = frame, panel
        self.scaled = frame.scale(panel.values)
        self.filled = self.level = self._fill(self.scaled)
        if smoothing := frame.config.smoothing:
            self.level = self._fill(smooth_causally(self.scaled, smoothing.alpha, smoothing.beta))
        self._context = [*self._covariates(), *self._calendar()]

    @cached_property
    def started(self) -> np.ndarray:
        """Whether each node has had a reading by each row."""
        return last_seen(self.scaled) >= 0

    def read(self, origins: np.ndarray) -> np.ndarray:
        """Inputs `[node, origin, step, channel]`, the newest step first."""
        frame, rows = self.frame, self._rows(origins)
        level = self.level[rows]
        channels = [
            (self.filled[rows] - level[:, :1]) / frame.unit,
            (level - frame.centre) / frame.spread,
            np.isnan(self.scaled[rows]),
            *([(level - level[:, :1]) / frame.unit] if frame.config.smoothing else []),
            *(values[np.minimum(rows, len(values) - 1)] for values in self._context),
        ]
        inputs = np.stack(np.broadcast_arrays(*channels), axis=-1, dtype=np.float32)
        return np.ascontiguousarray(inputs.clip(-_LARGEST, _LARGEST).transpose(2, 0, 1, 3))

    def floor(self, origins: np.ndarray) -> np.ndarray:
        """The least forecast, `[origin, node]`: zero, unless negative readings have been seen."""
        amounts = self.frame.logs & (self.filled[self._rows(origins)].min(axis=1) >= 0)
        return np.where(amounts, 0, -np.inf)

    def unrest(self, origins: np.ndarray) -> np.ndarray:
        """What a conformal margin is multiplied by, `[origin, node]`.

        It is the mean size of a series' latest steps in typical changes, and a half more.
        """
        if self.frame.config.margins == "group":
            return np.ones((len(origins), len(self.panel.nodes)))
        steps = np.full(self.scaled.shape, np.nan)
        steps[1:] = np.where(self.started[:-1], np.abs(self.scaled[1:] - self.filled[:-1]), np.nan)
        totals = np.nancumsum(steps, axis=0), np.cumsum(~np.isnan(steps), axis=0)
        size, count = (t[origins] - t[np.maximum(origins - _UNREST_ROWS, 0)] for t in totals)
        # One typical change is counted in, to stand for a series that has shown none.
        return (size / self.frame.unit + 1) / (count + 1) + _LEAST_UNREST

    def _rows(self, origins: np.ndarray) -> np.ndarray:
        return np.maximum(origins[:, None] - np.arange(self.frame.config.window), 0)

    def _fill(self, values: np.ndarray) -> np.ndarray:
        return carry_forward(values, len(values), self.frame.typical)[0]

    def _covariates(self) -> Iterator[np.ndarray]:
        for name, (centre, spread, low, high) in self.frame.covariates.items():
            values = self.panel.covariates[name].values[: len(self.scaled)]
            standard = Scaler(centre, spread).apply(values).clip(low, high)
            yield _COVARIATE_SIZE * carry_forward(standard, GAP_ROWS, 0)[0]

    def _calendar(self) -> Iterator[np.ndarray]:
        period = self.frame.period
        calendar = Calendar(self.panel.timeline, period, len(self.scaled))
        for cycle in self.frame.cycles:
            if cycle == "season":
                turn = calendar.season / (period or YEAR_DAYS)
            else:
                turn = calendar.time_of_day / 24
                turn = turn if cycle == "day" else (calendar.day_of_week + turn) / 7
            yield from (wave(2 * np.pi * turn)[:, None] for wave in (np.sin, np.cos))

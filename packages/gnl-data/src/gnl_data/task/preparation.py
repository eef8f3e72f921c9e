"""The constants that turn a panel into a model's inputs, frozen when the model is fitted."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gnl_data.graph import Graph
from gnl_data.panel import Panel
from gnl_data.task.calendar import Calendar, Cycles
from gnl_data.task.scaling import Scaler, Transform, carry_forward, column_means, latest_values
from gnl_data.task.summaries import Neighbours
from gnl_data.task.usual import Slots, fit_profiles

_CARRY_LIMITS = (12, 18, 24, 36, 48, 72, 96, 144, 192, 288)


@dataclass(frozen=True, eq=False)
class Preparation:
    """`typical` is each node's mean level and `profiles` its usual ones, `[2, slot, node]`.

    Ages are told apart up to `carry` steps. In a series that `reverts`, the usual level stands in
    for a reading of that age; in one that wanders, the last reading stays the best guess, and
    `typical`, for a node with none, is its last level in training.
    """

    scaler: Scaler
    covariate_scalers: dict[str, Scaler]
    period: int | None
    carry: int
    reverts: bool
    typical: np.ndarray
    profiles: np.ndarray | None
    neighbours: Neighbours | None = None
    start: int = 0
    """The first training time, in the calendar's ticks."""

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain JSON values and named arrays."""
        meta = {
            "scaler": asdict(self.scaler),
            "covariate_scalers": {name: asdict(s) for name, s in self.covariate_scalers.items()},
            "period": self.period,
            "carry": self.carry,
            "reverts": self.reverts,
            "start": self.start,
        }
        profiles = {} if self.profiles is None else {"profiles": self.profiles}
        edges = self.neighbours.state() if self.neighbours else {}
        return meta, {"typical": self.typical, **profiles, **edges}

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Preparation":
        """Undo `state`."""
        scalers = {name: Scaler(**fields) for name, fields in meta["covariate_scalers"].items()}
        return cls(
            Scaler(**meta["scaler"]),
            scalers,
            meta["period"],
            meta["carry"],
            meta["reverts"],
            arrays["typical"],
            arrays.get("profiles"),
            Neighbours.from_state(arrays, len(arrays["typical"])),
            meta.get("start", 0),
        )


def rates(panel: Panel, transform: Transform) -> np.ndarray:
    """Counts per unit of exposure. Other readings, and counts without one, stay as they are."""
    if panel.exposure is None or transform != "log_rate":
        return panel.values
    return panel.values / panel.exposure.values[: len(panel.values)]


def exposure_at(panel: Panel, rows: np.ndarray) -> np.ndarray:
    """The exposure `[row, node]`, or the latest one known by then; ones if the panel has none."""
    values = panel.exposure.values if panel.exposure else np.ones((1, 1))
    if np.isnan(values).any():  # Only a node that has had no reading yet can lack one.
        values, _ = carry_forward(values, len(values), np.nanmedian(values))
    return np.broadcast_to(values[np.minimum(rows, len(values) - 1)], (len(rows), len(panel.nodes)))


def prepare(
    training: Panel,
    transform: Transform,
    period: int | None,
    with_profiles: bool,
    graph: Graph | None = None,
) -> tuple[Preparation, np.ndarray | None]:
    """Fit the constants to a panel of training rows only. Neighbour summaries need the `graph`.

    Also returns the profiles without each fold of those rows.
    """
    values = rates(training, transform)
    scaler = Scaler.fit(values, transform, log_floor(training, transform))
    level = scaler.apply(values).astype(np.float32)
    stand_in = typical = column_means(level)
    profiles = left_out = None
    if with_profiles:
        timeline = training.timeline
        slots = Slots.of(Calendar(timeline, period, timeline.length), Cycles.of(timeline, period))
        profiles, left_out = fit_profiles(level, slots)
        stand_in = left_out[0][slots.in_fold]
    carry, reverts = _useful_age(level, stand_in)
    typical = (typical if reverts else latest_values(level)).astype(np.float32)
    scalers = {
        name: Scaler.fit(covariate.values[: len(values)])
        for name, covariate in training.covariates.items()
        if covariate.levels is None
    }
    neighbours = Neighbours(graph) if graph else None
    start = int(Calendar(training.timeline, period, 1).ticks[0])
    return Preparation(
        scaler, scalers, period, carry, reverts, typical, profiles, neighbours, start
    ), left_out


def _useful_age(level: np.ndarray, stand_in: np.ndarray) -> tuple[int, bool]:
    """The first age at which a reading says less than its stand-in does, and whether one does."""
    rows = np.arange(len(level))[:: max(level.size // 200_000, 1) | 1]
    against = np.abs(level[rows] - np.broadcast_to(stand_in, level.shape)[rows])
    for age in _CARRY_LIMITS:
        later = rows >= age
        worse = np.abs(level[rows[later]] - level[rows[later] - age]) - against[later]
        if np.nansum(worse) > 0:
            return age, True
        if age > len(level) / 8:
            break
    return age, False


def log_floor(training: Panel, transform: Transform) -> float:
    """What keeps a logarithm finite: half a case at a typical exposure, or half the least value."""
    if transform == "log":
        return float(np.nanmin(np.where(training.values > 0, training.values, np.inf))) / 2
    if transform == "identity":
        return 0.0
    if training.exposure is None:
        return 0.5
    return 0.5 / float(np.nanmedian(training.exposure.values[: len(training.values)]))

"""A panel as a model reads it: scaled, with its gaps filled from the past alone."""

import math
from functools import cached_property

import numpy as np

from gnl_data.errors import DataError
from gnl_data.panel import Covariate, Panel, take_rows
from gnl_data.task.calendar import Calendar, Cycles
from gnl_data.task.preparation import Preparation, rates
from gnl_data.task.scaling import carry_forward
from gnl_data.task.usual import Slots

# Features look this far past the target, at what is known in advance.
LOOK_AHEAD = 4


class Inputs:
    """Arrays `[time, node]` from which features are gathered, for targets up to `ahead` steps on.

    Two arguments serve training only: `hidden` marks readings to treat as missing, and
    `left_out` holds the profiles without each fold of the training rows.
    """

    def __init__(
        self,
        preparation: Preparation,
        panel: Panel,
        ahead: int,
        hidden: np.ndarray | None = None,
        left_out: np.ndarray | None = None,
    ) -> None:
        self.preparation, self.panel = preparation, panel
        rows = panel.timeline.length
        self.length = rows + ahead + LOOK_AHEAD
        self.calendar = Calendar(panel.timeline, preparation.period, self.length)
        self._covariates: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        fallback = preparation.typical
        if preparation.profiles is not None:
            self._profiles = preparation.profiles
            cycles = Cycles.of(panel.timeline, preparation.period)
            slots = Slots.of(self.calendar, cycles)
            self._slot = slots.of_row
            if left_out is not None:
                self._profiles, self._slot = left_out, slots.in_fold
            if preparation.reverts:
                fallback = self.usual(np.arange(rows))
        scaler = preparation.scaler
        level = scaler.apply(rates(panel, scaler.transform)).astype(np.float32)
        if hidden is not None:
            level[hidden] = np.nan
        limit = preparation.carry if preparation.reverts else max(rows, preparation.carry)
        self.level, age = carry_forward(level, limit, fallback)
        self.age = np.minimum(age, preparation.carry, out=age)

    def usual(self, rows: np.ndarray) -> np.ndarray:
        """Each node's usual level at these rows."""
        return self._profiles[0][self._slot[rows]]

    def usual_spread(self, rows: np.ndarray) -> np.ndarray:
        """Each node's usual distance from that level."""
        return self._profiles[1][self._slot[rows]]

    def elapsed(self, rows: np.ndarray) -> np.ndarray:
        """How many steps these rows lie after the first training time."""
        timeline = self.panel.timeline
        ticks = self.calendar.ticks[rows] - self.preparation.start
        return ticks / (timeline.seconds or timeline.step)

    def covariate(self, name: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A covariate's filled values at these rows, and whether each was missing."""
        if name not in self._covariates:
            self._covariates[name] = self._fill(name, self.panel.covariates[name])
        values, missing = self._covariates[name]
        if len(values) == 1:
            return values, missing
        if rows.max() >= len(values):
            raise self._not_known(repr(name), int(rows.max()))
        return values[rows], missing[rows]

    def log_exposure(self, rows: np.ndarray) -> np.ndarray:
        """The log of the exposure at these rows, or of the latest one known by then."""
        return self._log_exposure[np.minimum(rows, len(self._log_exposure) - 1)]

    @cached_property
    def _log_exposure(self) -> np.ndarray:
        if self.panel.exposure is None or self.preparation.scaler.transform != "log_rate":
            return np.zeros((1, 1))
        logs = np.log(self.panel.exposure.values)
        # Only a node that has had no reading yet can lack one; it gets a typical exposure.
        return carry_forward(logs, len(logs), np.log(0.5 / self.preparation.scaler.floor))[0]

    def _fill(self, name: str, covariate: Covariate) -> tuple[np.ndarray, np.ndarray]:
        values = covariate.values
        if covariate.known_ahead and len(values) > 1:
            # Empty rows at the end are not known yet, which is different from a gap.
            known = np.flatnonzero(~np.isnan(values).all(axis=1))
            values = take_rows(
                values, 0, max(self.panel.timeline.length, known.max(initial=0) + 1, 2)
            )
        if covariate.levels is None:
            values, stand_in = self.preparation.covariate_scalers[name].apply(values), 0
        else:
            stand_in = len(covariate.levels)
        filled, age = carry_forward(values.astype(np.float32), self.preparation.carry, stand_in)
        return filled, age > 0

    def _not_known(self, what: str, row: int) -> DataError:
        return DataError(
            f"{what} is read at the target time, but has no value for "
            f"{self.panel.timeline.label(row)}. Give the coming values with --future."
        )


def random_outages(
    shape: tuple[int, ...], longest: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Two masks of gaps of all lengths up to `longest`: at single nodes, and at all at once.

    Real gaps are too rare, or absent, to teach a model how little an old reading is worth.
    """
    rows, nodes = shape

    def gaps(columns: int, share: float) -> np.ndarray:
        count = math.ceil(share * rows * columns * np.log(longest) / longest)
        lengths = np.exp(rng.uniform(0, np.log(longest), count)).astype(np.int64)
        within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        row = np.repeat(rng.integers(rows, size=count), lengths) + within
        hidden = np.zeros((rows, columns), bool)
        hidden[row % rows, np.repeat(rng.integers(columns, size=count), lengths)] = True
        return np.broadcast_to(hidden, shape)

    return [gaps(nodes, 0.25), gaps(1, 0.7)]

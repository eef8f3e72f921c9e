"""Each node's usual profile over the day, week or season, from the training rows."""

from dataclasses import dataclass

import numpy as np

from gnl_data.task.calendar import YEAR_DAYS, Calendar, Cycles
from gnl_data.task.scaling import column_means

_MAX_SLOTS = 288
# A profile needs cycles to average over, even after a row's own has been left out.
MIN_CYCLES = 3
# Days, weeks or seasons are dealt into folds in turn. Eight does not fall in step with the week.
_FOLDS = 8


@dataclass(frozen=True)
class Slots:
    """Each row's slot. A week has seven runs of `run` slots, one a day; a season has one run."""

    of_row: np.ndarray
    runs: int
    run: int
    blur: float

    @classmethod
    def of(cls, calendar: Calendar, cycles: Cycles) -> "Slots":
        """Slots of the week where the step allows, else of the season."""
        if calendar.period is None and cycles.week:
            run = min(round(cycles.day or 1), _MAX_SLOTS)
            slot = (calendar.time_of_day / 24 * run + 1e-6).astype(np.int64)
            return cls(calendar.day_of_week * run + slot, 7, run, run / _MAX_SLOTS)
        run = min(round(cycles.season or 1), _MAX_SLOTS)
        phase = calendar.season / (calendar.period or YEAR_DAYS) * run
        return cls(np.rint(phase).astype(np.int64) % run, 1, run, run / 52)

    @property
    def in_fold(self) -> np.ndarray:
        """Each row's place in the tables of all folds, laid end to end."""
        within_cycle = self.of_row % self.run if self.run > 1 else self.of_row
        cycle = np.cumsum(np.diff(within_cycle, prepend=0) < 0)
        return cycle % _FOLDS * self.runs * self.run + self.of_row


def cycle_length(cycles: Cycles, period: int | None) -> float | None:
    """The steps of the cycle that a profile would follow."""
    return period or cycles.day or cycles.week or cycles.season


def fit_profiles(level: np.ndarray, slots: Slots) -> tuple[np.ndarray, np.ndarray]:
    """The usual level, and the usual distance from it, of training rows `[time, node]`.

    Returns tables `[2, slot, node]`, and the same without each fold, to be indexed by `in_fold`.
    Training uses the latter: a profile that holds the target would be trusted too much.
    """
    nodes, places = level.shape[1], slots.in_fold
    sums, counts = _totals(level, places, slots)
    usual = _by_kind_of_day(sums, counts, slots.blur, column_means(level))
    if slots.runs > 1:
        # What sets one day of the week apart rests on few days, so it is blurred and shrunk more.
        rest, weight = (_blur(each, 3 * slots.blur) for each in (sums - counts * usual, counts))
        usual = usual + rest / (weight + 4)
    distance = np.abs(level - usual.reshape(-1, nodes)[places])
    sums, counts = _totals(distance, places, slots)
    spread = _by_kind_of_day(sums, counts, 2 * slots.blur, column_means(distance))
    tables = np.stack([usual, spread]).astype(np.float32)
    return tables[:, -1].reshape(2, -1, nodes), tables[:, :-1].reshape(2, -1, nodes)


def _totals(values: np.ndarray, places: np.ndarray, slots: Slots) -> list[np.ndarray]:
    """Sums and counts `[version, run, slot, node]`: without each fold in turn, then with all."""
    from scipy.sparse import csr_array  # Slow to import, and only fitting needs it.

    rows, seen = np.arange(len(values)), ~np.isnan(values)
    shape = ((_FOLDS + 1) * slots.runs * slots.run, len(rows))
    placing = csr_array((np.ones(len(rows), np.float32), (places, rows)), shape=shape)
    by_fold = (
        placing @ each for each in (np.where(seen, values, np.float32(0)), seen.astype(np.float32))
    )
    shaped = (each.reshape(_FOLDS + 1, slots.runs, slots.run, -1) for each in by_fold)
    return [each.sum(axis=0) - each for each in shaped]


def _by_kind_of_day(
    sums: np.ndarray, counts: np.ndarray, blur: float, prior: np.ndarray
) -> np.ndarray:
    """Means that pool the weekdays, and the weekend's days, shrunk a little to the node's own."""
    kind = (np.arange(sums.shape[1]) >= 5).astype(int)
    total, weight = (
        _blur(np.add.reduceat(each, np.unique(kind, return_index=True)[1], axis=1), blur)
        for each in (sums, counts)
    )
    return ((total + 0.5 * prior.astype(np.float32)) / (weight + 0.5))[:, kind]


def _blur(table: np.ndarray, width: float) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d  # As above.

    return gaussian_filter1d(table, width, axis=2, mode="wrap") if width > 0.25 else table

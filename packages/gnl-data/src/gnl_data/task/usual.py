"""Each node's usual profile over the day, week or season, from the training rows."""

from dataclasses import dataclass

import numpy as np

from gnl_data.task.calendar import YEAR_DAYS, Calendar, Cycles
from gnl_data.task.scaling import column_means

_MAX_SLOTS = 288
# A profile needs cycles to average over, even after a row's own has been left out.
MIN_CYCLES = 3


@dataclass(frozen=True)
class Slots:
    """For each row its slot of the cycle, and the coarser slot that it borrows strength from."""

    fine: np.ndarray
    count: int
    coarse_of_fine: np.ndarray
    blur: float

    @classmethod
    def of(cls, calendar: Calendar, cycles: Cycles) -> "Slots":
        """Slots of the week where the step allows, else of the season."""
        if calendar.period is None and cycles.week:
            daily = min(round(cycles.day or 1), _MAX_SLOTS)
            slot = (calendar.time_of_day / 24 * daily + 1e-6).astype(np.int64)
            fine = np.arange(7 * daily)
            coarse = fine % daily + daily * (fine // daily >= 5)
            return cls(calendar.day_of_week * daily + slot, 7 * daily, coarse, daily / _MAX_SLOTS)
        count = min(round(cycles.season or 1), _MAX_SLOTS)
        phase = calendar.season / (calendar.period or YEAR_DAYS) * count
        return cls(np.rint(phase).astype(np.int64) % count, count, np.arange(count), count / 52)


def cycle_length(cycles: Cycles, period: int | None) -> float | None:
    """The steps of the cycle that a profile would follow."""
    return period or cycles.day or cycles.week or cycles.season


def fit_profiles(level: np.ndarray, slots: Slots) -> tuple[np.ndarray, np.ndarray]:
    """The usual level, and the usual distance from it, of training rows `[time, node]`.

    Returns tables `[2, slot, node]`, and the same per row, `[2, time, node]`, with the row's own
    cycle left out. Training uses the latter: a profile that holds the target would be trusted
    more than it deserves.
    """
    fine = slots.fine[: len(level)]
    coarse, groups = slots.coarse_of_fine[fine], slots.coarse_of_fine
    table, rows = _average(level, coarse, slots.count, slots.blur, 0.5)
    table = table[groups]
    if groups.max() + 1 < slots.count:
        extra = _average(level - rows, fine, slots.count, 3 * slots.blur, 4.0)
        table, rows = table + extra[0], rows + extra[1]
    spread = _average(np.abs(level - rows), coarse, slots.count, 2 * slots.blur, 0.5)
    return np.stack([table, spread[0][groups]]), np.stack([rows, spread[1]])


def _average(
    values: np.ndarray, slot: np.ndarray, count: int, blur: float, prior_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Means by slot, blurred over nearby rows and shrunk to the node's mean; and leave-one-out."""
    from scipy.ndimage import gaussian_filter1d  # Slow to import, and only fitting needs them.
    from scipy.sparse import csr_array

    seen = ~np.isnan(values)
    sums, weights = np.where(seen, values, np.float32(0)), seen.astype(np.float32)
    if blur > 0.25:
        sums, weights = (gaussian_filter1d(a, blur, axis=0, truncate=3) for a in (sums, weights))
    rows = np.arange(len(values))
    by_slot = csr_array((np.ones(len(rows), np.float32), (slot, rows)), shape=(count, len(rows)))
    total = by_slot @ sums + (prior_weight * column_means(values)).astype(np.float32)
    weight = by_slot @ weights + np.float32(prior_weight)
    return total / weight, (total[slot] - sums) / (weight[slot] - weights)

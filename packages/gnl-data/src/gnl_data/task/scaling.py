"""Scaling and gap filling, with constants that come from the training rows alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Transform = Literal["identity", "log", "log_rate"]


@dataclass(frozen=True)
class Scaler:
    """`(transform(x) - centre) / spread`.

    `log_rate` is `log(x + floor)`, for counts per exposure; `log` is `log(max(x, floor))`.
    """

    centre: float
    spread: float
    transform: Transform = "identity"
    floor: float = 0.0

    @classmethod
    def fit(
        cls, values: np.ndarray, transform: Transform = "identity", floor: float = 0
    ) -> "Scaler":
        """Centre and spread of the values that are there. A constant gets its own size."""
        seen = cls(0.0, 1.0, transform, floor).apply(values[~np.isnan(values)])
        if not seen.size:
            return cls(0.0, 1.0, transform, floor)
        centre, spread = float(seen.mean()), float(seen.std())
        varies = spread > 1e-12 * abs(centre)
        return cls(centre, spread if varies else abs(centre) or 1.0, transform, floor)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Standardise. NaN stays NaN."""
        if self.transform == "log":
            values = np.log(np.maximum(values, self.floor))
        elif self.transform == "log_rate":
            values = np.log(np.maximum(values, 0) + self.floor)
        return (values - self.centre) / self.spread


def last_seen(values: np.ndarray) -> np.ndarray:
    """For each cell, the row of its column's latest reading so far; -1 before the first."""
    rows = np.arange(len(values), dtype=np.int32)[:, None]
    return np.maximum.accumulate(np.where(np.isnan(values), np.int32(-1), rows), axis=0)


def carry_forward(
    values: np.ndarray, limit: int, fallback: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Fill gaps with the last reading while it is under `limit` steps old, then with `fallback`.

    Also returns each reading's age, which stops at `limit`.
    """
    age = np.zeros(values.shape, np.float32)
    rows, columns = np.nonzero(np.isnan(values))
    if not len(rows):
        return values, age
    source = last_seen(values)[rows, columns]
    fresh = (source >= 0) & (rows - source < limit)
    age[rows, columns] = np.where(fresh, rows - source, limit)
    filled = values.copy()
    stand_in = np.broadcast_to(fallback, values.shape)[rows, columns]
    filled[rows, columns] = np.where(fresh, values[source, columns], stand_in)
    return filled, age


def column_means(values: np.ndarray) -> np.ndarray:
    """Each column's mean; a column with no reading gets the mean of all."""
    counts, sums = (~np.isnan(values)).sum(axis=0), np.nansum(values, axis=0, dtype=np.float64)
    return np.where(counts > 0, sums / np.maximum(counts, 1), sums.sum() / max(counts.sum(), 1))


def latest_values(values: np.ndarray) -> np.ndarray:
    """Each column's last reading; a column with none gets the mean of all."""
    rows = last_seen(values)[-1]
    return np.where(rows >= 0, values[rows, np.arange(len(rows))], column_means(values))

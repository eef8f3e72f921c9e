"""Split-conformal calibration: quantiles corrected by the errors on held-out cells."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gnl_eval.checks import FINITE, clean_level, clean_levels
from gnl_eval.columns import quantile_columns, with_derived
from gnl_eval.errors import EvalError
from gnl_eval.forecast import Forecast
from gnl_eval.kinds.base import Kind
from gnl_eval.scoring import LEVELS


def conformal_quantile(scores: ArrayLike, level: float) -> float:
    """The bound that a new, exchangeable score stays within with probability at least `level`.

    It is the ceil((n + 1) level)-th smallest of the n scores.

    >>> conformal_quantile(range(1, 20), 0.9)
    18.0
    """
    values = np.asarray(scores, dtype=float).ravel()
    FINITE.check(values, "the score")
    rank = _rank(len(values), clean_level(level))
    return float(np.partition(values, rank - 1)[rank - 1])


def horizon_blocks(horizons: Iterable[int]) -> dict[int, str]:
    """The name of each horizon's block. Blocks end at 1, 3, 6, 12, 24 and so on, doubling.

    >>> horizon_blocks([1, 2, 3, 5, 30, 36])
    {1: '1', 2: '2-3', 3: '2-3', 5: '5', 30: '30-36', 36: '30-36'}
    """
    names: dict[int, str] = {}
    for _, block in groupby(sorted(horizons), lambda h: (h > 1, ((h - 1) // 3).bit_length())):
        first, *rest = block
        names |= dict.fromkeys([first, *rest], f"{first}-{rest[-1]}" if rest else str(first))
    return names


def _rank(n: int, level: float) -> int:
    exact = Fraction(str(level))  # In floats, 100 * 0.07 is above 7.
    rank = math.ceil((n + 1) * exact)
    if rank > n:
        raise EvalError(
            f"There are too few scores for the level {level}: {n}, where it needs "
            f"{math.ceil(exact / (1 - exact))}. Calibrate on more cells or larger groups, or "
            "ask for less extreme levels."
        )
    return rank


@dataclass(frozen=True)
class Conformal:
    """A correction for each level and group of cells, in units of the forecast's own spread.

    Each tail is corrected by itself, so on exchangeable cells the quantiles at a and 1 - a
    cover at least 1 - 2a of the outcomes.

    Attributes:
        kind: The kind of forecast that was calibrated.
        levels: The quantile levels.
        by: The columns whose values make a group.
        groups: A label for each node, which then also makes a group.
        shifts: For each group, by its values as text, the correction at each level.
        spread_floor: Added to each spread, so that a forecast of zero width can be widened.
        counts: Whether the held-out outcomes were counts that reach zero, so that no quantile is
            negative, whatever the kind of forecast.
    """

    kind: Kind
    levels: tuple[float, ...]
    by: tuple[str, ...]
    groups: dict[str, str] | None
    shifts: dict[tuple[str, ...], tuple[float, ...]]
    spread_floor: float
    counts: bool = False

    @classmethod
    def fit(
        cls,
        forecast: Forecast,
        levels: Iterable[float] | None = None,
        by: str | Sequence[str] = ("horizon",),
        groups: Mapping[str, str] | None = None,
    ) -> Conformal:
        """Learn from forecasts of cells that the model was not fitted to.

        `levels` default to a quantile forecast's own, else to the median and the ends of the
        50, 80, 90 and 95% intervals. A table with no horizon column has one horizon.
        """
        held_out = forecast.observed()
        if not len(held_out):
            raise EvalError("There is nothing to calibrate on: no row has an observation in y.")
        if levels is None:
            levels = quantile_columns(forecast.table) if forecast.kind == "quantiles" else LEVELS
        levels = clean_levels(levels)
        by = (by,) if isinstance(by, str) else by
        by = tuple(
            name for name in dict.fromkeys(by) if name != "horizon" or name in forecast.table
        )
        labels = None if groups is None else {str(k): str(v) for k, v in groups.items()}
        quantiles, spread = _raw(held_out, levels)
        floor = _spread_floor(held_out, spread)
        errors = (held_out.y - quantiles) / (spread + floor)
        shifts = {}
        for key, rows in _members(held_out.table, by, labels).items():
            try:
                shifts[key] = tuple(map(_shift, errors[:, rows], levels))
            except EvalError as error:
                if not key:
                    raise
                raise EvalError(f"For {_name(by, key)}: {error}") from None
        counts = bool(held_out.y.min() == 0 and not (held_out.y % 1).any())
        return cls(forecast.kind, levels, by, labels, shifts, floor, counts)

    def apply(self, forecast: Forecast) -> Forecast:
        """Calibrated quantiles, which never cross and stay within the family's support."""
        if forecast.kind != self.kind:
            raise EvalError(
                f"The calibration was learned on the kind '{self.kind}', not '{forecast.kind}'. "
                "Use held-out forecasts of the same model."
            )
        quantiles, spread = _raw(forecast, self.levels)
        spread = spread + self.spread_floor
        for key, rows in _members(forecast.table, self.by, self.groups).items():
            if key not in self.shifts:
                raise EvalError(
                    f"The held-out forecasts had no observed cell with {_name(self.by, key)}. "
                    "Calibrate on cells of every group, or by fewer columns."
                )
            quantiles[:, rows] += np.outer(self.shifts[key], spread[rows])
        quantiles.sort(axis=0)
        support = forecast.predictive.support
        if support != "real" or self.counts:
            quantiles = np.maximum(quantiles, 0)
        if support == "count":  # A count within an interval is within the rounded one too.
            quantiles = np.round(quantiles)
        return Forecast.quantiles(forecast.keys, dict(zip(self.levels, quantiles, strict=True)))

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "kind": self.kind,
            "levels": list(self.levels),
            "by": list(self.by),
            "groups": self.groups,
            "shifts": [{"group": list(k), "values": list(v)} for k, v in self.shifts.items()],
            "spread_floor": self.spread_floor,
            "counts": self.counts,
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Conformal:
        """The inverse of `to_json`."""
        shifts = {tuple(entry["group"]): tuple(entry["values"]) for entry in saved["shifts"]}
        levels, by = tuple(saved["levels"]), tuple(saved["by"])
        floor, counts = saved["spread_floor"], saved.get("counts", False)
        return cls(saved["kind"], levels, by, saved["groups"], shifts, floor, counts)


def _shift(errors: np.ndarray, level: float) -> float:
    if level < 0.5:
        return -conformal_quantile(-errors, 1 - level)
    return conformal_quantile(errors, level)


def _raw(forecast: Forecast, levels: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The uncorrected quantiles, [level, cell], and each cell's spread."""
    if forecast.kind == "point":
        centre = forecast.table["median"].to_numpy()
        return np.tile(centre, (len(levels), 1)), np.zeros(len(centre))
    quantiles = np.array([forecast.quantile(level) for level in levels])
    return quantiles, quantiles[-1] - quantiles[0]


def _spread_floor(forecast: Forecast, spread: np.ndarray) -> float:
    if forecast.predictive.support == "count" or not spread.any():
        return 1.0
    return float(0.05 * np.median(spread[spread > 0]))


def _members(
    table: pl.DataFrame, by: tuple[str, ...], groups: dict[str, str] | None
) -> dict[tuple[str, ...], np.ndarray]:
    """The rows of each group."""
    if not by and groups is None:
        return {(): np.arange(table.height)}
    table = with_derived(
        table, [*by, *([] if groups is None else ["node"])], "Calibrating by group"
    )
    labels = [table[name].alias(f"by {name}") for name in by]
    if groups is not None:
        nodes = table["node"].cast(pl.String)
        if absent := sorted(set(nodes.unique()) - set(groups), key=str):
            raise EvalError(f"The node {absent[0]!r} is in no group. Give every node one.")
        labels.append(nodes.replace_strict(groups).alias("group"))
    names = [label.name for label in labels]
    grouped = (
        pl.DataFrame(labels).with_row_index().group_by(names, maintain_order=True).agg("index")
    )
    keys = grouped.select(names).rows()
    return {
        tuple(map(str, key)): rows.to_numpy()
        for key, rows in zip(keys, grouped["index"], strict=True)
    }


def _name(by: tuple[str, ...], key: tuple[str, ...]) -> str:
    return ", ".join(f"{name} {value}" for name, value in zip((*by, "group"), key, strict=False))

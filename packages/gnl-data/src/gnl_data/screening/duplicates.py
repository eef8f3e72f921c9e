"""Series that look like copies of one another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from gnl_data.panel import Panel

SAME_READINGS, SAME_CHANGES, FEWEST_CHANGES = 0.99, 0.7, 8
_BLOCK = 256


@dataclass(frozen=True)
class NearDuplicate:
    """A series, the earlier one that it resembles most, and how closely."""

    series: str
    of: str
    correlation: float
    correlation_of_changes: float
    identical: bool


def near_duplicates(panel: Panel) -> list[NearDuplicate]:
    """Flag each series that repeats an earlier one, perhaps rescaled, shifted or with noise.

    Readings alone would pair any two trends, or two series with one spike in common. So the ranks
    of the changes from step to step must agree too, and both series must change often enough.
    """
    values = panel.values
    if len(values) <= FEWEST_CHANGES:
        return []
    changes = np.diff(values, axis=0)
    ranked = pl.DataFrame(changes, orient="row").select(pl.all().fill_nan(None).rank())
    moving = (np.abs(changes) > 0).astype(np.float32)
    columns, found = np.arange(len(panel.nodes)), []
    blocks = [columns[start : start + _BLOCK] for start in columns[::_BLOCK]]
    for block, levels, steps in zip(
        blocks, _correlations(values, blocks), _correlations(ranked.to_numpy(), blocks), strict=True
    ):
        alike = (levels >= SAME_READINGS) & (steps >= SAME_CHANGES) & (columns < block[:, None])
        alike &= moving[:, block].T @ moving >= FEWEST_CHANGES
        for row in np.flatnonzero(alike.any(axis=1)):
            twin = int(np.where(alike[row], levels[row], 0).argmax())
            found.append(
                NearDuplicate(
                    panel.nodes[block[row]],
                    panel.nodes[twin],
                    round(float(levels[row, twin]), 4),
                    round(float(steps[row, twin]), 4),
                    np.array_equal(values[:, block[row]], values[:, twin], equal_nan=True),
                )
            )
    return found


def _correlations(values: np.ndarray, blocks: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Each block of columns against all columns, on the rows that both have. NaN if constant."""
    known = (~np.isnan(values)).astype(float)
    centred = np.nan_to_num(values - np.nansum(values, axis=0) / known.sum(axis=0).clip(min=1))
    squares = centred**2
    for block in blocks:
        ours, present = centred[:, block].T, known[:, block].T
        with np.errstate(divide="ignore", invalid="ignore"):
            rows, a, b = present @ known, ours @ known, present @ centred
            spreads = (ours**2 @ known - a**2 / rows) * (present @ squares - b**2 / rows)
            correlations = (ours @ centred - a * b / rows) / np.sqrt(spreads)
        yield correlations

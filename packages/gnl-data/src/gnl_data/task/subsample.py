"""A subsample of the training targets, for peers too slow to learn from them all."""

import numpy as np

# Nodes share each time's shocks, so few nodes at many times say more than all nodes at a few.
# But a graph model computes every node of a time, so a time keeps at least this share of them.
_TIMES, _LEAST_SHARE = 1_000, 0.1
# No default feature looks further back, so every model can use every target that is drawn.
LONGEST_REACH = 200


def spread_evenly(rows: np.ndarray, wanted: int) -> np.ndarray:
    """About `wanted` of the rows, or all of them if that is no more.

    The golden ratio spaces them so that they fall in step with no cycle of the data.
    """
    if len(rows) <= wanted:
        return rows
    strata = np.arange(wanted)
    return rows[np.unique(((strata + strata * 0.618034 % 1) * len(rows) / wanted).astype(int))]


def draw_targets(seen: np.ndarray, cells: int, horizon: int) -> np.ndarray:
    """Mark `cells` of the readings `seen [time, node]`. The draw depends on nothing else."""
    if cells >= seen.sum():
        return seen
    rows = np.flatnonzero(seen.any(axis=1))
    later = rows[rows >= min(LONGEST_REACH, len(seen) // 5 + 1) + horizon]
    rows = later if len(later) else rows
    fewest = cells / seen[rows].sum(axis=1).mean()
    rows = spread_evenly(rows, int(np.clip(_TIMES, 1.1 * fewest + 2, fewest / _LEAST_SHARE + 2)))
    row, node = np.nonzero(seen[rows])
    picked = np.random.default_rng(0).permutation(len(row))[:cells]
    drawn = np.zeros_like(seen)
    drawn[rows[row[picked]], node[picked]] = True
    return drawn

"""Summaries of the probability integral transform, given each cell's bounds on it.

A continuous forecast's PIT is a point; that of a count is uniform between P(Y < y) and P(Y <= y).
Averaging those uniform laws gives the non-randomised PIT.
"""

import numpy as np

# Narrower intervals count as points, so that their slopes can't swamp a running sum.
_NARROW = 1e-8


def randomised_pit(lower: np.ndarray, upper: np.ndarray, seed: int) -> np.ndarray:
    """A uniform draw within each cell's bounds."""
    if lower is upper:
        return upper
    return lower + np.random.default_rng(seed).random(lower.shape) * (upper - lower)


def pit_cdf(lower: np.ndarray, upper: np.ndarray, level: float) -> float:
    """The share of the PIT that is at most `level`."""
    inside = (lower < level) & (level < upper)
    partial = (level - lower[inside]) / (upper[inside] - lower[inside])
    return float((np.count_nonzero(upper <= level) + partial.sum()) / upper.size)


def histogram(lower: np.ndarray, upper: np.ndarray, bins: int) -> np.ndarray:
    """The share of the PIT in each of `bins` equal bins."""
    return np.diff([0, *(pit_cdf(lower, upper, edge / bins) for edge in range(1, bins)), 1])


def ks_distance(lower: np.ndarray, upper: np.ndarray) -> float:
    """The largest gap between the PIT's distribution function and the uniform one."""
    n = len(upper)
    if lower is upper:
        gap = np.sort(upper) - np.arange(n) / n
        return float(max(gap.max(), 1 / n - gap.min()))
    # The function is linear between the bounds, so the gap is largest at one of them.
    width = upper - lower
    wide = width > _NARROW
    slope = np.divide(1, width, out=np.zeros(n), where=wide)
    knots = np.concatenate([lower, upper])
    order = np.argsort(knots)
    knots = knots[order]
    slopes = np.cumsum(np.concatenate([slope, -slope])[order], dtype=np.longdouble).astype(float)
    jumps = np.concatenate([np.zeros(n), ~wide])[order]
    after = np.cumsum(jumps + np.concatenate([[0], slopes[:-1] * np.diff(knots)])) / n
    return float(max((after - knots).max(), (knots - after + jumps / n).max()))

"""Causal double exponential smoothing (Holt's method)."""

import math

import numpy as np

# What is left of a start after `memory` rows.
_FORGOTTEN = 1e-8


def smooth_causally(values: np.ndarray, alpha: float, beta: float) -> np.ndarray:
    """The level of each column of `[time, node]`, from that row and earlier ones only.

    level = alpha * x + (1 - alpha) * (level + trend)
    trend = beta * (the change in level) + (1 - beta) * trend

    A column starts at its first reading with no trend, and stands still through a gap.

    >>> smooth_causally(np.array([[0.0], [8.0], [8.0]]), 0.5, 0.5).ravel().tolist()
    [0.0, 4.0, 7.0]
    """
    smoothed = np.empty(values.shape)
    level, trend = np.full(values.shape[1], np.nan), np.zeros(values.shape[1])
    for row, readings in enumerate(values):
        surprise = readings - level - trend
        moves = ~np.isnan(surprise)
        level = np.where(np.isnan(level), readings, level)
        level = np.where(moves, level + trend + alpha * surprise, level)
        trend = np.where(moves, trend + alpha * beta * surprise, trend)
        smoothed[row] = level
    return smoothed


def memory(alpha: float, beta: float) -> int:
    """The rows after which the level no longer depends on where the smoothing began."""
    # Without a trend the level is all the state there is.
    roots = np.roots([1, alpha + alpha * beta - 2, 1 - alpha]) if beta else np.array([1 - alpha])
    decay = min(float(np.abs(roots).max()), 1 - _FORGOTTEN)
    return math.ceil(math.log(_FORGOTTEN) / math.log(decay)) if decay else 1

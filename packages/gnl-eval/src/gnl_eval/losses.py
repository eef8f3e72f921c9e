"""Losses of quantiles, intervals and points, on arrays that have been checked."""

from collections.abc import Mapping

import numpy as np


def pinball(y: np.ndarray, quantile: np.ndarray, level: float) -> np.ndarray:
    error = y - quantile
    return error * (level - (error < 0))


def wis(y: np.ndarray, quantiles: Mapping[float, np.ndarray]) -> np.ndarray:
    each = (pinball(y, quantile, level) for level, quantile in quantiles.items())
    return 2 * sum(each, np.zeros(len(y))) / len(quantiles)


def interval_score(
    y: np.ndarray, lower: np.ndarray, upper: np.ndarray, coverage: float
) -> np.ndarray:
    miss = np.maximum(np.maximum(lower - y, y - upper), 0)
    return upper - lower + 2 / (1 - coverage) * miss


def covered(y: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return (lower <= y) & (y <= upper)


def mae(y: np.ndarray, forecast: np.ndarray) -> float:
    return float(np.abs(y - forecast).mean())


def rmse(y: np.ndarray, forecast: np.ndarray) -> float:
    return float(np.sqrt(np.square(y - forecast).mean()))


def rae(y: np.ndarray, forecast: np.ndarray) -> float | None:
    return None if _constant(y) else mae(y, forecast) / mae(y, y.mean())


def rse(y: np.ndarray, forecast: np.ndarray) -> float | None:
    return None if _constant(y) else rmse(y, forecast) / rmse(y, y.mean())


def correlation(y: np.ndarray, forecast: np.ndarray) -> float | None:
    if _constant(y) or _constant(forecast):
        return None
    a, b = y - y.mean(), forecast - forecast.mean()
    norms = np.sqrt(np.einsum("i,i", a, a)) * np.sqrt(np.einsum("i,i", b, b))
    return float(np.clip(np.einsum("i,i", a, b) / norms, -1, 1))


def _constant(values: np.ndarray) -> bool:
    return bool(values.min() == values.max())

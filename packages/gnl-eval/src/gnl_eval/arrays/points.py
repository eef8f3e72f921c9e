"""Scores of point forecasts f, pooled over all cells. A y of NaN is missing, and left out."""

import numpy as np
from numpy.typing import ArrayLike

from gnl_eval import losses
from gnl_eval.arrays.inputs import cells, check_finite
from gnl_eval.errors import EvalError


def mae(y: ArrayLike, forecast: ArrayLike) -> float:
    """The mean absolute error, which the median minimises.

    MAE = mean |y - f|

    >>> mae([[1, float("nan")], [3, 5]], 0)
    3.0
    """
    return losses.mae(*_observed(y, forecast))


def rmse(y: ArrayLike, forecast: ArrayLike) -> float:
    """The root mean squared error, which the mean minimises.

    RMSE = sqrt(mean (y - f)^2)

    >>> round(rmse([[1, float("nan")], [3, 5]], 0), 4)
    3.4157
    """
    return losses.rmse(*_observed(y, forecast))


def rae(y: ArrayLike, forecast: ArrayLike) -> float:
    """The relative absolute error.

    RAE = sum |y - f| / sum |y - mean y|

    >>> rae([0, 4], [1, 3])
    0.5
    """
    return _defined(losses.rae(*_observed(y, forecast)), "RAE", "y")


def rse(y: ArrayLike, forecast: ArrayLike) -> float:
    """The root relative squared error.

    RSE = sqrt(sum (y - f)^2 / sum (y - mean y)^2)

    >>> rse([0, 4], [1, 3])
    0.5
    """
    return _defined(losses.rse(*_observed(y, forecast)), "RSE", "y")


def correlation(y: ArrayLike, forecast: ArrayLike) -> float:
    """Pearson's correlation.

    r = cov(y, f) / (sd(y) sd(f))

    >>> round(correlation([1, 2, 3], [1, 3, 2]), 4)
    0.5
    """
    value = losses.correlation(*_observed(y, forecast))
    return _defined(value, "The correlation", "y or the forecast")


def _observed(y: ArrayLike, forecast: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    with cells(y, {"forecast": forecast}, y_may_miss=True) as (y, flat, _):
        check_finite(flat)
    seen = ~np.isnan(y)
    if not seen.any():
        raise EvalError("There is nothing to score: y has no observation.")
    return y[seen], flat["forecast"][seen]


def _defined(value: float | None, name: str, constant: str) -> float:
    if value is None:
        raise EvalError(f"{name} is undefined, since {constant} is constant.")
    return value

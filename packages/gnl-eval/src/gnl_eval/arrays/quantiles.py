"""Scores of quantiles and of central intervals."""

import numpy as np
from numpy.typing import ArrayLike

from gnl_eval import losses
from gnl_eval.arrays.inputs import cells, check_finite, shaped
from gnl_eval.checks import clean_level, refuse
from gnl_eval.errors import EvalError
from gnl_eval.kinds.summaries import Quantiles


def pinball(y: ArrayLike, quantile: ArrayLike, level: float) -> np.ndarray:
    """The pinball loss, or quantile score, of the quantile q at one level.

    loss = (y - q) (level - 1{y < q})

    >>> print(pinball([3, 0], 1, 0.75))
    [1.5  0.25]
    """
    with cells(y, {"quantile": quantile}) as (y, flat, shape):
        check_finite(flat)
        return shaped(losses.pinball(y, flat["quantile"], clean_level(level)), shape)


def wis(y: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> np.ndarray:
    """The weighted interval score of quantiles, which run along the last axis.

    WIS = 2 mean_k pinball(y, q_k, level_k)

    For a median m and K central intervals of coverage 1 - a_k, that is the forecast hubs'
    (|y - m| / 2 + sum_k a_k IS_k / 2) / (K + 1/2). With many levels it nears the CRPS.

    >>> print(wis(5, [1, 2, 3], [0.25, 0.5, 0.75]).round(4))
    2.6667
    """
    cleaned = [clean_level(level) for level in np.asarray(levels, dtype=float).ravel()]
    with cells(y, {"quantiles": quantiles}, last_axis=True) as (y, flat, shape):
        values = flat["quantiles"]
        if not len(set(cleaned)) == len(cleaned) == values.shape[1]:
            raise EvalError(
                f"The last axis has {values.shape[1]} quantiles: give as many different levels."
            )
        checked = Quantiles(dict(zip(cleaned, values.T, strict=True)))
        return shaped(losses.wis(y, checked.values), shape)


def interval_score(y: ArrayLike, lower: ArrayLike, upper: ArrayLike, level: float) -> np.ndarray:
    """The score of a central interval that should cover a share `level` of the outcomes.

    IS = upper - lower + 2 / (1 - level) * (distance from y to the interval)

    >>> print(interval_score([2, 5], 1, 3, 0.5))
    [ 2. 10.]
    """
    y, lower, upper, shape = _interval(y, lower, upper)
    return shaped(losses.interval_score(y, lower, upper, clean_level(level)), shape)


def coverage(y: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """The share of the outcomes in their interval. A y of NaN is missing, and left out.

    coverage = mean 1{lower <= y <= upper}

    >>> coverage([1, 5, float("nan")], 1, 3)
    0.5
    """
    y, lower, upper, _ = _interval(y, lower, upper, y_may_miss=True)
    seen = ~np.isnan(y)
    if not seen.any():
        raise EvalError("There is nothing to score: y has no observation.")
    return float(losses.covered(y, lower, upper)[seen].mean())


def interval_width(lower: ArrayLike, upper: ArrayLike) -> np.ndarray:
    """The sharpness of each interval.

    width = upper - lower

    >>> print(interval_width([1, 2], 3))
    [2. 1.]
    """
    _, lower, upper, shape = _interval(0, lower, upper)
    return shaped(upper - lower, shape)


def _interval(
    y: ArrayLike, lower: ArrayLike, upper: ArrayLike, y_may_miss: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[int, ...]]:
    with cells(y, {"lower": lower, "upper": upper}, y_may_miss=y_may_miss) as (y, flat, shape):
        check_finite(flat)
        refuse(flat["upper"] < flat["lower"], flat["upper"], "upper", "it can't be below lower")
        return y, flat["lower"], flat["upper"], shape

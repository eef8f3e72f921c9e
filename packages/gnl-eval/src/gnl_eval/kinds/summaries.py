"""Forecasts that give less than a distribution: some quantiles, or a point."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from gnl_eval.checks import FINITE, refuse
from gnl_eval.errors import EvalError
from gnl_eval.kinds.base import Predictive


class Quantiles(Predictive):
    """`values` maps cleaned levels to quantiles; a mean may come with them."""

    kind = "quantiles"

    def __init__(self, values: Mapping[float, np.ndarray], mean: np.ndarray | None = None) -> None:
        self.values, self.levels, self._mean = values, tuple(sorted(values)), mean
        for level in self.levels:
            FINITE.check(values[level], f"the {level} quantile")
        for lower, upper in pairwise(self.levels):
            refuse(
                values[upper] < values[lower],
                values[upper],
                f"the {upper} quantile",
                f"it can't be below the {lower} quantile. Sort each forecast's quantiles",
            )
        if mean is not None:
            FINITE.check(mean, "the mean")

    def mean(self) -> np.ndarray | None:
        return self._mean

    def median(self) -> np.ndarray | None:
        return self.values.get(0.5)

    def quantile(self, level: float) -> np.ndarray:
        if level not in self.values:
            raise EvalError(
                f"This forecast has no {level} quantile. "
                f"Its levels are {', '.join(map(str, self.levels))}."
            )
        return self.values[level]


class Points(Predictive):
    """A mean and a median, which are most often the same number."""

    kind = "point"

    def __init__(self, mean: np.ndarray, median: np.ndarray) -> None:
        FINITE.check(mean, "the forecast")
        FINITE.check(median, "the forecast")
        self._mean, self._median = mean, median

    def mean(self) -> np.ndarray:
        return self._mean

    def median(self) -> np.ndarray:
        return self._median

    def quantile(self, level: float) -> np.ndarray:
        raise EvalError("A point forecast has no quantiles. Conformal calibration gives it some.")

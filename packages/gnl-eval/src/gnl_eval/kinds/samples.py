"""Forecasts given as samples of the outcome."""

from functools import cached_property

import numpy as np

from gnl_eval.checks import FINITE
from gnl_eval.errors import EvalError
from gnl_eval.kinds.base import Distribution, computed
from gnl_eval.parallel import map_rows

ESTIMATORS = ("empirical", "fair")


class Samples(Distribution):
    """`values` is [cell, sample]; `estimator` is that of the CRPS."""

    kind = "samples"

    def __init__(self, values: np.ndarray, estimator: str = "empirical") -> None:
        if estimator not in ESTIMATORS:
            raise EvalError(f"Unknown estimator {estimator!r}. Use {' or '.join(ESTIMATORS)}.")
        if values.shape[1] < (2 if estimator == "fair" else 1):
            raise EvalError(f"The {estimator} CRPS needs more than {values.shape[1]} samples.")
        self.values, self.estimator, self.size = values, estimator, values.shape[1]

    @cached_property
    def _ordered(self) -> np.ndarray:
        return np.sort(self.values, axis=1)

    def mean(self) -> np.ndarray:
        means = map_rows(lambda rows: self.values[rows].mean(axis=1), *self.values.shape)
        return self._checked(means, "the mean")

    def quantile(self, level: float) -> np.ndarray:
        place = level * (self.size - 1)
        low, high = (self._ordered[:, int(side(place))] for side in (np.floor, np.ceil))
        return low + place % 1 * (high - low)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return (self.values <= x[:, None]).mean(axis=1)

    def below(self, x: np.ndarray) -> np.ndarray:
        return (self.values < x[:, None]).mean(axis=1)

    def pit_bounds(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The rank of y among itself and the samples is uniform however few they are.
        size = self.size
        return self.below(y) * size / (size + 1), (self.cdf(y) * size + 1) / (size + 1)

    def crps(self, y: np.ndarray) -> np.ndarray:
        size = self.size
        pairs = size * (size - 1 if self.estimator == "fair" else size)
        # Sorted, the sum over pairs of |x_i - x_j| is a weighted sum of the samples.
        weights = (2 * np.arange(size) + 1 - size) / pairs

        def chunk(rows: slice) -> np.ndarray:
            errors = self.values[rows] - y[rows, None]
            errors.sort(axis=1)
            half_spread = np.einsum("ij,j->i", errors, weights)
            return np.einsum("ij->i", np.abs(errors, out=errors)) / size - half_spread

        return self._checked(np.maximum(map_rows(chunk, len(y), width=size), 0), "the CRPS")

    def _checked(self, result: np.ndarray, name: str) -> np.ndarray:
        """A bad sample shows in the mean and the CRPS, which saves a pass over all of them."""
        if not np.isfinite(result).all():
            FINITE.check(self.values, "a sample")
        return computed(result, name)

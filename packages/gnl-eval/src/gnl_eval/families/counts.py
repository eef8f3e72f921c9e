"""What the count families share: quantiles by search, and the CRPS from two expectations."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import special

from gnl_eval.families.base import Family, Params
from gnl_eval.families.namespace import Array

# Above this count the plain formulas for a probability lose more than 1e-9 to cancellation.
LARGE_COUNT = 1e5


def smallest_count(
    cdf: Callable[[np.ndarray, np.ndarray], np.ndarray], level: np.ndarray, guess: np.ndarray
) -> np.ndarray:
    """The least k >= 0 with `cdf(k, rows) >= level`, by doubling steps from a guess, then halving.

    The cost grows with the logarithm of the guess's error, and memory not at all.
    """
    below, reached = np.full(len(guess), -1.0), np.full(len(guess), np.inf)
    rows, probe, step = np.arange(len(guess)), guess, 1.0
    while len(rows):
        enough = cdf(probe, rows) >= level[rows]
        reached[rows[enough]] = probe[enough]
        below[rows[~enough]] = probe[~enough]
        low, high = below[rows], reached[rows]
        middle = np.floor((low + high) / 2)
        stride = np.maximum(step, np.spacing(probe))
        probe = np.where(
            enough, np.maximum(high - stride, middle), np.minimum(low + stride, middle)
        )
        unsettled = (low < probe) & (probe < high)
        rows, probe, step = rows[unsettled], probe[unsettled], 2 * step
    return reached


class CountFamily(Family):
    """A family on 0, 1, 2, ..., none of whose methods sums over the counts."""

    support = "count"
    has_closed_median = False

    @abstractmethod
    def cdf_of_count(self, k: np.ndarray, params: Params) -> np.ndarray:
        """P(Y <= k) for whole k >= 0."""

    @abstractmethod
    def distance(self, y: Array, params: Params) -> np.ndarray:
        """E|Y - y| for a count y."""

    @abstractmethod
    def half_spread(self, params: Params) -> np.ndarray:
        """E|Y - Y'| / 2 for two independent draws."""

    def cdf(self, y: Array, params: Params) -> np.ndarray:
        k = np.floor(y)
        return np.where(k < 0, 0.0, self.cdf_of_count(np.maximum(k, 0), params))

    def crps(self, y: Array, params: Params) -> np.ndarray:
        return np.maximum(self.distance(y, params) - self.half_spread(params), 0)

    def quantile(self, level: Array, params: Params) -> np.ndarray:
        arrays = np.broadcast_arrays(level, *(params[name] for name in self.names))
        level, *columns = (np.asarray(array, dtype=float).ravel() for array in arrays)
        flat = dict(zip(self.names, columns, strict=True))

        def cdf(k: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return self.cdf_of_count(k, {name: column[rows] for name, column in flat.items()})

        # The guess is Wilson and Hilferty's quantile of a gamma with the same two moments.
        mean = self.mean(flat)
        with np.errstate(all="ignore"):
            spread = np.sqrt(self.variance(flat)) / (3 * mean)
            guess = mean * (1 - spread**2 + special.ndtri(level) * spread) ** 3
        guess = np.round(np.maximum(np.nan_to_num(guess, posinf=0), 0))
        return smallest_count(cdf, level, guess).reshape(arrays[0].shape)

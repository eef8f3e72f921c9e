"""An equal mixture of draws of a family's parameters, as a posterior or an ensemble gives."""

import math

import numpy as np
from scipy import special

from gnl_eval.families.base import Family, Params
from gnl_eval.families.counts import smallest_count
from gnl_eval.families.normal import Normal, normal_distance
from gnl_eval.kinds.base import computed
from gnl_eval.kinds.disagreement import disagreement, take
from gnl_eval.kinds.parametric import FamilyForecast

# The columns in which a model gives the results of `variance_parts`.
VARIANCE_PARTS = ("aleatoric_variance", "epistemic_variance")
# The closed form costs the square of the draws; past this many the integral is cheaper.
_MOST_PAIRED_DRAWS = 100
# From this close to a level, relative to its tail, one more Newton step comes within 1e-12 of it.
_NEAR = 1e-6


class Mixture(FamilyForecast):
    """Parameters are [cell, draw]."""

    kind = "mixture"

    def mean(self) -> np.ndarray:
        return computed(self.by_rows(lambda p: self.family.mean(p).mean(axis=1)), "the mean")

    def quantile(self, level: float) -> np.ndarray:
        solve = _count_quantile if self.support == "count" else _continuous_quantile
        values = self.by_rows(lambda params: solve(self.family, level, params))
        return computed(values, f"the {level} quantile")

    def cdf(self, x: np.ndarray) -> np.ndarray:
        values = self.by_rows(lambda x, p: self.family.cdf(x[:, None], p).mean(axis=1), x)
        return computed(values, "the CDF")

    def log_density(self, y: np.ndarray, params: Params) -> np.ndarray:
        each = self.family.log_density(y[:, None], params)
        return special.logsumexp(each, axis=1) - math.log(each.shape[1])

    def crps(self, y: np.ndarray) -> np.ndarray:
        return computed(self.by_rows(self._crps, y), "the CRPS")

    def _crps(self, y: np.ndarray, params: Params) -> np.ndarray:
        each = self.family.crps(y[:, None], params)
        if isinstance(self.family, Normal) and each.shape[1] <= _MOST_PAIRED_DRAWS:
            return _normal_crps(y, params["mu"], params["sigma"])
        # The mean of (F_k - step)^2 over draws is (F - step)^2 plus the variance of F_k.
        average = each.mean(axis=1)
        return average - disagreement(self.family, params, scale=average)


def variance_parts(family: Family, params: Params) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the draws' variances, and the variance of their means, along the last axis.

    These are the aleatoric and the epistemic part, and their sum is the mixture's variance.
    """
    return family.variance(params).mean(axis=-1), family.mean(params).var(axis=-1)


def _normal_crps(y: np.ndarray, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    draws, variance = mu.shape[1], sigma**2
    half_spread = sigma.sum(axis=1) / math.sqrt(math.pi)
    for k in range(1, draws):
        pair_sigma = np.sqrt(variance[:, :k] + variance[:, k, None])
        half_spread += normal_distance(mu[:, :k] - mu[:, k, None], pair_sigma).sum(axis=1)
    return normal_distance(y[:, None] - mu, sigma).mean(axis=1) - half_spread / draws**2


def _count_quantile(family: Family, level: float, params: Params) -> np.ndarray:
    def cdf(k: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return family.cdf(k[:, None], take(params, rows)).mean(axis=1)

    guess = family.quantile(level, {name: values.mean(axis=1) for name, values in params.items()})
    return smallest_count(cdf, np.full(len(guess), level), guess)


def _continuous_quantile(family: Family, level: float, params: Params) -> np.ndarray:
    """Newton's method, halving the draws' own range of quantiles when a step would leave it."""
    each = family.quantile(level, params)
    low, high, x = each.min(axis=1), each.max(axis=1), each.mean(axis=1)
    rows = np.flatnonzero(low < high)
    while len(rows):
        now, part = x[rows], take(params, rows)
        excess = family.cdf(now[:, None], part).mean(axis=1) - level
        density = np.exp(family.log_density(now[:, None], part)).mean(axis=1)
        width = high[rows] - low[rows]
        low[rows] = np.where(excess < 0, now, low[rows])
        high[rows] = np.where(excess < 0, high[rows], now)
        left, right = low[rows], high[rows]
        step = excess / density
        inside = (left < now - step) & (now - step < right) & (np.abs(step) < width / 2)
        near = np.abs(excess) <= _NEAR * min(level, 1 - level)
        x[rows] = after = np.where(inside, now - step, np.where(near, now, (left + right) / 2))
        rows = rows[~near & (left < after) & (after < right)]
    return x

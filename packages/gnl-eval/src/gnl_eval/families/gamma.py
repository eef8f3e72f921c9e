"""The gamma family: mean `mu` and `shape`, so that the variance is mu^2 / shape."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from gnl_eval.checks import POSITIVE
from gnl_eval.families.base import Family, Parameter, Params
from gnl_eval.families.links import LOG_MEAN, LOG_SHAPE
from gnl_eval.families.namespace import Array, Namespace, double, like
from gnl_eval.families.special import gamma_tail, log_rising, log_saddle, smooth_fit


class Gamma(Family):
    name = "gamma"
    support = "positive"
    has_closed_median = False
    parameters = (
        Parameter("mu", LOG_MEAN, "mean", POSITIVE),
        Parameter("shape", LOG_SHAPE, "shape (higher is narrower)", POSITIVE),
    )

    def log_density(self, y: Array, params: Params, xp: Namespace = np) -> Array:
        y = double(y, xp)
        return like(_log_y_density(y, params, xp) - xp.log(y), params["mu"], xp)

    def variance(self, params: Params) -> np.ndarray:
        return np.square(params["mu"]) / params["shape"]

    def cdf(self, y: Array, params: Params) -> np.ndarray:
        shape = params["shape"]
        return gamma_tail(shape, np.maximum(y, 0) / params["mu"] * shape, upper=False)

    def quantile(self, level: Array, params: Params) -> np.ndarray:
        shape = params["shape"]
        fit = _quantile_fit(float(level)) if np.ndim(level) == 0 and np.all(shape >= 0.5) else None
        if fit is None:
            return params["mu"] * special.gammaincinv(shape, level) / shape
        return params["mu"] * np.exp(fit(1 / np.sqrt(shape)))

    def crps(self, y: Array, params: Params) -> np.ndarray:
        mu, shape = params["mu"], params["shape"]
        with np.errstate(divide="ignore"):
            edge = np.exp(_log_y_density(np.maximum(y, 0), params, np))
        distance = (y - mu) * (2 * self.cdf(y, params) - 1) + 2 * mu / shape * edge
        return distance - mu * np.exp(log_rising(shape, 0.5)) / np.sqrt(math.pi * shape)


@lru_cache(maxsize=256)
def _quantile_fit(level: float) -> Chebyshev | None:
    """The log of the quantile over the mean, in 1 / sqrt(shape), for shapes from one half up."""
    return smooth_fit(lambda u: np.log(special.gammaincinv(u**-2, level) * u**2), math.sqrt(2))


def _log_y_density(y: Array, params: Params, xp: Namespace) -> Array:
    """log(y f(y))."""
    return log_saddle(double(params["shape"], xp), y / double(params["mu"], xp), xp)

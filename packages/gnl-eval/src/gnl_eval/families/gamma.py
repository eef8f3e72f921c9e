"""The gamma family: mean `mu` and `shape`, so that the variance is mu^2 / shape."""

import math

import numpy as np
from scipy import special

from gnl_eval.checks import POSITIVE
from gnl_eval.families.base import Family, Parameter, Params
from gnl_eval.families.links import LOG_MEAN, LOG_SHAPE
from gnl_eval.families.namespace import Array, Namespace, double, like
from gnl_eval.families.special import HALF_LOG_2PI, gamma_tail, log_rising, stirling_error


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
        return special.gammaincinv(params["shape"], level) / params["shape"] * params["mu"]

    def crps(self, y: Array, params: Params) -> np.ndarray:
        mu, shape = params["mu"], params["shape"]
        with np.errstate(divide="ignore"):
            edge = np.exp(_log_y_density(np.maximum(y, 0), params, np))
        distance = (y - mu) * (2 * self.cdf(y, params) - 1) + 2 * mu / shape * edge
        return distance - mu * np.exp(log_rising(shape, 0.5)) / np.sqrt(math.pi * shape)


def _log_y_density(y: Array, params: Params, xp: Namespace) -> Array:
    """log(y f(y)), arranged so that no terms of the size of the shape cancel."""
    ratio, shape = y / double(params["mu"], xp), double(params["shape"], xp)
    constant = 0.5 * xp.log(shape) - stirling_error(shape, xp) - HALF_LOG_2PI
    return shape * (xp.log(ratio) - (ratio - 1)) + constant

"""The log-normal family: log y is normal with mean `mu` and standard deviation `sigma`."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from gnl_eval.checks import POSITIVE
from gnl_eval.families.base import Family, Parameter, Params
from gnl_eval.families.links import LOG_LIMIT, SCALE, Link
from gnl_eval.families.namespace import Array, Namespace
from gnl_eval.families.normal import Normal

# mu is already the log of the median, so eta acts on y as it does under any log link.
_LOG_MEDIAN = Link("log", lambda eta, xp, unit: xp.clip(eta, -LOG_LIMIT, LOG_LIMIT))
# sigma has no unit, and the variance grows as exp(2 sigma^2).
_LOG_SCALE = Link("softplus", lambda eta, xp, unit: xp.clip(SCALE.inverse(eta, xp, 1.0), 0, 3))


class LogNormal(Family):
    name = "log_normal"
    support = "positive"
    parameters = (
        Parameter("mu", _LOG_MEDIAN, "location (log of the median)"),
        Parameter("sigma", _LOG_SCALE, "scale of the log", POSITIVE),
    )

    def log_density(self, y: Array, params: Params, xp: Namespace = np) -> Array:
        log_y = xp.log(y)
        return Normal().log_density(log_y, params, xp) - log_y

    def mean(self, params: Params, xp: Namespace = np) -> Array:
        return xp.exp(params["mu"] + 0.5 * params["sigma"] ** 2)

    def median(self, params: Params, xp: Namespace = np) -> Array:
        return xp.exp(params["mu"])

    def variance(self, params: Params) -> np.ndarray:
        return np.expm1(np.square(params["sigma"])) * self.mean(params) ** 2

    def cdf(self, y: Array, params: Params) -> np.ndarray:
        return ndtr(_standardise(y, params))

    def quantile(self, level: Array, params: Params) -> np.ndarray:
        return np.exp(params["mu"] + params["sigma"] * ndtri(level))

    def crps(self, y: Array, params: Params) -> np.ndarray:
        z, sigma = _standardise(y, params), params["sigma"]
        partial = ndtr(z - sigma) - ndtr(-sigma * math.sqrt(0.5))
        return y * (2 * ndtr(z) - 1) - 2 * self.mean(params) * partial


def _standardise(y: Array, params: Params) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return (np.log(np.maximum(y, 0)) - params["mu"]) / params["sigma"]

"""The normal family: mean `mu`, standard deviation `sigma`."""

import math

import numpy as np
from scipy import special

from gnl_eval.checks import POSITIVE
from gnl_eval.families.base import Family, Parameter, Params
from gnl_eval.families.links import IDENTITY, SCALE
from gnl_eval.families.namespace import Array, Namespace
from gnl_eval.families.special import HALF_LOG_2PI


def normal_distance(gap: Array, sigma: Array) -> np.ndarray:
    """E|X| for X normal with mean `gap` and standard deviation `sigma`."""
    z = gap / sigma * math.sqrt(0.5)
    return gap * special.erf(z) + math.sqrt(2 / math.pi) * sigma * np.exp(-z * z)


class Normal(Family):
    name = "normal"
    support = "real"
    parameters = (
        Parameter("mu", IDENTITY, "location"),
        Parameter("sigma", SCALE, "scale", POSITIVE),
    )

    def log_density(self, y: Array, params: Params, xp: Namespace = np) -> Array:
        z = (y - params["mu"]) / params["sigma"]
        return -0.5 * z * z - xp.log(params["sigma"]) - HALF_LOG_2PI

    def median(self, params: Params, xp: Namespace = np) -> Array:
        return params["mu"]

    def variance(self, params: Params) -> np.ndarray:
        return np.square(params["sigma"])

    def cdf(self, y: Array, params: Params) -> np.ndarray:
        return special.ndtr((y - params["mu"]) / params["sigma"])

    def quantile(self, level: Array, params: Params) -> np.ndarray:
        return params["mu"] + params["sigma"] * special.ndtri(level)

    def crps(self, y: Array, params: Params) -> np.ndarray:
        sigma = params["sigma"]
        return normal_distance(y - params["mu"], sigma) - sigma / math.sqrt(math.pi)

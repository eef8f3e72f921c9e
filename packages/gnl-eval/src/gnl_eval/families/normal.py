"""The normal family: mean `mu`, standard deviation `sigma`."""

import math

import numpy as np
from scipy import special

from gnl_eval.checks import POSITIVE
from gnl_eval.families.base import Family, Parameter, Params
from gnl_eval.families.links import IDENTITY, SCALE
from gnl_eval.families.namespace import Array, Namespace
from gnl_eval.families.special import HALF_LOG_2PI

# E|Z + t| - t, for t >= 0, as a cubic around each of evenly spaced points. Looking it up is
# right to 1e-12 and several times faster than erf and exp. Past the last point it is below 1e-16.
_PER_UNIT = 256
_T = np.arange(8.5 * _PER_UNIT + 1) / _PER_UNIT
_TAIL, _DENSITY = special.ndtr(-_T), np.exp(-_T * _T / 2 - HALF_LOG_2PI)
_CUBIC = (
    -_T * _DENSITY / (3 * _PER_UNIT**3),
    _DENSITY / _PER_UNIT**2,
    -2 * _TAIL / _PER_UNIT,
    2 * (_DENSITY - _T * _TAIL),
)


def normal_distance(gap: Array, sigma: Array) -> np.ndarray:
    """E|X| for X normal with mean `gap` and standard deviation `sigma`."""
    gap = np.abs(gap)
    place = np.fmin(gap / sigma * _PER_UNIT, len(_T) - 1)
    nearest = np.rint(place)
    place -= nearest
    index = nearest.astype(np.intp)
    result = _CUBIC[0].take(index, mode="clip")
    for coefficients in _CUBIC[1:]:
        result *= place
        result += coefficients.take(index, mode="clip")
    result *= sigma
    result += gap
    return result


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

    def at_normal_score(self, z: float, params: Params, xp: Namespace = np) -> Array:
        return params["mu"] + params["sigma"] * z

    def variance(self, params: Params) -> np.ndarray:
        return np.square(params["sigma"])

    def cdf(self, y: Array, params: Params) -> np.ndarray:
        return special.ndtr((y - params["mu"]) / params["sigma"])

    def quantile(self, level: Array, params: Params) -> np.ndarray:
        return self.at_normal_score(special.ndtri(level), params)

    def crps(self, y: Array, params: Params) -> np.ndarray:
        sigma = params["sigma"]
        return normal_distance(y - params["mu"], sigma) - sigma * (1 / math.sqrt(math.pi))

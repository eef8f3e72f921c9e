"""Zero with probability `pi`, otherwise negative binomial with `mu` and `size`."""

import numpy as np

from gnl_eval.checks import PROBABILITY
from gnl_eval.families.base import Parameter, Params
from gnl_eval.families.counts import CountFamily
from gnl_eval.families.links import bounded_link
from gnl_eval.families.namespace import Array, Namespace, double, like
from gnl_eval.families.negative_binomial import NegativeBinomial

_COUNTS = NegativeBinomial()
_LOGIT = bounded_link(1e-6, 1 - 1e-6, at_zero=0.5, name="logit")


class ZeroInflatedNegativeBinomial(CountFamily):
    name = "zero_inflated_negative_binomial"
    parameters = (
        *NegativeBinomial.parameters,
        Parameter("pi", _LOGIT, "probability of an extra zero", PROBABILITY),
    )

    def log_density(self, y: Array, params: Params, xp: Namespace = np) -> Array:
        pi = double(params["pi"], xp)
        with np.errstate(divide="ignore"):
            drawn = xp.log1p(-pi) + _COUNTS.log_density(y, params, xp)
            zero = xp.logaddexp(xp.log(pi), drawn)
        return like(xp.where(y == 0, zero, drawn), params["mu"], xp)

    def mean(self, params: Params, xp: Namespace = np) -> Array:
        return (1 - params["pi"]) * params["mu"]

    def variance(self, params: Params) -> np.ndarray:
        pi = params["pi"]
        return (1 - pi) * (_COUNTS.variance(params) + pi * np.square(params["mu"]))

    def cdf_of_count(self, k: np.ndarray, params: Params) -> np.ndarray:
        return params["pi"] + (1 - params["pi"]) * _COUNTS.cdf_of_count(k, params)

    def distance(self, y: Array, params: Params) -> np.ndarray:
        return params["pi"] * y + (1 - params["pi"]) * _COUNTS.distance(y, params)

    def half_spread(self, params: Params) -> np.ndarray:
        pi = params["pi"]
        return (1 - pi) * ((1 - pi) * _COUNTS.half_spread(params) + pi * params["mu"])

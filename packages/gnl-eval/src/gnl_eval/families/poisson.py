"""The Poisson family, with mean `mu`."""

import numpy as np
from scipy import special

from gnl_eval.checks import NON_NEGATIVE
from gnl_eval.families.base import Parameter, Params
from gnl_eval.families.counts import LARGE_COUNT, CountFamily
from gnl_eval.families.links import LOG_MEAN
from gnl_eval.families.namespace import Array, Namespace, double, lgamma, like, xlogy
from gnl_eval.families.special import gamma_tail, log_saddle


class Poisson(CountFamily):
    name = "poisson"
    parameters = (Parameter("mu", LOG_MEAN, "mean", NON_NEGATIVE),)

    def log_density(self, y: Array, params: Params, xp: Namespace = np) -> Array:
        y, mu = double(y, xp), double(params["mu"], xp)
        result = xlogy(y, mu, xp) - mu - lgamma(y + 1, xp)
        if xp.any(large := y > LARGE_COUNT):
            y = xp.clip(y, 1, None)
            result = xp.where(large, log_saddle(y, mu / y, xp) - xp.log(y), result)
        return like(result, params["mu"], xp)

    def variance(self, params: Params) -> np.ndarray:
        return params["mu"]

    def cdf_of_count(self, k: np.ndarray, params: Params) -> np.ndarray:
        return gamma_tail(k + 1, params["mu"], upper=True)

    def distance(self, y: Array, params: Params) -> np.ndarray:
        mu, mass = params["mu"], np.exp(self.log_density(y, params))
        return (y - mu) * (2 * self.cdf(y, params) - 1) + 2 * mu * mass

    def half_spread(self, params: Params) -> np.ndarray:
        mu = params["mu"]
        return mu * (special.i0e(2 * mu) + special.i1e(2 * mu))

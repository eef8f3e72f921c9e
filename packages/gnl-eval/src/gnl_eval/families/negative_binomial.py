"""The negative binomial family: mean `mu` and `size`, with variance mu + mu^2 / size."""

import math

import numpy as np
from scipy import special

from gnl_eval.checks import NON_NEGATIVE, POSITIVE
from gnl_eval.families.base import Parameter, Params
from gnl_eval.families.counts import LARGE_COUNT, CountFamily
from gnl_eval.families.links import LOG_MEAN, LOG_SHAPE
from gnl_eval.families.namespace import Array, Namespace, double, lgamma, like, xlogy
from gnl_eval.families.special import log_rising, log_saddle

# A trapezoid rule for an even function on (0, infinity), after w = sinh(4 sinh(t / 4)).
_STEP = 0.19
_T = _STEP * np.arange(0.5, 54)
_NODES = np.sinh(4 * np.sinh(_T / 4))
_WEIGHTS = _STEP * np.cosh(_T / 4) * np.hypot(1, _NODES)


class NegativeBinomial(CountFamily):
    name = "negative_binomial"
    parameters = (
        Parameter("mu", LOG_MEAN, "mean", NON_NEGATIVE),
        Parameter("size", LOG_SHAPE, "size (higher is less dispersed)", POSITIVE),
    )

    def log_density(self, y: Array, params: Params, xp: Namespace = np) -> Array:
        y, mu, size = double(y, xp), double(params["mu"], xp), double(params["size"], xp)
        kernel = xlogy(y, mu, xp) - (y + size) * xp.log1p(mu / size)
        result = kernel + log_rising(size, y, xp) - lgamma(y + 1, xp)
        if xp.any(large := y > LARGE_COUNT):
            y = xp.clip(y, 1, None)
            ratio = (size + y) / (size + mu)
            saddles = log_saddle(y, ratio * mu / y, xp) + log_saddle(size, ratio, xp)
            whole = log_saddle(size + y, xp.ones_like(ratio), xp)
            result = xp.where(large, saddles - whole - xp.log(y), result)
        return like(result, params["mu"], xp)

    def variance(self, params: Params) -> np.ndarray:
        return params["mu"] * (1 + params["mu"] / params["size"])

    def cdf_of_count(self, k: np.ndarray, params: Params) -> np.ndarray:
        k, mu, size = np.broadcast_arrays(k, double(params["mu"], np), params["size"])
        result = np.asarray(special.betainc(size, k + 1, size / (size + mu)))
        # Near the Poisson limit that ratio rounds towards 1; its complement keeps every digit.
        near = mu < 1e-3 * size
        if near.any():
            mu, size = mu[near], size[near]
            result[near] = special.betaincc(k[near] + 1, size, mu / (size + mu))
        return result

    def distance(self, y: Array, params: Params) -> np.ndarray:
        mu, mass = params["mu"], np.exp(self.log_density(y, params))
        return (y - mu) * (2 * self.cdf(y, params) - 1) + 2 * mu * (1 + y / params["size"]) * mass

    def half_spread(self, params: Params) -> np.ndarray:
        # This is variance * 2F1(size + 1, 1/2; 2; -c). SciPy's hyp2f1 fails at large sizes, so
        # take Euler's integral, 4 / pi times that of cos^2(a) (1 + c sin^2(a))^-(size + 1) over
        # (0, pi / 2), with tan(a) = scale * w so that the integrand falls off near w = 1.
        size, variance = params["size"], self.variance(params)
        c = 4 * variance / size
        scale_squared = 1 / (1 + c * (size + 1))
        integral = 0.0
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            tan_squared = scale_squared * node**2
            cos_squared = 1 / (1 + tan_squared)
            power = np.exp(-(size + 1) * np.log1p(c * tan_squared * cos_squared))
            integral += weight * cos_squared**2 * power
        return 4 / math.pi * variance * np.sqrt(scale_squared) * integral

"""Student's t: location `mu`, scale `sigma`, `nu` degrees of freedom."""

import math

import numpy as np
from scipy import special

from gnl_eval.checks import POSITIVE, Domain
from gnl_eval.families.base import Family, Parameter, Params
from gnl_eval.families.links import IDENTITY, SCALE, bounded_link
from gnl_eval.families.namespace import Array, Namespace
from gnl_eval.families.special import HALF_LOG_2PI, log_rising


class StudentT(Family):
    name = "student_t"
    support = "real"
    parameters = (
        Parameter("mu", IDENTITY, "location"),
        Parameter("sigma", SCALE, "scale", POSITIVE),
        Parameter(
            "nu",
            bounded_link(2.05, 100, at_zero=6),
            "degrees of freedom",
            Domain("finite and above 1, or the forecast has no mean", low=1),
        ),
    )

    def log_density(self, y: Array, params: Params, xp: Namespace = np) -> Array:
        sigma, nu = params["sigma"], params["nu"]
        z = (y - params["mu"]) / sigma
        half = 0.5 * nu
        kernel = (half + 0.5) * xp.log1p(z * z / nu)
        return log_rising(half, 0.5, xp) - kernel - xp.log(sigma) - HALF_LOG_2PI

    def median(self, params: Params, xp: Namespace = np) -> Array:
        return params["mu"]

    def variance(self, params: Params) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.square(params["sigma"]) * params["nu"] / np.maximum(params["nu"] - 2, 0)

    def cdf(self, y: Array, params: Params) -> np.ndarray:
        return special.stdtr(params["nu"], (y - params["mu"]) / params["sigma"])

    def quantile(self, level: Array, params: Params) -> np.ndarray:
        return params["mu"] + params["sigma"] * special.stdtrit(params["nu"], level)

    def crps(self, y: Array, params: Params) -> np.ndarray:
        sigma, nu = params["sigma"], params["nu"]
        z = (y - params["mu"]) / sigma
        peak = np.exp(log_rising(nu / 2, 0.5) - HALF_LOG_2PI)
        kernel = np.exp((1 - nu) / 2 * np.log1p(z * z / nu))
        spread = peak * np.sqrt(math.pi * nu / (nu - 0.5)) * np.exp(-log_rising(nu - 0.5, 0.5))
        centre = z * (2 * special.stdtr(nu, z) - 1)
        return sigma * (centre + 2 * nu / (nu - 1) * peak * (kernel - spread))

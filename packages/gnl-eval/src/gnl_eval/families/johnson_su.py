"""Johnson's SU: `nu + tau * asinh((y - mu) / sigma)` is standard normal."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from gnl_eval.checks import POSITIVE
from gnl_eval.families.base import Family, Parameter, Params
from gnl_eval.families.links import IDENTITY, SCALE, bounded_link
from gnl_eval.families.namespace import Array, Namespace, asinh
from gnl_eval.families.special import HALF_LOG_2PI


class JohnsonSU(Family):
    name = "johnson_su"
    support = "real"
    # The mean lies exp(1 / (2 tau^2)) sinh(nu / tau) scales from mu: these bounds keep it near.
    parameters = (
        Parameter("mu", IDENTITY, "location"),
        Parameter("sigma", SCALE, "scale", POSITIVE),
        Parameter("nu", bounded_link(-2, 2, at_zero=0), "skew (higher is more to the left)"),
        Parameter(
            "tau", bounded_link(0.8, 10, at_zero=1.3), "tail weight (higher is lighter)", POSITIVE
        ),
    )

    def log_density(self, y: Array, params: Params, xp: Namespace = np) -> Array:
        sigma, tau = params["sigma"], params["tau"]
        u = (y - params["mu"]) / sigma
        root = xp.sqrt(1 + u * u)
        z = params["nu"] + tau * asinh(u, root, xp)
        return -0.5 * z * z - xp.log(sigma * root / tau) - HALF_LOG_2PI

    def mean(self, params: Params, xp: Namespace = np) -> Array:
        tau = params["tau"]
        shift = xp.exp(0.5 / (tau * tau)) * xp.sinh(params["nu"] / tau)
        return params["mu"] - params["sigma"] * shift

    def median(self, params: Params, xp: Namespace = np) -> Array:
        return self.at_normal_score(0.0, params, xp)

    def at_normal_score(self, z: float, params: Params, xp: Namespace = np) -> Array:
        return params["mu"] + params["sigma"] * xp.sinh((z - params["nu"]) / params["tau"])

    def variance(self, params: Params) -> np.ndarray:
        excess = np.expm1(1 / np.square(params["tau"]))
        skew = np.cosh(2 * params["nu"] / params["tau"])
        return np.square(params["sigma"]) / 2 * excess * ((excess + 1) * skew + 1)

    def cdf(self, y: Array, params: Params) -> np.ndarray:
        return ndtr(params["nu"] + params["tau"] * np.arcsinh((y - params["mu"]) / params["sigma"]))

    def quantile(self, level: Array, params: Params) -> np.ndarray:
        return self.at_normal_score(ndtri(level), params)

    def crps(self, y: Array, params: Params) -> np.ndarray:
        # CRPS = y (2 F(y) - 1) + 2 E[Y; Y > y] - 2 E[Y F(Y)], and Y is a difference of two
        # log-normals in one normal variable, so both expectations are normal CDFs.
        nu, w = params["nu"], 1 / params["tau"]
        u = (y - params["mu"]) / params["sigma"]
        z = nu + np.arcsinh(u) / w
        pair = ndtr(-w * math.sqrt(0.5))
        right = np.exp(w * (w / 2 - nu)) * (pair - ndtr(z - w))
        left = np.exp(w * (w / 2 + nu)) * (pair - ndtr(-z - w))
        return params["sigma"] * (u * (2 * ndtr(z) - 1) + right + left)

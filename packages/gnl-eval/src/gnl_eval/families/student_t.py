"""Student's t: location `mu`, scale `sigma`, `nu` degrees of freedom."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from gnl_eval.checks import POSITIVE, Domain
from gnl_eval.families.base import Family, Parameter, Params
from gnl_eval.families.links import IDENTITY, SCALE, bounded_link
from gnl_eval.families.namespace import Array, Namespace
from gnl_eval.families.special import HALF_LOG_2PI, log_rising, smooth_fit

# Gamma(x + 1/2) / (Gamma(x) sqrt(x)) for x >= 1/2, as a polynomial in 1 / (1 + x).
_GAMMA_RATIO = Chebyshev.interpolate(
    lambda u: np.exp(log_rising(1 / u - 1, 0.5)), 16, domain=[0, 2 / 3]
)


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
        nu = params["nu"]
        fit = _quantile_fit(float(level)) if np.ndim(level) == 0 and np.all(nu >= 1) else None
        if fit is None:
            return params["mu"] + params["sigma"] * special.stdtrit(nu, level)
        return params["mu"] + params["sigma"] * special.ndtri(level) * np.exp(fit(1 / nu))

    def crps(self, y: Array, params: Params) -> np.ndarray:
        sigma = params["sigma"]
        z, nu = np.broadcast_arrays(np.abs(y - params["mu"]) / sigma, params["nu"])
        ratio = _GAMMA_RATIO(2 / (2 + nu))
        peak, rise = ratio / math.sqrt(2 * math.pi), 1 + z * z / nu
        kernel = np.exp((1 - nu) / 2 * np.log1p(z * z / nu))
        spread = ratio / _GAMMA_RATIO(1 / (nu + 0.5)) * np.sqrt(nu / (2 * nu - 1))
        centre = z * _central_mass(z, nu, density=peak * kernel / rise)
        return sigma * (centre + 2 * nu / (nu - 1) * peak * (kernel - spread))


@lru_cache(maxsize=256)
def _quantile_fit(level: float) -> Chebyshev | None:
    """The log of the t quantile over the normal one, in 1 / nu; SciPy's own takes a microsecond."""
    if abs(level - 0.5) < 1e-3:
        return None
    return smooth_fit(lambda u: np.log(special.stdtrit(1 / u, level) / special.ndtri(level)), 1)


def _central_mass(z: np.ndarray, nu: np.ndarray, density: np.ndarray) -> np.ndarray:
    """P(|T| < z), given the density at z.

    In the bulk, a fixed number of steps of the incomplete beta function's continued fraction
    (DLMF 8.17.22) is right to 1e-10, and runs on whole arrays. SciPy takes the tails.
    """
    squared = z * z
    bulk = (squared < 12) & (squared < 1.5 * nu)
    squared = np.where(bulk, squared, 0)
    x = squared / (nu + squared)
    half_nu_x, fraction = nu / 2 * x, 1.0
    for step in range(22, 0, -1):
        m = step // 2
        factor, shift = (-m - 0.5, m + 0.5) if step % 2 else (m, -m)
        term = x * shift
        term += half_nu_x
        term *= factor / (step * step - 0.25)
        term /= fraction
        term += 1
        fraction = term
    mass = np.asarray(2 * z * density / fraction)
    mass[~bulk] = 1 - 2 * special.stdtr(nu[~bulk], -z[~bulk])
    return mass

"""Special functions, in forms that keep their digits at very large arguments."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from gnl_eval.families.namespace import Array, Namespace, lgamma

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
# From here on Stirling's series, cut after 1 / (12 x), is exact in double precision.
_LARGE = 1e4


def log_rising(x: Array, step: Array, xp: Namespace = np) -> Array:
    """log(Gamma(x + step) / (Gamma(x) x^step)), which tends to 0 as x grows."""
    direct = lgamma(x + step, xp) - lgamma(x, xp) - step * xp.log(x)
    large = x > _LARGE
    if not xp.any(large):
        return direct
    series = (x + step - 0.5) * xp.log1p(step / x) - step - step / (12 * x) / (x + step)
    return xp.where(large, series, direct)


def stirling_error(x: Array, xp: Namespace = np) -> Array:
    """log Gamma(x) less Stirling's approximation of it."""
    direct = lgamma(x, xp) - (x - 0.5) * xp.log(x) + x - HALF_LOG_2PI
    return xp.where(x > _LARGE, 1 / (12 * x), direct)


def log_saddle(x: Array, ratio: Array, xp: Namespace = np) -> Array:
    """log(m^x exp(-m) / Gamma(x)) for m = x * ratio, with no cancelling terms of the size of x."""
    constant = 0.5 * xp.log(x) - stirling_error(x, xp) - HALF_LOG_2PI
    return x * (xp.log(ratio) - (ratio - 1)) + constant


def gamma_tail(shape: Array, x: Array, upper: bool) -> np.ndarray:
    """The regularised incomplete gamma function, lower or upper.

    Far below a large shape SciPy's series stops before it has converged, so there this uses
    Temme's uniform expansion (DLMF 8.12), whose first term is then enough.
    """
    shape, x = np.broadcast_arrays(shape, x)
    result = np.asarray((special.gammaincc if upper else special.gammainc)(shape, x))
    far = (shape > 10 * _LARGE) & (x < shape - 4 * np.sqrt(shape)) & (x > shape / 2)
    if far.any():
        a = shape[far]
        gap = (x[far] - a) / a
        eta = -np.sqrt(2 * (gap - np.log1p(gap)))
        z = eta * np.sqrt(a)
        lower = special.ndtr(z) - np.exp(-z * z / 2 - HALF_LOG_2PI) / np.sqrt(a) * (
            1 / gap - 1 / eta
        )
        result[far] = 1 - lower if upper else lower
    return result


def smooth_fit(function: Callable[[np.ndarray], np.ndarray], high: float) -> Chebyshev | None:
    """A cheap stand-in for a costly function on [0, high], or None if none is right to 1e-11."""
    series = Chebyshev.interpolate(function, 48, domain=[0, high])
    return series.trim(1e-12) if np.abs(series.coef[-8:]).max() < 1e-12 else None

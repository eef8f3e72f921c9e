"""The few functions that NumPy and torch spell differently. `xp` is either module."""

from typing import Any

import numpy as np
from scipy import special

Array = Any
Namespace = Any


def softplus(x: Array, xp: Namespace) -> Array:
    return np.logaddexp(x, 0) if xp is np else xp.nn.functional.softplus(x)


def sigmoid(x: Array, xp: Namespace) -> Array:
    return special.expit(x) if xp is np else xp.sigmoid(x)


def lgamma(x: Array, xp: Namespace) -> Array:
    return special.gammaln(x) if xp is np else xp.lgamma(x)


def xlogy(x: Array, y: Array, xp: Namespace) -> Array:
    return special.xlogy(x, y) if xp is np else xp.xlogy(x, y)


def asinh(x: Array, root: Array, xp: Namespace) -> Array:
    """asinh(x), given root = sqrt(1 + x^2). torch's own is six times slower than its log."""
    if xp is np:
        return np.arcsinh(x)
    # Unlike abs and sign, this keeps the slope of 1 at exactly zero.
    sign = xp.copysign(xp.ones_like(x), x.detach())
    return sign * xp.log(xp.addcmul(root, sign, x))


def double(x: Array, xp: Namespace) -> Array:
    """In float64, for sums of large terms that nearly cancel."""
    return np.asarray(x, dtype=np.float64) if xp is np else x.double()


def like(x: Array, other: Array, xp: Namespace) -> Array:
    """Back in the precision of the model's tensors. NumPy results stay in float64."""
    return x if xp is np else x.to(other.dtype)

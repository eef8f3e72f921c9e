"""The CRPS and the NLL of each family.

In the formulas F and f are the forecast's distribution function and its density or mass, Phi and
phi those of the standard normal, and B is the beta function.
"""

import numpy as np
from numpy.typing import ArrayLike

from gnl_eval.arrays.generic import crps, nll


def crps_normal(y: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> np.ndarray:
    """The CRPS of a normal with mean `mu` and standard deviation `sigma`.

    CRPS = sigma (z (2 Phi(z) - 1) + 2 phi(z) - 1 / sqrt(pi)), with z = (y - mu) / sigma

    >>> print(crps_normal(40, mu=0, sigma=1).round(4))
    39.4358
    """
    return crps(y, "normal", mu=mu, sigma=sigma)


def nll_normal(y: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> np.ndarray:
    """The NLL of a normal with mean `mu` and standard deviation `sigma`.

    NLL = z^2 / 2 + log(sigma) + log(2 pi) / 2, with z = (y - mu) / sigma

    >>> print(nll_normal(40, mu=0, sigma=1).round(4))
    800.9189
    """
    return nll(y, "normal", mu=mu, sigma=sigma)


def crps_student_t(y: ArrayLike, mu: ArrayLike, sigma: ArrayLike, nu: ArrayLike) -> np.ndarray:
    """The CRPS of Student's t with location `mu`, scale `sigma` and `nu` > 1 degrees of freedom.

    CRPS = sigma (z (2 F(z) - 1) + 2 f(z) (nu + z^2) / (nu - 1)
                  - 2 sqrt(nu) B(1/2, nu - 1/2) / ((nu - 1) B(1/2, nu / 2)^2))
    with z = (y - mu) / sigma, and F and f those of the standard t.

    >>> print(crps_student_t(1, mu=0, sigma=1, nu=3).round(4))
    0.609
    """
    return crps(y, "student_t", mu=mu, sigma=sigma, nu=nu)


def nll_student_t(y: ArrayLike, mu: ArrayLike, sigma: ArrayLike, nu: ArrayLike) -> np.ndarray:
    """The NLL of Student's t with location `mu`, scale `sigma` and `nu` > 1 degrees of freedom.

    NLL = (nu + 1) / 2 log(1 + z^2 / nu) + log(sigma sqrt(nu) B(1/2, nu / 2))
    with z = (y - mu) / sigma.

    >>> print(nll_student_t(1, mu=0, sigma=1, nu=3).round(4))
    1.5763
    """
    return nll(y, "student_t", mu=mu, sigma=sigma, nu=nu)


def crps_johnson_su(
    y: ArrayLike, mu: ArrayLike, sigma: ArrayLike, nu: ArrayLike, tau: ArrayLike
) -> np.ndarray:
    """The CRPS of Johnson's SU, where z = nu + tau asinh((y - mu) / sigma) is standard normal.

    CRPS = (y - mu) (2 Phi(z) - 1) + sigma (h(w) + h(-w))
    with w = 1 / tau and h(w) = exp(w^2 / 2 - nu w) (Phi(-|w| / sqrt(2)) - Phi(sign(w) z - |w|)).

    >>> print(crps_johnson_su(1, mu=0, sigma=1, nu=-0.5, tau=2).round(4))
    0.4739
    """
    return crps(y, "johnson_su", mu=mu, sigma=sigma, nu=nu, tau=tau)


def nll_johnson_su(
    y: ArrayLike, mu: ArrayLike, sigma: ArrayLike, nu: ArrayLike, tau: ArrayLike
) -> np.ndarray:
    """The NLL of Johnson's SU, where z = nu + tau asinh((y - mu) / sigma) is standard normal.

    NLL = z^2 / 2 + log(sqrt(sigma^2 + (y - mu)^2) / tau) + log(2 pi) / 2

    >>> print(nll_johnson_su(1, mu=0, sigma=1, nu=-0.5, tau=2).round(4))
    1.3696
    """
    return nll(y, "johnson_su", mu=mu, sigma=sigma, nu=nu, tau=tau)


def crps_log_normal(y: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> np.ndarray:
    """The CRPS of a log-normal, where z = (log y - mu) / sigma is standard normal.

    CRPS = y (2 Phi(z) - 1) - 2 exp(mu + sigma^2 / 2) (Phi(z - sigma) - Phi(-sigma / sqrt(2)))

    >>> print(crps_log_normal(2, mu=0, sigma=1).round(4))
    0.5628
    """
    return crps(y, "log_normal", mu=mu, sigma=sigma)


def nll_log_normal(y: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> np.ndarray:
    """The NLL of a log-normal, where z = (log y - mu) / sigma is standard normal.

    NLL = z^2 / 2 + log(sigma y) + log(2 pi) / 2, and infinite for y <= 0

    >>> print(nll_log_normal(2, mu=0, sigma=1).round(4))
    1.8523
    """
    return nll(y, "log_normal", mu=mu, sigma=sigma)


def crps_gamma(y: ArrayLike, mu: ArrayLike, shape: ArrayLike) -> np.ndarray:
    """The CRPS of a gamma with mean `mu` and `shape` k.

    CRPS = (y - mu) (2 F(y) - 1) + 2 mu y f(y) / k - mu / (k B(1/2, k))

    >>> print(crps_gamma(1, mu=2, shape=3).round(4))
    0.4947
    """
    return crps(y, "gamma", mu=mu, shape=shape)


def nll_gamma(y: ArrayLike, mu: ArrayLike, shape: ArrayLike) -> np.ndarray:
    """The NLL of a gamma with mean `mu` and `shape` k.

    NLL = k y / mu - k log(k y / mu) + log(y Gamma(k)), and infinite for y <= 0

    >>> print(nll_gamma(1, mu=2, shape=3).round(4))
    0.9768
    """
    return nll(y, "gamma", mu=mu, shape=shape)


def crps_poisson(y: ArrayLike, mu: ArrayLike) -> np.ndarray:
    """The CRPS of a Poisson with mean `mu`.

    CRPS = (y - mu) (2 F(y) - 1) + 2 mu f(y) - mu exp(-2 mu) (I0(2 mu) + I1(2 mu))

    >>> print(crps_poisson(150, mu=150).round(4))
    2.8596
    """
    return crps(y, "poisson", mu=mu)


def nll_poisson(y: ArrayLike, mu: ArrayLike) -> np.ndarray:
    """The NLL of a Poisson with mean `mu`.

    NLL = mu - y log(mu) + log(y!)

    >>> print(nll_poisson(150, mu=150).round(4))
    3.4248
    """
    return nll(y, "poisson", mu=mu)


def crps_negative_binomial(y: ArrayLike, mu: ArrayLike, size: ArrayLike) -> np.ndarray:
    """The CRPS of a negative binomial with mean `mu` and variance v = mu + mu^2 / size.

    CRPS = (y - mu) (2 F(y) - 1) + 2 mu (1 + y / size) f(y)
           - v 2F1(size + 1, 1/2; 2; -4 v / size)

    >>> print(crps_negative_binomial(0, mu=2, size=0.5).round(4))
    0.6038
    """
    return crps(y, "negative_binomial", mu=mu, size=size)


def nll_negative_binomial(y: ArrayLike, mu: ArrayLike, size: ArrayLike) -> np.ndarray:
    """The NLL of a negative binomial with mean `mu` and variance v = mu + mu^2 / size.

    NLL = -log(Gamma(y + size) / (Gamma(size) y!) p^size (1 - p)^y), with p = size / (size + mu)

    >>> print(nll_negative_binomial(0, mu=2, size=0.5).round(4))
    0.8047
    """
    return nll(y, "negative_binomial", mu=mu, size=size)


def crps_zero_inflated_negative_binomial(
    y: ArrayLike, mu: ArrayLike, size: ArrayLike, pi: ArrayLike
) -> np.ndarray:
    """The CRPS of zero with probability `pi`, else a negative binomial X of `mu` and `size`.

    CRPS = pi y + (1 - pi) (E|X - y| - (1 - pi) E|X - X'| / 2 - pi mu)

    >>> print(crps_zero_inflated_negative_binomial(0, mu=2, size=0.5, pi=0.3).round(4))
    0.2958
    """
    return crps(y, "zero_inflated_negative_binomial", mu=mu, size=size, pi=pi)


def nll_zero_inflated_negative_binomial(
    y: ArrayLike, mu: ArrayLike, size: ArrayLike, pi: ArrayLike
) -> np.ndarray:
    """The NLL of zero with probability `pi`, else a negative binomial X of `mu` and `size`.

    NLL = -log(pi 1{y = 0} + (1 - pi) P(X = y))

    >>> print(nll_zero_inflated_negative_binomial(0, mu=2, size=0.5, pi=0.3).round(4))
    0.4893
    """
    return nll(y, "zero_inflated_negative_binomial", mu=mu, size=size, pi=pi)

"""Scores of a family given by name, of mixtures of its draws, and of samples."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from gnl_eval import calibration
from gnl_eval.arrays.inputs import cells, shaped
from gnl_eval.errors import EvalError
from gnl_eval.families import get_family
from gnl_eval.kinds.base import Density
from gnl_eval.kinds.mixture import Mixture
from gnl_eval.kinds.parametric import Parametric
from gnl_eval.kinds.samples import Samples


@contextmanager
def _forecast(
    y: ArrayLike, family: str, params: Mapping[str, ArrayLike], mixture: bool = False
) -> Iterator[tuple[np.ndarray, Density, tuple[int, ...]]]:
    with cells(y, params, last_axis=mixture) as (flat_y, flat, shape):
        density = (Mixture if mixture else Parametric)(get_family(family), flat)
        density.check_observations(flat_y)
        yield flat_y, density, shape


def crps(y: ArrayLike, family: str, **params: ArrayLike) -> np.ndarray:
    """The continuous ranked probability score of any family.

    CRPS = integral of (F(x) - 1{y <= x})^2 dx = E|X - y| - E|X - X'| / 2

    >>> print(crps(0, "normal", mu=0, sigma=1).round(4))
    0.2337
    """
    with _forecast(y, family, params) as (y, density, shape):
        return shaped(density.crps(y), shape)


def nll(y: ArrayLike, family: str, **params: ArrayLike) -> np.ndarray:
    """The negative log likelihood, or log score, of any family.

    NLL = -log f(y), which is infinite where the forecast rules y out.

    >>> print(nll(0, "poisson", mu=2))
    2.0
    """
    with _forecast(y, family, params) as (y, density, shape):
        return shaped(density.nll(y), shape)


def crps_mixture(y: ArrayLike, family: str, **params: ArrayLike) -> np.ndarray:
    """The CRPS of an equal mixture of a family's draws, which run along the last axis.

    CRPS = mean_k CRPS(F_k, y) - integral of var_k F_k(x) dx

    >>> print(crps_mixture(0, "normal", mu=[-1, 1], sigma=1).round(4))
    0.3594
    """
    with _forecast(y, family, params, mixture=True) as (y, density, shape):
        return shaped(density.crps(y), shape)


def nll_mixture(y: ArrayLike, family: str, **params: ArrayLike) -> np.ndarray:
    """The NLL of an equal mixture of a family's draws, which run along the last axis.

    NLL = -log mean_k f_k(y)

    >>> print(nll_mixture(0, "poisson", mu=[1, 2]).round(4))
    1.3799
    """
    with _forecast(y, family, params, mixture=True) as (y, density, shape):
        return shaped(density.nll(y), shape)


def crps_samples(y: ArrayLike, samples: ArrayLike, estimator: str = "empirical") -> np.ndarray:
    """The CRPS of m samples, which run along the last axis.

    CRPS = mean_i |x_i - y| - sum_ij |x_i - x_j| / (2 d)

    "empirical" has d = m^2, and scores the samples as they are. "fair" has d = m (m - 1), and is
    unbiased for the distribution that they were drawn from.

    >>> print(crps_samples(2, [1, 3]), crps_samples(2, [1, 3], "fair"))
    0.5 0.0
    """
    with cells(y, {"samples": samples}, last_axis=True) as (y, flat, shape):
        return shaped(Samples(flat["samples"], estimator).crps(y), shape)


def pit_bounds(y: ArrayLike, family: str, **params: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """P(Y < y) and P(Y <= y), between which the PIT is uniform. Only for counts do they differ.

    >>> print(*np.round(pit_bounds(0, "poisson", mu=1), 6))
    0.0 0.367879
    """
    with _forecast(y, family, params) as (y, density, shape):
        lower, upper = density.pit_bounds(y)
        return shaped(lower, shape), shaped(upper, shape)


def pit(y: ArrayLike, family: str, *, seed: int = 0, **params: ArrayLike) -> np.ndarray:
    """The probability integral transform, which is uniform if the forecasts are calibrated.

    PIT = F(y), or for counts F(y - 1) + U f(y) with U uniform on [0, 1].

    >>> print(pit(0, "normal", mu=0, sigma=1))
    0.5
    """
    with _forecast(y, family, params) as (y, density, shape):
        return shaped(calibration.randomised_pit(*density.pit_bounds(y), seed), shape)


def pit_histogram(y: ArrayLike, family: str, *, bins: int = 10, **params: ArrayLike) -> np.ndarray:
    """The share of the non-randomised PIT in equal bins; 1 / bins each if calibrated.

    A count's PIT is spread evenly between its bounds, so no random number is drawn.

    >>> print(pit_histogram(0, "poisson", mu=1, bins=4).round(4))
    [0.6796 0.3204 0.     0.    ]
    """
    return calibration.histogram(*_pooled_bounds(y, family, params), bins)


def pit_ks(y: ArrayLike, family: str, **params: ArrayLike) -> float:
    """The Kolmogorov-Smirnov distance of the non-randomised PIT from the uniform law.

    KS = max over u of |mean_i P(PIT_i <= u) - u|

    >>> round(pit_ks(0, "poisson", mu=1), 4)
    0.6321
    """
    return calibration.ks_distance(*_pooled_bounds(y, family, params))


def _pooled_bounds(
    y: ArrayLike, family: str, params: Mapping[str, ArrayLike]
) -> tuple[np.ndarray, np.ndarray]:
    with _forecast(y, family, params) as (y, density, _):
        if not len(y):
            raise EvalError("There is nothing to score: y is empty.")
        return density.pit_bounds(y)

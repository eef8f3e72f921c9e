"""Count families against mpmath and against sums of the CDF."""

import itertools
import math
import tracemalloc

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import gnl_eval as ge
from gnl_eval.families.special import gamma_tail

seeded = settings(max_examples=120, deadline=None, derandomize=True, database=None)
means = st.floats(-3, 6).map(lambda power: 10**power)
sizes = st.floats(-2, 8).map(lambda power: 10**power)
offsets = st.floats(-6, 12)
NODES, WEIGHTS = np.polynomial.legendre.leggauss(20)


def exact_nll(y, mu, size=None, pi=0):
    with mpmath.workdps(50):
        y, mu, pi = mpmath.mpf(y), mpmath.mpf(mu), mpmath.mpf(pi)
        log_mass = y * mpmath.log(mu) - mpmath.loggamma(y + 1)
        if size is None:
            log_mass -= mu
        else:
            r = mpmath.mpf(size)
            log_mass += mpmath.loggamma(y + r) - mpmath.loggamma(r)
            log_mass += r * mpmath.log(r) - (y + r) * mpmath.log(r + mu)
        return float(-mpmath.log(pi * (y == 0) + (1 - pi) * mpmath.exp(log_mass)))


def summed_crps(y, mu, size=None, pi=0):
    """The sum over k of (F(k) - 1{y <= k})^2."""
    stretch = 1 + (0 if size is None else mu / size)
    reach = 12 * math.sqrt(mu * stretch) + 30 * stretch
    low, high = max(0, int(mu - reach)), int(max(mu + reach, y + 1))
    if high - low > 100_000:
        return wide_crps(y, mu, size, pi, high)
    k = np.arange(low, high + 1.0)
    ratios = mu / k[1:] if size is None else (k[1:] - 1 + size) / k[1:] * mu / (mu + size)
    log_mass = np.concatenate([[0], np.cumsum(np.log(ratios))])
    mass = np.exp(log_mass - log_mass.max())
    above = (1 - pi) * (np.cumsum(mass[::-1])[::-1][1:] / mass.sum())
    before = min(y, low) * pi**2 + max(low - y, 0) * (1 - pi) ** 2
    return before + np.sum(np.where(k[:-1] < y, 1 - above, above) ** 2)


def wide_crps(y, mu, size, pi, high):
    """The same, with all but the first terms summed as an integral over k."""

    def term(k):
        cdf = pi + (1 - pi) * special.betainc(size, k + 1, size / (size + mu))
        return (cdf - (k > y - 0.5)) ** 2

    first = 3000
    bulk = mu + math.sqrt(mu + mu**2 / size) * np.linspace(-12, 12, 49)
    edges = np.concatenate([np.geomspace(first - 0.5, high, 100), bulk, [y - 0.5]])
    edges = np.unique(np.clip(edges, first - 0.5, None))
    half = np.diff(edges)[:, None] / 2
    integral = np.sum(term(edges[:-1, None] + half * (1 + NODES)) * half * WEIGHTS)
    return term(np.arange(first)).sum() + integral


def count_near(mu, size, offset):
    return max(0, round(mu + offset * math.sqrt(mu + mu**2 / size)))


@pytest.mark.parametrize(
    ("family", "params", "y", "crps", "nll"),
    [
        ("negative_binomial", {"mu": 2, "size": 0.5}, 0, 0.6037506, 0.8047190),
        ("negative_binomial", {"mu": 6, "size": 1.5}, 0, 3.1620104, 2.4141569),
        ("negative_binomial", {"mu": 48.31, "size": 1e6}, 65, 12.8298402, 5.6059724),
        ("negative_binomial", {"mu": 500, "size": 200}, 500, 9.7762600, 4.6530884),
        ("negative_binomial", {"mu": 20000, "size": 200}, 20000, 332.1715506, 8.1786593),
        ("poisson", {"mu": 150}, 150, 2.8596208, 3.4248117),
        ("poisson", {"mu": 400}, 1000, 588.7179718, 320.6636314),
        ("normal", {"mu": 0, "sigma": 1}, 40, 39.4358104, 800.9189385),
    ],
)
def test_cases_that_other_tools_get_wrong(family, params, y, crps, nll):
    assert ge.crps(y, family, **params) == pytest.approx(crps, abs=1e-7)
    assert ge.nll(y, family, **params) == pytest.approx(nll, abs=1e-7)


@seeded
@given(means, offsets)
def test_poisson_over_the_whole_range(mu, offset):
    y = count_near(mu, math.inf, offset)
    assert ge.nll_poisson(y, mu) == pytest.approx(exact_nll(y, mu), rel=1e-6, abs=0)
    assert ge.crps_poisson(y, mu) == pytest.approx(summed_crps(y, mu), rel=1e-6, abs=0)


def check_negative_binomial(y, mu, size):
    nll, crps = exact_nll(y, mu, size), summed_crps(y, mu, size)
    assert ge.nll_negative_binomial(y, mu, size) == pytest.approx(nll, rel=1e-6, abs=0)
    assert ge.crps_negative_binomial(y, mu, size) == pytest.approx(crps, rel=1e-6, abs=0)


@seeded
@given(means, sizes, offsets)
def test_negative_binomial_over_the_whole_range(mu, size, offset):
    check_negative_binomial(count_near(mu, size, offset), mu, size)


@pytest.mark.parametrize("mu", [1e-3, 1, 1e3, 1e6])
def test_negative_binomial_at_the_corners(mu):
    for size, offset in itertools.product([1e-2, 0.5, 1, 9999, 10001, 1e8], [-1e9, -4.6, 0, 4.6]):
        check_negative_binomial(count_near(mu, size, offset), mu, size)


@seeded
@given(means, sizes, st.floats(0, 0.99), offsets)
def test_zero_inflation_over_the_whole_range(mu, size, pi, offset):
    y, params = count_near(mu, size, offset), {"mu": mu, "size": size, "pi": pi}
    nll = ge.nll_zero_inflated_negative_binomial(y, **params)
    crps = ge.crps_zero_inflated_negative_binomial(y, **params)
    assert nll == pytest.approx(exact_nll(y, **params), rel=1e-6, abs=0)
    assert crps == pytest.approx(summed_crps(y, **params), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    "name", ["poisson", "negative_binomial", "zero_inflated_negative_binomial"]
)
@pytest.mark.parametrize("level", [1e-6, 0.025, 0.5, 0.975, 1 - 1e-6])
def test_a_quantile_is_the_first_count_to_reach_its_level(name, level):
    random, family = np.random.default_rng(0), ge.get_family(name)
    params = {
        "mu": 10 ** random.uniform(-3, 6, 300),
        "size": 10 ** random.uniform(-2, 8, 300),
        "pi": random.random(300),
    }
    k = family.quantile(level, params)
    assert (family.cdf(k, params) >= level).all()
    assert (family.cdf(k - 1, params) < level).all()


def test_the_incomplete_gamma_holds_far_below_a_large_shape():
    shape = 1e7
    x = shape - 4.6 * math.sqrt(shape)
    with mpmath.workdps(30):
        exact = float(1 - mpmath.gammainc(shape, x, mpmath.inf, regularized=True))
    assert gamma_tail(shape, x, upper=False) == pytest.approx(exact, rel=1e-7, abs=0)


@pytest.mark.parametrize("mu", [1e9, 1e12, 1e14])
def test_counts_far_beyond_any_epidemic(mu):
    y = count_near(mu, math.inf, 0.5)
    assert ge.nll_poisson(y, mu) == pytest.approx(exact_nll(y, mu), rel=1e-8)
    assert ge.crps_poisson(y, mu) == pytest.approx(ge.crps_normal(y, mu, mu**0.5), rel=1e-4)
    for size in (0.5, 1e4):
        nll, crps = exact_nll(y, mu, size), ge.crps_gamma(y, mu, size)
        assert ge.nll_negative_binomial(y, mu, size) == pytest.approx(nll, rel=1e-8)
        assert ge.crps_negative_binomial(y, mu, size) == pytest.approx(crps, rel=1e-4)


def test_size_means_what_it_does_in_r():
    # SciPy's nbinom(5, 0.2) has mean 20; torch's, from the same two numbers, 1.25.
    family, params, k = ge.get_family("negative_binomial"), {"mu": 20, "size": 5}, np.arange(600)
    mass = np.exp(family.log_density(k, params))
    assert mass[0] == pytest.approx(0.2**5)
    assert mass @ k == pytest.approx(20)
    assert mass @ (k - 20) ** 2 == pytest.approx(20 + 20**2 / 5)


def test_single_precision_input_keeps_its_digits():
    params = {"mu": np.float32(5), "size": np.float32(1e6)}
    nll = -ge.get_family("negative_binomial").log_density(np.float32(3), params)
    assert nll == pytest.approx(1.9634452, abs=1e-7)


def test_a_mean_of_zero_is_certainty():
    assert ge.crps_negative_binomial([0, 3], 0, 2).tolist() == [0, 3]
    assert ge.nll_poisson([0, 3], 0).tolist() == [0, math.inf]
    assert ge.get_family("poisson").quantile(0.9, {"mu": 0.0}) == 0


def test_memory_does_not_grow_with_the_counts():
    def peak(mu):
        y, family = np.full(500, mu), ge.get_family("negative_binomial")
        tracemalloc.start()
        ge.crps_negative_binomial(y, y, 3)
        ge.crps_poisson(y, y)
        family.quantile(0.99, {"mu": y, "size": 3})
        ge.crps_mixture(y[:2], "negative_binomial", mu=[mu, 2 * mu], size=3)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(5.0)
    assert peak(1e9) < 2 * peak(5.0)


@pytest.mark.parametrize("y", [[1, -1], [1, 0.37]])
def test_values_that_are_no_counts_are_refused_by_place(y):
    with pytest.raises(ge.EvalError, match=r"index 1: y is .*raw counts"):
        ge.crps_poisson(y, 2)

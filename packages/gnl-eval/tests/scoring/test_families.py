"""Continuous families against quadrature and mpmath; links and moments of all families."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import gnl_eval as ge

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)
NODES, WEIGHTS = np.polynomial.legendre.leggauss(16)
PEERS = {
    "normal": lambda mu, sigma: stats.norm(mu, sigma),
    "student_t": lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    "johnson_su": lambda mu, sigma, nu, tau: stats.johnsonsu(nu, tau, mu, sigma),
    "log_normal": lambda mu, sigma: stats.lognorm(sigma, scale=math.exp(mu)),
    "gamma": lambda mu, shape: stats.gamma(shape, scale=mu / shape),
    "poisson": lambda mu: stats.poisson(mu),
    "negative_binomial": lambda mu, size: stats.nbinom(size, size / (size + mu)),
}


def powers(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


means, sizes, levels = powers(-3, 6), powers(-2, 8), st.floats(-5.5, 5.5).map(special.ndtr)


def integrated_crps(y, peer):
    """The integral of (F(x) - 1{y <= x})^2, on panels between the peer's quantiles."""
    tails = np.geomspace(1e-15, 0.5, 150)
    edges = np.concatenate([peer.ppf(tails), peer.isf(tails), [y]])
    if peer.support()[0] == 0:
        edges = np.concatenate([edges, np.geomspace(1e-25, 1, 60) * peer.mean()])
    edges = np.unique(edges)
    half = np.diff(edges)[:, None] / 2
    x = edges[:-1, None] + half * (1 + NODES)
    return np.sum(np.where(x < y, peer.cdf(x), peer.sf(x)) ** 2 * half * WEIGHTS)


def check(name, level, exact_log_density, **params):
    peer = PEERS[name](**params)
    y = float(peer.ppf(level))
    if name == "gamma":
        y = max(y, 1e-200)
    crps = integrated_crps(y, peer)
    assert ge.crps(y, name, **params) == pytest.approx(crps, rel=1e-6, abs=0)
    with mpmath.workdps(50):
        exact = exact_log_density(*map(mpmath.mpf, (y, *params.values())))
    assert ge.nll(y, name, **params) == pytest.approx(-float(exact), rel=1e-6, abs=0)


@seeded
@given(levels, means, powers(-3, 6))
def test_normal(level, mu, sigma):
    check("normal", level, lambda *args: mpmath.log(mpmath.npdf(*args)), mu=mu, sigma=sigma)


@seeded
@given(levels, means, powers(-3, 6), sizes)
def test_student_t(level, mu, sigma, excess):
    def exact(y, mu, sigma, nu):
        kernel = -(nu + 1) / 2 * mpmath.log1p(((y - mu) / sigma) ** 2 / nu)
        return kernel - mpmath.log(sigma * mpmath.sqrt(nu) * mpmath.beta(0.5, nu / 2))

    check("student_t", level, exact, mu=mu, sigma=sigma, nu=1 + excess)


@seeded
@given(levels, means, powers(-1, 6), st.floats(-4, 4), powers(-0.7, 3))
def test_johnson_su(level, mu, sigma, nu, tau):
    def exact(y, mu, sigma, nu, tau):
        z = nu + tau * mpmath.asinh((y - mu) / sigma)
        return mpmath.log(mpmath.npdf(z) * tau / mpmath.hypot(sigma, y - mu))

    check("johnson_su", level, exact, mu=mu, sigma=sigma, nu=nu, tau=tau)


@seeded
@given(levels, means, powers(-4, 0.7))
def test_log_normal(level, median, sigma):
    def exact(y, mu, sigma):
        return mpmath.log(mpmath.npdf(mpmath.log(y), mu, sigma) / y)

    check("log_normal", level, exact, mu=math.log(median), sigma=sigma)


@seeded
@given(levels, means, sizes)
def test_gamma(level, mu, shape):
    def exact(y, mu, k):
        return k * mpmath.log(k * y / mu) - k * y / mu - mpmath.log(y) - mpmath.loggamma(k)

    check("gamma", level, exact, mu=mu, shape=shape)


@pytest.mark.parametrize(
    ("name", "params"), [("gamma", {"shape": 0.5}), ("log_normal", {"sigma": 1})]
)
def test_below_a_positive_support_the_crps_is_finite_and_the_nll_is_not(name, params):
    at_zero = integrated_crps(0, PEERS[name](mu=2, **params))
    assert ge.crps([0, -3], name, mu=2, **params) == pytest.approx([at_zero, at_zero + 3])
    assert np.isposinf(ge.nll([0, -3], name, mu=2, **params)).all()


@pytest.mark.parametrize("name", PEERS)
def test_moments_and_quantiles_agree_with_scipy(name):
    family = ge.get_family(name)
    params = family.from_eta({p: np.float64(0.7 + k / 3) for k, p in enumerate(family.names)})
    peer, grid = PEERS[name](**params), np.array([0.01, 0.3, 0.9])
    assert family.mean(params) == pytest.approx(peer.mean())
    assert family.median(params) == pytest.approx(peer.median())
    assert family.variance(params) == pytest.approx(peer.var())
    assert family.quantile(grid, params) == pytest.approx(peer.ppf(grid))
    assert family.cdf(grid * 9 - 1, params) == pytest.approx(peer.cdf(grid * 9 - 1))


def test_zero_inflated_moments_agree_with_sums():
    family, k = ge.get_family("zero_inflated_negative_binomial"), np.arange(500)
    params = {"mu": 4.0, "size": 1.5, "pi": 0.3}
    mass = np.exp(family.log_density(k, params))
    assert family.cdf(k, params) == pytest.approx(mass.cumsum())
    assert family.mean(params) == pytest.approx(mass @ k)
    assert family.variance(params) == pytest.approx(mass @ k**2 - (mass @ k) ** 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("family", ge.FAMILIES.values(), ids=ge.FAMILIES)
def test_extreme_raw_outputs_give_finite_losses_and_moments(family, dtype):
    raw = np.array(list(itertools.product([-100, 0, 800], repeat=len(family.names))), dtype)
    params = family.from_eta(dict(zip(family.names, raw.T, strict=True)), unit=10.0)
    y = np.full(len(raw), 3, dtype)
    assert np.isfinite(family.log_density(y, params)).all()
    assert np.isfinite([family.mean(params), family.median(params), family.variance(params)]).all()
    assert np.isfinite(ge.crps(y, family.name, **params)).all()


@pytest.mark.parametrize("family", ge.FAMILIES.values(), ids=ge.FAMILIES)
def test_links_rise_and_only_a_real_scale_carries_the_unit(family):
    eta = dict.fromkeys(family.names, np.linspace(-2, 2, 9))
    plain, scaled = family.from_eta(eta), family.from_eta(eta, unit=7.0)
    for name in family.names:
        assert (np.diff(plain[name]) > 0).all()
        factor = 7 if name == "sigma" and family.support == "real" else 1
        assert scaled[name] == pytest.approx(factor * plain[name])


def test_first_outside_skips_missing_values():
    y = np.array([[np.nan, 2.0], [0.0, -0.5]])
    found = [ge.get_family(name).first_outside(y) for name in ("normal", "gamma", "poisson")]
    assert found == [None, 2, 3]


@pytest.mark.parametrize("level", [1e-9, 0.001, 0.025, 0.5, 0.75, 0.999])
def test_fast_quantiles_agree_with_scipy_at_any_shape(level):
    grid = np.geomspace(1e-3, 1e7, 200)
    for nu in (1 + grid, grid[100]):
        ours = ge.get_family("student_t").quantile(level, {"mu": 0, "sigma": 1, "nu": nu})
        assert ours == pytest.approx(stats.t.ppf(level, nu), rel=1e-9)
    for shape in (0.5 + grid, 0.1 + grid):
        ours = ge.get_family("gamma").quantile(level, {"mu": shape, "shape": shape})
        assert ours == pytest.approx(stats.gamma.ppf(level, shape), rel=1e-9, abs=0)


def test_the_fast_crps_forms_agree_with_the_textbook_ones_on_a_fine_grid():
    z = np.linspace(-12, 12, 20_001)
    textbook = z * (2 * special.ndtr(z) - 1) + 2 * stats.norm.pdf(z) - 1 / math.sqrt(math.pi)
    np.testing.assert_allclose(ge.crps_normal(z, 0, 1), textbook, rtol=1e-10)
    z, nu = z[::20, None], 1 + np.geomspace(1e-2, 1e3, 30)
    spread = np.sqrt(nu) * special.beta(0.5, nu - 0.5) / special.beta(0.5, nu / 2) ** 2
    textbook = z * (2 * stats.t.cdf(z, nu) - 1)
    textbook += 2 * (stats.t.pdf(z, nu) * (nu + z * z) - spread) / (nu - 1)
    np.testing.assert_allclose(ge.crps_student_t(z, 0, 1, nu), textbook, rtol=1e-8)

"""The flat functions: samples, quantiles, points, the PIT, and what they refuse."""

import doctest
import importlib

import numpy as np
import pytest
from scipy import stats

import gnl_eval as ge


@pytest.mark.parametrize(
    "module",
    [
        *(f"arrays.{name}" for name in ("families", "generic", "points", "quantiles")),
        *("conformal", "paired", "scoring"),
    ],
)
def test_docstring_examples(module):
    result = doctest.testmod(importlib.import_module(f"gnl_eval.{module}"))
    assert result.attempted and not result.failed


@pytest.mark.parametrize(("estimator", "pairs"), [("empirical", 49), ("fair", 42)])
def test_sample_crps_is_the_sum_over_pairs(estimator, pairs):
    random = np.random.default_rng(0)
    y, x = 1e9 + random.normal(size=(3, 5)), 1e9 + random.normal(size=(3, 5, 7))
    untouched = x.copy()
    spread = np.abs(x[..., None] - x[..., None, :]).sum(axis=(2, 3)) / (2 * pairs)
    expected = np.abs(x - y[..., None]).mean(axis=2) - spread
    assert ge.crps_samples(y, x, estimator) == pytest.approx(expected, rel=1e-9)
    assert (x == untouched).all()


def test_large_inputs_split_over_threads_give_the_same_numbers():
    random = np.random.default_rng(0)
    y, mu = random.normal(size=(2, 100_003))
    whole = ge.get_family("normal").crps(y, {"mu": mu, "sigma": 2.0})
    assert (ge.crps_normal(y, mu, 2) == whole).all()


def test_shapes_broadcast_and_scalars_stay_scalars():
    assert ge.crps_normal(np.zeros((4, 1)), np.zeros(3), 1).shape == (4, 3)
    assert ge.crps_samples([1, 2, 3], [0, 5]).shape == (3,)
    assert ge.crps_normal([], 0, 1).shape == (0,)
    assert isinstance(ge.crps_normal(0, 0, 1), float)


def test_wis_is_the_weighted_sum_of_interval_scores():
    y = np.linspace(-4, 4, 17)
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    q = stats.norm.ppf(levels)
    intervals = 0.05 * ge.interval_score(y, q[0], q[4], 0.9)
    intervals += 0.25 * ge.interval_score(y, q[1], q[3], 0.5)
    assert ge.wis(y, q, levels) == pytest.approx((np.abs(y) / 2 + intervals) / 2.5)


def test_wis_on_many_levels_nears_the_crps():
    levels = (np.arange(1000) + 0.5) / 1000
    wis = ge.wis(0.7, stats.norm.ppf(levels), levels)
    assert wis == pytest.approx(ge.crps_normal(0.7, 0, 1), rel=1e-4)


def test_the_pit_of_a_count_is_uniform_between_its_bounds():
    drawn = ge.pit(np.zeros(5000), "poisson", mu=1)
    assert drawn.max() <= 0.367880
    assert stats.kstest(drawn, stats.uniform(0, 0.367879).cdf).pvalue > 0.01


def test_the_pit_of_a_continuous_family_is_never_randomised():
    for seed in (0, 1):
        assert ge.pit([1.0, 1.0], "normal", mu=0, sigma=1, seed=seed) == pytest.approx(
            stats.norm.cdf(1), abs=1e-15
        )


def test_pit_ks_agrees_with_scipy():
    y = np.random.default_rng(0).normal(size=300)
    for mu in (-0.3, 0.3):
        expected = stats.kstest(y, stats.norm(mu).cdf).statistic
        assert ge.pit_ks(y, "normal", mu=mu, sigma=1) == pytest.approx(expected)


@pytest.mark.parametrize("bias", [0.5, 1, 8])
def test_the_non_randomised_pit_is_the_mean_of_uniform_laws(bias):
    random = np.random.default_rng(0)
    mu = 10 ** random.uniform(-2, 1.5, 200)
    y = random.poisson(mu * bias)
    lower, upper = stats.poisson.cdf([y - 1, y], mu)
    grid = np.linspace(0, 1 - 1e-7, 10_001)[:, None]
    curve = np.clip((grid - lower) / np.maximum(upper - lower, 1e-300), 0, 1).mean(axis=1)
    assert ge.pit_ks(y, "poisson", mu=mu) == pytest.approx(np.abs(curve - grid.T).max(), abs=2e-4)
    shares = np.diff([*curve[:-1:1000], 1])
    assert ge.pit_histogram(y, "poisson", mu=mu) == pytest.approx(shares, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ge.crps_normal([0, np.nan], 0, 1), "index 1: y is missing"),
        (lambda: ge.crps_normal(np.ma.array([0, 1], mask=[0, 1]), 0, 1), "index 1: y is missing"),
        (lambda: ge.crps_normal(0, [[0, 0], [np.nan, 0]], 1), r"index \(1, 0\): mu is missing"),
        (lambda: ge.nll_normal(0, 0, [1, 0]), "index 1: sigma is 0, but it must be positive"),
        (lambda: ge.crps_normal(0, np.inf, 1), "mu is inf"),
        (lambda: ge.crps_student_t(0, 0, 1, 1), "nu is 1.*no mean"),
        (lambda: ge.crps_log_normal(1, 0, 50), "too extreme"),
        (lambda: ge.crps_normal([1, 2], [1, 2, 3], 1), "don't fit"),
        (lambda: ge.crps_normal("one", 0, 1), "y must be an array of numbers"),
        (lambda: ge.crps(0, "gauss", mu=0), "Unknown family 'gauss'"),
        (lambda: ge.crps(0, "normal", mu=0, sd=1), "takes mu, sigma"),
        (lambda: ge.crps_samples([0, 0], [[1, 2], [3, np.nan]]), "index 1: a sample is missing"),
        (lambda: ge.crps_samples(0, [-np.inf, 1]), "a sample is -inf"),
        (lambda: ge.crps_samples(0, [1], "fair"), "more than 1"),
        (lambda: ge.crps_samples(0, []), "last axis is empty"),
        (lambda: ge.pinball(0, 1, 95), "strictly between 0 and 1"),
        (lambda: ge.wis(0, [2, 1], [0.1, 0.9]), "can't be below"),
        (lambda: ge.wis(0, [1, 2], [0.5]), "as many different levels"),
        (lambda: ge.interval_score(0, 2, 1, 0.9), "can't be below lower"),
        (lambda: ge.mae([1, 2], [1, np.nan]), "index 1: forecast is missing"),
        (lambda: ge.mae([np.nan], [1]), "nothing to score"),
        (lambda: ge.rse([1, 1], [1, 2]), "y is constant"),
    ],
)
def test_nothing_becomes_a_silent_nan(call, message):
    with pytest.raises(ge.EvalError, match=message):
        call()

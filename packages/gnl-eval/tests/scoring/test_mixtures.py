"""Mixtures of draws against brute force."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import gnl_eval as ge
from gnl_eval.kinds.mixture import variance_parts


def mixture_cdf(family, params):
    return lambda x: family.cdf(np.asarray(x)[..., None], params).mean(axis=-1)


def brute_crps(y, family, params):
    cdf = mixture_cdf(family, params)
    if family.support == "count":
        k = np.arange(family.quantile(1 - 1e-9, params).max() + y + 1)
        return np.sum((cdf(k) - (k >= y)) ** 2)
    tails = np.geomspace(1e-12, 0.5, 25)[:, None]
    edges = np.unique([*family.quantile(np.vstack([tails, 1 - tails]), params).ravel(), y])
    half = np.diff(edges) / 2

    def panels(t):
        x = edges[:-1] + half * (1 + t[:, None])
        return ((cdf(x) - (x >= y)) ** 2) @ half

    return integrate.fixed_quad(panels, -1, 1, n=20)[0]


@pytest.mark.parametrize("spread", [0.05, 1.5])
@pytest.mark.parametrize("family", ge.FAMILIES.values(), ids=ge.FAMILIES)
def test_scores_and_quantiles_of_every_family(family, spread):
    random = np.random.default_rng(1)
    params = family.from_eta({p: 1 + spread * random.normal(size=(6, 4)) for p in family.names})
    y = random.integers(1, 9, 6).astype(float)
    cells = [{name: values[i] for name, values in params.items()} for i in range(6)]
    expected = [brute_crps(y[i], family, cell) for i, cell in enumerate(cells)]
    assert ge.crps_mixture(y, family.name, **params) == pytest.approx(expected, rel=1e-6)
    density = np.exp(family.log_density(y[:, None], params)).mean(axis=1)
    assert ge.nll_mixture(y, family.name, **params) == pytest.approx(-np.log(density))

    forecast = ge.Forecast.parametric(pl.DataFrame({"y": y}), family.name, params)
    for level in (0.025, 0.5, 0.9):
        quantile = forecast.quantile(level)
        if family.support == "count":
            assert (forecast.cdf(quantile - 1) < level).all()
            assert (forecast.cdf(quantile) >= level).all()
        else:
            assert forecast.cdf(quantile) == pytest.approx(level, rel=1e-9)


@pytest.mark.parametrize(
    ("name", "y", "params"),
    [
        ("student_t", 3, {"mu": [0, 501, 502, 1e4], "sigma": [50, 1e-3, 1e-3, 1], "nu": [3] * 4}),
        ("gamma", 1, {"mu": [1e-3, 5, 1e6], "shape": [0.3, 1e8, 2]}),
        ("poisson", 0, {"mu": [1e-3, 2e-3]}),
        ("poisson", 150_000, {"mu": [3, 150_000, 151_000]}),
        ("negative_binomial", 0, {"mu": [1e-3, 30], "size": [1e8, 1e-2]}),
        ("negative_binomial", 9000, {"mu": [8000, 20_000], "size": [5, 1e8]}),
    ],
)
def test_draws_that_are_far_apart_or_very_narrow(name, y, params):
    arrays = {key: np.array(values, dtype=float) for key, values in params.items()}
    expected = brute_crps(y, ge.get_family(name), arrays)
    assert ge.crps_mixture(y, name, **params) == pytest.approx(expected, rel=1e-6, abs=0)


def test_many_normal_draws_approach_the_normal_that_they_make():
    mu = stats.norm.ppf((np.arange(2000) + 0.5) / 2000) * 3
    assert ge.crps_mixture(2, "normal", mu=mu, sigma=4) == pytest.approx(
        ge.crps_normal(2, 0, 5), rel=1e-3
    )


def test_a_quantile_between_two_distant_modes_is_found():
    forecast = ge.Forecast.parametric(
        pl.DataFrame({"y": [0.0]}), "normal", {"mu": [[-1e6, 1e6]], "sigma": 1}
    )
    assert forecast.quantile(0.25) == pytest.approx(-1e6, abs=1e-6)
    assert forecast.cdf(forecast.table["median"]) == pytest.approx(0.5)


@pytest.mark.parametrize("spread", [0.01, 0.1, 0.4])
@pytest.mark.parametrize("family", ge.FAMILIES.values(), ids=ge.FAMILIES)
def test_draws_that_overlap_as_a_posteriors_do(family, spread):
    random = np.random.default_rng(2)
    centres = {p: random.uniform(-0.5, 2, (8, 1)) for p in family.names}
    params = family.from_eta({p: random.normal(c, spread, (8, 5)) for p, c in centres.items()})
    y = family.quantile(random.uniform(size=8), {p: v[:, 0] for p, v in params.items()})
    expected = [brute_crps(y[i], family, {p: v[i] for p, v in params.items()}) for i in range(8)]
    assert ge.crps_mixture(y, family.name, **params) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", ["normal", "johnson_su", "gamma", "negative_binomial"])
def test_the_parts_of_the_variance_are_those_of_simulated_outcomes(name):
    random, family = np.random.default_rng(3), ge.get_family(name)
    params = family.from_eta({p: 1 + 0.6 * random.normal(size=5) for p in family.names})
    outcomes = family.quantile(random.uniform(size=(30_000, 5)), params)
    aleatoric, epistemic = variance_parts(family, params)
    assert aleatoric == pytest.approx(outcomes.var(axis=0).mean(), rel=0.03)
    assert epistemic == pytest.approx(outcomes.mean(axis=0).var(), rel=0.03)
    assert aleatoric + epistemic == pytest.approx(outcomes.var(), rel=0.03)

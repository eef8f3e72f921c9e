"""The real R packages: their likelihoods and predictions against ours, and a planted truth."""

import os
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gnl_adapters.errors import AdapterError, RFailure
from gnl_adapters.r import curves
from gnl_adapters.r.curves import Curve, fit_curves
from gnl_adapters.r.installation import find_rscript
from gnl_adapters.r.regression import Effect, Regression, fit_and_predict
from gnl_data.config.r import RConfig
from gnl_eval.families import FAMILIES
from gnl_eval.forecast import Forecast
from gnl_eval.scoring import score

ROWS = 1200
SMALL = RConfig(basis=8)


@pytest.fixture(scope="module")
def real_r():
    try:
        find_rscript("gamlss"), find_rscript("bamlss")
    except AdapterError as error:
        (pytest.fail if os.environ.get("GNL_REQUIRE_R") else pytest.skip)(str(error))


def simulate(family):
    """A regression with an effect of each kind, and its true predictors."""
    rng = np.random.default_rng(1)
    x, slope, hour = rng.uniform(-2, 2, ROWS), rng.normal(size=ROWS), rng.integers(6, size=ROWS) / 6
    level, node = rng.integers(3, size=ROWS), rng.choice([0, 1, 2, 4, 5, 6], ROWS)
    location = np.sin(1.5 * x) + 0.3 * slope + 0.5 * np.cos(2 * np.pi * hour)
    eta = np.stack([1 + location + 0.4 * level + 0.1 * node, 1 + 0.6 * x])
    offset = rng.uniform(0, 2, ROWS) * (family != "normal")
    y = FAMILIES[family].quantile(rng.random(ROWS), parameters(family, eta, offset))
    effects = [
        Effect(0, "smooth", x),
        Effect(0, "linear", slope),
        Effect(0, "cyclic", hour),
        Effect(0, "categorical", level),
        Effect(0, "random", node),
        Effect(0, "smooth", np.full(ROWS, 7.0)),
        Effect(1, "smooth", x),
    ]
    return Regression(family, y, offset, effects), eta


def parameters(family, eta, offset):
    names = FAMILIES[family].names
    return FAMILIES[family].from_eta({names[0]: eta[0] + offset, names[1]: eta[1]})


def total_nll(regression, eta):
    params = parameters(regression.family, eta, regression.offset)
    forecast = Forecast.parametric(pl.DataFrame({"y": regression.y}), regression.family, params)
    return ROWS * score(forecast)["nll"]


@pytest.fixture(
    scope="module",
    params=[(p, f) for p in ("gamlss", "bamlss") for f in ("normal", "negative_binomial")],
    ids="-".join,
)
def fitted(request, real_r):
    """The fit as curves, and from the same fit R's own predictions of the training rows."""
    package, family = request.param
    (regression, truth), own = simulate(family), []

    def with_training_rows(package, sent, new, *settings):
        rows = np.stack([effect.values for effect in sent.effects])
        eta, outcome = fit_and_predict(package, sent, np.hstack([new, rows]), *settings)
        own.append(eta[:, -ROWS:, 0])
        return eta[:, :-ROWS], outcome

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curves, "fit_and_predict", with_training_rows)
        fit = fit_curves(package, regression, SMALL)
    return regression, truth, fit, own[0]


def predictors(fit, regression):
    return fit.predictors([effect.values for effect in regression.effects], (ROWS,))


def test_our_nll_of_the_same_predictions_is_the_packages_own(fitted):
    regression, _, fit, own = fitted
    assert fit.outcome.converged
    assert total_nll(regression, own) == pytest.approx(-fit.outcome.log_likelihood, rel=1e-8)


def test_the_tables_agree_with_the_packages_own_predict(fitted):
    regression, _, fit, own = fitted
    np.testing.assert_allclose(predictors(fit, regression)[..., 0], own, atol=1e-3)


def test_the_planted_predictors_are_recovered(fitted):
    regression, truth, fit, _ = fitted
    errors = np.abs(predictors(fit, regression)[..., 0] - truth).mean(axis=1)
    # Noise of 1.3 and some 20 degrees of freedom leave about 0.14, of a signal of about 1.
    assert errors.max() < 0.2


def test_curves_are_centred_flat_outside_and_zero_where_nothing_was_seen(fitted):
    regression, _, fit, _ = fitted
    for curve, effect in zip(fit.curves, regression.effects, strict=True):
        assert curve.at(effect.values).mean() == pytest.approx(0, abs=1e-9)
    smooth, _, cyclic, _, node, constant, _ = fit.curves
    np.testing.assert_array_equal(smooth.at(np.array([-1e9, 1e9])), smooth.values[[0, -1]])
    assert not node.at(np.array([3, 7, 99])).any()
    assert not constant.at(np.array([0.0, 7.0, 9.0])).any()
    # The last hour seen is 5/6, where the truth is half as high as at 0. Only 1 is the same as 0.
    start, last, end = cyclic.at(np.array([0, 5 / 6, 1]))[:, 0]
    assert end == pytest.approx(start, abs=1e-6)
    assert start - last > 0.1


def test_a_chain_honours_the_offset_and_its_bands_cover_the_truth(real_r):
    regression, truth = simulate("negative_binomial")
    config = RConfig(basis=8, method="mcmc", iterations=180)
    fit = fit_curves("bamlss", regression, config)
    low, high = np.quantile(predictors(fit, regression), [0.025, 0.975], axis=-1)
    assert ((low < truth) & (truth < high)).mean() > 0.8
    assert (high - low)[0].mean() < 0.5
    assert predictors(fit.thinned(5), regression).shape == (2, ROWS, 5)


def test_rare_values_do_not_collapse_the_spread(real_r):
    rng = np.random.default_rng(0)
    x, level = np.r_[rng.normal(size=299), 40], np.r_[1, np.zeros(299)]
    kinds = {"smooth": x, "categorical": level}
    effects = [Effect(k, kind, values) for k in (0, 1) for kind, values in kinds.items()]
    fit = fit_curves("gamlss", Regression("normal", rng.normal(size=300), 0 * x, effects), SMALL)
    eta = fit.predictors([effect.values for effect in effects], (300,))
    assert parameters("normal", eta, 0)["sigma"].min() > 0.3


def test_an_error_in_r_is_quoted(real_r):
    regression, _ = simulate("negative_binomial")
    with pytest.raises(RFailure, match="response variable out of range"):
        fit_curves("gamlss", replace(regression, y=regression.y - 1), SMALL)


def test_split_rhat_tells_a_drifting_chain_from_a_mixed_one():
    noise, grid = np.random.default_rng(0).normal(size=(2, 2000)), np.arange(2.0)
    assert Curve(0, grid, noise, grid).split_rhat() == pytest.approx(1, abs=0.01)
    assert Curve(0, grid, np.ones((2, 50)), grid).split_rhat() == np.inf
    # Halves with means 2 apart have a variance of 2 between them, beside 1 within.
    drifting = noise + 2 * (np.arange(2000) >= 1000)
    assert Curve(0, grid, drifting, grid).split_rhat() == pytest.approx(3**0.5, abs=0.05)

"""Every family can be trained, and `auto` chooses sensibly among them."""

import numpy as np
import pytest
import torch

from gnl_data import Covariate
from gnl_data.config.task import TaskConfig
from gnl_data.config.terms import linear
from gnl_data.task.task import Task
from gnl_eval.families import FAMILIES
from gnl_models.errors import ModelError
from gnl_models.neural.head import Head
from gnl_models.support import are_counts

SHAPE = (1000, 20)
# Each family's parameters, and a sampler that owes nothing to gnl.
TRUTH = {
    "normal": ({"mu": 5, "sigma": 2}, lambda r: r.normal(5, 2, SHAPE)),
    "student_t": ({"mu": 5, "sigma": 2, "nu": 4}, lambda r: 5 + 2 * r.standard_t(4, SHAPE)),
    "johnson_su": (
        {"mu": 5, "sigma": 2, "nu": 0.8, "tau": 1.2},
        lambda r: 5 + 2 * np.sinh((r.normal(size=SHAPE) - 0.8) / 1.2),
    ),
    "log_normal": ({"mu": 1.5, "sigma": 0.3}, lambda r: r.lognormal(1.5, 0.3, SHAPE)),
    "gamma": ({"mu": 6, "shape": 3}, lambda r: r.gamma(3, 2, SHAPE)),
    "poisson": ({"mu": 4}, lambda r: r.poisson(4, SHAPE)),
    # NumPy's size 5 with p 0.2 has mean 20.
    "negative_binomial": ({"mu": 20, "size": 5}, lambda r: r.negative_binomial(5, 0.2, SHAPE)),
    "zero_inflated_negative_binomial": (
        {"mu": 20, "size": 5, "pi": 0.3},
        lambda r: r.negative_binomial(5, 0.2, SHAPE) * (r.random(SHAPE) > 0.3),
    ),
}


def head_of(name):
    return Head(name, 0.0, 1.0, None, "excess", 0.0, 0.0, 0.0, (1.0,), (0.0,), (1.0,))


@pytest.mark.parametrize("name", FAMILIES)
def test_the_parameters_are_recovered(fit, panel_of, name):
    truth, draw = TRUTH[name]
    panel, terms = panel_of(draw(np.random.default_rng(1))), {p: [] for p in truth}
    row = fit(panel, name="namlss", family=name, terms=terms).test.table.row(0, named=True)
    assert {p: row[p] for p in truth} == pytest.approx(truth, rel=0.12)


@pytest.mark.parametrize("name", [*FAMILIES, None])
@pytest.mark.parametrize("raw", [-100.0, 0.0, 800.0])
def test_extreme_outputs_and_missing_targets_leave_the_gradients_finite(name, raw):
    head = head_of(name)
    first = 1.0 if name in ("log_normal", "gamma") else 0.0
    targets = head.targets(np.array([[first, np.nan]]), np.zeros((1, 2)), 0, torch.device("cpu"))
    outputs = torch.full((2, 1, len(head.parameters)), raw, requires_grad=True)
    loss = head.loss(outputs, targets, 0, blend=head.is_real)
    loss.backward()
    assert torch.isfinite(loss)
    assert torch.isfinite(outputs.grad).all()
    assert not outputs.grad[1].any()


def test_rate_ratios_and_dispersion_are_recovered_and_exposure_is_an_offset(fit, panel_of):
    rng = np.random.default_rng(0)
    people, vaccinated = rng.uniform(1e4, 2e5, (1, 40)), rng.uniform(0.5, 1, (1, 40))
    mean = people * 1e-3 * np.exp(-2 * vaccinated)
    cases = rng.negative_binomial(3, 3 / (3 + mean), (300, 40))

    def panel(factor):
        covariates = {"vaccinated": Covariate(vaccinated)}
        return panel_of(factor * cases, covariates=covariates, exposure=Covariate(factor * people))

    terms = {"mu": [linear("vaccinated"), linear("lag_1")], "size": []}
    result = fit(panel(1), name="namlss", family="negative_binomial", terms=terms)
    line = result.explanation.shapes.filter(term="vaccinated")
    assert np.polyfit(line["x"], line["value"], 1)[0] == pytest.approx(-2, abs=0.15)
    assert result.test.table["size"][0] == pytest.approx(3, rel=0.1)
    once, twice = (
        result.model.forecast(panel(k), {1: np.array([299])}).table["mean"] for k in (1, 2)
    )
    np.testing.assert_allclose(twice, 2 * once, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("johnson_su", {"johnson_su"}),
        ("student_t", {"student_t", "johnson_su"}),
        ("gamma", {"gamma"}),
        ("negative_binomial", {"negative_binomial", "zero_inflated_negative_binomial"}),
        ("zero_inflated_negative_binomial", {"zero_inflated_negative_binomial"}),
    ],
)
def test_auto_finds_the_family_and_says_why(fit, panel_of, name, expected):
    panel = panel_of(TRUTH[name][1](np.random.default_rng(2)))
    facts = fit(panel, name="namlss", family="auto", steps=1).facts
    assert facts["family"] in expected
    assert facts["family"] in facts["notes"][0]
    supports = {FAMILIES[tried].support == "count" for tried in facts["family_choice"]}
    assert supports == {FAMILIES[name].support == "count"}


def test_whole_numbers_are_counts_only_if_they_behave_like_counts(panel_of, traffic):
    def verdict(values, **fields):
        return are_counts(Task.build(panel_of(values, **fields), None, TaskConfig()))[0]

    rng, wave = np.random.default_rng(0), np.sin(np.arange(2000) / 20)[:, None]
    assert verdict(rng.poisson(0.05, (2000, 5)))
    assert verdict(rng.poisson(300 + 200 * wave, (2000, 5)))
    assert verdict(rng.poisson(300, (2000, 5)))
    assert verdict(np.full((50, 1), 70), exposure=Covariate(np.ones((1, 1))))
    assert not verdict(traffic.panel.values.round())
    assert not verdict((60 + 10 * wave + rng.normal(0, 2, (2000, 5))).round())
    assert not verdict(rng.poisson(3, (2000, 5)) - 1)


@pytest.mark.parametrize(
    ("family", "value"), [("poisson", -1), ("negative_binomial", 0.5), ("gamma", 0)]
)
def test_a_value_outside_the_support_is_named(fit, panel_of, family, value):
    values = np.ones((50, 3))
    values[[7, 9], 2] = value
    with pytest.raises(ModelError, match=f"'n2' has {value} at 8, but the {family} family"):
        fit(panel_of(values), family=family)

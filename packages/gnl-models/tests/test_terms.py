"""Each kind of term recovers an effect that was planted."""

import numpy as np
import pytest

from gnl_data import Covariate
from gnl_data.config.terms import (
    categorical,
    cyclic,
    linear,
    monotone,
    node_intercept,
    node_profile,
    node_slope,
    pair,
    smooth,
)
from gnl_models.additive.decompose import decompose
from gnl_models.errors import ModelError

ROWS, NODES = 1500, 8


@pytest.fixture(scope="module")
def planted(fit, panel_of):
    rng = np.random.default_rng(0)
    a, b, c, d, e, f = rng.uniform(-2, 2, (6, ROWS, NODES))
    kind, holiday = rng.integers(3, size=(ROWS, NODES)), rng.integers(2, size=(ROWS, 1)) * 5.0
    phase, signs = (
        2 * np.pi * (np.arange(1, ROWS + 1) % 20)[:, None] / 20,
        np.resize([1, -1], NODES),
    )
    truth = {
        "a": np.sin(2 * a),
        "b": 0.7 * b,
        "c": -np.tanh(2 * c),
        "d x e": 0.5 * d * e,
        "f by node": 0.5 * f * signs,
        "kind": np.array([0.0, 1.0, -1.0])[kind],
        "holiday": 0.2 * holiday,
        "season": np.cos(phase),
        "season by node": 0.7 * np.sin(phase) * signs,
        "node": np.linspace(-1, 1, NODES),
    }
    y = 100 + sum(truth.values()) + rng.normal(0, 0.5, (ROWS, NODES))
    columns = dict(zip("abcdef", (a, b, c, d, e, f), strict=True)) | {"holiday": holiday}
    covariates = {name: Covariate(values, known_ahead=True) for name, values in columns.items()}
    covariates["kind"] = Covariate(kind, ("dry", "wet", "icy"), known_ahead=True)
    terms = [smooth("a"), linear("b"), monotone("c", "decreasing"), pair("d", "e"), node_slope("f")]
    terms += [categorical("kind"), categorical("holiday"), cyclic("season"), node_profile("season")]
    panel = panel_of(y, covariates=covariates)
    result = fit(
        panel, name="namlss", period=20, terms={"mu": [*terms, node_intercept()], "sigma": []}
    )
    origins = np.arange(1200, ROWS - 1)
    found = decompose(result.model, result.model.inputs(panel), origins, 1)
    return (
        result,
        found,
        {name: np.broadcast_to(v, y.shape)[origins + 1] for name, v in truth.items()},
    )


def test_each_term_is_recovered_on_new_rows(planted):
    result, found, truth = planted
    for name, true in truth.items():
        assert (found.term("mu", name) - true).std() < 0.15 * true.std(), name
    assert result.test.table["sigma"][0] == pytest.approx(0.5, rel=0.05)


def test_the_shapes_read_in_the_covariates_own_units(planted):
    shapes = planted[0].explanation.shapes
    line = shapes.filter(term="b")
    assert np.diff(line["value"]) / np.diff(line["x"]) == pytest.approx(0.7, abs=0.02)
    assert (np.diff(shapes.filter(term="c")["value"]) <= 1e-6).all()
    assert shapes.filter(term="f by node")["value"].to_numpy() == pytest.approx(
        np.resize([0.5, -0.5], 8), abs=0.08
    )
    kinds = dict(shapes.filter(term="kind").select("label", "value").rows())
    assert kinds == pytest.approx({"dry": 0, "wet": 1, "icy": -1}, abs=0.05)
    assert shapes.filter(term="holiday")["label"].to_list() == ["0", "5"]
    season = shapes.filter(term="season")["value"]
    assert season[0] == pytest.approx(season[-1], abs=1e-5)


def test_a_monotone_term_holds_against_the_data(fit, panel_of):
    x = np.random.default_rng(0).uniform(-2, 2, (600, 4))
    panel = panel_of(x**2 + 0.1 * x[::-1], covariates={"x": Covariate(x, known_ahead=True)})
    result = fit(panel, name="namlss", terms={"mu": [monotone("x")], "sigma": []}, horizon="1,2")
    for shape in result.explanation.shapes.partition_by("horizon"):
        assert (np.diff(shape["value"]) >= -1e-6).all()
        assert np.ptp(shape["value"].to_numpy()) > 1.5


def test_node_intercepts_shrink_where_a_node_has_few_readings(fit, panel_of):
    values = np.random.default_rng(0).normal(size=(400, 10))
    values[:, :2] = 1.0
    values[4:320, 0] = np.nan
    terms = {"mu": [node_intercept()], "sigma": []}
    result = fit(panel_of(values), name="namlss", terms=terms, loss="likelihood")
    sparse, dense = result.explanation.shapes["value"][:2]
    assert -0.1 < sparse < 0.3 * dense


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"size": []}, "parameter 'size'.*mu, sigma"),
        ({"mu": [cyclic("current")]}, "does not repeat"),
        ({"mu": [smooth("day_of_week")]}, "Use categorical"),
        ({"mu": [categorical("current")]}, "too many for levels"),
        ({"mu": [smooth("lag_5000")]}, "nothing to learn from"),
    ],
)
def test_terms_that_cannot_work_are_refused(fit, traffic, terms, words):
    with pytest.raises(ModelError, match=words):
        fit(traffic.panel, traffic.graph, terms=terms)

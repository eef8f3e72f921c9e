"""The shipped matrix and questions, and graph-aware shapes as a user meets them."""

import numpy as np
import polars as pl
import pytest

import gnl
from gnl.settings import resolve_study
from gnl_data.synthetic import traffic_fixture
from gnl_eval.report.studies.factors import CELLS, Arms


def test_the_matrix_has_every_cell_in_both_passes_and_no_arm_twice():
    contract, arms = resolve_study("matrix", {})
    found = Arms.of(contract)
    assert [set(each.arms) for each in found.passes] == [set(CELLS)] * 2
    assert set(found.only) == {"location", "scale"}
    assert len({config.model_dump_json() for config in arms.values()}) == len(arms) == 18
    assert {config.model.recipe for config in arms.values()} == {"plain"}


@pytest.mark.parametrize("config", ["matrix", "questions"])
def test_the_studies_take_a_user_s_counts(config):
    options = {"series": "cases.csv", "family": "negative_binomial", "horizon": 1}
    _, arms = resolve_study(config, options)
    assert {arm.model.family for arm in arms.values()} == {"negative_binomial"}


@pytest.mark.parametrize("access", ["neighbours", "self"])
def test_graph_aware_shapes_are_drawn_exported_and_explained(tmp_path, access):
    data = traffic_fixture()
    terms = {"mu": [gnl.smooth("current")], "sigma": []}
    stream = {"injection": "shapes", "access": access, "width": 8}
    settings = {"family": "normal", "recipe": "plain", "steps": 10, "refit": "none", "terms": terms}
    gnl.fit(data.panel, graph=data.graph, **stream, **settings).save(tmp_path / "run")
    assert "assets/graph_shapes_mu.svg" in (tmp_path / "run/report/report.md").read_text()
    picture = (tmp_path / "run/report/assets/graph_shapes_mu.svg").read_text()
    assert "neighbours' current value" in picture

    run = gnl.load(tmp_path / "run")
    table = run.predict(data.panel, terms=True).table
    assert "mu:change_1 of neighbours" in table.columns
    np.testing.assert_allclose(
        table.select(pl.sum_horizontal("^mu:.*$")).to_series(), table["mu"], rtol=1e-5
    )
    mu = run.explain("S2", run.forecast.table["time"][0])["parameters"]["mu"]
    assert sum(term["value"] for term in mu["terms"]) == pytest.approx(mu["value"], rel=1e-5)
    assert all(term["input"] for term in mu["terms"] if term["kind"].startswith("graph"))
    assert mu["neighbours"]

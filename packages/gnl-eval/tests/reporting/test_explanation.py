import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gnl_eval.errors import EvalError
from gnl_eval.explain.cell import explain_cell, format_cell
from gnl_eval.explain.decomposition import Decomposition
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.summary import summarise
from gnl_eval.explain.text import listing, number, printable
from gnl_eval.forecast import Forecast


def decomposition(terms, observed=None, **others):
    shape = next(iter(terms.values())).shape
    kinds = {t: t if t in ("offset", "intercept", "graph") else "smooth" for t in terms}
    return Decomposition(
        time=pl.Series(range(shape[0])),
        nodes=tuple(f"n{i}" for i in range(shape[1])),
        horizon=1,
        kinds=kinds,
        terms={"mu": terms, **others},
        observed=np.ones(shape, bool) if observed is None else observed,
    )


def explain(sample):
    return Explanation.build("normal", pl.DataFrame(), {}, [sample], [sample], None)


def test_importance_is_the_spread_on_observed_cells_without_fixed_terms():
    signs = np.array([[1.0, -1.0], [-1.0, 1.0], [500.0, 500.0]])
    terms = {"offset": 60 + signs, "small": signs, "large": 3 * signs, "flat": np.full((3, 2), 0.1)}
    explanation = explain(decomposition(terms, observed=signs < 100))
    assert explanation.importance.select("term", "sd", "share").rows() == [
        ("large", 3.0, 0.9),
        ("small", 1.0, 0.1),
        ("flat", 0.0, 0.0),
    ]
    assert explanation.fixed.select("term", "mean").rows() == [("offset", 60.0)]
    assert explanation.concurvity["concurvity"].to_list() == pytest.approx([1, 1])


def test_concurvity_matches_its_closed_form():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 5000, 10))
    terms = {"a": 2 * a, "b": b, "mixed": 2 * a + b + noise, "alone": c}
    table = explain(decomposition(terms)).concurvity
    found = dict(table.select("term", "concurvity").rows())
    assert found == pytest.approx({"mixed": 5 / 6, "a": 4 / 5, "b": 1 / 2, "alone": 0}, abs=0.01)
    assert table.row(0, named=True)["closest"] == "a"
    assert table["correlation"][0] == pytest.approx(2 / 6**0.5, abs=0.01)


def test_contribution_maps_pick_the_strongest_and_calmest_times_outside_outages():
    graph = np.array([[1.0, -1.0], [3.0, -4.0], [0.0, 0.5], [90.0, 90.0]])
    maps = explain(decomposition({"graph": graph}, observed=graph < 50)).contributions
    mu = maps["parameters"]["mu"]["1"]
    assert mu["typical"] == pytest.approx([(10 / 3) ** 0.5, (17.25 / 3) ** 0.5])
    assert [(s["label"], s["time"], s["values"]) for s in mu["snapshots"]] == [
        ("strongest", "1", [3, -4]),
        ("calmest", "2", [0, 0.5]),
    ]


def test_summary_gives_rate_ratios_gates_convergence_and_deviance(make_record, every_kind):
    record = make_record(family="negative_binomial", kinds=every_kind)
    text = summarise(record)
    rain = next(line for line in text.splitlines() if "rain (mph)  " in line)
    assert rain.split()[-2:] == ["+0.2500", f"{np.exp(0.25):.3f}"]
    assert "rate ratio" in text
    assert "mu = exp(intercept + f(current)" in text
    assert "not evidence" in " ".join(text.split())
    assert "lowest, 2.500, at step 200 of 300" in text
    validation = record.metrics["validation"]
    assert f"{2 * validation['nll'] * validation['n']:,.1f}" in text


def test_summary_marks_terms_that_overlap(record):
    a, noise = np.random.default_rng(0).normal(size=(2, 50, 5))
    explanation = explain(decomposition({"a": a, "twin": a + noise / 10}))
    assert "! overlaps twin" in summarise(replace(record, explanation=explanation))
    assert "! overlaps" not in summarise(record)


def test_summary_of_a_point_forecast_has_no_distributional_scores(make_record):
    text = summarise(make_record(family=None, model="point_gnn"))
    assert "not an additive model" in text
    assert "MAE" in text
    assert "CRPS" not in text


@pytest.fixture
def cell():
    values = {"offset": 2.0, "small": 0.01, "graph": -0.5, **{f"lag_{i}": 0.1 for i in range(14)}}
    sample = decomposition({term: np.array([[9.0, value]]) for term, value in values.items()})
    keys = pl.DataFrame({"time": 0, "node": "n1", "horizon": 1, "y": None, "input_age": 3})
    forecast = Forecast.parametric(keys, "poisson", {"mu": [np.exp(2.91)]})
    neighbours = pl.DataFrame(
        {
            "parameter": "mu",
            "node": ["weak", "\x1b[31mstrong"],
            "relation": "upstream",
            "value": [np.nan, 4.0],
            "effect": [0.1, -0.4],
        }
    )
    return lambda node: explain_cell(sample, node, forecast, {"graph": "2 neighbours"}, neighbours)


def test_a_cell_is_strict_json_whose_terms_sum_to_eta(cell):
    result = json.loads(json.dumps(cell("n1"), allow_nan=False))
    mu = result["parameters"]["mu"]
    assert sum(term["value"] for term in mu["terms"]) == pytest.approx(mu["eta"])
    assert np.exp(mu["eta"]) == pytest.approx(mu["value"])
    assert [term["term"] for term in mu["terms"][:2]] == ["offset", "graph"]
    assert [neighbour["effect"] for neighbour in mu["neighbours"]] == [-0.4, 0.1]


def test_a_cell_as_text_pools_small_terms_and_defuses_ids(cell):
    text = format_cell(cell("n1"))
    pooled = next(line for line in text.splitlines() if "5 smaller terms" in line)
    assert pooled.split()[-2:] == ["+0.4100", f"{np.exp(0.41):.3f}"]
    assert "3 steps old" in text
    assert "\x1b" not in text
    assert text.index("strong") < text.index("weak")


def test_an_unknown_node_is_named(cell):
    with pytest.raises(EvalError, match="no node 'n7'"):
        cell("n7")


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "-"), (0.0, "0"), (2.5, "2.500"), (-1234567.8, "-1,234,568"), (3e-9, "3.000e-09")],
)
def test_numbers_keep_their_digits_at_any_size(value, text):
    assert number(value) == text


def test_lists_and_control_characters():
    assert [listing(list("abcd")[:n], 3) for n in (0, 1, 4)] == ["", "a", "a, b, c and 1 more"]
    assert printable("Zürich 東京\n\x00") == "Zürich 東京\\n\\x00"


def test_neighbours_without_effect_are_not_ranked(cell):
    result = cell("n1")
    for neighbour in result["parameters"]["mu"]["neighbours"]:
        neighbour["effect"] = 0.0
    text = format_cell(result)
    assert "No neighbour moved mu." in text
    assert "weak" not in text

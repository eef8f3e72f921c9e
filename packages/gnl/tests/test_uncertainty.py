"""Mixtures of draws and damaged graphs, through the commands and the reports."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import gnl
from gnl_data.synthetic import road_network
from gnl_eval.gate.evidence import Evidence
from gnl_eval.report.canvas import styled
from gnl_eval.report.page import Page
from gnl_eval.report.sections import robustness, uncertainty
from gnl_eval.report.studies import bayesian, structure
from gnl_eval.runs.bundle import Bundle

SHUFFLE = {"kind": "shuffle"}
ARMS = {
    "real": {"robustness": [SHUFFLE, {"kind": "drop"}, {"kind": "noise", "level": 1e-9}]},
    "local": {"model": {"name": "namlss"}, "robustness": [SHUFFLE]},
    "shuffled": {"task": {"perturb": SHUFFLE}},
    "weights": {"model": {"name": "bayesian_graph_namlss"}},
    "edges": {
        "model": {"name": "stochastic_graph_namlss"},
        "task": {"perturb": {"kind": "add", "level": 0.5}},
    },
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("uncertainty"), road_network(12, 4).dataset
    data.panel.to_frame().write_csv(folder / "series.csv")
    data.graph.to_frame().write_csv(folder / "graph.csv")
    base = {
        "model": {"family": "normal", "recipe": "plain", "posterior": {"draws": 4}},
        "training": {"steps": 80, "refit": "none"},
    }
    config = {"name": "damage", "kind": "structure", "base": base, "seeds": 1, "arms": ARMS}
    files = {name: folder / f"{name}.csv" for name in ("series", "graph")}
    gnl.run_study(config, folder / "study", jobs=1, **files)
    return folder / "study"


@pytest.fixture
def written(tmp_path):
    """The Markdown that a part of a report adds to an empty page."""

    def write(add, source):
        page = Page("")
        with styled():
            add(page, source)
        page.save(tmp_path / "page")
        return (tmp_path / "page" / "report.md").read_text()

    return write


def test_the_structure_report_finds_that_a_planted_effect_shrinks(study):
    text = (study / "report" / "report.md").read_text()
    assert "**Yes: the graph effect shrinks under the placebo.**" in text
    for part in ("damage_refit.svg", "damage_prediction.svg", "and made-up ones of"):
        assert part in text


@pytest.mark.parametrize(
    ("stand_in", "answer"),
    [
        ({"shuffled": "real"}, "No: the graph effect does not clearly shrink"),
        ({"real": "shuffled", "local": "real"}, "There is no graph effect to shrink"),
        ({"real": None, "edges": None}, "The placebo test is incomplete"),
    ],
)
def test_the_structure_report_can_say_no(study, written, stand_in, answer):
    evidence = Evidence(Bundle.open(study))
    evidence.runs |= {arm: evidence.runs.get(other, {}) for arm, other in stand_in.items()}
    assert answer in written(structure.add_findings, evidence)


def test_the_bayesian_report_compares_with_the_point_estimate(study, written):
    text = written(bayesian.add_findings, Evidence(Bundle.open(study)))
    table = pl.read_parquet(study / "runs" / "weights-seed0" / "forecast.parquet")
    assert "Against real, weights is " in text
    assert "Against local, weights is " in text
    assert f"| {table['aleatoric_variance'].mean():.1f} |" in text


def test_the_bayesian_report_bears_failed_arms(study, written, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    for arm in ("weights", "edges"):
        shutil.rmtree(copy / "runs" / f"{arm}-seed0")
    assert "There is no mixture" in written(bayesian.add_findings, Evidence(Bundle.open(copy)))


def test_a_fitted_model_is_scored_on_damaged_graphs(study, written):
    record = gnl.load(study / "runs" / "real-seed0").record
    intact, shuffled, empty, noisy = record.tables["robustness"].to_dicts()
    assert intact["crps"] == pytest.approx(record.metrics["crps"])
    assert noisy["crps"] == pytest.approx(intact["crps"])
    assert shuffled["crps"] > 1.03 * intact["crps"]
    assert (empty["edges"], empty["gate_mu"]) == (0, pytest.approx(0, abs=1e-6))
    change = f"shuffle at level 1 changes CRPS by {shuffled['crps'] / intact['crps'] - 1:+.2%}"
    assert change in written(robustness.add, record)


def test_a_model_without_edges_says_that_it_has_none_to_damage(study, written):
    record = gnl.load(study / "runs" / "local-seed0").record
    assert "no edges to damage" in written(robustness.add, record)


def test_a_runs_report_has_its_intervals_and_edge_probabilities(study, written):
    text = written(uncertainty.add, gnl.load(study / "runs" / "edges-seed0").record)
    for part in ("gate_draws.svg", "graph_interval_sigma.svg", "Of 24 edges"):
        assert part in text


def test_predict_explain_and_summary_tell_of_the_mixture(study, cli, tmp_path):
    run, series, output = (
        study / "runs/weights-seed0",
        study.parent / "series.csv",
        tmp_path / "f.csv",
    )
    cli(
        "predict",
        run,
        "--series",
        series,
        "--from",
        "2024-04-04 23:00",
        "--terms",
        "--output",
        output,
    )
    draws = pl.read_csv(output).filter(node="S03", time="2024-04-04T23:30:00.000000")
    assert draws["draw"].to_list() == [0, 1, 2, 3]
    terms = draws.select(pl.sum_horizontal(pl.col("^mu:.*$"))).item(0, 0)
    assert terms == pytest.approx(draws["mu"].mean())
    assert draws["epistemic_variance"][0] == pytest.approx(np.var(draws["mu"].to_list()), rel=1e-3)
    assert json.loads(cli("score", output, "--json").out)["kind"] == "mixture"

    cell = ("explain", run, "--node", "S03", "--time", "2024-04-04 23:30")
    mu = json.loads(cli(*cell, "--json").out)["parameters"]["mu"]
    assert mu["draws"] == pytest.approx(draws["mu"].to_list())
    assert mu["eta"] == pytest.approx(terms)
    assert "epistemic variance" in cli(*cell).out
    summary = " ".join(cli("summary", run).out.split())
    assert "mixture over 4 draws" in summary
    assert "90% credible interval" in summary

"""gamlss and bamlss as models, from a user's data to a run and a study. Most need R."""

import os
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import gnl
from gnl.r.models import Bamlss, Gamlss
from gnl.studies.runner import run_study
from gnl_data.config.terms import cyclic, linear, node_intercept, pair, smooth
from gnl_data.synthetic import road_network
from gnl_eval.families import FAMILIES
from gnl_models.errors import ModelError

CODE = 'x); stop("ran") #'


@pytest.fixture(scope="module")
def real_r():
    try:
        Gamlss.check_ready(), Bamlss.check_ready()
    except ModelError as error:
        (pytest.fail if os.environ.get("GNL_REQUIRE_R") else pytest.skip)(str(error))


@pytest.fixture(scope="module")
def roads():
    return road_network(nodes=8, days=6, spill_mu=0, spill_sigma=0)


@pytest.fixture(scope="module")
def cases():
    """Counts in proportion to the exposure, which double with each unit of a covariate."""
    rng, nodes = np.random.default_rng(0), ["<b>a</b>", CODE, "=1+1", "d"]
    table = pl.DataFrame({"time": range(200)}).join(pl.DataFrame({"node": nodes}), how="cross")
    table = table.sort("time", "node")
    people, dose = np.tile([1e3, 5e3, 2e4, 1e5], 200), rng.normal(size=800)
    mu = 1e-3 * people * 2**dose
    value = rng.negative_binomial(5, 5 / (5 + mu))
    return table.with_columns(pl.Series(CODE, dose), value=value, people=people)


def fit_cases(cases, **options):
    terms = {"mu": [linear(CODE), node_intercept()], "size": []}
    settings = {"exposure": "people", "known_ahead": [CODE], "terms": terms, "refit": "none"}
    return gnl.fit(cases, **settings | options)


def test_namlss_and_gamlss_recover_the_same_true_shapes(real_r, roads):
    terms = [smooth("current"), smooth("change_1"), cyclic("time_of_day")]
    settings = {"family": "normal", "recipe": "plain", "terms": {"mu": terms, "sigma": terms}}
    runs = [
        gnl.fit(roads.dataset.panel, model=model, refit="none", **settings)
        for model in ("namlss", "gamlss")
    ]
    assert runs[0].record.fit["scale_units"] == runs[1].record.fit["scale_units"]
    assert runs[1].metrics["crps"] == pytest.approx(runs[0].metrics["crps"], rel=0.01)
    for (parameter, term), truth in roads.true_shapes.group_by("parameter", "term"):
        ours, theirs = (
            run.record.explanation.shapes.filter(parameter=parameter, term=term) for run in runs
        )
        assert ours["x"].equals(theirs["x"])
        true = np.interp(theirs["x"], truth["x"], truth["value"])
        covariance = np.cov([ours["value"], theirs["value"], true], aweights=theirs["share"])
        sd = np.sqrt(np.diag(covariance))
        assert (covariance / np.outer(sd, sd)).min() > 0.85, (parameter, term)
        assert sd[1] == pytest.approx(sd[0], rel=0.3), (parameter, term)
        if parameter == "mu":  # The simulation's sigma has another unit.
            assert sd[1] == pytest.approx(sd[2], rel=0.2), term


def test_counts_get_an_offset_and_a_run_that_declines_to_predict(real_r, cases, tmp_path):
    run = fit_cases(cases, model="gamlss", horizon="1,2", r={"max_cells": 400})
    fit, table = run.record.fit, run.forecast.table
    assert (fit["family"], fit["training_cells"]) == ("negative_binomial", 400)
    assert table.select("time", "node", "horizon").n_unique() == len(table) == 2 * 40 * 4
    truth = table.join(cases, on=["time", "node"])
    error = (truth["mu"] / (1e-3 * truth["people"] * 2 ** truth[CODE])).log().abs()
    assert error.median() < 0.1
    assert table["size"].median() == pytest.approx(5, rel=0.3)

    saved = gnl.load(run.save(tmp_path / "run"))
    assert "subsample of 400 training targets" in (tmp_path / "run/report/report.md").read_text()
    assert "the optimiser of gamlss" in saved.summary()
    assert saved.record.tables["r_fits"]["converged"].to_list() == [True, True]
    with pytest.raises(ModelError, match="fitted in R"):
        saved.predict(cases)
    with pytest.raises(ModelError, match="fitted in R"):
        saved.explain("d", 190)


def test_rs_likelihood_is_ours_in_the_datas_units_and_no_later_value_matters(real_r, roads):
    panel = roads.dataset.panel
    settings = {"model": "gamlss", "terms": {"mu": [smooth("current")], "sigma": []}}
    run = gnl.fit(panel, training_cells=800, **settings)
    task = run.model.fitted.task
    origins, drawn = task.training_targets(1)
    table = run.model.forecast(panel, {1: origins}).table.filter(drawn.ravel())
    ours = FAMILIES["normal"].log_density(table["y"].to_numpy(), table.to_dict()).sum()
    assert ours == pytest.approx(run.record.tables["r_fits"]["log_likelihood"][0], rel=1e-4)

    values, cut = panel.values.copy(), task.split.test.start + 50
    values[cut:] += 500.5
    changed = gnl.fit(replace(panel, values=values), training_cells=800, **settings).forecast.table
    early = 51 * len(panel.nodes)
    assert changed.drop("y").head(early).equals(run.forecast.table.drop("y").head(early))
    # Beyond the training range, the location still follows the series.
    assert changed["mu"].tail(100).min() > 500


def test_a_chain_gives_a_mixture_with_credible_bands_and_owns_up(real_r, cases):
    chain = {"method": "mcmc", "iterations": 60, "draws": 4, "cycles": 2}
    run = fit_cases(cases, model="bamlss", r=chain)
    assert run.forecast.kind == "mixture"
    assert run.forecast.table["mu"].to_numpy().shape == (160, 4)
    line = run.record.explanation.shapes.filter(term=CODE)
    assert set(line["band"]) == {"credible"}
    assert ((line["lower"] < line["value"]) & (line["value"] < line["upper"])).all()
    assert np.polyfit(line["x"], line["value"], 1)[0] == pytest.approx(np.log(2), abs=0.07)
    assert any("did not converge in 2 cycles" in note for note in run.record.fit["notes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poisson", "terms": {}}, "normal or negative_binomial family, not poisson"),
        ({"family": "normal", "terms": {}}, "An exposure needs a count family"),
        ({"r": {"method": "mcmc"}}, "gamlss has no sampler"),
        ({"terms": {"mu": [pair("current", CODE)]}}, "is a pair term"),
        ({"terms": {"sigma": []}}, "the family has only mu, size"),
    ],
)
def test_what_r_cannot_fit_is_refused(real_r, cases, options, message):
    with pytest.raises(ModelError, match=message):
        fit_cases(cases, model="gamlss", **options)


@pytest.fixture
def files(tmp_path):
    data = road_network(nodes=6, days=3).dataset
    paths = {"series": tmp_path / "series.csv", "graph": tmp_path / "edges.csv"}
    times = data.panel.timeline.at(np.arange(len(data.panel.values))).alias("time")
    values = pl.DataFrame(data.panel.values, schema=list(data.panel.nodes), nan_to_null=True)
    values.insert_column(0, times).write_csv(paths["series"])
    data.graph.to_frame().write_csv(paths["graph"])
    return paths


def test_a_study_without_r_is_refused_before_any_fit(files, tmp_path, monkeypatch):
    monkeypatch.setenv("GNL_RSCRIPT", str(tmp_path / "absent"))
    with pytest.raises(ModelError, match="GNL_RSCRIPT"):
        run_study("baselines", tmp_path / "study", **files)
    assert not (tmp_path / "study").exists()


def test_a_study_records_a_failure_in_r_and_reports_the_rest(real_r, files, tmp_path):
    arms = {
        "gamlss": {"name": "gamlss", "r": {"basis": 6}},
        "gamlss_summaries": {"name": "gamlss", "r": {"basis": 6}, "summaries": True},
        "bamlss": {"name": "bamlss", "r": {"time_limit": 0.01}},
        "namlss": {"name": "namlss"},
        "graph_namlss": {"name": "graph_namlss"},
    }
    base = {
        "model": {"recipe": "plain", "family": "normal"},
        "task": {"training_cells": 1000},
        "training": {"steps": 100},
    }
    config = {"name": "small", "kind": "baselines", "base": base}
    config["arms"] = {arm: {"model": model} for arm, model in arms.items()}
    page = run_study(config, tmp_path / "study", seeds=1, jobs=1, **files)
    results = pl.read_csv(tmp_path / "study/results.csv")
    assert results.filter(status="failed")["model"].to_list() == ["bamlss"]
    text = page.with_suffix(".md").read_text()
    assert "time limit of 0.01 seconds" in text
    assert "With summaries, gamlss is better" in text
    assert "GraphNAMLSS against R, on a subsample of 1,000 training targets" in text
    assert (page.parent / "assets/overlay_mu.svg").exists()

"""Horizon 0: regression on covariates, for series and for node tables."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import gnl
from gnl.loading import load_task
from gnl.models import MODELS
from gnl.settings import resolve_run
from gnl.studies.runner import run_study
from gnl_data.config.terms import linear, node_intercept, smooth
from gnl_data.errors import DataError
from gnl_eval.comparison import compare
from gnl_eval.families import FAMILIES
from gnl_models.additive.explanation import explain_fit
from gnl_models.base import Plan
from gnl_models.errors import ModelError

TABLE = {"value_column": "y", "horizon": 0, "undirected": True}
QUICK = {"steps": 4, "members": 1}
CHOSEN = {"best_step": 200, "steps": 200}
IN_TORCH = [name for name, entry in MODELS.items() if entry.regresses and not entry.external]


def lattice(side=10, own=0.3, near=0.5, seed=4):
    """Counts whose log rate follows a node's own `a`, and its neighbours' mean `b`."""
    rng, n = np.random.default_rng(seed), side * side
    ids = np.array([f"n{i}" for i in range(n)])
    pairs = np.array(
        [(i, j) for i in range(n) for j in (i + 1, i + side) if j < n and (j - i > 1 or j % side)]
    )
    adjacent = np.zeros((n, n))
    adjacent[*pairs.T] = adjacent[*pairs.T[::-1]] = 1
    a, b, c = rng.normal(size=(3, n))
    nearby, people = adjacent @ b / adjacent.sum(axis=1), rng.integers(1000, 8000, n)
    mean = people * 0.002 * np.exp(own * a + near * nearby)
    y = rng.negative_binomial(15, 15 / (15 + mean))
    columns = {"node": ids, "y": y, "people": people, "a": a, "b": b, "c": c, "nearby": nearby}
    return pl.DataFrame(columns), pl.DataFrame(ids[pairs], ["source", "target"], orient="row")


def slopes(explanation):
    shapes = explanation.shapes.filter(parameter="mu").partition_by("term")
    return {s["term"][0]: np.polyfit(s["x"], s["value"], 1, w=s["share"].sqrt())[0] for s in shapes}


@pytest.fixture(scope="module")
def planted():
    """The default model, with the response of n0 unknown."""
    table, edges = lattice()
    table = table.with_columns(y=pl.when(pl.col("node") != "n0").then("y"))
    options = {"node_covariates": "a,b,c", "exposure": "people", **TABLE}
    return table, gnl.fit(nodes=table, graph=edges, **options)


def test_planted_effects_are_recovered_and_absent_ones_dropped(planted):
    found = slopes(planted[1].record.explanation)
    assert found.pop("a") == pytest.approx(0.3, abs=0.1)
    assert found.pop("b of neighbours") == pytest.approx(0.5, abs=0.15)
    assert len(found) == 4 and max(map(abs, found.values())) < 0.06


def test_every_node_with_a_response_is_tested_once(planted):
    table, run = planted
    tested = run.forecast.table
    assert sorted(tested["node"]) == sorted(table.drop_nulls("y")["node"])
    assert sorted(tested["fold"].value_counts()["count"]) == [19, 20, 20, 20, 20]
    assert "time" not in tested


def test_the_final_model_predicts_and_explains_new_covariates(planted):
    table, run = planted
    before = run.predict().table
    assert len(before) == 100 and before.filter(node="n0")["y"].to_list() == [None]
    changed = table.filter(node="n1").with_columns(pl.col("b") + 1, pl.col("people") * 2).drop("y")
    ratio = dict(zip(before["node"], run.predict(changed).table["mu"] / before["mu"], strict=True))
    assert ratio["n1"] == pytest.approx(2, rel=0.02)
    assert ratio["n0"] == pytest.approx(np.exp(0.5 / 2), rel=0.1)  # One of its two neighbours.
    assert ratio["n55"] == 1
    cell = run.explain("n0")
    assert (cell["time"], cell["in_sample"], run.explain("n1")["in_sample"]) == (None, False, True)
    assert np.exp(cell["parameters"]["mu"]["eta"]) == pytest.approx(before["mu"][0], rel=1e-5)
    with pytest.raises(DataError, match="no column 'a'"):
        run.predict(table.drop("a"))


def test_a_saved_run_speaks_of_nodes_and_folds(planted, tmp_path, cli):
    table, run = planted
    folder = run.save(tmp_path / "run")
    table.write_csv(tmp_path / "nodes.csv")
    cli("predict", folder, "--nodes", tmp_path / "nodes.csv", "--output", tmp_path / "new.csv")
    assert np.allclose(pl.read_csv(tmp_path / "new.csv")["mu"], run.predict().table["mu"])
    texts = [(folder / "report" / "report.md").read_text(), cli("summary", folder).out]
    assert all("5 folds" in text for text in texts)
    for text in (*texts, cli("explain", folder, "--node", "n0").out):
        assert not any(words in text for words in ("ahead", "horizon 0", "target time", "a step"))


def test_noise_costs_next_to_nothing_against_a_constant():
    rng = np.random.default_rng(0)
    noise = {name: rng.normal(size=100) for name in "yabcdef"}
    table = pl.DataFrame({"node": range(100), **noise})
    run = gnl.fit(table, model="namlss", node_covariates=list("abcdef"), **TABLE)
    y, fold = run.forecast.y, run.forecast.table["fold"].to_numpy()
    constant = [stats.norm.logpdf(y[i], *stats.norm.fit(y[fold != k])) for i, k in enumerate(fold)]
    assert run.metrics["nll"] < -np.mean(constant) + 0.03


@pytest.mark.parametrize("name", ["namlss", "gamlss"])
def test_named_lines_have_the_maximum_likelihood_slopes(name):
    try:
        MODELS[name].check_ready()
    except ModelError as error:
        pytest.skip(str(error))
    table, edges = lattice()
    terms = {"mu": [linear("a"), linear("b_of_neighbours")]}
    config = resolve_run(None, {"model": name, "terms": terms, "exposure": "people", **TABLE})
    task = load_task(config, {"series": table, "graph": edges})[1].extended(3)
    plan = Plan(config.model, config.training, FAMILIES["negative_binomial"], chosen=CHOSEN)
    model = MODELS[name].load().fit(task, plan)
    found = slopes(model.explanation(task) or explain_fit(model, task.original, 3))

    def nll(p):
        mean = table["people"] * np.exp(p[0] + p[1] * table["a"] + p[2] * table["nearby"])
        size = np.exp(p[3])
        return -stats.nbinom.logpmf(table["y"], size, size / (size + mean)).sum()

    best = optimize.minimize(nll, [-6, 0, 0, 2]).x
    assert [found["a"], found["b_of_neighbours"]] == pytest.approx(best[1:3], abs=0.01)


@pytest.mark.parametrize("model", IN_TORCH)
def test_a_response_reaches_no_forecast_of_its_own_fold_whatever_the_row_order(model):
    table, edges = lattice(side=6)
    table = table.with_columns(
        kind=pl.when(pl.col("c") > 0).then(pl.lit("u")).otherwise(pl.lit("v"))
    )
    other = table.with_columns(y=pl.col("y") + 30 * (pl.col("node") == "n7")).reverse()
    options = {"model": model, "node_covariates": "a,kind", "exposure": "people", **TABLE, **QUICK}
    a, b = (gnl.fit(each, graph=edges, **options).forecast.table for each in (table, other))
    same_fold = a["fold"] == a.filter(node="n7")["fold"][0]
    assert a["fold"].equals(b["fold"])
    assert (a["mean"] == b["mean"]).equals(same_fold)


def long_series(rows=60, side=3):
    table, edges = lattice(side)
    series = pl.DataFrame({"time": range(rows)}).join(table.select("node"), how="cross")
    x, noise = np.random.default_rng(1).normal(size=(2, len(series)))
    return series.with_columns(x=x, y=2 * x + 0.1 * noise), edges


@pytest.mark.parametrize("model", IN_TORCH)
def test_with_a_time_axis_no_forecast_reads_the_series(model):
    series, edges = long_series()
    run = gnl.fit(series, graph=edges, model=model, family="normal", **TABLE, **QUICK)
    assert run.forecast.table["time"].unique().sort().to_list() == list(range(48, 60))
    other = series.with_columns(y=pl.when(pl.col("time") < 48).then("y").otherwise(-pl.col("y")))
    again = gnl.fit(other, graph=edges, model=model, family="normal", **TABLE, **QUICK)
    assert again.forecast.table["mean"].equals(run.forecast.table["mean"])
    unknown = run.predict(series.with_columns(y=pl.lit(None, pl.Float64))).table
    assert len(unknown) == len(series)
    assert np.allclose(unknown.filter(pl.col("time") >= 48)["mean"], run.forecast.table["mean"])


def test_a_covariate_is_read_at_the_target_time_and_no_graph_is_derived(tmp_path):
    series, _ = long_series()
    run = gnl.fit(series, family="normal", steps=150, members=1, refit="none", **TABLE)
    assert run.metrics["mae"] < 0.15
    assert any("neighbours play no part" in note for note in run.record.fit["notes"])
    assert run.predict(series.filter(time=59)).table["time"].to_list() == [59] * 9
    assert run.explain("n1", 55)["parameters"]["mu"]["neighbours"] == []
    assert "0 steps" not in (run.save(tmp_path / "run") / "report" / "report.md").read_text()


def test_without_covariates_the_graph_plays_no_part():
    table, edges = lattice(side=6)
    a, b = (gnl.fit(table, graph=edges, model=m, **TABLE, **QUICK) for m in IN_TORCH[:2])
    assert a.forecast.table.equals(b.forecast.table)
    assert any("the graph plays no part" in note for note in a.record.fit["notes"])


def test_a_large_table_is_split_once_and_can_be_calibrated():
    table, _ = lattice(side=45)
    options = {"node_covariates": "a", "family": "poisson", "calibrate": True, **TABLE, **QUICK}
    run = gnl.fit(table, **options)
    assert [part["cells"] for part in run.record.fit["split"].values()] == [1416, 203, 406]
    assert run.metrics["calibrated"]["n"] == 406


def test_compare_gives_a_t_interval_over_nodes(planted):
    table, run = planted
    constant = gnl.fit(table, model="namlss", exposure="people", **TABLE, **QUICK)
    result = compare(run.forecast, constant.forecast)
    a, b = ((r.forecast.table["median"] - r.forecast.y).abs() for r in (run, constant))
    expected = stats.ttest_rel(a, b).confidence_interval()
    assert result["losses"]["absolute_error"]["interval"] == pytest.approx(list(expected))
    assert result["losses"]["nll"]["verdict"] == "lower"
    assert result["times"] is None and "independent" in result["notes"][0]


def test_a_study_pairs_its_arms_over_nodes(tmp_path, cli):
    table, edges = lattice(side=6)
    table.write_csv(tmp_path / "nodes.csv")
    edges.write_csv(tmp_path / "edges.csv")
    arms = {name: {"model": {"name": name}} for name in ("namlss", "graph_namlss")}
    files = {"nodes": tmp_path / "nodes.csv", "graph": tmp_path / "edges.csv"}
    study = {"name": "table", "base": {}, "seeds": 1, "arms": arms}
    options = {"node_covariates": "a", **files, **TABLE, **QUICK}
    text = run_study(study, tmp_path / "study", jobs=1, **options).with_suffix(".md").read_text()
    assert "interval over nodes" in text and "over time" not in text
    runs = sorted((tmp_path / "study" / "runs").iterdir())
    assert json.loads(cli("compare", *runs, "--json").out)["n"] == 36


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 1}, "Add --horizon 0"),
        ({"horizon": 1, "value_column": None}, "--horizon 0"),
        ({"horizon": "0-2"}, "goes with no other horizon"),
        ({"model": "last_value"}, "Choose one of graph_namlss"),
        ({"terms": {"mu": [smooth("lag_1")]}}, "lag_1 reads the series"),
        ({"terms": {"mu": [smooth("neighbours_in")]}}, "neighbours_in reads the series"),
        ({"terms": {"mu": [node_intercept()]}}, "one response a node"),
        ({"terms": {"mu": [linear("y_of_neighbours")]}}, "cannot explain itself"),
        ({"node_covariates": "a,y"}, "cannot explain itself"),
        ({"node_column": "a", "value_column": "z"}, "no column 'z'"),
        ({"long_range": 4}, "Leave --long-range out"),
        ({"derive": {}}, "horizon 0 may not read"),
        ({"test_start": 5}, "Leave --test-start out"),
        ({"calibrate": True}, "Leave --calibrate out"),
        ({"value_column": "a", "family": "poisson"}, r"Node 'n0' has [-.\d]+, but"),
    ],
)
def test_what_a_node_table_cannot_do_is_refused_with_the_mend(options, message):
    table, edges = lattice(side=6)
    with pytest.raises((DataError, ModelError), match=message):
        gnl.fit(table, graph=edges, **(TABLE | QUICK | options))


def test_a_repeated_node_and_too_few_nodes_are_named():
    table, _ = lattice(side=6)
    with pytest.raises(DataError, match=r"row 37.*'n0' is also on row 1"):
        gnl.fit(pl.concat([table, table.head(1)]), **TABLE)
    with pytest.raises(DataError, match="Only 12 nodes"):
        gnl.fit(table.head(12), **TABLE)

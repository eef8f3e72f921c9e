"""The matrix's and the questions' reports, on forecasts whose scores are known in closed form."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest

from gnl_eval.explain.decomposition import Decomposition
from gnl_eval.explain.importance import measure_terms
from gnl_eval.forecast import Forecast
from gnl_eval.gate.evidence import Contrast, Difference, Evidence
from gnl_eval.report import write_report
from gnl_eval.report.studies.factors import Arms
from gnl_eval.report.studies.matrix import _sharing_answer
from gnl_eval.runs.bundle import Bundle
from gnl_eval.runs.folder import write_run
from gnl_eval.runs.record import run_metrics
from gnl_eval.runs.study import open_study, run_name

NODES = ["a", "b", "<b>x</b>"]
LEVELS = (("shared", "separate"), ("additive", "shapes"), ("neighbours", "self"))


def settings(name="graph_namlss", cell=("shared", "additive", "neighbours"), **stream):
    factors = dict(zip(("sharing", "injection", "access"), cell, strict=True))
    defaults = {"parameters": None, "matched": False}
    return {"model": {"name": name, "stream": factors | defaults | stream}}


@pytest.fixture(scope="module")
def study(make_keys, make_record, tmp_path_factory):
    """Each arm is its settings, the log of its error's size, and perhaps a factor on its sigma.

    A calibrated arm's NLL is then a constant plus that log, and its CRPS is in proportion to the
    size. An arm whose log is None fails.
    """
    keys = make_keys(NODES, 200)
    noise, y = np.random.default_rng(0).normal(size=(2, len(keys)))
    noise = (noise - noise.mean()) / noise.std()
    plain = make_record(NODES, times=4, parameters=1000)
    additive = make_record(NODES, times=4, kinds={"current": "smooth", "load": "pair"}).explanation
    surrogate = pl.DataFrame(
        {"parameter": ["mu", "sigma"], "own": [0.5, 0.4], "with_neighbours": [0.8, None]}
    )

    def run(kind, arms, seeds=1, family="normal", times=200):
        path = tmp_path_factory.mktemp(kind)
        contract = {"name": "trial", "kind": kind, "seeds": list(range(seeds)), "reference": "none"}
        contract["arms"] = {arm: each[0] for arm, each in arms.items()}
        with open_study(path, contract, {"series": "abc"}) as bundle:
            for (arm, (config, log_size, *factor)), seed in product(arms.items(), range(seeds)):
                if log_size is None:
                    bundle.record_failure(run_name(arm, seed), "broke down")
                    continue
                size, model = np.exp(log_size), config["model"]["name"]
                params = {"mu": y + size * noise, "sigma": np.full(len(y), size * np.prod(factor))}
                forecast = Forecast.parametric(keys.with_columns(y=y), "normal", params)
                forecast = forecast.filter(pl.col("time").rank("dense") <= times)
                record = replace(
                    plain,
                    fit=plain.fit | {"family": family},
                    forecast=forecast,
                    metrics=run_metrics(forecast, plain.validation_forecast),
                    explanation=additive if kind == "questions" and "namlss" in model else None,
                    tables={"surrogate": surrogate} if model == "distributional_gnn" else {},
                )
                write_run(bundle.run_path(run_name(arm, seed)), record, {}, report=False)
        return path

    return run


def report_of(path):
    return write_report(path).with_suffix(".md").read_text()


def matrix_arms(same, matched=None, location=-0.05, scale=-0.2):
    """`same` and `matched` are the three factors' effects on the NLL in each pass."""
    arms = {"none": (settings("namlss"), 0.3)}
    for cell in product(*LEVELS):
        second = [level == levels[1] for level, levels in zip(cell, LEVELS, strict=True)]
        name = "_".join(cell)
        arms[name] = (settings(cell=cell), np.dot(second, same))
        if matched and cell != ("separate", "additive", "self"):
            # All cells are as good as the largest, but for the factors in which they differ.
            size = same[0] + same[2] + np.dot(np.subtract(second, [1, 0, 1]), matched)
            arms[f"{name}_matched"] = (settings(cell=cell, matched=True), size)
    arms["location"] = (settings(parameters=["location"]), 0.3 + location)
    arms["scale"] = (settings(parameters=["scale"]), 0.3 + scale)
    return arms


def test_main_effects_are_the_planted_ones_in_each_pass(study):
    path = study("matrix", matrix_arms(same=(-0.1, 0.2, 0.0), matched=(0.0, 0.2, -0.05)), seeds=2)
    bundle = Bundle.open(path)
    passes = Arms.of(bundle.contract).passes
    for one, planted in zip(passes, [(-0.1, 0.2, 0.0), (0.0, 0.2, -0.05)], strict=True):
        effects, problems = one.main_effects(Evidence(bundle))
        assert not problems
        for effect, truth in zip(effects.values(), planted, strict=True):
            assert effect.scores["nll"].by_seed == pytest.approx([truth] * 2, abs=1e-6)
            assert effect.scores["nll"].interval == pytest.approx((truth, truth), abs=1e-6)
    report = report_of(path)
    for words in (
        "**Yes: it helps more through the scale, in NLL and CRPS.**",
        "**Yes, if it is as large: separate ones then gain less than a meaningful 0.01 in NLL",
        "both passes, against the additive contribution, a sum of graph-aware shapes is worse.",
        "| shapes, same-recipe | +0.2000 | +0.2000 to +0.2000 | 2 of 2 | +22.14% |",
        "0.0% more trainable weights than the smallest, within the 5%",
        "fewer than three seeds",
        "assets/main_effects.svg",
    ):
        assert words in report


@pytest.mark.parametrize(
    ("arms", "answers"),
    [
        (
            matrix_arms((-0.1, 0, 0), (-0.1, 0, 0), location=0, scale=0),
            ["**No: separate ones are meaningfully better, even", "**No: on neither does it"],
        ),
        (
            matrix_arms((-0.002, 0, 0), location=-0.1, scale=-0.1),
            ["**Yes, in practice: separate ones gain less than", "**Not clearly: its gains"],
        ),
        (
            matrix_arms((0.1, 0, 0)) | {"shared_shapes_self": (settings(), None)},
            ["**There is no answer: that needs a seed", "no run finished for shared, shapes, self"],
        ),
        (
            {arm: (config, None) for arm, (config, _) in matrix_arms((0, 0, 0)).items()},
            ["**There is no answer: that needs runs", "failed: broke down"],
        ),
    ],
    ids=["no", "negligible", "a failed cell", "all failed"],
)
def test_the_matrix_s_answers_follow_the_numbers(study, arms, answers):
    report = report_of(study("matrix", arms))
    assert all(words in report for words in answers)


def test_a_family_with_one_parameter_is_not_asked_about_its_scale(study):
    arms = {"none": (settings("namlss"), 0), "location": (settings(parameters=["location"]), -0.1)}
    report = report_of(study("matrix", arms, family="poisson"))
    assert report.count("This can't be asked of the poisson family") == 2


def question_arms(graph, own, none=(0.0,), box=(-0.3,)):
    own_lags = settings(cell=("shared", "additive", "own"))
    return {
        "none": (settings("namlss"), *none),
        "graph": (settings(), *graph),
        "own": (own_lags, *own),
        "box": (settings("distributional_gnn"), *box),
    }


@pytest.mark.parametrize(
    ("arms", "answers"),
    [
        (
            question_arms(graph=(-0.2,), own=(0.0, 1.5), none=(0.0, 1.5)),
            [
                "**Yes: calibration is better with the graph. It improves the forecasts as a "
                "whole, beyond what the stream's capacity gives.**",
                "**Being readable has a cost: the black box scores better.** Against box, graph is "
                "worse in NLL and CRPS (NLL +0.1000,",
                "an additive surrogate explains 80% for mu.",
                "| sigma | 40.0% | - |",
                "Their correlation with none's is 1.00 for mu and 1.00 for sigma.",
            ],
        ),
        (
            question_arms(graph=(-0.2,), own=(-0.2,), none=(0.0, 1.5), box=(0.0,)),
            ["no better for hearing the neighbours", "but not clearly beyond", "costs nothing"],
        ),
        (
            question_arms(graph=(0.0,), own=(None,), box=(None,)),
            ["**No: calibration is about the same", "no capacity control", "cost is not known"],
        ),
        (question_arms(graph=(None,), own=(0.0,)), ["**There is no answer"]),
    ],
    ids=["yes", "capacity", "no", "failed"],
)
def test_the_questions_answers_follow_the_numbers(study, arms, answers):
    report = report_of(study("questions", arms))
    assert [words for words in answers if words not in report] == []


def test_a_test_part_too_short_for_an_interval_gives_no_answer(study):
    path = study("questions", question_arms(graph=(-0.2,), own=(0.0,)), times=3)
    assert report_of(path).count("**There is no answer: the test part has too few times.") == 2


def test_a_plain_study_does_not_take_a_short_test_part_for_a_no(study):
    arms = {"none": (settings("namlss"), 0), "graph": (settings(), -0.5)}
    report = report_of(study("study", arms, times=3))
    assert "**There is no answer: the test part" in report
    assert "With one seed" in report


def test_a_gain_that_matching_may_keep_is_not_put_down_to_size():
    def effect(mean, margin):
        difference = Difference((1 + mean,), (1,), (mean - margin, mean + margin))
        return {"sharing": Contrast([0], dict.fromkeys(("nll", "crps", "mae"), difference), {})}

    main = {"same-recipe": effect(-0.1, 0.01), "parameter-matched": effect(-0.1, 0.2)}
    assert _sharing_answer(main, None)[0].startswith("It can't be told")


def test_terms_that_cancel_have_no_share_of_eta():
    a, b = np.array([[1.0, 1, -1, -1]]), np.array([[1.0, -1, 1, -1]])
    terms = {"up": 10 * a, "down": -10 * a, "graph": b}
    kinds = {"up": "smooth", "down": "smooth", "graph": "graph"}
    sample = Decomposition(pl.Series([0]), tuple("abcd"), 1, kinds, {"mu": terms}, a != 0)
    importance, _ = measure_terms([sample])
    shares = dict(importance.select("term", "eta_share").iter_rows())
    assert shares == pytest.approx({"up": 0, "down": 0, "graph": 1})

"""The baselines' findings, on readings that are a neighbour's signal plus noise."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest

from gnl_eval.forecast import Forecast
from gnl_eval.runs.folder import write_run
from gnl_eval.runs.study import open_study, run_name

NODES = ["a", "b", "c"]


@pytest.fixture
def report(tmp_path, make_keys, make_record):
    """Each arm gives the share of the signal that it knows, or None if its fit failed."""
    keys = make_keys(NODES, 200)
    signal, noise = np.random.default_rng(1).normal(size=(2, len(keys)))

    def write(arms, times=200, converged=(False,)):
        models = {arm: arm.removesuffix("_summaries") for arm in arms}
        settings = {
            arm: {"model": {"name": name, "summaries": name != arm, "r": {"method": "optimiser"}}}
            for arm, name in models.items()
        }
        seeds = list(range(len(converged)))
        contract = {"name": "trial", "kind": "baselines", "seeds": seeds, "arms": settings}
        with open_study(tmp_path / "study", contract, {}) as study:
            for (arm, known), seed in product(arms.items(), seeds):
                if known is None:
                    study.record_failure(run_name(arm, seed), "R stopped")
                    continue
                params = {"mu": known * signal, "sigma": np.hypot(1, 1 - known)}
                cells = keys.with_columns(y=signal + noise)
                forecast = Forecast.parametric(cells, "normal", params)
                in_r = models[arm] == "gamlss"
                part = {"start": 0, "end": 9, "cells": 900, "missing_rate": 0}
                record = make_record(
                    NODES,
                    forecast=forecast.filter(pl.col("time").rank("dense") <= times),
                    training_cells=900,
                    fit_seconds=60 if in_r else 2,
                    split={"train": part},
                )
                outcome = {"converged": converged[seed], "rhat": None, "mixed": None}
                tables = {
                    "r_fits": pl.DataFrame([outcome | {"seconds": 55.0, "version": "gamlss 5"}])
                }
                record = replace(record, tables=tables if in_r else {})
                write_run(study.run_path(run_name(arm, seed)), record, {}, report=False)
            return study.finish().with_suffix(".md").read_text()

    return write


@pytest.mark.parametrize(
    ("summaries", "graph", "answer"),
    [
        (0.3, 1, "all 900 training targets: no, the graph stream does better"),
        (1, 1, "yes, the graph stream is not clearly better than namlss_summaries"),
        (1, 1, "Summaries give NAMLSS 100% of the stream's gain"),
        (0, 0, "neither summaries nor the graph stream clearly help"),
        (None, 1, "This study cannot say"),
        (1, None, "This study cannot say"),
    ],
)
def test_the_answer_follows_the_scores(report, summaries, graph, answer):
    assert answer in report({"namlss": 0, "namlss_summaries": summaries, "graph_namlss": graph})


def test_a_loss_to_r_its_time_and_its_doubts_are_stated(report):
    text = report({"gamlss": 0, "gamlss_summaries": 1, "graph_namlss": 0.4})
    assert "graph_namlss is better than gamlss; worse than gamlss_summaries." in text
    assert "R took 30 times as long" in text
    assert "did not converge: gamlss (optimiser) and gamlss_summaries (optimiser)" in text


def test_a_study_in_which_every_fit_failed_still_has_a_report(report):
    assert "R stopped" in report({"gamlss": None, "graph_namlss": None})


def test_a_later_seed_that_did_not_converge_is_stated(report):
    text = report({"gamlss": 0, "graph_namlss": 1}, converged=(True, False))
    assert "| gamlss | 900 | 60 | 55 | no: the optimiser |" in text


def test_summaries_are_not_called_enough_for_want_of_an_interval(report):
    text = report({"namlss": 0, "namlss_summaries": 0.1, "graph_namlss": 1}, times=3)
    assert "there is no answer, as the test part has too few times" in text

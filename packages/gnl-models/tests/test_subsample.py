"""Neural models on a subsample of targets, and with summaries of the neighbours."""

from dataclasses import replace

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from gnl_data import Graph
from gnl_data.config.task import TaskConfig
from gnl_data.config.terms import linear
from gnl_data.task.task import Task
from gnl_models.errors import ModelError
from gnl_models.saving import Saved, from_files, to_files


def test_only_the_drawn_cells_are_learned_from(fit, panel_of):
    panel = panel_of(np.random.default_rng(0).poisson(5, (400, 20)))
    left_out = np.isnan(Task.build(panel, None, TaskConfig(training_cells=500)).targets)
    panel = replace(panel, values=np.where(left_out, 15, panel.values))
    settings = {"name": "namlss", "family": "poisson", "terms": {"mu": []}, "steps": 150}
    result = fit(panel, training_cells=500, **settings)
    assert result.test.table["mu"][0] == pytest.approx(5, rel=0.08)


def test_summaries_recover_a_neighbours_effect_and_survive_saving(fit, panel_of):
    values, before = np.random.default_rng(0).normal(size=(400, 8)), np.roll(np.arange(8), 1)
    for row in range(1, 400):
        values[row] += 0.7 * values[row - 1, before]
    panel = panel_of(values)
    graph = Graph(panel.nodes, before, np.arange(8), np.ones(8))
    settings = {"name": "namlss", "terms": {"mu": [linear("neighbours_in")], "sigma": []}}
    result = fit(panel, graph, steps=150, **settings)
    line = result.explanation.shapes.filter(term="neighbours_in")
    assert np.polyfit(line["x"], line["value"], 1)[0] == pytest.approx(0.7, abs=0.07)
    result = fit(panel, graph, summaries=True, steps=5, **settings)
    assert result.explanation.shapes["term"].n_unique() == 6
    loaded = from_files(to_files(Saved("namlss", result.model, panel, {}))).model
    ours, theirs = (m.forecast(panel, {1: np.array([399])}).table for m in (result.model, loaded))
    assert_frame_equal(ours, theirs, check_exact=True)
    with pytest.raises(ModelError, match="Give --graph"):
        fit(panel, **settings)

"""The subsample of training targets, and the summaries of neighbours."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from gnl_data import Graph
from gnl_data.config.model import ModelConfig
from gnl_data.config.task import TaskConfig
from gnl_data.errors import DataError
from gnl_data.task.calendar import Calendar
from gnl_data.task.defaults import default_terms, summary_features
from gnl_data.task.features import FeatureSet
from gnl_data.task.inputs import Inputs
from gnl_data.task.preparation import Preparation, prepare
from gnl_data.task.task import Task


@pytest.fixture
def month(panel_of):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((8640, 100)) < 0.1, np.nan, rng.normal(size=(8640, 100)))
    return panel_of(values, datetime(2024, 1, 1), timedelta(minutes=5))


def test_a_subsample_has_its_size_and_covers_the_week(month):
    task = Task.build(month, None, TaskConfig(horizon=3, training_cells=5_000))
    origins, drawn = task.training_targets(3)
    assert drawn.sum() == task.training_cells == 5_000
    assert not np.isnan(month.values[origins + 3][drawn]).any()
    assert origins.min() >= 200
    assert origins.max() + 3 < task.split.train.stop
    calendar = Calendar(month.timeline, None, 8640)
    slots = calendar.day_of_week * 12 + calendar.time_of_day // 2
    assert len(np.unique(slots[origins + 3])) == 7 * 12
    assert drawn.any(axis=0).all()
    held_out = slice(task.split.train.stop, None)
    np.testing.assert_array_equal(task.targets[held_out], month.values[held_out])
    again = Task.build(month, None, TaskConfig(horizon=3, training_cells=5_000))
    np.testing.assert_array_equal(again.targets, task.targets)


def test_defaults_follow_the_subsample_and_a_large_one_is_everything(month):
    whole, small, large = (
        Task.build(month, None, TaskConfig(training_cells=cells)) for cells in (None, 5_000, 10**7)
    )
    np.testing.assert_array_equal(large.targets, whole.targets)
    kinds = [{t.kind for t in default_terms(task, ModelConfig(), False)} for task in (whole, small)]
    assert "pair" in kinds[0] - kinds[1]


def summaries(panel, graph, transform):
    names = summary_features(Task.build(panel, graph, TaskConfig()))
    fitted, _ = prepare(panel, transform, None, False, graph)
    restored = Preparation.from_state(*fitted.state())
    features = FeatureSet(names, panel, restored)
    values = features.compute(Inputs(restored, panel, 1), np.array([39]), 1)[:, 0]
    pairs = zip(features.features.items(), values, strict=True)
    return {name: feature.shown(each) for (name, feature), each in pairs}


def test_summaries_are_weighted_means_over_each_side_without_the_node(panel_of):
    values = np.zeros((40, 4))
    values[39], values[37] = [100, 10, 30, 7], [0, 2, 6, 0]
    panel = panel_of(values)
    graph = Graph(panel.nodes, [0, 1, 2], [0, 0, 0], [9, 3, 1])
    got = summaries(panel, graph, "identity")
    assert got["neighbours_in"][0] == pytest.approx(15)
    assert got["neighbours_in_change_2"][0] == pytest.approx(12)
    assert got["neighbours_in_spread"] == pytest.approx([75**0.5, 0, 0, 0], abs=1e-4)
    assert got["neighbours_out"][1:] == pytest.approx([100, 100, values.mean()], rel=1e-5)
    assert summaries(panel, graph, "log_rate")["neighbours_in"][0] == pytest.approx(np.log(15.5))
    assert len(summaries(panel, graph.undirected(), "identity")) == 3
    with pytest.raises(DataError, match="Give --graph"):
        summaries(panel, None, "identity")

from dataclasses import replace

import numpy as np
import pytest

from gnl_data.config.derived import DerivedGraph
from gnl_data.config.task import TaskConfig
from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.groups import groups_of
from gnl_data.panel import Panel
from gnl_data.task import lagged
from gnl_data.task.lagged import Span, derive_graph, lagged_links, pairs_tested, remainder
from gnl_data.task.task import Task
from gnl_data.timeline import Timeline

MONTHLY = Span(96, 6, 12)
TIME = np.arange(96)[:, None]


def names(needs, responses):
    return [f"RMD_{i}" for i in range(needs)] + [f"PT_{i}" for i in range(responses)]


def links(nodes, values, **settings):
    return lagged_links(nodes, values, groups_of(nodes), MONTHLY, DerivedGraph(**settings))


def task_of(nodes, values, step="1mo", graph=None, **settings):
    start = 0 if isinstance(step, int) else "2004-01-01"
    panel = Panel(Timeline.regular(start, step, len(values)), nodes, values)
    return Task.build(panel, graph, TaskConfig(**settings))


def edges(graph):
    return set(graph.to_frame().select("source", "target").rows())


NOISE = {
    "white": lambda e: e,
    "drifting": lambda e: e.cumsum(axis=0),
    "shared trend and season": lambda e: 0.1 * e + 3 * (TIME / 96) ** 2 + (TIME % 12 == 0),
}


@pytest.mark.parametrize("kind", NOISE)
def test_about_one_unrelated_pair_in_twenty_is_linked(kind):
    values = NOISE[kind](np.random.default_rng(0).normal(size=(96, 160)))
    assert 0.03 < len(links(names(80, 80), values, keep=80)) / 6400 < 0.06


@pytest.mark.parametrize("early", [np.nan, 0.0])
def test_starting_at_the_same_time_is_no_link(early):
    values = np.where(TIME < 60, early, np.random.default_rng(0).normal(size=(96, 160)))
    assert len(links(names(80, 80), values, keep=80)) / 6400 < 0.06


def test_the_published_floor_passes_noise():
    values = np.random.default_rng(0).normal(size=(96, 80))
    assert len(links(names(40, 40), values, keep=40, threshold="published")) / 1600 > 0.93
    assert len(links(names(40, 40), values, threshold="published")) == 40 * 8


def test_planted_lags_are_found_under_trend_and_season():
    rng = np.random.default_rng(1)
    needs = rng.normal(size=(102, 21))
    responses = np.column_stack([needs[6 - i % 7 : 102 - i % 7, i] for i in range(21)])
    values = np.c_[needs[6:], responses + rng.normal(size=(96, 21))]
    values += 0.2 * TIME + 5 * np.sin(TIME * np.pi / 6)
    best = links(names(21, 21), values).filter(rank=1)
    assert best["leader", "follower", "lag"].rows() == [(i, i, i % 7) for i in range(21)]
    rest = remainder(values, MONTHLY)
    assert best["correlation"][0] == pytest.approx(np.corrcoef(rest[:, 0], rest[:, 21])[0, 1], 1e-5)


def test_flat_and_empty_series_have_no_link():
    values = np.c_[np.full(96, 0.7), np.full(96, np.nan), TIME, np.full(96, 0.7), TIME]
    for threshold in ("shifts", "published"):
        assert links(names(3, 2), values, threshold=threshold).is_empty()


@pytest.fixture
def related():
    """A need with two series, which three responses follow."""
    rng = np.random.default_rng(2)
    values = np.exp(3 + rng.normal(size=(200, 1)) + 0.1 * rng.normal(size=(200, 5)))
    return task_of(("RMD_a_NoM", "RMD_a_NoP", "PT_x_NoM", "PT_y_NoM", "PT_z_NoM"), values)


def test_a_forbidden_pair_masks_the_need_but_not_the_response(related):
    forbidden = [frozenset({"PT_x_NoM", "RMD_a_NoP"})]
    found = edges(derive_graph(related, DerivedGraph(), forbidden))
    assert found == {(f"RMD_a_No{m}", f"PT_{p}_NoM") for m in "MP" for p in "yz"}
    nodes = related.panel.nodes
    assert pairs_tested(nodes, groups_of(nodes), forbidden, None) == 2


def test_the_given_graph_can_limit_the_candidates(related):
    config = DerivedGraph(candidates="graph", keep=1)
    given = replace(related, graph=Graph(related.panel.nodes, [4], [0], [1]))
    assert {target for _, target in edges(derive_graph(given, config))} == {"PT_z_NoM"}
    with pytest.raises(DataError, match="--graph"):
        derive_graph(related, config)


def test_only_training_rows_are_read(related):
    values = related.panel.values.copy()
    values[related.split.train.stop :] = 1e9
    before, after = (
        derive_graph(task, DerivedGraph()).to_frame()
        for task in (related, task_of(related.panel.nodes, values))
    )
    assert len(before) == 6 and before.equals(after)


def test_without_groups_edges_run_from_leader_to_follower_in_any_blocks(monkeypatch):
    rng = np.random.default_rng(3)
    values = rng.normal(size=(600, 12))
    values[2:, 9] += 2 * values[:-2, 4]
    task = task_of(tuple("abcdefghijkl"), values, step=1)
    whole = derive_graph(task, DerivedGraph()).to_frame()
    assert whole.filter(whole["weight"] > 0.3)["source", "target"].rows() == [("e", "j")]
    assert ("e", "j") not in edges(derive_graph(task, DerivedGraph(), [{"j", "e"}]))
    monkeypatch.setattr(lagged, "_BLOCK", 5)
    assert edges(derive_graph(task, DerivedGraph())) == set(whole["source", "target"].rows())


def test_one_node_has_no_edge():
    task = task_of(("a",), np.random.default_rng(0).normal(size=(200, 1)))
    assert not edges(derive_graph(task, DerivedGraph()))


@pytest.mark.parametrize(
    ("step", "rows", "expected"),
    [
        ("1mo", 264, (96, 6, 12)),
        ("1mo", 40, (28, 3, None)),
        ("1d", 1000, (700, 3, 7)),
        ("1h", 5000, (2304, 12, 168)),
        ("5m", 5000, (2304, 12, 288)),
        (1, 200, (140, 6, None)),
    ],
)
def test_window_and_lags_follow_the_step(step, rows, expected):
    assert Span.of(task_of(("a",), np.ones((rows, 1)), step), DerivedGraph()) == Span(*expected)


def test_lags_must_fit_the_window(related):
    with pytest.raises(DataError, match="at most 24"):
        derive_graph(related, DerivedGraph(lags=30))

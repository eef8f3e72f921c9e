import numpy as np

from gnl_data import Graph
from gnl_data.task.builders import lead_graph, own_surprise, two_hops


def test_the_derived_graph_points_from_leader_to_follower():
    rng = np.random.default_rng(0)
    series = rng.normal(size=(400, 600))  # More nodes than one block holds.
    leaders = np.roll(np.arange(600), 7)
    coming = 0.8 * series[:, leaders] + 2 * series + rng.normal(size=series.shape)
    coming[rng.random(coming.shape) < 0.1] = np.nan
    nodes = [str(j) for j in range(600)]
    graph = lead_graph(nodes, [series], own_surprise(series[None], coming), neighbours=1)
    assert (leaders[graph.target] == graph.source).all()
    assert len(graph.source) == 600


def test_two_hops_skip_the_node_and_its_direct_neighbours():
    path = Graph(tuple("abcd"), [0, 1, 2], [1, 2, 3], [1, 1, 1]).undirected()
    found = two_hops(path, 8).to_frame().select("source", "target").rows()
    assert found == [("a", "c"), ("b", "d"), ("c", "a"), ("d", "b")]


def test_a_hub_does_not_make_two_hops_dense():
    nodes = tuple(map(str, range(2000)))
    star = Graph(nodes, np.zeros(1999), np.arange(1, 2000), np.ones(1999)).undirected()
    assert len(two_hops(star, 8).source) <= 8 * 2000

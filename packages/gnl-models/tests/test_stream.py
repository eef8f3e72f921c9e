"""The graph stream listens to neighbours, along the edges, and never to the node itself."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gnl_data import Graph
from gnl_data.config.terms import smooth
from gnl_data.synthetic import road_network
from gnl_eval.scoring import score
from gnl_models.additive.decompose import decompose, neighbour_effects
from gnl_models.streams.neighbourhoods import Neighbourhoods
from gnl_models.streams.pooling import Pooling

ORIGIN = np.array([1000])


def graph_terms(model, panel):
    parts = decompose(model, model.inputs(panel), ORIGIN, 1)
    return np.array([parts.term(parameter, "graph")[0] for parameter in parts.terms])


def shaken(panel, node):
    values = panel.values.copy()
    values[:, node] += np.random.default_rng(0).normal(-8, 5, len(values))
    values[ORIGIN, node] = np.nan
    return replace(panel, values=values)


@pytest.mark.parametrize(
    "settings",
    [{"recipe": "plain"}, {}, {"stream": {"long_range": 5, "learn_weights": True}}],
    ids=["plain", "full", "long-range"],
)
def test_a_node_s_own_series_never_reaches_its_graph_term(fit, traffic, settings):
    # Both ways, so that i -> j -> i exists, and with self-loops in the input.
    matrix = traffic.graph.undirected().matrix().toarray() + np.eye(6)
    model = fit(
        traffic.panel, Graph.from_matrix(traffic.panel.nodes, matrix), steps=30, **settings
    ).model
    before = graph_terms(model, traffic.panel)
    for node in range(6):
        after = graph_terms(model, shaken(traffic.panel, node))
        np.testing.assert_array_equal(after[:, node], before[:, node])
        assert (after[:, (node + 1) % 6] != before[:, (node + 1) % 6]).all()


def test_a_self_inclusive_stream_does_hear_the_node(fit, traffic):
    model = fit(traffic.panel, traffic.graph, steps=30, stream={"access": "self"}).model
    before, after = (graph_terms(model, p) for p in (traffic.panel, shaken(traffic.panel, 0)))
    assert (before[:, 0] != after[:, 0]).all()


def test_the_calendar_stays_out_of_the_plain_stream(fit, traffic):
    model = fit(traffic.panel, traffic.graph, steps=30, recipe="plain").model
    later = replace(traffic.panel, timeline=traffic.panel.timeline.window(400, 1552))
    np.testing.assert_array_equal(graph_terms(model, later), graph_terms(model, traffic.panel))


def test_an_edge_carries_its_source_s_signal_to_its_target():
    graph = Graph(("a", "b"), [0], [1], [0.3])
    edges = Neighbourhoods.of([("incoming", graph), ("outgoing", graph.reversed())], False)
    pooled = Pooling(edges, 2, learn=False)(torch.tensor([10.0, 3.0]).view(2, 1, 1))
    assert pooled[:, 0].tolist() == [[0, 3], [10, 0]]


def test_pooling_and_its_gradients_match_a_dense_product():
    rng = np.random.default_rng(0)
    matrices = rng.random((2, 5, 5)) * (rng.random((2, 5, 5)) < 0.5)
    edges = Neighbourhoods.of([("r", Graph.from_matrix("abcde", m)) for m in matrices], False)
    pool, messages = Pooling(edges, 5, learn=True), torch.randn(5, 3, 4, requires_grad=True)
    index = tuple(torch.tensor(each) for each in (edges.relation, edges.target, edges.source))
    dense = torch.zeros(2, 5, 5).index_put(index, pool.shares())
    expected, found = torch.einsum("rij,jbc->ibrc", dense, messages).flatten(2), pool(messages)
    torch.testing.assert_close(found, expected)
    direction, leaves = torch.randn_like(found), (messages, pool.logits)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, leaves, direction) for y in (found, expected))
    )


@pytest.mark.parametrize(
    "settings", [{"recipe": "plain"}, {"terms": {"mu": [smooth("lag_1")], "sigma": []}}]
)
def test_without_edges_the_gate_is_zero_and_the_fit_is_namlss(fit, traffic, settings):
    empty = Graph(traffic.panel.nodes, [], [], [])
    with_graph, without = (
        fit(traffic.panel, empty, steps=30, name=name, **settings)
        for name in ("graph_namlss", "namlss")
    )
    assert with_graph.explanation.gates["mu"] == {1: 0}
    assert with_graph.test.table.equals(without.test.table)


@pytest.mark.parametrize(("planted", "other"), [("mu", "sigma"), ("sigma", "mu")])
def test_shapes_are_recovered_and_only_the_planted_gate_opens(fit, planted, other):
    truth = road_network(days=14, **{f"spill_{other}": 0})
    result = fit(truth.dataset.panel, truth.dataset.graph, recipe="plain")
    found, unit = result.explanation, result.model.design.head.units[0]
    # The scale is unit * softplus(eta), so this puts both gates in miles an hour.
    gates = {"mu": found.gates["mu"][1], "sigma": unit * found.gates["sigma"][1]}
    assert gates[other] < 0.15 * gates[planted]
    true_shapes = truth.true_shapes.partition_by("parameter", "term", as_dict=True)
    assert len(true_shapes) == 6
    for (parameter, term), true in true_shapes.items():
        shape = found.shapes.filter(parameter=parameter, term=term)
        on_grid = np.interp(shape["x"], true["x"], true["value"])
        (a, b), (_, c) = np.cov(shape["value"], on_grid, aweights=shape["share"])
        assert b / np.sqrt(a * c) >= 0.95, (parameter, term)


@pytest.fixture(scope="module")
def followers(panel_of):
    """Node j + 4 repeats what node j did a step earlier."""
    values = np.random.default_rng(0).normal(size=(2000, 8))
    values[1:, 4:] = values[:-1, :4] + 0.3 * values[1:, 4:]
    return panel_of(values)


def test_with_no_graph_one_is_derived_and_the_fit_says_so(fit, followers):
    result = fit(followers, stream={"long_range": 0})
    strongest = result.explanation.edges.sort("weight").tail(4)
    assert set(strongest.select("source", "target", "kind").rows()) == {
        (f"n{j}", f"n{j + 4}", "derived") for j in range(4)
    }
    assert any("derived" in note for note in result.facts["notes"])


def test_long_range_neighbours_find_what_the_given_graph_misses(fit, followers):
    useless = Graph(followers.nodes, [0, 2, 4, 6], [1, 3, 5, 7], np.ones(4))
    learned, given = (fit(followers, useless, stream={"long_range": n}) for n in (None, 0))
    assert score(learned.test)["crps"] < 0.75 * score(given.test)["crps"]
    assert set(given.explanation.edges["kind"]) == {"given"}
    far = learned.explanation.edges.filter(kind="learned", target="n6").sort("learned_weight")
    assert far["source"][-1] == "n2"
    model = learned.model
    origin = 1800 + int(followers.values[1800:1900, 2].argmax())
    effects = neighbour_effects(model, model.inputs(followers), origin, 1, 6).filter(parameter="mu")
    top = effects.sort("effect").row(-1, named=True)
    assert (top["node"], top["relation"]) == ("n2", "long-range")
    assert top["effect"] == pytest.approx(top["value"], rel=0.4)


def test_learned_weights_favour_the_edge_that_matters(fit, followers):
    both = Graph(followers.nodes, [0, 1], [4, 4], [1.0, 1.0])
    edges = fit(followers, both, stream={"long_range": 0}).explanation.edges
    assert edges.filter(source="n0")["learned_weight"].item() > 0.8
